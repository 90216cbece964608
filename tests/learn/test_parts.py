import jax
import jax.numpy as jnp
import numpy as np
import pytest

from envs.tasks.quantities import Quantity, pack, unpack
from rma.learn import ood, ppo
from rma.learn.adaptation_module import Convolutions, Student
from rma.learn.config import PPOConfig, StudentNetwork, TeacherNetworks
from rma.learn.failures import Failures
from rma.learn.networks import Policy, elu
from rma.learn.optimiser import Optimiser
from rma.learn.replay_buffer import ReplayBuffer
from rma.learn.rollout import Rollouts
from tests.learn import toy

KEY = jax.random.PRNGKey(0)
HALVES = PPOConfig(discount=0.5, gae_lambda=0.5)


def test_advantages_by_hand():
    """Three environments of three steps: step 1 is a time-out, a fall, and a divergence."""
    reward, value, following = (np.tile(v, (3, 1)).T for v in ([1, 2, 4], [3, 5, 7.0], [5, 20, 9]))
    at_step_1 = np.array([[False], [True], [False]])
    terminated, diverged = at_step_1 & [False, True, False], at_step_1 & [False, False, True]
    ended = at_step_1 & [True, True, True]
    advantage = ppo.advantages(reward, value, following, terminated, ended, diverged, HALVES)
    np.testing.assert_allclose(advantage[2], 4 + 4.5 - 7)
    np.testing.assert_allclose(advantage[1] + 5, [2 + 0.5 * 20, 2, 5])
    np.testing.assert_allclose(advantage[0], (1 + 2.5 - 3) + 0.25 * np.array([7, -3, 0]))


def test_advantages_match_braxs():
    from brax.training.agents.ppo.losses import compute_gae

    random = np.random.default_rng(0)
    reward, value = random.normal(size=(20, 8)), random.normal(size=(21, 8))
    fell, never = random.random((20, 8)) < 0.1, np.zeros((20, 8), bool)
    config = PPOConfig(discount=0.97, gae_lambda=0.9)
    ours = ppo.advantages(reward, value[:-1], value[1:], fell, fell, never, config)
    targets, _ = compute_gae(never * 1.0, fell * 1.0, reward, value[:-1], value[-1], 0.9, 0.97)
    np.testing.assert_allclose(ours + value[:-1], targets, atol=1e-5)


def test_the_surrogate_clips_only_gains():
    ratio, advantage = np.array([1.5, 1.5, 0.5, 0.5]), np.array([1, -1, 1, -1])
    np.testing.assert_allclose(ppo.clipped_surrogate(ratio, advantage, 0.2), [1.2, -1.5, 0.5, -0.8])


def test_the_curriculum_and_the_learning_rate():
    config = PPOConfig(
        curriculum_steps=100, target_kl=0.03, max_learning_rate=3e-3, final_learning_rate=1e-4
    )
    difficulties = [ppo.curriculum_difficulty(steps, config) for steps in (0, 50, 100, 900)]
    np.testing.assert_allclose(difficulties, [0.1, 0.325, 1, 1])
    rates = ppo.adapt_learning_rate(jnp.full(3, 1.5e-3), jnp.array([0.07, 0.03, 0.01]), 0.2, config)
    np.testing.assert_allclose(rates, [1e-3, 1.5e-3, 1.65e-3], rtol=1e-6)
    assert ppo.adapt_learning_rate(jnp.array(1.0), jnp.array(0.03), 0.75, config) == pytest.approx(
        1.55e-3
    )


def test_the_action_std_never_falls_below_its_floor():
    policy, inputs = Policy(TeacherNetworks(policy=(4,), min_std=0.2), 2), jnp.ones((1, 3))
    optimiser, params = Optimiser(1.0), policy.init(KEY, inputs, inputs)

    def push_down(carry, _):
        gradients = jax.grad(lambda p: jnp.log(policy.apply(p, inputs, inputs)[1]).sum())(carry[0])
        return optimiser.step(*carry, gradients, 0.1), None

    (params, _), _ = jax.lax.scan(push_down, (params, optimiser.init(params)), length=1000)
    std = policy.apply(params, inputs, inputs)[1]
    assert (std >= 0.2).all() and (std < 0.201).all()


def test_a_non_finite_gradient_changes_nothing_and_is_counted():
    optimiser, params = Optimiser(1.0), {"w": jnp.ones((2, 2)), "b": jnp.ones(2)}
    gradients = {"w": jnp.ones((2, 2)), "b": jnp.array([1, jnp.nan])}
    after, state = optimiser.step(params, optimiser.init(params), gradients, 0.1)
    np.testing.assert_array_equal(after["w"], params["w"])
    assert Optimiser.skipped_steps(state) == 1
    assert (optimiser.step(after, state, params, 0.1)[0]["b"] < 1).all()


