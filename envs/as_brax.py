"""Our walking task as a brax Env, for brax's wrappers and other people's learners."""

import contextlib
import io
from pathlib import Path
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from envs.config import TaskConfig
from envs.recipes import make_body, make_task
from envs.robots import load_robot
from envs.settings import override
from envs.tasks.walk.environment import TaskState
from envs.worlds import load_world

with contextlib.redirect_stdout(io.StringIO()):  # It announces that Warp is not installed.
    from brax.envs.base import Env, State


class _Episode(NamedTuple):
    """A batch of one. All of it is the pipeline state, as brax's auto-reset restores only that."""

    task: TaskState
    previous_action: Array


class WalkEnv(Env):
    """Under MJX, as the other engine cannot be vmapped."""

    backend = "mjx"

    def __init__(self, robot: str | Path, world: str | Path, config: TaskConfig) -> None:
        loaded = load_robot(robot)
        self._task = make_task(loaded, load_world(world), "mjx", config)
        self._body, self.dt = make_body(loaded, config), config.control_dt

    @property
    def action_size(self) -> int:
        return self._body.action_size

    @property
    def observation_size(self) -> dict[str, tuple[int, ...]]:
        obs = jax.eval_shape(self.reset, jax.random.PRNGKey(0)).obs
        return {name: value.shape for name, value in obs.items()}

    def reset(self, rng: Array) -> State:
        rng, key = jax.random.split(rng)
        episode = _Episode(self._task.reset(key, 1), jnp.zeros((1, self.action_size)))
        like = jax.eval_shape(self._task.step, key, *episode)[1].metrics
        metrics, zero = {name: jnp.zeros(()) for name in like}, jnp.zeros(())
        return State(episode, self._obs(episode), zero, zero, metrics, {"rng": rng})

    def step(self, state: State, action: Array) -> State:
        rng, key = jax.random.split(state.info["rng"])
        before: Any = state.pipeline_state
        task, outcome = self._task.step(key, before.task, self._body.targets(action[None]))
        episode = _Episode(task, action[None])
        return state.replace(
            pipeline_state=episode,
            obs=self._obs(episode),
            reward=outcome.reward[0],
            done=(outcome.terminated | outcome.diverged)[0].astype(float),
            metrics=state.metrics | {name: value[0] for name, value in outcome.metrics.items()},
            info=state.info | {"rng": rng},
        )

    def _obs(self, episode: _Episode) -> dict[str, Array]:
        (sim, seen), body = episode.task, self._body
        phase = sim.steps * body.phase_step % 1
        sensed = body.policy_input(seen.sensors, seen.command, episode.previous_action, phase)[0]
        truth = {name: seen.truth[name][0] for name in sorted(seen.truth)}
        return {"state": sensed, "privileged_state": jnp.hstack([sensed, *truth.values()])} | truth


def brax_env(
    robot: str | Path = "go2", world: str | Path = "train", config: TaskConfig = TaskConfig()
) -> WalkEnv:
    """One robot at full difficulty, with no time limit: brax's wrappers add that and the batch."""
    return WalkEnv(robot, world, override(config, {}, "task"))
