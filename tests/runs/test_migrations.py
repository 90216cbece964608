"""Checkpoints of format version 1, under today's names."""

from pathlib import Path

import jax
import numpy as np

from rma.runs import arrays, loading
from rma.runs.learners import distillation
from rma.runs.migrations import migrate
from rma.runs.run import open_run

STORED = Path(__file__).parents[1] / "released" / "v1" / "run"


def test_a_students_checkpoint_opens_whole():
    run = open_run(STORED)
    student = run.student()
    learner = distillation(run, student)
    like = jax.eval_shape(learner.init, jax.random.PRNGKey(0), loading.teacher_weights(run))
    state = arrays.load(student.folder.path / "checkpoints" / "16", like)
    assert state.regression.replay_buffer.written == 4
    walk = state.rollout.environment
    last_sent = walk.sim.target_buffer.last_sent
    np.testing.assert_array_equal(last_sent, walk.observation.sensors["applied_target"])
    assert last_sent.any() and not walk.air_time.any()


def test_the_names_of_a_users_network_or_env_are_left_alone():
    theirs = ["actors.environment.inner.info.memory", "learned.actor.student.params.memory.bias"]
    assert [*migrate(dict.fromkeys(theirs), {})] == [
        "rollout.environment.inner.info.memory",
        "train.actor.student.params.memory.bias",
    ]


def test_a_checkpoint_of_today_is_not_changed_though_a_users_names_are_old_ones():
    today = {"rollout.environment.inner.info.actors": 1, "rollout.environment.sim.drawn.trail": 2}
    assert migrate(today, {}) == today