def test_our_elu_is_elu():
    x = jnp.array([-100, -1, -1e-3, 0.5, 100.0])
    np.testing.assert_allclose(elu(x), jax.nn.elu(x), atol=1e-6)
    np.testing.assert_allclose(*(jax.vmap(jax.grad(f))(x) for f in (elu, jax.nn.elu)), atol=1e-6)


@pytest.mark.parametrize("length", [1, 7, 50])
def test_every_frame_of_a_history_counts(length):
    network = Student(
        Convolutions(StudentNetwork(history=length, frame_width=4, conv_width=4, head=(4,))), 1, 1
    )
    history = jax.random.normal(KEY, (1, length, 3))
    params = network.init(KEY, history)
    influence = jax.jit(jax.grad(lambda h: network.apply(params, h).sum()))(history)
    assert np.abs(influence).sum(axis=2).all()


def test_quantities_go_to_network_units_and_back():
    quantities = (Quantity("a", 1, centre=0.5, scale=2, log=True), Quantity("b", 2, 6, 4))
    truth = {"a": jnp.array([[0.5 * np.e]]), "b": jnp.array([[2.0, 14.0]])}
    np.testing.assert_allclose(pack(quantities, truth), [[0.5, -1, 2]], rtol=1e-6)
    for name, value in unpack(quantities, pack(quantities, truth)).items():
        np.testing.assert_allclose(value, truth[name], rtol=1e-6)


def test_the_buffer_gives_back_the_windows_that_the_controller_had():
    """Through starts of episodes, and round the ring several times."""
    source = toy.PLAN.student(
        StudentNetwork(history=5, frame_width=4, conv_width=4, head=(4,)), toy.WIND
    )
    student = toy.PLAN.controller(source)
    rollouts = Rollouts(toy.Wind(episode_steps=7), student, explore=True)
    actors, memory = rollouts.start(KEY, 3, 1.0), ReplayBuffer.empty(9, 3, 2, 1)
    params = {
        "student": source.network.init(KEY, actors.controller.history),
        "policy": student.policy.init(KEY, jnp.zeros((1, 1)), jnp.zeros((1, 2))),
    }
    run = jax.jit(lambda actors, keys: rollouts.run(params, actors, keys, 1.0, lambda step: step))
    had = []
    for key in jax.random.split(KEY, 30):
        seen = actors.environment.observation
        had.append(student.step(params, actors.controller, *seen)[1].history)
        actors, step, _ = run(actors, key[None])
        frame = student.spec.frame(seen.sensors)
        np.testing.assert_array_equal(had[-1][:, -1], frame)
        memory = memory.append(frame[None], seen.truth["wind"][None], step.age)
        steps, environments = memory.pick(key, 40, 5)
        windows = memory.windows(steps, environments, 5)[0]
        stored = np.stack(had).astype(np.float16)
        np.testing.assert_array_equal(windows, stored[steps, environments])
    assert sorted(set(steps.tolist())) == [25, 26, 27, 28, 29]


def test_the_ring_of_falls_keeps_the_newest_and_nothing_else():
    failures = Failures.empty(jnp.zeros((1, 1)))
    for first in (0, 300, 600):
        numbers = first + jnp.arange(300.0).reshape(3, 100, 1)
        failures = failures.add(numbers, numbers[..., 0] % 3 == 0)
    assert sorted(failures.conditions[:, 0].tolist()) == list(range(900 - 3 * 256, 900, 3))


@pytest.mark.parametrize("share", [0, 0.5])
def test_episodes_start_again_in_the_conditions_of_falls(share):
    """A tenth of winds are gales. A retry keeps each condition 85 times in 100."""
    rollouts = Rollouts(toy.Wind(episode_steps=1, gale=0.8), toy.TEACHER, False, share)
    actors, params = rollouts.start(KEY, 4000, 1.0), toy.PLAN.initial_teacher(KEY)
    for key in jax.random.split(KEY):
        actors = rollouts.run(params, actors, key[None], 1.0, lambda _: 0)[0]
    gales = np.mean(actors.environment.observation.truth["wind"] > 0.8)
    assert gales == pytest.approx(0.85 * share + 0.1 * (1 - 0.85 * share), abs=0.025)


def test_the_ood_score_flags_its_set_share_and_sees_a_broken_correlation():
    random = np.random.default_rng(0)
    seen, fresh = random.multivariate_normal([5, 0], [[1, 0.95], [0.95, 1]], (2, 20_000))
    familiar = ood.fit(jnp.asarray(seen), np.arange(20_000) % 2 == 0, np.arange(20_000) % 2 == 1)
    assert np.mean(ood.score(familiar, fresh) > 1) == pytest.approx(0.035, abs=0.006)
    along, across = ood.score(familiar, jnp.array([[6.0, 1], [6, -1]]))
    assert along < 1 < across
