"""A brax Env as a task for our learners. docs/extending.md says what it must provide."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from envs.tasks.environment import Metrics, Signals

SENSED = "state"
"""The entry of an observation that a real system would have. All others are the truth."""


class Observation(NamedTuple):
    sensors: Signals
    command: Array
    truth: Signals

    @staticmethod
    def of(obs: Mapping[str, Any], last_action: Array) -> "Observation":
        flat = {k: jnp.asarray(v, float).reshape(len(last_action), -1) for k, v in obs.items()}
        sensors = {SENSED: flat.pop(SENSED), "last_action": last_action}
        return Observation(sensors, last_action[:, :0], flat)


class State(NamedTuple):
    inner: Any
    observation: Observation
    steps: Array


class Outcome(NamedTuple):
    reward: Array
    terminated: Array
    truncated: Array
    diverged: Array
    metrics: Metrics


@dataclass(frozen=True)
class BraxTask:
    """The env is one system, unwrapped: batches, time limits and restarts are the learners'."""

    env: Any
    episode_steps: int

    def reset(self, key: Array, count: int, difficulty: ArrayLike, conditions: Any = None) -> State:
        inner = jax.vmap(self.env.reset)(jax.random.split(key, count))
        seen = Observation.of(inner.obs, jnp.zeros((count, self.env.action_size)))
        return State(inner, seen, jnp.zeros(count, int))

    def step(
        self, key: Array, state: State, targets: Array, difficulty: ArrayLike
    ) -> tuple[State, Outcome]:
        inner, steps = jax.vmap(self.env.step)(state.inner, targets), state.steps + 1
        seen = Observation.of(inner.obs, targets)
        numbers = jnp.hstack([inner.reward[:, None], *jax.tree.leaves(seen)])
        diverged = ~jnp.isfinite(numbers).all(axis=1)
        metrics = {name: value for name, value in inner.metrics.items() if value.ndim == 1}
        ended = inner.done.astype(bool), steps >= self.episode_steps
        return State(inner, seen, steps), Outcome(inner.reward, *ended, diverged, metrics)

    def conditions(self, state: State) -> Any:
        raise NotImplementedError("a brax Env cannot be reset to given conditions")


@dataclass(frozen=True)
class BraxBody:
    """Policy and student both see what is sensed and the last action. It has no mirror."""

    sensed_size: int
    action_size: int
    phase_step = 0.0

    @property
    def frame_size(self) -> int:
        return self.sensed_size + self.action_size

    input_size = frame_size

    def frame(self, sensors: Signals) -> Array:
        return jnp.concatenate([sensors[SENSED], sensors["last_action"]], axis=-1)

    def policy_input(
        self, sensors: Signals, command: Array, previous_action: Array, phase: Array
    ) -> Array:
        return self.frame(sensors)

    def targets(self, action: Array) -> Array:
        return jnp.clip(action, -1, 1)

    def channels(self, group: str) -> Sequence[int]:
        raise NotImplementedError("a brax Env's observation has no named parts")

    def _no_mirror(self, values: Any) -> Any:
        raise NotImplementedError("a brax Env has no mirror")

    mirror_frame = mirror_input = mirror_action = mirror_truth = _no_mirror
