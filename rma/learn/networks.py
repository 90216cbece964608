"""The encoder, the policy, the critic (a plain MLP) and the student's adaptation module.

Flax names stored weights after these classes and their attributes, so renaming one breaks old
runs. The axis of *sides* is explained in `symmetry.py`.
"""

import math
from collections.abc import Callable
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from rma.learn.config import StudentNetwork, TeacherNetworks
from rma.learn.symmetry import Layer, Mirrors, from_sides, to_sides

Params = dict[str, Any]
"""Weights, by the name of their network: "encoder", "policy", "student" and so on."""


def elu(x: Array) -> Array:
    """The same as `nn.elu`, whose `expm1` is slower on a CPU than the layers around it."""
    return jnp.where(x > 0, x, jnp.exp(jnp.minimum(x, 0)) - 1)


def _output_layer(size: int, gain: float, name: str = "output") -> nn.Module:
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
        sides = _output_layer(self.outputs, self.output_gain)(sides)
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


def patches(x: Array, kernel: int, stride: int) -> Array:
    """From (..., steps, channels) to (..., patches, kernel * channels).

    A dense layer on these is a 1-D convolution, as the kind of product that CPUs are good at.
    The old end is padded, so that the newest steps are never dropped.
    """
    *batch, steps, channels = x.shape
    padding = max(kernel - steps, (kernel - steps) % stride)
    x = jnp.pad(x, [(0, 0)] * len(batch) + [(padding, 0), (0, 0)])
    if kernel != stride:
        starts = np.arange(0, steps + padding - kernel + 1, stride)
        x = x[..., starts[:, None] + np.arange(kernel), :]
    return x.reshape(*batch, -1, kernel * channels)


class Convolutions(nn.Module):
    """The default backbone: from (sides, ..., steps, channels) to (sides, ..., features)."""

    config: StudentNetwork

    @nn.compact
    def __call__(self, history: Array) -> Array:
        *batch, steps, _ = history.shape
        x = elu(Layer(self.config.frame_width)(history))
        for kernel, stride in self.config.convolutions:
            x = elu(Layer(self.config.conv_width)(patches(x, kernel, stride)))
        newest = history[..., max(steps - self.config.newest_frames, 0) :, :]
        x = jnp.concatenate([x.reshape(*batch, -1), newest.reshape(*batch, -1)], axis=-1)
        for width in self.config.head:
            x = elu(Layer(width)(x))
        return x


class Student(nn.Module):
    """The paper's adaptation module φ, with read-outs beside its estimate of z.

    It maps a history of (..., steps, channels), oldest first, to (..., latent_size + readout_size).
    """

    backbone: nn.Module
    latent_size: int
    readout_size: int
    mirrors: Mirrors = Mirrors()
    unseen: tuple[int, ...] = ()
    """The channels of a frame that are hidden from it."""

    @nn.compact
    def __call__(self, history: Array, probe: bool = False) -> Array:
        """With `probe`, the read-outs learn from the features without shaping them."""
        if self.unseen:
            history = jnp.where(np.isin(range(history.shape[-1]), self.unseen), 0, history)
        features = self.backbone(to_sides(history, self.mirrors.inputs))
        readout_features = jax.lax.stop_gradient(features) if probe else features
        output = _output_layer(self.readout_size, gain=0.1, name="readouts")(readout_features)
        if self.latent_size:
            latent = _output_layer(self.latent_size, gain=0.1, name="latent")(features)
            output = jnp.concatenate([latent, output], axis=-1)
        return from_sides(output, self.mirrors.outputs)


class Odometer(nn.Module):
    """Co-training's estimator of one read-out: from (batch, steps, channels) to (batch, outputs).

    All limbs share one small network, and only sums over them go on. It is thus too narrow to
    recognise a gait, and has to learn what any foot on the ground says of the trunk's motion.
    """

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
