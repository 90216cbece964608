"""Walks of any length with no restarts, recorded as a robot's logger would."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from envs.tasks.walk.environment import WalkTask
from rma.learn.controller import Controller
from rma.learn.networks import Params
from rma.learn.rollout import select

_CHUNK = 250


class Walks:
    """Compiled once for a number of robots, whatever the walks' lengths."""

    def __init__(self, task: WalkTask, controller: Controller, params: Params, count: int) -> None:
        def step(params: Params, carry: Any, moment: tuple[Array, Array]) -> tuple[Any, Any]:
            (state, memory, down), (key, given) = carry, moment
            command = jnp.where(jnp.isnan(given), state.observation.command, given)
            seen = state.observation._replace(command=command)
            control, memory = controller.step(params, memory, seen.sensors, command, seen.truth)
            after, outcome = task.step(key, state._replace(observation=seen), control.targets)
            row = {**seen.sensors, **seen.truth, "command": command, "torque": state.sim.torque}
            now_down = down | outcome.terminated | outcome.diverged
            # A fallen robot is held where it last stood.
            physics = select(now_down, state.sim.physics, after.sim.physics)
            after = after._replace(sim=after.sim._replace(physics=physics))
            return (after, memory, now_down), (row, now_down)

        self._start = jax.jit(
            lambda key: (task.reset(key, count), controller.start(count), jnp.zeros(count, bool))
        )
        self._chunk = jax.jit(
            lambda params, carry, *moments: jax.lax.scan(partial(step, params), carry, moments)
        )
        self._params = params

    def __call__(
        self, commands: np.ndarray, seed: int, params: Params | None = None
    ) -> Iterator[tuple[dict[str, np.ndarray], np.ndarray]]:
        """A step for each command, where NaN leaves it to the task. It ends once all have fallen.

        Commands are (steps, 3), or (steps, robots, 3).
        Yields (steps, robots, ...) signals, and which robots had fallen by each step's end.
        """
        key = jax.random.PRNGKey(seed)
        carry = self._start(key)
        for first in range(0, len(commands), _CHUNK):
            given = commands[first : first + _CHUNK].astype(np.float32)
            keys = jax.random.split(jax.random.fold_in(key, first), _CHUNK)
            whole = np.resize(given, (_CHUNK, *given.shape[1:]))
            carry, rows = self._chunk(params or self._params, carry, keys, whole)
            signals, down = jax.tree.map(lambda x, n=len(given): np.asarray(x)[:n], rows)
            yield signals, down
            if down[-1].all():
                return

    def whole(
        self, commands: np.ndarray, seed: int, params: Params | None = None
    ) -> tuple[dict[str, np.ndarray], np.ndarray]:
        """All of it at once."""
        return jax.tree.map(lambda *parts: np.concatenate(parts), *self(commands, seed, params))
