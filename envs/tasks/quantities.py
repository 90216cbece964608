"""Between physical units and the numbers that networks see."""

from collections.abc import Sequence
from dataclasses import dataclass

import jax.numpy as jnp
from jax import Array

from envs.joints import JOINTS
from envs.tasks.environment import Signals


@dataclass(frozen=True)
class Quantity:
    """An entry of the truth, with its normalisation. A run keeps its own copy of these."""

    name: str
    size: int = 1
    centre: float = 0.0
    scale: float = 1.0
    log: bool = False
    """Networks see log(value / centre) / scale, in place of (value - centre) / scale."""
    unit: str = ""

    def normalise(self, value: Array) -> Array:
        if self.log:
            return jnp.log(value / self.centre) / self.scale
        return (value - self.centre) / self.scale

    def denormalise(self, value: Array) -> Array:
        if self.log:
            return self.centre * jnp.exp(value * self.scale)
        return self.centre + value * self.scale


def pack(quantities: Sequence[Quantity], truth: Signals) -> Array:
    """These entries of the truth, normalised and joined into (..., total size)."""
    parts = [quantity.normalise(truth[quantity.name]) for quantity in quantities]
    return jnp.concatenate(parts, axis=-1)


def unpack(quantities: Sequence[Quantity], packed: Array) -> dict[str, Array]:
    """The inverse of `pack`."""
    values = {}
    for quantity in quantities:
        values[quantity.name] = quantity.denormalise(packed[..., : quantity.size])
        packed = packed[..., quantity.size :]
    return values


def entry_names(name: str, size: int) -> list[str]:
    """A name for each entry of a vector, as in a trace and in an exported policy."""
    if name == "velocity" and size <= 3:
        return ["vx", "vy", "vz"][:size]
    ends = {1: [""], 2: ["_x", "_y"], 3: ["_x", "_y", "_z"], 12: [f"_{j}" for j in JOINTS]}
    return [name + end for end in ends.get(size, [f"_{index}" for index in range(size)])]
