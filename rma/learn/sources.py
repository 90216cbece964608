"""Where the policy's z comes from. Teacher, student and no-adapt differ in nothing else."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import jax.numpy as jnp
from jax import Array

from envs.tasks.environment import Signals
from envs.tasks.quantities import Quantity, pack, unpack
from rma.learn.networks import Encoder, Odometer, Params, Student


class Estimates(NamedTuple):
    latent: Array
    """z, then any values that the method tells the policy as they are."""
    readouts: dict[str, Array]
    """In physical units. Only a student has any."""


class LatentSource(Protocol):
    @property
    def history_length(self) -> int: ...

    def __call__(self, params: Params, history: Array, truth: Signals) -> Estimates: ...


class TrainableSource(LatentSource, Protocol):
    """One that PPO can learn through."""

    @property
    def trained(self) -> str:
        """Which of the weights move with the policy."""

    def evidence(self, history: Array, truth: Signals, latent: Array) -> Any:
        """What to keep of a step, to work its latent out again under other weights."""

    def forward(self, params: Params, evidence: Any) -> Array: ...


@dataclass(frozen=True)
class TrueLatent:
    """The teacher's z, encoded from the truth."""

    encoder: Encoder
    privileged: tuple[Quantity, ...]
    told: tuple[Quantity, ...] = ()
    history_length = 0
    trained = "encoder"

    def __call__(self, params: Params, history: Array, truth: Signals) -> Estimates:
        return Estimates(self.latent(params, truth), {})

    def latent(self, params: Params, truth: Signals) -> Array:
        return self.forward(params, self.packed(truth))

    def packed(self, truth: Signals) -> Array:
        return pack((*self.privileged, *self.told), truth)

    def evidence(self, history: Array, truth: Signals, latent: Array) -> Array:
        return self.packed(truth)

    def forward(self, params: Params, evidence: Array) -> Array:
        privileged, told = jnp.split(evidence, [sum(q.size for q in self.privileged)], axis=-1)
        z = jnp.asarray(self.encoder.apply(params["encoder"], privileged))
        return jnp.concatenate([z, told], axis=-1)


@dataclass(frozen=True)
class MeanLatent:
    """No adaptation: z held at its mean over the training world."""

    history_length = 0

    def __call__(self, params: Params, history: Array, truth: Signals) -> Estimates:
        return Estimates(jnp.tile(params["latent_mean"], (len(history), 1)), {})


@dataclass(frozen=True)
class ProjectedLatent:
    """Another source's z, held at its mean but for what the matrix `projection` lets through."""

    source: LatentSource

    @property
    def history_length(self) -> int:
        return self.source.history_length

    def __call__(self, params: Params, history: Array, truth: Signals) -> Estimates:
        (latent, readouts), mean = self.source(params, history, truth), params["latent_mean"]
        velocity = {n: v for n, v in readouts.items() if n == "velocity" and "residual" in params}
        return Estimates(mean + (latent - mean) @ params["projection"], velocity)


@dataclass(frozen=True)
class EstimatedLatent:
    """The student's z and read-outs, from its history alone."""

    network: Student
    history_length: int
    latent_dim: int
    readouts: tuple[Quantity, ...]
    odometer: Odometer | None = None
    """It takes over its read-out once co-training has given it weights."""
    through: TrueLatent | None = None
    """Set where the network estimates the teacher's input, instead of its z."""
    squashed: bool = False
    """Its z goes through tanh, as an encoder's does. PPO could not learn through a clip."""
    trained = "student"

    def __call__(self, params: Params, history: Array, truth: Signals) -> Estimates:
        output = jnp.asarray(self.network.apply(params["student"], history))
        z, told, packed = jnp.split(output, [self.latent_dim, self.network.latent_size], axis=-1)
        if self.odometer and "odometer" in params:
            better = self.odometer.apply(params["odometer"], history)
            packed = packed.at[:, self.columns(self.odometer.readout)].set(better)
        readouts = unpack(self.readouts, packed)
        if self.through:
            return Estimates(self.through.forward(params, jnp.hstack([z, told])), readouts)
        # The policy has only ever met a z within tanh's range.
        z = jnp.tanh(z) if self.squashed else jnp.clip(z, -1, 1)
        return Estimates(jnp.concatenate([z, told], axis=-1), readouts)

    def evidence(self, history: Array, truth: Signals, latent: Array) -> Array:
        return history

    def forward(self, params: Params, evidence: Array) -> Array:
        return self(params, evidence, {}).latent

    def columns(self, readout: str) -> slice:
        """Among the packed read-outs."""
        index = [quantity.name for quantity in self.readouts].index(readout)
        start = sum(quantity.size for quantity in self.readouts[:index])
        return slice(start, start + self.readouts[index].size)


@dataclass(frozen=True)
class SharedLatent:
    """The student drives one robot in `every`, and the teacher the rest.

    The policy learns to live with the student's mistakes. No gradient reaches the student.
    """

    teacher: TrueLatent
    student: EstimatedLatent
    every: int
    trained = "encoder"

    @property
    def history_length(self) -> int:
        return self.student.history_length

    def __call__(self, params: Params, history: Array, truth: Signals) -> Estimates:
        estimate = self.student(params, history[:: self.every], {}).latent
        latent = self.teacher.latent(params, truth).at[:: self.every].set(estimate)
        return Estimates(latent, {})

    def evidence(self, history: Array, truth: Signals, latent: Array) -> tuple[Array, ...]:
        return self.teacher.packed(truth), latent, jnp.arange(len(latent)) % self.every == 0

    def forward(self, params: Params, evidence: tuple[Array, ...]) -> Array:
        packed, latent, estimated = evidence
        return jnp.where(estimated[..., None], latent, self.teacher.forward(params, packed))
