"""Walks of any length with no restarts, recorded as a robot's logger would."""

from collections.abc import Iterator
from functools import partial

import jax
import numpy as np
from jax import Array

from envs.tasks.environment import Environment
from rma.evaluate.closed_loop import ClosedLoop, Step
from rma.learn.controller import Controller
from rma.learn.networks import Params

_CHUNK = 250

Recorded = tuple[dict[str, np.ndarray], np.ndarray]
"""Signals of shape (steps, robots, size), and which robots had fallen by each step's end."""


class Walks:
    """Compiled once for a number of robots, whatever the walks' lengths."""

    def __init__(
        self, environment: Environment, controller: Controller, params: Params, count: int
    ) -> None:
        loop = ClosedLoop(environment, controller)
        self._start = jax.jit(partial(loop.start, count=count))
        self._run_chunk = jax.jit(partial(loop.run, record=_log_row))
        self._params = params

    def __call__(
        self, commands: np.ndarray, seed: int, params: Params | None = None
    ) -> Iterator[Recorded]:
        """A step for each command, a chunk at a time. It ends once all have fallen.

        Commands are (steps, 3) or (steps, robots, 3), and NaN leaves one to the task.
        """
        key = jax.random.PRNGKey(seed)
        state = self._start(key)
        for first in range(0, len(commands), _CHUNK):
            given = commands[first : first + _CHUNK].astype(np.float32)
            padded = np.resize(given, (_CHUNK, *given.shape[1:]))
            keys = jax.random.split(jax.random.fold_in(key, first), _CHUNK)
            state, rows = self._run_chunk(params or self._params, state, keys, commands=padded)
            signals, fallen = jax.tree.map(lambda x, n=len(given): np.asarray(x)[:n], rows)
            yield signals, fallen
            if fallen[-1].all():
                return

    def whole(self, commands: np.ndarray, seed: int, params: Params | None = None) -> Recorded:
        """All of it at once."""
        return jax.tree.map(lambda *parts: np.concatenate(parts), *self(commands, seed, params))


def _log_row(step: Step) -> tuple[dict[str, Array], Array]:
    sensors, command, truth = step.before.observation
    sensors = {name: value for name, value in sensors.items() if name != "depth"}
    torque = step.before.environment.sim.torque
    return {**sensors, **truth, "command": command, "torque": torque}, step.after.failed
