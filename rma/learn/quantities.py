"""Between physical units and the numbers that networks see."""

from collections.abc import Sequence
from dataclasses import dataclass

import jax.numpy as jnp
from jax import Array

from rma.learn.protocol import Signals


@dataclass(frozen=True)
class Quantity:
    """An entry of the truth, with its normalisation. A run keeps its own copy of these."""

    name: str
    size: int = 1
    centre: float = 0.0
    scale: float = 1.0
    log: bool = False
    unit: str = ""

    def normalise(self, value: Array) -> Array:
        return (jnp.log(value / self.centre) if self.log else value - self.centre) / self.scale

    def denormalise(self, value: Array) -> Array:
        value = value * self.scale
        return self.centre * jnp.exp(value) if self.log else self.centre + value


def pack(quantities: Sequence[Quantity], truth: Signals) -> Array:
    return jnp.concatenate([q.normalise(truth[q.name]) for q in quantities], axis=-1)


def unpack(quantities: Sequence[Quantity], packed: Array) -> dict[str, Array]:
    values = {}
    for quantity in quantities:
        values[quantity.name] = quantity.denormalise(packed[..., : quantity.size])
        packed = packed[..., quantity.size :]
    return values
