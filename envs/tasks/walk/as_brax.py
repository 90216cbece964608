"""Our walking task as a brax Env, for brax's wrappers and other people's learners."""

import contextlib
import io
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from envs.tasks.task import Task

with contextlib.redirect_stdout(io.StringIO()):  # It announces that Warp is not installed.
    from brax.envs.base import Env, State


class _Episode(NamedTuple):
    """A batch of one. All of it is the pipeline state, as brax's auto-reset restores only that."""

    state: Any
    previous_action: Array


class WalkEnv(Env):
    """Under MJX, as the other engine cannot be vmapped."""

    backend = "mjx"

    def __init__(self, task: Task, control_dt: float) -> None:
        self._environment = task.environment("mjx")
        self._spec = task.spec
        self.dt = control_dt

    @property
    def action_size(self) -> int:
        return self._spec.action_size

    @property
    def observation_size(self) -> dict[str, tuple[int, ...]]:
        obs = jax.eval_shape(self.reset, jax.random.PRNGKey(0)).obs
        return {name: value.shape for name, value in obs.items()}

    def reset(self, rng: Array) -> State:
        rng, key = jax.random.split(rng)
        episode = _Episode(self._environment.reset(key, 1, 1.0), jnp.zeros((1, self.action_size)))
        _, outcome = jax.eval_shape(self._environment.step, key, *episode, 1.0)
        zero = jnp.zeros(())
        metrics = dict.fromkeys(outcome.metrics, zero)
        return State(episode, self._obs(episode), zero, zero, metrics, {"rng": rng})

    def step(self, state: State, action: Array) -> State:
        rng, key = jax.random.split(state.info["rng"])
        before: Any = state.pipeline_state
        targets = self._spec.targets(action[None])
        after, outcome = self._environment.step(key, before.state, targets, 1.0)
        episode = _Episode(after, action[None])
        return state.replace(
            pipeline_state=episode,
            obs=self._obs(episode),
            reward=outcome.reward[0],
            done=(outcome.terminated | outcome.diverged)[0].astype(float),
            metrics=state.metrics | {name: value[0] for name, value in outcome.metrics.items()},
            info=state.info | {"rng": rng},
        )

    def _obs(self, episode: _Episode) -> dict[str, Array]:
        sensors, command, truth = episode.state.observation
        phase = episode.state.sim.steps * self._spec.phase_step % 1
        sensed = self._spec.policy_input(sensors, command, episode.previous_action, phase)[0]
        truth = {name: truth[name][0] for name in sorted(truth)}
        return {"state": sensed, "privileged_state": jnp.hstack([sensed, *truth.values()])} | truth
