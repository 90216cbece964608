"""The studies of methods and of randomisation, at the scale that only proves that they run."""

from unittest import mock

import pytest

import rma
from rma.train.teacher import train_teacher
from tests.conftest import ROOT

pytestmark = pytest.mark.slow


def test_every_method_is_scored_and_a_rma_takes_the_teacher_of_rma(tmp_path):
    with mock.patch("rma.studies.cells.train_teacher", wraps=train_teacher) as trained:
        result = rma.run_study(ROOT / "experiments" / "methods.toml", "smoke", out=tmp_path)
    assert not result.failed and "NO EVIDENCE" in str(result)
    rows = {row["method"]: row for row in result.rows}
    assert [*rows] == ["rma", "a-rma", "concurrent", "velocity", "robust-history"]
    assert [call.args[1].method for call in trained.mock_calls] == ["rma", *[*rows][2:]]
    assert rows["rma"]["teacher"] == rows["a-rma"]["teacher"] != rows["velocity"]["teacher"]
    assert rows["rma"]["tracking_error"] != rows["a-rma"]["tracking_error"]


def test_every_training_world_is_scored_in_every_other(tmp_path):
    result = rma.run_study(ROOT / "experiments" / "randomisation.toml", "smoke", out=tmp_path)
    assert not result.failed
    assert [(row["teacher.world"], row["scored_in"]) for row in result.rows] == [
        (trained, scored)
        for trained in ("narrow", "train", "wide")
        for scored in ("nominal", "test", "harsh")
    ]
