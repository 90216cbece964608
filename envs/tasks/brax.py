"""A brax Env as a task. docs/extending.md says what the Env must provide."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from envs.errors import InputError, unknown
from envs.tasks.environment import Environment, Observation, Outcome, Signals
from envs.tasks.legless import refuse_quadruped_settings
from envs.tasks.quantities import Quantity
from envs.tasks.spec import InputGroup, Spec
from envs.tasks.task import Setup, Task

SENSED = "state"
"""The entry of an observation that a real system would have. All others are the truth."""
_DRAWS_FOR_SCALES = 4096


@dataclass(frozen=True)
class Brax:
    """A task of the user's own, written as a brax `Env`."""

    env: Any
    """One system, without wrappers: batches, time limits and restarts are ours. It is `train`."""
    hidden: Sequence[str] | None = None
    """The entries of its observation that the teacher is told. By default all but "state"."""
    episode_steps: int = 200
    worlds: Mapping[str, Any] = field(default_factory=dict)
    """Further Envs by name, which draw the hidden values otherwise, such as a wider `test`."""

    def __post_init__(self) -> None:
        if isinstance(self.hidden, str) or (self.hidden is not None and not self.hidden):
            raise InputError('hidden is a list of names, such as ["mass"]')
        if not isinstance(self.episode_steps, int) or self.episode_steps < 1:
            raise InputError(f"episode_steps must be a count from 1, not {self.episode_steps!r}")

    def set_up(self, setup: Setup) -> "BraxTask":
        return BraxTask(self, setup)


@dataclass(frozen=True)
class BraxWorld:
    name: str


class BraxState(NamedTuple):
    inner: Any
    """The Env's own `State`, with a batch axis."""
    observation: Observation
    steps: Array


class BraxEnvironment(Environment):
    def __init__(self, env: Any, episode_steps: int) -> None:
        self._env = env
        self._episode_steps = episode_steps

    @property
    def episode_steps(self) -> int:
        return self._episode_steps

    def reset(
        self, key: Array, count: int, difficulty: ArrayLike = 1.0, conditions: Any = None
    ) -> BraxState:
        inner = jax.vmap(self._env.reset)(jax.random.split(key, count))
        no_action = jnp.zeros((count, self._env.action_size))
        return BraxState(inner, _observation(inner.obs, no_action), jnp.zeros(count, int))

    def step(
        self, key: Array, state: BraxState, targets: Array, difficulty: ArrayLike = 1.0
    ) -> tuple[BraxState, Outcome]:
        inner = jax.vmap(self._env.step)(state.inner, targets)
        state = BraxState(inner, _observation(inner.obs, targets), state.steps + 1)
        numbers = jnp.hstack([inner.reward[:, None], *jax.tree.leaves(state.observation)])
        return state, Outcome(
            reward=inner.reward,
            terminated=inner.done.astype(bool),
            truncated=state.steps >= self.episode_steps,
            diverged=~jnp.isfinite(numbers).all(axis=1),
            metrics={name: value for name, value in inner.metrics.items() if value.ndim == 1},
        )

    def conditions(self, state: BraxState) -> None:
        return None


class BraxTask(Task):
    """Policy and student both see what is sensed and the last action. There is no mirror."""

    has_curriculum = False

    def __init__(self, brax: Brax, setup: Setup) -> None:
        refuse_quadruped_settings(setup, "a brax Env")
        self._envs = {"train": brax.env, **brax.worlds}
        self._episode_steps = brax.episode_steps
        sizes = _observation_sizes(brax.env)
        for name, env in brax.worlds.items():
            if (_observation_sizes(env), env.action_size) != (sizes, brax.env.action_size):
                raise InputError(
                    f"the world {name} must have the observations and actions of train"
                )
        self.signal_sizes = {SENSED: sizes.pop(SENSED)}
        for name in brax.hidden or ():
            if name not in sizes:
                raise unknown("hidden value", name, sorted(sizes))
        self.privileged = self.readouts = tuple(dict.fromkeys(brax.hidden or sorted(sizes)))
        if setup.world not in self._envs:
            raise unknown("world", setup.world, self._envs)
        self.world = BraxWorld(setup.world)

        action_size = brax.env.action_size
        groups = (
            InputGroup(SENSED, self.signal_sizes[SENSED], lambda seen: seen[SENSED]),
            InputGroup("last_action", action_size, lambda seen: seen["last_action"]),
        )
        self.spec = Spec(groups, groups, action_size, lambda action: jnp.clip(action, -1, 1))

    def known_quantities(self) -> dict[str, Quantity]:
        """Each is scaled by its spread over resets."""
        known = {}
        for name, drawn in self._truth_at_reset.items():
            # Rounded, so that another machine finds the same.
            centre = float(f"{drawn.mean():.3g}")
            scale = float(f"{drawn.std():.3g}") if np.ptp(drawn) else 1.0
            known[name] = Quantity(name, drawn.shape[1], centre, scale)
        return known

    def load_world(self, name: str | Path) -> BraxWorld:
        return BraxWorld(self.world_name(name))

    def world_name(self, name: str | Path) -> str:
        """Commands score in `test` by default. A task that has none is scored in `train`."""
        if name == "test" and name not in self._envs:
            return "train"
        if name not in self._envs:
            raise unknown("world", str(name), self._envs)
        return str(name)

    def environment(self, engine: str, watched: Sequence[str] = ()) -> BraxEnvironment:
        return self.evaluation_environment(self.world, engine)

    def evaluation_environment(
        self, world: BraxWorld, engine: str, watched: Sequence[str] = ()
    ) -> BraxEnvironment:
        return BraxEnvironment(self._envs[world.name], self._episode_steps)

    def observe(self, signals: Signals, last_targets: Array) -> Observation:
        return _observation(signals, last_targets)

    def engine(self, asked: str) -> str:
        return "brax"

    def contents(self) -> dict[str, Any]:
        return {"world": self.world}

    @cached_property
    def _truth_at_reset(self) -> dict[str, np.ndarray]:
        reset = jax.jit(self.environment("brax").reset, static_argnums=1)
        return jax.device_get(reset(jax.random.PRNGKey(0), _DRAWS_FOR_SCALES).observation.truth)


def _observation(obs: Mapping[str, Any], last_action: Array) -> Observation:
    count = len(last_action)
    truth = {name: jnp.asarray(value, float).reshape(count, -1) for name, value in obs.items()}
    sensors = {SENSED: truth.pop(SENSED), "last_action": last_action}
    return Observation(sensors, command=jnp.zeros((count, 0)), truth=truth)


def _observation_sizes(env: Any) -> dict[str, int]:
    obs = jax.eval_shape(env.reset, jax.random.PRNGKey(0)).obs
    if not isinstance(obs, Mapping) or SENSED not in obs or len(obs) < 2:
        raise InputError(f"the env's obs must be a dict of {SENSED!r} and each hidden value")
    return {name: value.size for name, value in obs.items()}
