"""The carry's rows of the table of factors: the walk's, fitted to a box and an arm, and three more.

The simulator builds the box from its rows together, so those have no hooks.
"""

import math
from dataclasses import replace
from typing import Any

import jax.numpy as jnp
from jax import Array

from envs.factors import FACTORS
from envs.factors.row import Bounds, Factor, Values
from envs.scene import GRAVITY
from envs.tasks.carry.arm import JOINTS

_FOR_EACH_JOINT = (
    "motor_strength", "kp", "armature", "damping", "joint_friction", "dead_zone", "encoder_offset",
)  # fmt: skip
_AS_THEY_ARE = ("delay", "jitter", "encoder_step", "sensor_delay", "dropout")


def _within_friction(push: Array, drawn: Values, bounds: Bounds, arm: Any) -> Array:
    """A push must not slide the box away before any gripper could reach it."""
    limit = 0.4 * drawn["friction"] * drawn["payload"] * GRAVITY
    return push * limit / jnp.maximum(jnp.linalg.norm(push, axis=-1, keepdims=True), limit)


def _refitted(name: str, **changes: Any) -> Factor:
    return replace(FACTORS[name], mass_power=0, mirror=jnp.positive, **changes)


ROWS = (
    _refitted(
        "friction", about="between the box and both the pads and the table",
        centre=0.8, scale=0.3, limits=(0.05, 3), apply=None,
    ),
    _refitted(
        "payload", about="the box's mass",
        nominal=0.125, limits=(0.01, 1), centre=0.125, scale=0.7, log=True, apply=None,
    ),
    _refitted(
        "com_forward", about="how far the box's centre of mass lies from its centre, outwards",
        limits=(-0.015, 0.015), scale=0.003, apply=None, couple=None,
    ),
    _refitted(
        "com_left", about="the same, towards the left finger",
        limits=(-0.015, 0.015), scale=0.003, apply=None, couple=None,
    ),
    _refitted(
        "push", about="a sustained, level force on the box", scale=0.3, couple=_within_friction,
    ),
    Factor(
        "box_size", "the side of the box, which is a cube",
        unit="m", nominal=0.05, limits=(0.03, 0.08), centre=0.05, scale=0.006,
    ),
    *(_refitted(name, size=len(JOINTS)) for name in _FOR_EACH_JOINT),
    *(FACTORS[name] for name in _AS_THEY_ARE),
    _refitted("camera_delay", about="the age of the box's measured position", aim=None),
    Factor(
        "box_noise", "white noise on the box's measured position",
        unit="m", nominal=0, limits=(0, math.inf), centre=0.002, scale=0.002,
    ),
    Factor(
        "box_offset", "a constant error in that position, along each axis",
        unit="m", nominal=0, limits=(-0.1, 0.1), scale=0.003, size=3, mirror=jnp.positive,
    ),
)  # fmt: skip
