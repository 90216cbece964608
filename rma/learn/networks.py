"""The encoder, the policy, the critic and the student's networks."""

import math
from collections.abc import Callable

import flax.linen as nn
import jax.numpy as jnp
from jax import Array

from rma.learn.config import StudentNetwork, TeacherNetworks

_STRIDES = (5, 2)
_NEWEST_FRAMES = 3


def elu(x: Array) -> Array:
    """As `nn.elu`, whose `expm1` is slower on a CPU than the layers around it."""
    return jnp.where(x > 0, x, jnp.exp(jnp.minimum(x, 0)) - 1)


class MLP(nn.Module):
    hidden: tuple[int, ...]
    outputs: int
    output_gain: float = 1.0

    @nn.compact
    def __call__(self, x: Array) -> Array:
        for width in self.hidden:
            x = elu(nn.Dense(width)(x))
        initial = nn.initializers.variance_scaling(self.output_gain**2, "fan_in", "normal")
        return nn.Dense(self.outputs, kernel_init=initial)(x)


class Encoder(nn.Module):
    """Privileged values to z. With a `latent_dim` of 0 it has no weights and tells nothing."""

    config: TeacherNetworks
    latent_dim: int

    @nn.compact
    def __call__(self, privileged: Array) -> Array:
        if self.latent_dim == 0:
            return privileged[..., :0]
        return jnp.tanh(MLP(self.config.encoder, self.latent_dim, output_gain=0.5)(privileged))


class Policy(nn.Module):
    """The mean and the standard deviation of the action."""

    config: TeacherNetworks
    action_size: int

    @nn.compact
    def __call__(self, policy_input: Array, latent: Array) -> tuple[Array, Array]:
        x = jnp.concatenate([policy_input, latent], axis=-1)
        mean = MLP(self.config.policy, self.action_size, output_gain=0.1)(x)
        initial = nn.initializers.constant(math.log(self.config.initial_std - self.config.min_std))
        std = self.config.min_std + jnp.exp(self.param("log_excess_std", initial, mean.shape[-1:]))
        return mean, jnp.broadcast_to(std, mean.shape)


class HistoryNetwork(nn.Module):
    """A window of frames, oldest first, to one vector."""

    config: StudentNetwork
    outputs: int

    @nn.compact
    def __call__(self, history: Array) -> Array:
        count = len(history)
        x = elu(nn.Dense(self.config.frame_width)(history))
        for stride in _STRIDES:
            # A convolution whose kernel is its stride, as the matrix product that CPUs are good
            # at. It is padded at the old end, so that the newest frames are never dropped.
            x = jnp.pad(x, ((0, 0), (-x.shape[1] % stride, 0), (0, 0)))
            x = elu(nn.Dense(self.config.conv_width)(x.reshape(count, x.shape[1] // stride, -1)))
        newest = history[:, -_NEWEST_FRAMES:]
        x = jnp.concatenate([x.reshape(count, -1), newest.reshape(count, -1)], axis=-1)
        return MLP(self.config.head, self.outputs, output_gain=0.1)(x)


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
