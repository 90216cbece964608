"""The student's network, which is the paper's adaptation module φ.

Flax names stored weights after these classes and their attributes, so renaming one breaks old
runs. The axis of *sides* is explained in `symmetry.py`.
"""

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from rma.learn.config import StudentNetwork
from rma.learn.limb_branch import LimbBranch
from rma.learn.networks import elu, output_layer
from rma.learn.sight_branch import SightBranch
from rma.learn.symmetry import Layer, Mirrors, from_sides, to_sides

_MARGIN_WIDTH = 64


def patches(x: Array, kernel: int, stride: int) -> Array:
    """From (..., steps, channels) to (..., patches, kernel * channels).

    A dense layer on these is a 1-D convolution, as the kind of product that CPUs are good at.
    The old end is padded, so that the newest steps are never dropped.
    """
    *batch, steps, channels = x.shape
    padding = max(kernel - steps, (kernel - steps) % stride)
    if padding:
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
    """It maps a history of (..., steps, channels), oldest first, to (..., outputs).

    These are z, the read-outs, and with `intervals` their margins, as `intervals.py` explains.
    """

    backbone: nn.Module
    latent_size: int
    readout_size: int
    mirrors: Mirrors = Mirrors()
    unseen: tuple[int, ...] = ()
    """The channels of a frame that are hidden from it."""
    limb_branch: LimbBranch | None = None
    from_limbs: tuple[bool, ...] = ()
    """For each entry of the read-outs: it comes from the limb branch alone."""
    intervals: bool = False
    sight: SightBranch | None = None

    @nn.compact
    def __call__(self, history: Array, probe: bool = False, only_limbs: bool = False) -> Array:
        """With `probe`, the read-outs learn from the features without shaping them.

        With `only_limbs`, just the outputs that are `from_limbs` mean anything.
        """
        if self.limb_branch:
            size = self.limb_branch.limbs.size
            history, physics = jnp.split(history, [history.shape[-1] - size], axis=-1)
            limb_features = self.limb_branch(physics)
            by_limbs = self._read_out(limb_features, probe, prefix="limb_")
            if only_limbs:
                no_latent = jnp.zeros((*by_limbs.shape[:-1], self.latent_size))
                return from_sides(jnp.concatenate([no_latent, by_limbs], -1), self.mirrors.outputs)

        if self.sight:
            history, recalled = jnp.split(history, [history.shape[-1] - self.sight.size], axis=-1)
        if self.unseen:
            history = jnp.where(np.isin(range(history.shape[-1]), self.unseen), 0, history)
        features = self.backbone(to_sides(history, self.mirrors.inputs))
        if self.limb_branch:
            both = jnp.concatenate([features, limb_features], axis=-1)
            features = elu(Layer(len(features) * features.shape[-1], name="merge")(both))
        if self.sight:
            features = self.sight(recalled[..., -1, :], features)
        outputs = self._read_out(features, probe, prefix="")
        if self.limb_branch:
            from_limbs = np.resize(self.from_limbs, outputs.shape[-1])  # Margins repeat the order.
            outputs = jnp.where(from_limbs, by_limbs, outputs)
        if self.latent_size:
            latent = output_layer(self.latent_size, gain=0.1, name="latent")(features)
            outputs = jnp.concatenate([latent, outputs], axis=-1)
        return from_sides(outputs, self.mirrors.outputs)

    def _read_out(self, features: Array, probe: bool, prefix: str) -> Array:
        fixed = jax.lax.stop_gradient(features)
        layer = output_layer(self.readout_size, gain=0.1, name=f"{prefix}readouts")
        readouts = layer(fixed if probe else features)
        if not self.intervals:
            return readouts
        hidden = elu(Layer(_MARGIN_WIDTH, name=f"{prefix}doubt")(fixed))
        margins = output_layer(2 * self.readout_size, gain=0.1, name=f"{prefix}margins")(hidden)
        return jnp.concatenate([readouts, margins], axis=-1)
