"""PPO and distillation on the toy task."""

import runpy
from dataclasses import replace
from functools import cache
from pathlib import Path

import jax
import numpy as np
import pytest

from rma.learn import ood
from rma.learn.config import DistilConfig, PPOConfig
from rma.learn.cotraining import Cotraining
from rma.learn.distil import Distillation
from rma.learn.methods import METHODS, Method
from rma.learn.ppo import PPO
from rma.learn.replay_buffer import Dataset
from rma.learn.sources import MeanLatent
from rma.learn.tuning import Tuning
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
)
DISTIL_CONFIG = DistilConfig(
    environments=32, rollout_steps=8, memory_steps=64, batch_size=64, gradient_steps=16
)
EXAMPLE = Path(__file__).parents[2] / "examples" / "distil_actions.py"
DISTIL_ACTIONS = runpy.run_path(str(EXAMPLE))["METHOD"]


# Each learner is built once, as compiling it takes longer than training with it.
@cache
def distillation(environment=toy.Wind()):
    return Distillation(environment, toy.PLAN, toy.ESTIMATE, DISTIL_CONFIG)


@cache
def one_phase(name):
    """The method's learner, and its compiled `weights`."""
    learner = METHODS[name].first_phase(
        toy.Wind(), toy.PLAN, PPO_CONFIG, toy.ESTIMATE, DISTIL_CONFIG
    )
    return learner, jax.jit(learner.weights)


def same(a, b):
    return jax.tree.all(jax.tree.map(np.array_equal, a, b))


@pytest.fixture(scope="module")
def ppo():
    return PPO(toy.Wind(), toy.PLAN, toy.PLAN.teacher, PPO_CONFIG)


@pytest.fixture(scope="module")
def teacher_weights(ppo):
    return ppo.weights(toy.train(ppo, ppo.init(KEY), 150)[0])


@pytest.fixture(scope="module")
def student_weights(teacher_weights):
    learner = distillation()
    return learner.weights(toy.train(learner, learner.init(KEY, teacher_weights), 150)[0])


def test_the_teacher_learns_to_cancel_the_wind(teacher_weights):
    targets = toy.play(toy.TEACHER, teacher_weights, WINDS).targets
    np.testing.assert_allclose(targets[:, 0], -WINDS, atol=0.07)


def test_without_a_latent_the_best_that_can_be_done_is_nothing():
    plan = replace(toy.PLAN, config=replace(toy.NETWORKS, symmetric=False), latent_dim=0)
    blind = PPO(toy.Wind(), plan, plan.teacher, PPO_CONFIG)
    state, metrics = toy.train(blind, blind.init(KEY), 60)
    targets = toy.play(blind.controller, blind.weights(state), WINDS).targets
    assert np.ptp(targets) < 1e-6 and abs(targets[0, 0]) < 0.15
    assert metrics["task/error"] > 0.4


def test_no_adapt_holds_the_mean_latent(teacher_weights):
    every_wind = np.linspace(-1, 1, 2001, dtype=np.float32)
    mean = toy.play(toy.TEACHER, teacher_weights, every_wind).estimates.latent.mean(axis=0)
    held = toy.play(replace(toy.TEACHER, source=MeanLatent()), teacher_weights, WINDS)
    np.testing.assert_allclose(held.estimates.latent, np.tile(mean, (9, 1)), atol=0.02)


def test_the_student_infers_the_wind_and_cancels_it(student_weights):
    control = toy.play(toy.STUDENT, student_weights, WINDS, steps=6)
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
        sent = float(toy.play(toy.STUDENT, student_weights, [wind], steps=6).targets[0, 0])
        window = np.tile([wind + sent, sent], (4, 1))
        return ood.score(student_weights["familiar"], ood.summarise(window))

    assert score(0.3) < 1 < score(6.0)


