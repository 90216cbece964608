"""Left-right symmetry, built into the networks so that every sample teaches both sides.

A symmetric network runs on its input and on the input's mirror image, stacked on a first axis of
*sides*. Each layer treats the two alike, so mirroring the input only swaps them.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from envs.tasks.environment import Signals


@dataclass(frozen=True)
class Mirror:
    """Entry i of a vector's image is entry `source[i]` of the vector, times `sign[i]`."""

    source: tuple[int, ...] = ()
    sign: tuple[float, ...] = ()

    @staticmethod
    def of(function: Callable[[Array], Array], size: int) -> "Mirror":
        """Read it off a function of (batch, size) that only moves entries and flips signs."""
        with jax.ensure_compile_time_eval():
            image = np.asarray(function(jnp.asarray(np.arange(1.0, size + 1)[None])))[0]
        source = tuple(round(abs(entry)) - 1 for entry in image)
        return Mirror(source, sign=tuple(np.sign(image).tolist()))

    @staticmethod
    def of_truth(
        function: Callable[[Signals], Signals], sizes: Sequence[tuple[str, int]]
    ) -> "Mirror":
        """The mirror of these entries of the truth, packed into one vector."""

        def of_entry(name: str, size: int) -> Mirror:
            return Mirror.of(lambda value: function({name: value})[name], size)

        return sum((of_entry(*entry) for entry in sizes), Mirror())

    @staticmethod
    def of_latent(size: int) -> "Mirror":
        """z0, z2, ... are the same in a mirror, as friction is. z1, z3, ... change sign."""
        return Mirror(tuple(range(size)), tuple((-1.0) ** index for index in range(size)))

    def __add__(self, other: "Mirror") -> "Mirror":
        """The mirror of two vectors joined."""
        moved = tuple(len(self.source) + index for index in other.source)
        return Mirror(self.source + moved, self.sign + other.sign)

    def __call__(self, vector: Array) -> Array:
        return vector[..., np.array(self.source, int)] * np.array(self.sign, np.float32)


class Mirrors(NamedTuple):
    """The mirrors of a network's input and output. With neither, it is an ordinary network."""

    inputs: Mirror | None = None
    outputs: Mirror | None = None


def to_sides(x: Array, mirror: Mirror | None) -> Array:
    """From (..., size) to (sides, ..., size). Without a mirror there is one side."""
    return x[None] if mirror is None else jnp.stack([x, mirror(x)])


def from_sides(sides: Array, mirror: Mirror | None) -> Array:
    """From (sides, ..., size) back to (..., size)."""
    return sides[0] if mirror is None else (sides[0] + mirror(sides[1])) * 0.5**0.5


def _by_rows(x: Array, kernel: Array, *_: object, **__: object) -> Array:
    """A dense layer's product. Over several leading axes, XLA's gradient is slow on a CPU."""
    return (x.reshape(-1, x.shape[-1]) @ kernel).reshape(*x.shape[:-1], kernel.shape[1])


class Layer(nn.Module):
    """A linear layer of `width` units, shared out among the sides.

    Any map that commutes with swapping two sides acts on their sum and their difference apart,
    which takes half the weights and half the work of an ordinary layer.
    """

    width: int

    @nn.compact
    def __call__(self, sides: Array) -> Array:
        if len(sides) == 1:
            return nn.Dense(self.width, name="even")(sides)
        left, right = sides
        half = (self.width + 1) // 2
        even = nn.Dense(half, dot_general=_by_rows, name="even")((left + right) / 2)
        odd = nn.Dense(half, use_bias=False, dot_general=_by_rows, name="odd")((left - right) / 2)
        return jnp.stack([even + odd, even - odd])
