"""A method of your own: RMA whose student is a GRU that runs over its history.

rma run --out runs/gru --teacher.method examples/recurrent.py
"""

import flax.linen as nn
import jax.numpy as jnp
from jax import Array

import rma


class Recurrent(nn.Module):
    """Windows of (..., steps, channels), oldest first, to (..., features)."""

    width: int

    @nn.compact
    def __call__(self, history: Array) -> Array:
        windows = history.reshape(-1, *history.shape[-2:])
        states = jnp.asarray(nn.RNN(nn.GRUCell(self.width))(windows))
        return nn.elu(nn.Dense(self.width)(states[:, -1])).reshape(*history.shape[:-2], -1)


METHOD = rma.Method(backbone=lambda network: Recurrent(network.conv_width))
