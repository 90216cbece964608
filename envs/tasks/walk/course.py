"""The walk on a course of stairs: where robots start, what they are told, and when they are across.

With the walk's usual starts and commands, most robots would never meet a step.
"""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from envs import geometry
from envs.errors import InputError
from envs.factors.row import Values
from envs.ground.patterns import COURSE_TREADS
from envs.world import World

COMMAND = (0.5, 0.0, 0.0)
"""In a trial, unless its world has another."""
RUN_UP = 1.0
"""Metres from the trunk's start to the first riser, in a trial."""
_TIME_ALLOWED = 1.25
"""As a multiple of what the deepest treads take at the commanded speed."""
_SLOWEST = 0.1
_TRIAL_YAW = 0.15  # Radians either way, as is the next.
_TRAINING_YAW = 0.5
_LEVEL_SHARE = 0.15
_LEVEL_X = -40.0
"""That share of training episodes starts here, far from the stairs, with the usual commands."""
_LEAST = np.array([0.25, -0.1, -0.25], np.float32)
_MOST = np.array([0.8, 0.1, 0.25], np.float32)
"""The commands of the others."""


def placed(key: Array, qpos: Array, factors: Values, trial: bool) -> Array:
    """`qpos`, facing along the course: before it in a trial, and anywhere on it in training."""
    along, turn, luck = jax.random.uniform(key, (3, len(qpos)))
    if trial:
        x = -RUN_UP - 0.2 * along
    else:
        x = -1.5 * RUN_UP + along * (_length(factors) + RUN_UP)
        x = jnp.where(luck < _LEVEL_SHARE, _LEVEL_X, x)
    yaw = (2 * turn - 1) * (_TRIAL_YAW if trial else _TRAINING_YAW)
    return qpos.at[:, 0].set(x).at[:, 3:7].set(geometry.yaw_quat(yaw))


def onwards(uniform: Array, qpos: Array, on_the_level: Array) -> Array:
    """Commands of (batch, 3), from as many numbers in [0, 1)."""
    is_near = qpos[:, :1] > _LEVEL_X / 2
    return jnp.where(is_near, _LEAST + (_MOST - _LEAST) * uniform, on_the_level)


def is_crossed(foot_pos: Array, factors: Values) -> Array:
    """(batch,). All four feet are past the last riser."""
    return foot_pos[..., 0].min(axis=1) > _length(factors)


def askew(qpos: Array, factors: Values) -> Array:
    """(batch,). It counts from where the first step is within a stride."""
    is_there = (qpos[:, 0] > -0.6) & (qpos[:, 0] < _length(factors))
    return is_there * jnp.sin(geometry.heading(qpos[:, 3:7]))


def trial_seconds(world: World) -> float:
    speed = (world.command or COMMAND)[0]
    if speed < _SLOWEST:
        raise InputError(f"command: to cross a course, go forward at {_SLOWEST:g} m/s or more")
    distance = 1.5 * RUN_UP + COURSE_TREADS * world.extent["tread"][1]
    return float(np.ceil(_TIME_ALLOWED * distance / speed))


def _length(factors: Values) -> Array:
    return COURSE_TREADS * factors["tread"][:, 0]
