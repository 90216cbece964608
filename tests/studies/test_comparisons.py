"""The studies of methods and of randomisation, at the scale that only proves that they run."""

from collections import Counter
from unittest import mock

import pytest

import rma
from rma.studies.grid import read_study, steps_of_other_gaits
from rma.train.teacher import train_teacher
from tests.conftest import ROOT

METHODS = ROOT / "experiments" / "methods.toml"


@pytest.mark.slow
def test_every_method_is_scored_and_a_rma_takes_the_teacher_of_rma(tmp_path):
    with mock.patch("rma.studies.cells.train_teacher", wraps=train_teacher) as trained:
        result = rma.run_study(METHODS, "smoke", out=tmp_path)
    assert not result.failed and "NO EVIDENCE" in str(result)
    rows = {row["method"]: row for row in result.rows}
    assert [*rows] == ["rma", "robust", "robust-history", "a-rma", "concurrent", "velocity"]
    assert len(trained.mock_calls) == 5 and {row["total_steps"] for row in result.rows} == {2048}
    assert "Each student minus each baseline" in str(result)
    assert rows["rma"]["teacher"] == rows["a-rma"]["teacher"] != rows["velocity"]["teacher"]
    assert rows["rma"]["tracking_error"] != rows["a-rma"]["tracking_error"]


@pytest.mark.slow
def test_every_training_world_is_scored_in_every_other(tmp_path):
    result = rma.run_study(ROOT / "experiments" / "randomisation.toml", "smoke", out=tmp_path)
    assert not result.failed
    assert [(row["teacher.world"], row["scored_in"]) for row in result.rows] == [
        (trained, scored)
        for trained in ("narrow", "train", "wide")
        for scored in ("nominal", "test", "harsh")
    ]


def steps_by_method(scale):
    """The teacher's, and then the student's and its other gaits' where there is a phase 2."""
    steps = {}
    for cell in read_study(METHODS, scale).cells:
        student = cell.settings.student
        later = (student.steps, steps_of_other_gaits(cell.run, student))
        has_phase_2 = any(map(cell.trains_student, cell.measures))
        steps[cell.labels["method"]] = (cell.settings.teacher.steps, *later * has_phase_2)
    return steps


@pytest.mark.parametrize("scale", ["cpu", "full", "small", "smoke"])
def test_every_method_gets_the_same_steps(scale):
    steps = steps_by_method(scale)
    assert len(steps) == 6 and len({sum(each) for each in steps.values()}) == 1


def test_rma_has_the_quick_starts_steps_and_shares_its_teacher_with_a_rma():
    steps = steps_by_method("cpu")
    assert steps["rma"] == (3_000_000, 300_000, 150_000)
    assert steps["a-rma"] == (3_000_000, 360_000, 90_000)


def test_rma_and_its_two_baselines_have_five_seeds():
    cells = read_study(METHODS, "cpu").cells
    assert [*Counter(cell.labels["method"] for cell in cells).values()] == [5, 5, 5, 3, 3, 3]
    baselines = {cell.labels["method"] for cell in cells if cell.is_baseline}
    assert baselines == {"robust", "robust-history"}
