from dataclasses import asdict

import pytest

from rma.studies.study import StudyResult


@pytest.fixture(scope="session")
def study_once(once):
    """As `once`, for a function that runs a study. It gives the folder and the study's result."""

    def study_once(name, run):
        folder, fields = once(name, lambda folder: asdict(run(folder)))
        return folder, StudyResult(**fields)

    return study_once
