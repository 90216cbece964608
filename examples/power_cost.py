"""The walk, with a cost on the motors' mechanical power.

rma teacher --out runs/thrifty --task examples/power_cost.py
"""

import jax.numpy as jnp
from jax import Array

import rma


def power(motion: rma.Motion) -> Array:
    """In watts, for each robot. A motor gets nothing back for braking."""
    return jnp.abs(motion.torque * motion.joint_vel).sum(axis=-1)


TASK = rma.Walk(costs=[rma.Reward(power, weight=0.002)])
