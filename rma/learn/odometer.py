"""The velocity read-out of the students that version 0.1.0 co-trained. Nothing trains one now."""

from collections.abc import Callable

import flax.linen as nn
import jax.numpy as jnp
from jax import Array

from rma.learn.networks import MLP


class Odometer(nn.Module):
    """From (batch, steps, channels) to (batch, outputs)."""

    limbs: Callable[[Array], Array]
    """From frames to (..., limbs, channels)."""
    readout: str
    outputs: int
    steps: int = 12

    @nn.compact
    def __call__(self, history: Array) -> Array:
        per_limb = MLP((32, 32), self.outputs + 3)(self.limbs(history[:, -self.steps :]))
        stance, votes, loads = jnp.split(per_limb, [1, 1 + self.outputs], axis=-1)
        sums = jnp.concatenate([loads, nn.softmax(stance, axis=2) * votes], axis=-1).sum(axis=2)
        x = sums.reshape(len(history), -1)
        return MLP((64,), self.outputs, output_gain=0.1)(x) + 0.3 * nn.Dense(self.outputs)(x)
