"""The walk, in which a joint may be locked: rma teacher --task examples/locked_joint.py ..."""

import jax.numpy as jnp
from jax import Array

import rma


def lock(plant: rma.Plant, locked: Array) -> rma.Plant:
    """For one robot: close the limits of a locked joint around its home angle."""
    closed = plant.robot.home[:, None] + jnp.array([-0.01, 0.01])
    limits = jnp.where(locked[:, None] > 0.5, closed, plant.field("jnt_range")[plant.joints])
    return plant.set("jnt_range", plant.joints, limits)


def at_most_one(drawn: Array, *_: object) -> Array:
    """From (robots, 12) uniform draws to 1 for a locked joint. About half the robots have one."""
    highest = drawn.max(axis=-1, keepdims=True)
    return jnp.where((drawn == highest) & (highest > 0.95), 1.0, 0.0)


LOCKED = rma.Factor(
    "locked", "1 for a joint that cannot move",
    unit="", nominal=0, limits=(0, 1), range=(0, 1), scale=0.5, size=12,
    couple=at_most_one, apply=lock,
)  # fmt: skip

TASK = rma.Walk(factors=[LOCKED])
