"""The encoder, the policy and the critic, which is a plain MLP.

Flax names stored weights after these classes and their attributes, so renaming one breaks old
runs. The axis of *sides* is explained in `symmetry.py`.
"""

import math
from typing import Any

import flax.linen as nn
import jax.numpy as jnp
from jax import Array

from rma.learn.config import TeacherNetworks
from rma.learn.symmetry import Layer, Mirrors, from_sides, to_sides

Params = dict[str, Any]
"""Weights, by the name of their network: "encoder", "policy", "student" and so on."""


def elu(x: Array) -> Array:
    """The same as `nn.elu`, whose `expm1` is slower on a CPU than the layers around it."""
    return jnp.where(x > 0, x, jnp.exp(jnp.minimum(x, 0)) - 1)


def output_layer(size: int, gain: float, name: str = "output") -> nn.Module:
    initial = nn.initializers.variance_scaling(gain**2, "fan_in", "normal")
    return nn.Dense(size, kernel_init=initial, name=name)


class MLP(nn.Module):
    """From (..., inputs) to (..., outputs)."""

    hidden: tuple[int, ...]
    outputs: int
    output_gain: float = 1.0
    mirrors: Mirrors = Mirrors()

    @nn.compact
    def __call__(self, x: Array) -> Array:
        sides = to_sides(x, self.mirrors.inputs)
        for width in self.hidden:
            sides = elu(Layer(width)(sides))
        sides = output_layer(self.outputs, self.output_gain)(sides)
        return from_sides(sides, self.mirrors.outputs)


class Encoder(nn.Module):
    """The paper's μ: from privileged values (..., size) to the extrinsics z (..., latent_dim)."""

    config: TeacherNetworks
    latent_dim: int
    mirrors: Mirrors = Mirrors()

    @nn.compact
    def __call__(self, privileged: Array) -> Array:
        if self.latent_dim == 0:  # Plain domain randomisation: no weights, and an empty z.
            return privileged[..., :0]
        mlp = MLP(self.config.encoder, self.latent_dim, output_gain=0.5, mirrors=self.mirrors)
        return jnp.tanh(mlp(privileged))


class Policy(nn.Module):
    """The paper's base policy π. It gives the action's mean and std, each (..., action_size)."""

    config: TeacherNetworks
    action_size: int
    mirrors: Mirrors = Mirrors()

    @nn.compact
    def __call__(self, policy_input: Array, latent: Array) -> tuple[Array, Array]:
        config = self.config
        mlp = MLP(config.policy, self.action_size, output_gain=0.1, mirrors=self.mirrors)
        mean = mlp(jnp.concatenate([policy_input, latent], axis=-1))

        initial = nn.initializers.constant(math.log(config.initial_std - config.min_std))
        std = config.min_std + jnp.exp(self.param("log_excess_std", initial, (self.action_size,)))
        std = jnp.abs(to_sides(std, self.mirrors.outputs)).mean(axis=0)  # Left equals right.
        return mean, jnp.broadcast_to(std, mean.shape)
