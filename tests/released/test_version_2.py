"""A run and a log of format version 2 still open. Nothing in v2/ is ever rewritten."""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import rma
from rma.deploy.policy import INPUTS

TENTH_TARGETS = [
    *(-0.018607, 0.800712, -1.502962, -0.025921, 0.811757, -1.498859),
    *(-0.009497, 0.789506, -1.50423, -0.008895, 0.814135, -1.495363),
]


@pytest.fixture(autouse=True)
def _samples(tmp_path, monkeypatch):
    shutil.copytree(Path(__file__).with_name("v2"), tmp_path, dirs_exist_ok=True)
    monkeypatch.setenv("RMA_PATH", "task.py")


def test_a_run_of_a_users_task_answers_the_stored_log_as_it_did():
    log = rma.read_log("walk.rmalog")
    assert (log.fingerprint, log.policy, log.robot) == (
        "7e0976534cc2d30d",
        "8ae33533c0421729",
        "go2",
    )
    policy = rma.load_run("run").policy()
    state = policy.start(1)
    for row in range(10):
        signals = {name: log.signals[name].values[row][None] for name in INPUTS}
        decision, state = policy.step(state, signals)
    np.testing.assert_allclose(decision.action[0], TENTH_TARGETS, atol=1e-5)
    assert decision.readouts["mud"].item() == pytest.approx(0.3438, abs=1e-3)


@pytest.mark.slow
def test_its_student_and_its_teacher_resume():
    stored = rma.load_run("run")
    assert stored.teacher.task.weights == {"power": 0.001}
    student = rma.train_student("run", replace(stored.student, steps=32))
    teacher = rma.train_teacher("run", replace(stored.teacher, steps=32))
    assert (student.resumed_from_step, teacher.resumed_from_step) == (16, 16)
