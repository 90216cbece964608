"""The one controller, which training, evaluation and log replay all run.

Teacher, student and no-adapt differ only in their source of z.
"""

from dataclasses import dataclass
from typing import NamedTuple, Protocol

import jax.numpy as jnp
from jax import Array

from rma.learn.config import StudentNetwork
from rma.learn.from_brax import NormalDistribution
from rma.learn.networks import Encoder, HistoryNetwork, Odometer, Policy
from rma.learn.protocol import Embodiment, Params, Signals
from rma.learn.quantities import Quantity, pack, unpack


class Estimates(NamedTuple):
    latent: Array
    readouts: dict[str, Array]
    """In physical units. Only a student has any."""


class LatentSource(Protocol):
    @property
    def history_length(self) -> int: ...

    def __call__(self, params: Params, history: Array, truth: Signals) -> Estimates: ...


@dataclass(frozen=True)
class TrueLatent:
    """The teacher's z, encoded from the truth."""

    encoder: Encoder
    privileged: tuple[Quantity, ...]
    history_length = 0

    def __call__(self, params: Params, history: Array, truth: Signals) -> Estimates:
        return Estimates(self.latent(params, truth), {})

    def latent(self, params: Params, truth: Signals) -> Array:
        return jnp.asarray(self.encoder.apply(params["encoder"], pack(self.privileged, truth)))


@dataclass(frozen=True)
class MeanLatent:
    """No adaptation: z held at its mean over the training world."""

    history_length = 0

    def __call__(self, params: Params, history: Array, truth: Signals) -> Estimates:
        return Estimates(jnp.tile(params["latent_mean"], (len(history), 1)), {})


@dataclass(frozen=True)
class EstimatedLatent:
    """The student's z and read-outs, from its history alone."""

    config: StudentNetwork
    latent_dim: int
    readouts: tuple[Quantity, ...]
    odometer: Odometer | None = None
    """It takes over its read-out once co-training has given it weights."""

    @property
    def history_length(self) -> int:
        return self.config.history

    @property
    def network(self) -> HistoryNetwork:
        return HistoryNetwork(self.config, self.latent_dim + sum(q.size for q in self.readouts))

    def __call__(self, params: Params, history: Array, truth: Signals) -> Estimates:
        output = jnp.asarray(self.network.apply(params["student"], history))
        # The policy has only ever met a z within tanh's range.
        latent = jnp.clip(output[:, : self.latent_dim], -1, 1)
        packed = output[:, self.latent_dim :]
        if self.odometer and "odometer" in params:
            better = self.odometer.apply(params["odometer"], history)
            packed = packed.at[:, self.columns(self.odometer.readout)].set(better)
        return Estimates(latent, unpack(self.readouts, packed))

    def columns(self, readout: str) -> slice:
        """Among the packed read-outs."""
        index = [quantity.name for quantity in self.readouts].index(readout)
        start = sum(quantity.size for quantity in self.readouts[:index])
        return slice(start, start + self.readouts[index].size)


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
    embodiment: Embodiment
    policy: Policy
    source: LatentSource

    def start(self, count: int) -> ControllerState:
        return ControllerState(
            history=jnp.zeros((count, self.source.history_length, self.embodiment.frame_size)),
            previous_action=jnp.zeros((count, self.embodiment.action_size)),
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
        body = self.embodiment
        history = jnp.concatenate([state.history, body.frame(sensors)[:, None]], axis=1)[:, 1:]
        estimates = self.source(params, history, truth or {})
        policy_input = body.policy_input(sensors, command, state.previous_action, state.phase)
        mean, std = self.action_moments(params, policy_input, estimates.latent)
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
        return NormalDistribution(self.embodiment.action_size)
