"""The part of the student that joins what it has seen to what it feels."""

import flax.linen as nn
import jax.numpy as jnp
from jax import Array

from rma.learn.networks import elu
from rma.learn.symmetry import Layer, Mirror, to_sides

_WIDTHS = (192, 192)


class SightBranch(nn.Module):
    """From what is recalled (..., size) and felt (sides, ..., features) to new such features.

    Both go through the same layers, so the feet can overrule a map that is wrong or empty.
    """

    size: int
    mirror: Mirror | None

    @nn.compact
    def __call__(self, recalled: Array, felt: Array) -> Array:
        x = jnp.concatenate([to_sides(recalled, self.mirror), felt], axis=-1)
        for width in _WIDTHS:
            x = elu(Layer(width)(x))
        return x
