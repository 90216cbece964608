"""PPO and distillation on the toy task."""

from dataclasses import replace

import jax
import numpy as np
import pytest

from rma.learn import novelty
from rma.learn.config import DistilConfig, PPOConfig, StudentNetwork
from rma.learn.controller import EstimatedLatent, MeanLatent
from rma.learn.distil import Distillation
from rma.learn.ppo import PPO
from rma.runs import arrays
from tests.learn import toy

KEY = jax.random.PRNGKey(0)
WINDS = np.linspace(-0.8, 0.8, 9, dtype=np.float32)
PPO_CONFIG = PPOConfig(
    environments=64,
    rollout_steps=8,
    minibatches=4,
    discount=0.3,
    reward_scale=1,
    curriculum_steps=0,
    symmetry=5,  # The policy gradient that it competes with grows as exploration shrinks.
)
DISTIL_CONFIG = DistilConfig(
    environments=32, rollout_steps=8, memory_steps=64, batch_size=64, gradient_steps=16
)
STUDENT = replace(
    toy.teacher(), source=EstimatedLatent(StudentNetwork(4, 8, 16, (32,)), 2, toy.WIND)
)


def distillation(environment=toy.Wind()):
    return Distillation(environment, STUDENT, toy.teacher().source, DISTIL_CONFIG)


def same(a, b):
    return jax.tree.all(jax.tree.map(np.array_equal, a, b))


@pytest.fixture(scope="module")
def ppo():
    return PPO(toy.Wind(), toy.teacher(), PPO_CONFIG)


@pytest.fixture(scope="module")
def teacher_weights(ppo):
    return ppo.weights(toy.train(ppo, ppo.init(KEY), 150)[0])


@pytest.fixture(scope="module")
def student_weights(teacher_weights):
    learner = distillation()
    return learner.weights(toy.train(learner, learner.init(KEY, teacher_weights), 150)[0])


def test_the_teacher_learns_to_cancel_the_wind(teacher_weights):
    targets = toy.play(toy.teacher(), teacher_weights, WINDS).targets
    np.testing.assert_allclose(targets[:, 0], -WINDS, atol=0.07)


def test_without_a_latent_the_best_that_can_be_done_is_nothing():
    blind = PPO(toy.Wind(), toy.teacher(latent_dim=0), replace(PPO_CONFIG, mirror=False))
    state, metrics = toy.train(blind, blind.init(KEY), 60)
    targets = toy.play(blind.teacher, blind.weights(state), WINDS).targets
    assert np.ptp(targets) == 0 and abs(targets[0, 0]) < 0.15
    assert metrics["task/error"] > 0.4


def test_no_adapt_holds_the_mean_latent(teacher_weights):
    every_wind = np.linspace(-1, 1, 2001, dtype=np.float32)
    mean = toy.play(toy.teacher(), teacher_weights, every_wind).estimates.latent.mean(axis=0)
    held = toy.play(replace(toy.teacher(), source=MeanLatent()), teacher_weights, WINDS)
    np.testing.assert_allclose(held.estimates.latent, np.tile(mean, (9, 1)), atol=0.02)


def test_the_student_infers_the_wind_and_cancels_it(student_weights):
    control = toy.play(STUDENT, student_weights, WINDS, steps=6)
    np.testing.assert_allclose(control.estimates.readouts["wind"][:, 0], WINDS, atol=0.05)
    np.testing.assert_allclose(control.targets[:, 0], -WINDS, atol=0.1)


def test_distillation_leaves_the_teacher_as_it_was(teacher_weights, student_weights):
    assert same(teacher_weights, {name: student_weights[name] for name in teacher_weights})


def test_the_students_own_estimate_drives_its_rollouts(teacher_weights):
    """Untrained, it cancels nothing. The teacher would leave an error under 0.1."""
    learner = distillation()
    assert toy.train(learner, learner.init(KEY, teacher_weights), 1)[1]["task/error"] > 0.3


def test_a_wind_beyond_training_is_unfamiliar(student_weights):
    def score(wind):
        sent = float(toy.play(STUDENT, student_weights, [wind], steps=6).targets[0, 0])
        window = np.tile([wind + sent, sent], (4, 1))
        return novelty.score(student_weights["familiar"], novelty.summarise(window))

    assert score(0.3) < 1 < score(6.0)


def test_the_first_minibatch_has_ratio_one_while_the_normaliser_moves(ppo):
    state = ppo.init(KEY)
    for _ in range(4):
        before, (state, metrics) = state.learned.statistics, ppo.update(state, 0.0)
        assert metrics["ppo/ratio_error"] < 1e-4 < metrics["ppo/kl"]
        assert not same(before.mean, state.learned.statistics.mean)


@pytest.mark.parametrize("phase", ["teacher", "student"])
def test_saving_and_loading_half_way_changes_nothing(phase, ppo, teacher_weights, tmp_path):
    learner = ppo if phase == "teacher" else distillation()
    extra = () if phase == "teacher" else (teacher_weights,)
    straight = resumed = learner.init(KEY, *extra)
    for update in range(4):
        if update == 2:
            arrays.save(tmp_path, 2, resumed, keep=1)
            resumed = arrays.load(tmp_path / "2", jax.eval_shape(learner.init, KEY, *extra))
        straight, resumed = (learner.update(state, update / 4)[0] for state in (straight, resumed))
    assert same(straight, resumed)


@pytest.mark.parametrize("phase", ["teacher", "student"])
def test_a_diverged_step_is_counted_and_never_reaches_the_weights(phase, teacher_weights):
    if phase == "teacher":
        learner = PPO(toy.Wind(breaks_at=1), toy.teacher(), PPO_CONFIG)
        start = learner.init(KEY)
    else:
        learner = distillation(toy.Wind(breaks_at=1))
        start = learner.init(KEY, teacher_weights)
    state, metrics = toy.train(learner, start, 3)
    assert metrics["task/diverged"] == 8
    assert metrics["ppo/skipped_steps" if phase == "teacher" else "distil/skipped_steps"] == 0
    assert all(np.isfinite(leaf).all() for leaf in jax.tree.leaves((state, metrics)))
