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
    assert len(trained.mock_calls) == 5 and {row["total_steps"] for row in result.rows} == {1280}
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


def test_the_methods_get_equal_steps_and_rma_and_its_baselines_five_seeds():
    cells = read_study(METHODS, "cpu").cells
    seeds = Counter(cell.labels["method"] for cell in cells)
    assert [*seeds.values()] == [5, 5, 5, 3, 3, 3]
    steps = {}
    for cell in cells:
        student = cell.settings.student
        later = (student.steps, steps_of_other_gaits(cell.run, student))
        has_phase_2 = any(map(cell.trains_student, cell.measures))
        steps[cell.labels["method"]] = (cell.settings.teacher.steps, *later * has_phase_2)
    assert steps["rma"] == (3_000_000, 300_000, 150_000)
    assert steps["a-rma"] == (3_000_000, 360_000, 90_000)
    assert {sum(each) for each in steps.values()} == {3_450_000}
    assert {cell.labels["method"] for cell in cells if cell.is_baseline} == {
        "robust",
        "robust-history",
    }
