"""The walk as a pace: the two legs of each side swing together.

rma teacher --out runs/pace --task examples/pace.py
"""

import jax.numpy as jnp
from jax import Array

import rma


def in_step(motion: rma.Motion) -> Array:
    """The share of feet that are up, or down, when the clock says.

    A trot comes naturally, but a pace rocks the trunk, so it has to be paid for more.
    """
    return jnp.mean(motion.contact == (motion.wanted_foot_height == 0), axis=-1)


# Each leg's place in the cycle, for FR, FL, RR and RL.
PACE = rma.Gait(offsets=(0.0, 0.5, 0.0, 0.5))
TASK = rma.Walk(gait=PACE, bonuses=[rma.Reward(in_step, weight=3.0)])
