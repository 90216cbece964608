"""The part of the student that reads the limbs' physics."""

import flax.linen as nn
import jax.numpy as jnp
import numpy as np
from jax import Array

from envs.tasks.limbs import Limbs
from rma.learn.networks import elu

_SHARED_BY_LIMBS = (16, 8)
_STANCE_RANGE = 10.0  # Of the logits. Bounding them makes a softmax safe without their maximum.
_NEWEST_VOTES = 6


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
        for width in _SHARED_BY_LIMBS:
            x = elu(nn.Dense(width)(x))
        stance = jnp.exp(_STANCE_RANGE * jnp.tanh(nn.Dense(1, name="stance")(x) / _STANCE_RANGE))
        stance = stance.reshape(count, -1, 1)
        # Python's sum adds the limbs one by one, which a CPU does far faster than a reduction.
        vote = sum(stance * own[..., :vote_size] * limbs.vote_signs[:, None]) / sum(stance)
        features = sum(x.reshape(count, -1, x.shape[-1])) / count

        frames = jnp.hstack([2 * vote, body, features]).reshape(*physics.shape[:-1], -1)
        signs = np.r_[limbs.vote_mirror, limbs.body_mirror, np.ones(features.shape[-1])]
        sides = jnp.stack([frames, frames * signs.astype(np.float32)][: 1 + self.symmetric])
        # A straight path from the newest votes holds at speeds beyond those of training.
        newest = sides[..., -_NEWEST_VOTES:, :vote_size].reshape(*sides.shape[:-2], -1)
        return jnp.concatenate([self.backbone(sides), newest], axis=-1)
