"""Other people's tasks under our learners, and ours under brax's wrappers."""

import runpy
from dataclasses import replace
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import rma
from envs.tasks.brax import BraxEnvironment
from rma.train.env_signature import require_same_env
from tests.conftest import ROOT

EXAMPLE = runpy.run_path(str(ROOT / "examples" / "cart.py"))
Cart = EXAMPLE["Cart"]
USUAL = rma.BraxConfig()
CONFIG = replace(
    USUAL,
    teacher_steps=150_000,
    student_steps=100_000,
    episodes=128,
    latent_dim=2,
    networks=rma.TeacherNetworks(policy=(64, 64), critic=(64, 64), min_std=0.05),
    ppo=replace(USUAL.ppo, environments=64),
    student=rma.StudentNetwork(history=10, head=(64, 64)),
    distil=rma.DistilConfig(environments=64),
)


class Weaker(Cart):
    def step(self, state, action):
        return super().step(state, 0.9 * action)


class Fenced(Cart):
    """It differs only at a speed that a short rollout never reaches."""

    def step(self, state, action):
        state = super().step(state, action)
        return state.replace(done=jnp.float32(state.info["speed"] > 1e9))


def test_an_edit_to_the_env_is_noticed_and_an_upgrade_is_no_edit(monkeypatch):
    def check(env):
        require_same_env(Path("env.json"), BraxEnvironment(env, 200), 1)

    check(Cart())
    check(Cart())
    for edited in (Weaker(), Fenced(), Cart(heaviest=4.001)):
        with pytest.raises(rma.InputError, match="the env has changed"):
            check(edited)
    monkeypatch.setattr("rma.train.env_signature._version", lambda _: "another")
    check(Fenced())  # As the same env would be, once another JAX has traced it.
    with pytest.raises(rma.InputError, match="the env has changed"):
        check(Weaker())


@pytest.mark.slow
def test_the_examples_student_finds_the_force_that_newton_asks_for():
    result = rma.train_brax(Cart(), "cart", ["mass", "friction"], CONFIG)
    returns = result.returns
    assert min(returns["teacher"], returns["student"]) > returns["no-adapt"] + 20
    assert min(result.r_squared.values()) > 0.8

    policy, env = result.policies["student"], Cart()
    state, memory = (
        jax.vmap(env.reset)(jax.random.split(jax.random.PRNGKey(5), 32)),
        policy.start(32),
    )
    for _ in range(30):
        decision, memory = policy.step(memory, {"state": state.obs["state"]})
        cart, state = state.info, jax.vmap(env.step)(state, decision.action)
    gain = (jnp.sin(cart["phase"] + 0.15) - jnp.sin(cart["phase"])) / 0.05
    needed = cart["mass"] * gain + cart["friction"] * jnp.sin(cart["phase"])
    assert np.corrcoef(20 * decision.action[:, 0], needed)[0, 1] > 0.95

    with pytest.raises(rma.InputError, match="latent_dim is 2, not 3"):
        rma.train_brax(env, "cart", ["mass", "friction"], replace(CONFIG, latent_dim=3))
    with pytest.raises(rma.InputError, match="the env has changed"):
        rma.train_brax(Weaker(), "cart", ["mass", "friction"], CONFIG)
    assert rma.train_brax(env, "cart", ["mass", "friction"], CONFIG).returns == returns


@pytest.mark.slow
def test_the_example_runs_as_it_stands(capsys):
    EXAMPLE["main"](steps=5)
    assert "no-adapt" in capsys.readouterr().out


def test_an_env_that_does_not_fit_is_told_why(tmp_path):
    class Flat(Cart):
        def _observe(self, cart):
            return super()._observe(cart)["state"]

    with pytest.raises(rma.InputError, match="dict of 'state' and each hidden value"):
        rma.train_brax(Flat(), "cart", ["mass"])
    with pytest.raises(rma.InputError, match=r"unknown hidden value 'load'.*friction, mass"):
        rma.train_brax(Cart(), "cart", ["load"])
    assert not [*tmp_path.iterdir()]


@pytest.mark.slow
def test_our_task_runs_and_restarts_under_braxs_wrappers():
    from brax.envs.wrappers import training

    env = training.wrap(rma.brax_env(), episode_length=50)
    first = jax.jit(env.reset)(jax.random.split(jax.random.PRNGKey(0), 4))

    def step(state, _):
        state = env.step(state, jnp.zeros((4, env.action_size)))
        return state, (state.obs, state.done, state.reward)

    _, (obs, done, reward) = jax.jit(lambda s: jax.lax.scan(step, s, length=52))(first)
    assert {name: value.shape[2:] for name, value in obs.items()} == env.observation_size
    assert len(set(np.ravel(first.obs["payload"]))) == 4 and np.isfinite(reward).all()
    assert (done.sum(axis=0) >= 1).all()
    ended = np.argmax(done, axis=0), np.arange(4)
    np.testing.assert_array_equal(obs["state"][ended], first.obs["state"])
    # Once it has landed, its feet carry the robot and its load.
    weight = 9.81 * (16.085 + first.obs["payload"][:, 0])
    carried = obs["foot_force"][10:49].sum(axis=-1).mean(axis=0)
    assert np.median(carried / weight) == pytest.approx(1, abs=0.1)
