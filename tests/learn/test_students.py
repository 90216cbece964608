"""The students that the paper's baselines and the ablations ask for."""

import jax
import numpy as np
import pytest

from envs.tasks.task import Setup
from envs.tasks.walk.observations import FRAME_CHANNELS
from envs.tasks.walk.task import Walk
from rma.learn import ppo
from rma.learn.adaptation_module import Convolutions, patches
from rma.learn.config import PPOConfig, RegressionConfig, StudentNetwork, TeacherNetworks
from rma.learn.distil import Regression
from rma.learn.factory import NetworkFactory
from rma.learn.optimiser import Optimiser

KEY = jax.random.PRNGKey(0)
TASK = Walk().set_up(Setup())
FACTORS = TASK.quantities("factor", ["payload", "com_left", "motor_strength"])
PLAN = NetworkFactory(TASK.spec, TeacherNetworks(), 4, FACTORS)
HISTORY = np.random.default_rng(0).normal(size=(2, 50, 42)).astype(np.float32)


@pytest.mark.parametrize(
    ("steps", "kernel", "stride", "padding"),
    [(50, 8, 4, 2), (12, 5, 1, 0), (11, 5, 5, 4), (3, 5, 1, 2)],
)
def test_patches_give_a_convolution_that_is_padded_at_its_old_end(steps, kernel, stride, padding):
    x, weights = HISTORY[:, :steps], np.random.default_rng(1).normal(size=(kernel, 42, 3))
    theirs = jax.lax.conv_general_dilated(
        x, np.float32(weights), [stride], [(padding, 0)], dimension_numbers=("NWC", "WIO", "NWC")
    )
    np.testing.assert_allclose(
        patches(x, kernel, stride) @ weights.reshape(-1, 3), theirs, atol=1e-3
    )


def test_the_papers_convolutions_see_every_step():
    layers = ((8, 4), (5, 1), (5, 1))
    network = Convolutions(
        StudentNetwork(conv_width=32, convolutions=layers, newest_frames=0, head=())
    )
    features, params = network.init_with_output(KEY, HISTORY[None])
    gradient = jax.grad(lambda history: network.apply(params, history).sum())(HISTORY[None])
    assert features.shape == (1, 2, 4 * 32) and np.abs(gradient).sum(axis=(0, 1, 3)).all()


@pytest.mark.parametrize(
    ("group", "words"), [("imu", ("gyro", "gravity")), ("joint_errors", ("error",))]
)
def test_a_student_is_blind_to_just_what_it_goes_without(group, words):
    student = PLAN.student(StudentNetwork(without=(group,), limb_history=0), FACTORS[:1])
    params = PLAN.initial_student(KEY, student)
    gradient = jax.grad(lambda history: student.network.apply(params, history).sum())(HISTORY)
    blind = [any(word in channel for word in words) for channel in FRAME_CHANNELS]
    np.testing.assert_array_equal(np.abs(gradient).sum(axis=(0, 1)) == 0, blind)


def test_system_identification_learns_the_factors_and_gets_its_z_from_the_teachers_encoder():
    student = PLAN.student(StudentNetwork(predicts="factors", limb_history=0), FACTORS[:1])
    params = PLAN.initial_teacher(KEY) | {"student": PLAN.initial_student(KEY, student)}
    truth = {"payload": [[9.5]], "com_left": [[0.03]], "motor_strength": [[1.25] * 12]}
    labels = Regression(PLAN, student, RegressionConfig()).labels(
        params, jax.tree.map(np.array, truth, is_leaf=lambda x: isinstance(x, list))
    )
    np.testing.assert_allclose(labels, [[1, 1, *[0.5] * 12, 1]], rtol=1e-5)
    estimated = student.network.apply(params["student"], HISTORY)[:, :14]
    z = PLAN.teacher.encoder.apply(params["encoder"], estimated)
    np.testing.assert_allclose(student(params, HISTORY, {}).latent, z, atol=1e-6)


def test_the_published_learner_has_plain_adam_at_a_fixed_rate_and_an_even_curriculum():
    config = PPOConfig(adam_rate=5e-4, curriculum_steps=1000, linear_curriculum=True)
    assert [ppo.curriculum_difficulty(steps, config) for steps in (0, 250, 2000)] == [0, 0.25, 1]
    assert ppo.adapt_learning_rate(5e-4, 10.0, 1.0, config) == 5e-4
    adam, weights = Optimiser(1.0, only_adam=True), {"w": np.zeros((2, 2), np.float32)}
    moved, _ = adam.step(weights, adam.init(weights), {"w": np.float32([[3, -1], [2, 5]])}, 5e-4)
    np.testing.assert_allclose(moved["w"], [[-5e-4, 5e-4], [-5e-4, -5e-4]], rtol=1e-4)
