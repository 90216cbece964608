"""Where the policy gets z, the paper's extrinsics. Teacher, student and no-adapt differ in this."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import jax.numpy as jnp
from jax import Array

from envs.tasks.environment import Signals
from envs.tasks.quantities import Quantity, pack, unpack
from envs.tasks.spec import Spec
from rma.learn import intervals
from rma.learn.adaptation_module import Student
from rma.learn.networks import Encoder, Params
from rma.learn.odometer import Odometer


class Estimates(NamedTuple):
    latent: Array
    """(batch, latent size): z, then any values that the method tells the policy as they are."""
    readouts: dict[str, Array]
    """Each is (batch, size), in physical units. Only a student has any."""
    intervals: tuple[dict[str, Array], dict[str, Array]] | None = None
    """The low and the high ends of the read-outs' 90% intervals."""


class LatentSource(Protocol):
    @property
    def history_length(self) -> int: ...

    @property
    def spec(self) -> Spec | None:
        """What the frames of its history hold, if it has a history."""

    def __call__(self, params: Params, history: Array, truth: Signals) -> Estimates:
        """The `history` is (batch, history length, frame size), oldest first."""


class TrainableSource(LatentSource, Protocol):
    """A source that PPO can learn through."""

    @property
    def trained(self) -> str:
        """The name of the weights that PPO trains with the policy's."""

    def inputs(self, history: Array, truth: Signals, latent: Array) -> Any:
        """What PPO must keep of a step to compute its latent again under other weights."""

    def forward(self, params: Params, inputs: Any) -> Array:
        """From those inputs to the latent, (batch, latent size)."""


@dataclass(frozen=True)
class TrueLatent:
    """The teacher's z, encoded from the privileged values."""

    encoder: Encoder
    privileged: tuple[Quantity, ...]
    told: tuple[Quantity, ...] = ()
    history_length = 0
    spec = None
    trained = "encoder"

    def __call__(self, params: Params, history: Array, truth: Signals) -> Estimates:
        return Estimates(self.latent(params, truth), {})

    def latent(self, params: Params, truth: Signals) -> Array:
        """(batch, latent size)."""
        return self.forward(params, self.packed(truth))

    def packed(self, truth: Signals) -> Array:
        """The privileged and then the told values, normalised, as (batch, their total size)."""
        return pack((*self.privileged, *self.told), truth)

    def inputs(self, history: Array, truth: Signals, latent: Array) -> Array:
        return self.packed(truth)

    def forward(self, params: Params, inputs: Array) -> Array:
        privileged_size = sum(quantity.size for quantity in self.privileged)
        privileged, told = jnp.split(inputs, [privileged_size], axis=-1)
        z = jnp.asarray(self.encoder.apply(params["encoder"], privileged))
        return jnp.concatenate([z, told], axis=-1)


@dataclass(frozen=True)
class EstimatedLatent:
    """The student's z and read-outs, which its adaptation module estimates from history alone."""

    network: Student
    spec: Spec
    history_length: int
    latent_dim: int
    readouts: tuple[Quantity, ...]
    odometer: Odometer | None = None
    """It takes over its read-out, if there are weights for it."""
    through: TrueLatent | None = None
    """Set for system identification: the network estimates this teacher's input, not its z."""
    squashed: bool = False
    """z goes through tanh, as an encoder's does, because PPO could not learn through a clip."""
    trained = "student"

    def __call__(self, params: Params, history: Array, truth: Signals) -> Estimates:
        estimate, readouts, margins = self.outputs(params, history)
        if self.odometer and "odometer" in params:
            odometry = self.odometer.apply(params["odometer"], history)
            readouts = readouts.at[:, self.columns(self.odometer.readout)].set(odometry)
        estimates = Estimates(self.to_latent(params, estimate), unpack(self.readouts, readouts))
        if not self.network.intervals:
            return estimates
        low, high = intervals.ends(readouts, margins)
        return estimates._replace(
            intervals=(unpack(self.readouts, low), unpack(self.readouts, high))
        )

    def outputs(self, params: Params, history: Array, **options: Any) -> list[Array]:
        """The network's estimate of z, its read-outs and their margins, all normalised."""
        network = self.network
        output = jnp.asarray(network.apply(params["student"], history, **options))
        splits = [network.latent_size, network.latent_size + network.readout_size]
        return jnp.split(output, splits, axis=-1)

    def to_latent(self, params: Params, estimate: Array) -> Array:
        """From the network's output, less the read-outs, to what the policy is given."""
        if self.through:
            return self.through.forward(params, estimate)
        z, told = jnp.split(estimate, [self.latent_dim], axis=-1)
        # The policy has only ever met a z within tanh's range.
        z = jnp.tanh(z) if self.squashed else jnp.clip(z, -1, 1)
        return jnp.concatenate([z, told], axis=-1)

    def inputs(self, history: Array, truth: Signals, latent: Array) -> Array:
        return history

    def forward(self, params: Params, inputs: Array) -> Array:
        return self(params, inputs, {}).latent

    @property
    def limb_history(self) -> int:
        """The frames that its limb branch reads, or 0."""
        branch = self.network.limb_branch
        return min(branch.steps, self.history_length) if branch else 0

    def columns(self, readout: str) -> slice:
        """Where this read-out lies among the packed read-outs."""
        index = [quantity.name for quantity in self.readouts].index(readout)
        start = sum(quantity.size for quantity in self.readouts[:index])
        return slice(start, start + self.readouts[index].size)


@dataclass(frozen=True)
class MeanLatent:
    """No adaptation: z is held at its mean over the training world."""

    history_length = 0
    spec = None

    def __call__(self, params: Params, history: Array, truth: Signals) -> Estimates:
        return Estimates(jnp.tile(params["latent_mean"], (len(history), 1)), {})
