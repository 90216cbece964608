"""A run of format version 3 still opens. Nothing in v3/ is ever rewritten."""

import shutil
from dataclasses import replace
from pathlib import Path

import pytest

import rma

HERE = Path(__file__).parent


def test_its_student_and_its_own_filter_read_the_stored_log_as_they_did():
    shutil.copytree(HERE / "v3" / "run", "run")
    result = rma.evaluate_log("run", HERE / "v1" / "walk.rmalog")
    assert [result.rmse["vx"], result.rmse["payload"]] == pytest.approx([0.9598, 6.1205], abs=1e-3)
    assert result.readouts["payload"].interval == pytest.approx((1.7101, 10.5558), abs=1e-3)
    assert result.baselines["the learned filter"]["vx"] == pytest.approx(0.8843, abs=1e-3)


@pytest.mark.parametrize(("version", "is_on"), [("v1", False), ("v2", False), ("v3", True)])
def test_what_version_3_adds_is_off_in_earlier_runs(version, is_on, monkeypatch):
    monkeypatch.setenv("RMA_PATH", str(HERE / "v2" / "task.py"))
    stored = rma.load_run(shutil.copytree(HERE / version / "run", "run"))
    network = stored.student.network
    added = (
        network.limb_history,
        network.intervals,
        stored.student.other_gait_steps,
        stored.teacher.ppo.privileged_lag,
        stored.teacher.ppo.privileged_noise,
    )
    assert [bool(setting) for setting in added] == [is_on] * len(added)


@pytest.mark.slow
def test_its_student_and_its_teacher_resume():
    stored = rma.load_run(shutil.copytree(HERE / "v3" / "run", "run"))
    student = rma.train_student("run", replace(stored.student, steps=32))
    teacher = rma.train_teacher("run", replace(stored.teacher, steps=32))
    assert (student.resumed_from_step, teacher.resumed_from_step) == (16, 16)
