"""The one closed-loop rollout, which scores, recordings, scenarios and the viewer all run.

The controller sends its mean action. Nothing restarts: an episode that fails is held where it is.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol, TypeVar

import jax
import jax.numpy as jnp
from jax import Array

from envs.tasks.environment import Environment, Observation, Outcome, Signals
from rma.learn.controller import Control

Row = TypeVar("Row")


class Driver(Protocol):
    """A `Controller`, or anything that acts as one."""

    def start(self, count: int) -> Any: ...

    def step(
        self, params: Any, state: Any, sensors: Signals, command: Array, truth: Signals
    ) -> tuple[Control, Any]: ...


class LoopState(NamedTuple):
    environment: Any
    controller: Any
    failed: Array
    """(batch,). The episode has ended in a fall, or its simulation has diverged."""

    @property
    def observation(self) -> Observation:
        return self.environment.observation

    def commanded(self, command: Array) -> "LoopState":
        """With this command in place of the task's own, wherever it is not NaN."""
        command = jnp.where(jnp.isnan(command), self.observation.command, command)
        observation = self.observation._replace(command=command)
        return self._replace(environment=self.environment._replace(observation=observation))


class Step(NamedTuple):
    before: LoopState
    """What the controller acted on."""
    control: Control
    outcome: Outcome
    after: LoopState


@dataclass(frozen=True)
class ClosedLoop:
    environment: Environment
    controller: Driver

    def start(self, key: Array, count: int) -> LoopState:
        environment = self.environment.reset(key, count, 1.0)
        return LoopState(environment, self.controller.start(count), jnp.zeros(count, bool))

    def step(self, params: Any, state: LoopState, key: Array) -> Step:
        control, controller = self.controller.step(params, state.controller, *state.observation)
        moved, outcome = self.environment.step(key, state.environment, control.targets, 1.0)
        failed = state.failed | outcome.terminated | outcome.diverged
        environment = self.environment.hold(failed, state.environment, moved)
        return Step(state, control, outcome, LoopState(environment, controller, failed))

    def run(
        self,
        params: Any,
        state: LoopState,
        keys: Array,
        record: Callable[[Step], Row],
        commands: Array | None = None,
    ) -> tuple[LoopState, Row]:
        """A step for each key. Returns the last state, and each step's `record`, stacked over time.

        `commands` are (steps, size) or (steps, batch, size), as `LoopState.commanded` takes them.
        """

        def scan_step(state: LoopState, moment: tuple[Array, Any]) -> tuple[LoopState, Row]:
            key, command = moment
            step = self.step(params, state if command is None else state.commanded(command), key)
            return step.after, record(step)

        return jax.lax.scan(scan_step, state, (keys, commands))
