"""A user's task file, written against format version 2. Never edit it to make a test pass."""

import jax.numpy as jnp
import numpy as np

import rma


def power(motion):
    return jnp.abs(motion.torque * motion.joint_vel).sum(axis=-1)


def drag(plant, value):
    return plant.add("dof_damping", np.array([0, 1]), value[0])


MUD = rma.Factor(
    "mud", "a drag", unit="", nominal=0, limits=(0, 100), range=(0, 20), scale=10, apply=drag
)
TASK = rma.Walk(costs=[rma.Reward(power, 0.002)], factors=[MUD], gait=rma.Gait((0, 0.5, 0, 0.5)))
