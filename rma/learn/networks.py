"""The encoder, the policy, the critic and the student's networks."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from rma.learn.config import StudentNetwork, TeacherNetworks
from rma.learn.symmetry import Layer, Mirror, from_sides, to_sides

Params = dict[str, Any]
"""Weights, by the name of their network."""


class Mirrors(NamedTuple):
    """Of a network's input and output. With neither, it is not symmetric."""

    inputs: Mirror | None = None
    outputs: Mirror | None = None


def elu(x: Array) -> Array:
    """As `nn.elu`, whose `expm1` is slower on a CPU than the layers around it."""
    return jnp.where(x > 0, x, jnp.exp(jnp.minimum(x, 0)) - 1)


def _output(size: int, gain: float, name: str = "output") -> nn.Module:
    initial = nn.initializers.variance_scaling(gain**2, "fan_in", "normal")
    return nn.Dense(size, kernel_init=initial, name=name)


class MLP(nn.Module):
    hidden: tuple[int, ...]
    outputs: int
    output_gain: float = 1.0
    mirrors: Mirrors = Mirrors()

    @nn.compact
    def __call__(self, x: Array) -> Array:
        sides = to_sides(x, self.mirrors.inputs)
        for width in self.hidden:
            sides = elu(Layer(width)(sides))
        return from_sides(_output(self.outputs, self.output_gain)(sides), self.mirrors.outputs)


class Encoder(nn.Module):
    """Privileged values to z. With a `latent_dim` of 0 it has no weights and tells nothing."""

    config: TeacherNetworks
    latent_dim: int
    mirrors: Mirrors = Mirrors()

    @nn.compact
    def __call__(self, privileged: Array) -> Array:
        if self.latent_dim == 0:
            return privileged[..., :0]
        return jnp.tanh(MLP(self.config.encoder, self.latent_dim, 0.5, self.mirrors)(privileged))


class Policy(nn.Module):
    """The mean and the standard deviation of the action."""

    config: TeacherNetworks
    action_size: int
    mirrors: Mirrors = Mirrors()

    @nn.compact
    def __call__(self, policy_input: Array, latent: Array) -> tuple[Array, Array]:
        x = jnp.concatenate([policy_input, latent], axis=-1)
        mean = MLP(self.config.policy, self.action_size, 0.1, self.mirrors)(x)
        initial = nn.initializers.constant(math.log(self.config.initial_std - self.config.min_std))
        std = self.config.min_std + jnp.exp(self.param("log_excess_std", initial, mean.shape[-1:]))
        std = jnp.abs(to_sides(std, self.mirrors.outputs)).mean(axis=0)
        return mean, jnp.broadcast_to(std, mean.shape)


def patches(x: Array, kernel: int, stride: int) -> Array:
    """Rows for a convolution over (..., steps, channels), as the product that CPUs are good at.

    The old end is padded, so that the newest steps are never dropped.
    """
    *batch, steps, channels = x.shape
    padding = max(kernel - steps, (kernel - steps) % stride)
    x = jnp.pad(x, [*[(0, 0)] * len(batch), (padding, 0), (0, 0)])
    if kernel != stride:
        starts = np.arange(0, steps + padding - kernel + 1, stride)
        x = x[..., starts[:, None] + np.arange(kernel), :]
    return x.reshape(*batch, -1, kernel * channels)


class Convolutions(nn.Module):
    """Windows of (sides, ..., steps, channels), oldest first, to (sides, ..., features)."""

    config: StudentNetwork

    @nn.compact
    def __call__(self, history: Array) -> Array:
        batch = history.shape[:-2]
        x = elu(Layer(self.config.frame_width)(history))
        for kernel, stride in self.config.convolutions:
            x = elu(Layer(self.config.conv_width)(patches(x, kernel, stride)))
        newest = history[..., max(history.shape[-2] - self.config.newest_frames, 0) :, :]
        x = jnp.concatenate([x.reshape(*batch, -1), newest.reshape(*batch, -1)], axis=-1)
        for width in self.config.head:
            x = elu(Layer(width)(x))
        return x


class Student(nn.Module):
    """Windows of frames to what the policy is told, followed by the read-outs."""

    backbone: nn.Module
    latent_size: int
    readout_size: int
    mirrors: Mirrors = Mirrors()
    unseen: tuple[int, ...] = ()
    """Channels of a frame that it goes without."""

    @nn.compact
    def __call__(self, history: Array, probe: bool = False) -> Array:
        """As a `probe`, the read-outs learn from the features without shaping them."""
        if self.unseen:
            history = jnp.where(np.isin(range(history.shape[-1]), self.unseen), 0, history)
        features = self.backbone(to_sides(history, self.mirrors.inputs))
        seen = jax.lax.stop_gradient(features) if probe else features
        outputs = [_output(self.readout_size, 0.1, "readouts")(seen)]
        if self.latent_size:
            outputs.insert(0, _output(self.latent_size, 0.1, "latent")(features))
        return from_sides(jnp.concatenate(outputs, axis=-1), self.mirrors.outputs)


class Odometer(nn.Module):
    """The newest frames to one read-out, by way of each limb on its own.

    All limbs share one small network, and only sums over them go on. It is thus too narrow to
    recognise a gait, and has to learn what any foot on the ground says of the trunk's motion.
    """

    limbs: Callable[[Array], Array]
    """Frames to (..., limbs, channels)."""
    readout: str
    outputs: int
    steps: int = 12

    @nn.compact
    def __call__(self, history: Array) -> Array:
        each = MLP((32, 32), self.outputs + 3)(self.limbs(history[:, -self.steps :]))
        stance, votes, loads = jnp.split(each, [1, 1 + self.outputs], axis=-1)
        sums = jnp.concatenate([loads, nn.softmax(stance, axis=2) * votes], axis=-1).sum(axis=2)
        x = sums.reshape(len(history), -1)
        return MLP((64,), self.outputs, output_gain=0.1)(x) + 0.3 * nn.Dense(self.outputs)(x)