@pytest.mark.parametrize("name", ["concurrent", "robust-history"])
@pytest.mark.slow
def test_a_method_of_one_phase_gives_a_student_that_cancels_the_wind(name):
    learner, weights_of = one_phase(name)
    weights = weights_of(toy.train(learner, learner.init(KEY), 200)[0])
    control = toy.play(toy.STUDENT, weights, WINDS, steps=6)
    np.testing.assert_allclose(control.targets[:, 0], -WINDS, atol=0.15)
    assert np.corrcoef(control.estimates.readouts["wind"][:, 0], WINDS)[0, 1] > 0.98


def test_the_history_baseline_learns_the_same_whatever_its_encoder_would_say():
    learner, weights_of = one_phase("robust-history")
    other = {"encoder": toy.PLAN.initial_teacher(jax.random.PRNGKey(1))["encoder"]}
    a, b = (weights_of(toy.train(learner, learner.init(KEY, g), 2)[0]) for g in ({}, other))
    assert not same(a["encoder"], b["encoder"])
    assert same(a["policy"], b["policy"]) and same(a["student"], b["student"])


def test_a_value_that_the_policy_is_told_is_the_truth_and_then_the_students_estimate():
    plan = replace(toy.PLAN, latent_dim=0, told=toy.WIND)
    source = plan.student(toy.STUDENT_NETWORK, toy.WIND)
    ppo = PPO(toy.Wind(), plan, plan.teacher, PPO_CONFIG)
    learner = Distillation(toy.Wind(), plan, source, DISTIL_CONFIG)
    teacher = ppo.weights(toy.train(ppo, ppo.init(KEY), 150)[0])
    weights = learner.weights(toy.train(learner, learner.init(KEY, teacher), 150)[0])
    told = toy.play(ppo.controller, weights, WINDS).estimates.latent
    np.testing.assert_allclose(told[:, 0], WINDS / 0.6, atol=1e-6)
    control = toy.play(learner.student, weights, WINDS, steps=6)
    np.testing.assert_allclose(control.targets[:, 0], -WINDS, atol=0.1)


def test_a_third_phase_moves_the_policy_alone_to_suit_a_biased_student(student_weights):
    def error(weights):
        return np.abs(toy.play(toy.STUDENT, weights, WINDS, steps=6).targets[:, 0] + WINDS).mean()

    timid = jax.tree.map(np.array, student_weights)
    timid["student"]["params"]["latent"]["kernel"] *= 0.5
    learner = Tuning(toy.Wind(), toy.PLAN, toy.ESTIMATE, PPO_CONFIG, timid, toy.Wind())
    tuned = learner.weights(toy.train(learner, learner.init(KEY, {}), 150)[0])
    assert error(tuned) < 0.5 * error(timid)
    assert same(tuned["encoder"], timid["encoder"])
    for part in ("backbone", "latent"):  # The read-outs are refitted.
        assert same(tuned["student"]["params"][part], timid["student"]["params"][part])
    assert same(tuned["untuned_policy"], timid["policy"])


@pytest.mark.parametrize(("adam_rate", "first_rate"), [(None, 1e-3), (5e-4, 5e-4)])
def test_a_third_phase_learns_at_three_tenths_of_the_first_ones_rate(adam_rate, first_rate):
    config = replace(PPO_CONFIG, adam_rate=adam_rate, max_learning_rate=3e-3)
    distilled = {"student": toy.PLAN.initial_student(KEY, toy.ESTIMATE)}
    learner = Tuning(toy.Wind(), toy.PLAN, toy.ESTIMATE, config, distilled, toy.Wind())
    assert learner.init(KEY, {}).train.learning_rate == pytest.approx(0.3 * first_rate)


def test_the_action_distilling_example_cancels_the_wind_with_its_own_policy(teacher_weights):
    learner = DISTIL_ACTIONS.second_phase(toy.Wind(), toy.PLAN, toy.ESTIMATE, DISTIL_CONFIG)
    start = learner.init(KEY, teacher_weights)
    _, first = learner.update(start, 0.0)
    state, last = toy.train(learner, start, 150)
    weights = state.params
    control = toy.play(toy.STUDENT, weights, WINDS, steps=6)
    np.testing.assert_allclose(control.targets[:, 0], -WINDS, atol=0.1)
    np.testing.assert_allclose(control.estimates.readouts["wind"][:, 0], WINDS, atol=0.05)
    assert last["loss/action"] < first["loss/action"]
    assert not same(weights["policy"], teacher_weights["policy"])
    assert same(weights["untuned_policy"], teacher_weights["policy"])
    assert same(weights["encoder"], teacher_weights["encoder"])


