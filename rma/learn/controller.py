"""The one controller, which training, evaluation, log replay and the export all run."""

import contextlib
import io
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array

from envs.tasks.environment import Signals
from envs.tasks.spec import Spec
from rma.learn.networks import Params, Policy
from rma.learn.sources import Estimates, LatentSource

with contextlib.redirect_stdout(io.StringIO()):  # brax prints that Warp is not installed.
    from brax.training.distribution import NormalDistribution


class ControllerState(NamedTuple):
    history: Array
    """(batch, steps, frame size), oldest first. Steps from before the start are zeros."""
    previous_action: Array
    """(batch, action size)."""
    phase: Array
    """(batch,). The gait clock, in cycles."""
    memory: Any = None
    """Of what a student with a camera has seen."""


class Control(NamedTuple):
    """What the controller decided. Each array is (batch, action size)."""

    targets: Array
    """The action in the environment's units."""
    estimates: Estimates
    action: Array
    mean: Array
    std: Array
    recalled: Array | None = None
    """(batch, size). What that memory has added to the newest frame."""


@dataclass(frozen=True)
class Controller:
    spec: Spec
    policy: Policy
    source: LatentSource

    def start(self, count: int) -> ControllerState:
        """The state of `count` robots at the start of an episode."""
        return ControllerState(
            history=jnp.zeros((count, self.source.history_length, self.spec.frame_size)),
            previous_action=jnp.zeros((count, self.spec.action_size)),
            phase=jnp.zeros(count),
            memory=self.spec.memory and self.spec.memory.start(count),
        )

    def step(
        self,
        params: Params,
        state: ControllerState,
        sensors: Signals,
        command: Array,
        truth: Signals | None = None,
        explore: Array | None = None,
    ) -> tuple[Control, ControllerState]:
        """One control step. The sensors, the command and the truth are each (batch, size).

        Only the teacher reads `truth`. The action is the mean, unless `explore` is a PRNG key.
        """
        spec = self.spec
        recalled, memory = None, None
        if spec.memory:
            recalled, memory = spec.memory.recall(state.memory, sensors)
            sensors = {**sensors, "recalled": recalled}
        frame = spec.frame(sensors)
        history = jnp.concatenate([state.history, frame[:, None]], axis=1)[:, 1:]
        estimates = self.source(params, history, truth or {})
        if spec.memory and estimates.readouts:  # A teacher that stands in for it has none.
            memory = spec.memory.move(memory, sensors, estimates.readouts)

        def act(command: Array) -> tuple[Array, Array]:
            policy_input = spec.policy_input(sensors, command, state.previous_action, state.phase)
            return self.action_moments(params, policy_input, estimates.latent)

        mean, std = act(command)
        if "residual" in params and "velocity" in estimates.readouts:  # It has been fine-tuned.
            residual = params["residual"]
            corrected_mean, _ = act(residual.command(command, estimates.readouts["velocity"]))
            mean = residual.action(mean, corrected_mean)
        action = mean if explore is None else self.distribution.sample((mean, std), explore)

        phase = state.phase + spec.phase_step
        phase -= jnp.floor(phase)  # In an exported graph, % would take nine nodes.
        control = Control(spec.sent(action, sensors), estimates, action, mean, std, recalled)
        return control, ControllerState(history, action, phase, memory)

    def action_moments(
        self, params: Params, policy_input: Array, latent: Array
    ) -> tuple[Array, Array]:
        """The action's mean and standard deviation, each (..., action size)."""
        mean, std = self.policy.apply(params["policy"], policy_input, latent)
        return mean, jnp.asarray(std)

    @property
    def distribution(self) -> NormalDistribution:
        return NormalDistribution(self.spec.action_size)
