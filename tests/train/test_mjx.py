"""Training and evaluation under MJX."""

from dataclasses import replace

import jax
import numpy as np
import pytest

import rma
from rma.config import PRESETS
from rma.learn.distil import Distillation
from rma.learn.ppo import PPO
from rma.runs import loading
from rma.runs.run import open_run

SMOKE = PRESETS["smoke"]


@pytest.mark.slow
def test_both_phases_train_under_mjx():
    shipped = replace(open_run("go2").config, steps=SMOKE.teacher.steps, ppo=SMOKE.teacher.ppo)
    teacher = rma.train_teacher(
        "run", replace(shipped, method="rma", engine="mjx", init_from="go2")
    )
    student = rma.train_student("run", replace(SMOKE.student, engine="mjx"))
    assert (teacher.engine, student.engine, teacher.diverged) == ("mjx", "mjx", 0)
    run = open_run("run")
    # From scratch, the reward of these first steps is under 2.
    assert run.teacher.curves()[-1]["reward/total"] > 2.5
    losses = [row["loss/latent"] for row in run.student().folder.curves()]
    assert np.isfinite(losses).all() and losses[-1] < losses[0]


@pytest.mark.parametrize(("engine", "calls_the_host"), [("mjx", False), ("mujoco", True)])
def test_a_whole_update_has_no_host_call_under_mjx(engine, calls_the_host):
    run, key = open_run("go2"), jax.random.PRNGKey(0)
    task, plan = loading.training_environment(run, engine), loading.network_factory(run)
    ppo = PPO(task, plan, plan.teacher, SMOKE.teacher.ppo)
    student, weights = loading.load_policy(run, "student")
    distillation = Distillation(task, plan, student.source, SMOKE.student.distil)
    for learner, extra in ((ppo, ()), (distillation, (weights,))):
        state = jax.eval_shape(learner.init, key, *extra)
        program = jax.make_jaxpr(learner.update, static_argnums=1)(state, 0.0)
        assert ("host_call" in str(program)) == calls_the_host
        assert "callback" not in str(program)  # The compilation cache would refuse it.


@pytest.mark.usefixtures("optimised")
@pytest.mark.slow
def test_a_walking_student_scores_the_same_under_both_engines():
    """More robots than MJX steps at once, and not a whole number of its chunks."""
    mjx, c = (
        rma.evaluate_policy("go2", "student", "train", rma.EvalConfig(episodes=120, engine=engine))
        for engine in ("mjx", "mujoco")
    )
    assert (mjx.engine, mjx.diverged) == ("mjx", 0) and c.success_rate > 0.8
    assert mjx.success_rate == pytest.approx(c.success_rate, abs=0.06)
    assert mjx.tracking_error == pytest.approx(c.tracking_error, rel=0.1)
