"""The one controller, which training, evaluation, log replay and the export all run."""

from dataclasses import dataclass
from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from envs.tasks.environment import Signals
from envs.tasks.spec import Spec
from rma.learn.from_brax import NormalDistribution
from rma.learn.networks import Params, Policy
from rma.learn.sources import Estimates, LatentSource


class ControllerState(NamedTuple):
    history: Array
    """(batch, steps, channels), oldest first. Steps from before the start are zeros."""
    previous_action: Array
    phase: Array
    """Of the gait clock, in cycles."""


class Control(NamedTuple):
    targets: Array
    estimates: Estimates
    action: Array
    mean: Array
    std: Array


@dataclass(frozen=True)
class Controller:
    spec: Spec
    policy: Policy
    source: LatentSource

    def start(self, count: int) -> ControllerState:
        return ControllerState(
            history=jnp.zeros((count, self.source.history_length, self.spec.frame_size)),
            previous_action=jnp.zeros((count, self.spec.action_size)),
            phase=jnp.zeros(count),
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
        """Only the teacher reads `truth`. The action is the mean, or drawn with key `explore`."""
        body = self.spec
        history = jnp.concatenate([state.history, body.frame(sensors)[:, None]], axis=1)[:, 1:]
        estimates = self.source(params, history, truth or {})
        policy_input = body.policy_input(sensors, command, state.previous_action, state.phase)
        mean, std = self.action_moments(params, policy_input, estimates.latent)
        if "residual" in params and "velocity" in estimates.readouts:
            asked = params["residual"].command(command, estimates.readouts["velocity"])
            other = body.policy_input(sensors, asked, state.previous_action, state.phase)
            wanted = self.action_moments(params, other, estimates.latent)[0]
            mean = params["residual"].action(mean, wanted)
        action = mean if explore is None else self.distribution.sample((mean, std), explore)
        state = ControllerState(history, action, (state.phase + body.phase_step) % 1)
        return Control(body.targets(action), estimates, action, mean, std), state

    def action_moments(
        self, params: Params, policy_input: Array, latent: Array
    ) -> tuple[Array, Array]:
        mean, std = self.policy.apply(params["policy"], policy_input, latent)
        return mean, jnp.asarray(std)

    @property
    def distribution(self) -> NormalDistribution:
        return NormalDistribution(self.spec.action_size)