def test_a_loss_on_actions_alone_teaches_z_through_the_frozen_policy(teacher_weights):
    method = replace(DISTIL_ACTIONS, trains_policy=False)
    config = replace(DISTIL_CONFIG, readout_weight=0)
    learner = method.second_phase(toy.Wind(), toy.PLAN, toy.ESTIMATE, config)
    weights = toy.train(learner, learner.init(KEY, teacher_weights), 150)[0].params
    control = toy.play(toy.STUDENT, weights, WINDS, steps=6)
    np.testing.assert_allclose(control.targets[:, 0], -WINDS, atol=0.1)
    assert same(weights["policy"], teacher_weights["policy"])
    assert "untuned_policy" not in weights


def test_a_student_loss_takes_the_place_of_the_loss_on_z(teacher_weights):
    method = Method(student_loss=lambda student, teacher: 0 * student.latent.sum())
    learner = method.second_phase(toy.Wind(), toy.PLAN, toy.ESTIMATE, DISTIL_CONFIG)
    start = learner.init(KEY, teacher_weights)
    state, metrics = learner.update(start, 0.0)
    before, after = (each.params["student"]["params"] for each in (start, state))
    assert same(before["latent"], after["latent"]) and metrics["loss/latent"] > 0
    assert not same(before["readouts"], after["readouts"])


@pytest.mark.slow
def test_co_training_keeps_a_students_own_policy_apart_from_the_teachers(teacher_weights):
    own = DISTIL_ACTIONS.second_phase(toy.Wind(), toy.PLAN, toy.ESTIMATE, DISTIL_CONFIG)
    parent = own.init(KEY, teacher_weights).params
    parent["policy"] = jax.tree.map(lambda x: 0.5 * x, parent["policy"])
    random = np.random.default_rng(0)
    logs = Dataset(
        random.normal(size=(40, 2)),
        random.normal(size=(40, 3)),
        np.arange(3, 40),
        toy.ESTIMATE.history_length,
    )
    learner = Cotraining(own, parent, logs, labelled=None)
    state, metrics = learner.update(learner.init(KEY), 0.0)
    weights = learner.weights(state)
    assert metrics["distil/skipped_steps"] == 0
    assert not same(weights["policy"], parent["policy"])
    assert same(state.params["untuned_policy"], teacher_weights["policy"])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"latent_loss": None}, "needs a teacher"),
        ({"student_loss": None}, "needs a student_loss"),
        ({"tuning_share": 0.5}, "cannot go with"),
        ({"student_drives_one_in": 2}, "cannot go with"),
    ],
)
def test_a_method_whose_choices_clash_is_refused(change, message):
    with pytest.raises(ValueError, match=message):
        replace(DISTIL_ACTIONS, **change)


def test_the_first_minibatch_has_ratio_one_while_the_normaliser_moves(ppo):
    state = ppo.init(KEY)
    for _ in range(4):
        before, (state, metrics) = state.train.statistics, ppo.update(state, 0.0)
        # A KL of 1e-6 is a ratio off by about 1e-3, so later minibatches would fail this.
        assert metrics["ppo/ratio_error"] < 1e-4 and metrics["ppo/kl"] > 1e-6
        assert not same(before.mean, state.train.statistics.mean)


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
        learner = PPO(toy.Wind(breaks_at=1), toy.PLAN, toy.PLAN.teacher, PPO_CONFIG)
        start = learner.init(KEY)
    else:
        learner = distillation(toy.Wind(breaks_at=1))
        start = learner.init(KEY, teacher_weights)
    state, metrics = toy.train(learner, start, 3)
    assert metrics["task/diverged"] == 8
    assert metrics["ppo/skipped_steps" if phase == "teacher" else "distil/skipped_steps"] == 0
    assert all(np.isfinite(leaf).all() for leaf in jax.tree.leaves((state, metrics)))
