"""The part of the student that reads the limbs' physics."""

from typing import Any

import flax.linen as nn
import jax.numpy as jnp
import numpy as np
from jax import Array

from envs.tasks.limbs import Limbs
from rma.learn.networks import elu

_SHARED_BY_LIMBS = (16, 8)
_STANCE_RANGE = 10.0  # Of the logits. Bounding them makes a softmax safe without their maximum.
_NEWEST_VOTES = 6
_LOAD_GAIN = 1.5  # In each layer.


class LimbBranch(nn.Module):
    """From the limbs' physics (..., steps, size) to (sides, ..., features).

    All limbs share one small network, and only sums over them go on. It is thus too narrow to
    recognise a gait, and has to learn what any foot on the ground says of the trunk.
    """

    limbs: Limbs
    backbone: nn.Module
    steps: int
    symmetric: bool

    @nn.compact
    def __call__(self, physics: Array) -> Array:
        limbs = self.limbs
        count, vote_size = limbs.vote_signs.shape
        physics = physics[..., -self.steps :, :]
        own, body = jnp.split(physics.reshape(-1, limbs.size), [count * limbs.own_size], axis=1)
        own = own.reshape(-1, count, limbs.own_size).swapaxes(0, 1)  # (limbs, frames, own size)

        x = own.reshape(-1, limbs.own_size)
        # At first a limb's vote counts by its load. From a random start, some seeds settle on the
        # limbs that swing, whose motion also follows the trunk's, but only under a known gait.
        load = limbs.load_index
        for width in _SHARED_BY_LIMBS:
            x = elu(nn.Dense(width, kernel_init=_passing_on(load))(x))
            load = 0  # The first unit now carries it.
        logit = nn.Dense(1, kernel_init=_passing_on(load), name="stance")(x)
        stance = jnp.exp(_STANCE_RANGE * jnp.tanh(logit / _STANCE_RANGE))
        stance = stance.reshape(count, -1, 1)
        votes = own[..., :vote_size] * limbs.vote_signs[:, None]
        vote = self.sum_over_limbs(stance * votes) / self.sum_over_limbs(stance)
        features = self.sum_over_limbs(x.reshape(count, -1, x.shape[-1])) / count

        frames = jnp.hstack([2 * vote, body, features]).reshape(*physics.shape[:-1], -1)
        signs = np.r_[limbs.vote_mirror, limbs.body_mirror, np.ones(features.shape[-1])]
        summary = self.backbone(self._to_sides(frames, signs))
        # A straight path from the newest votes holds at speeds beyond those of training.
        newest = self._to_sides(frames[..., -_NEWEST_VOTES:, :vote_size], signs[:vote_size])
        return jnp.concatenate([summary, newest.reshape(*summary.shape[:-1], -1)], axis=-1)

    def _to_sides(self, x: Array, signs: np.ndarray) -> Array:
        return jnp.stack([x, x * signs.astype(np.float32)]) if self.symmetric else x[None]

    def sum_over_limbs(self, x: Array) -> Array:
        """One by one, which XLA does far faster on a CPU than a reduction over the first axis."""
        return sum(x[1:], x[0])


def _passing_on(entry: int) -> nn.initializers.Initializer:
    """Random weights, but for the first unit, which repeats this entry of its input."""

    def initial(key: Array, shape: Any, dtype: Any = float, out_sharding: Any = None) -> Array:
        kernel = nn.initializers.lecun_normal()(key, shape, dtype)
        return kernel.at[:, 0].set(_LOAD_GAIN * (np.arange(shape[0]) == entry))

    return initial
