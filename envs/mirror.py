"""The left-right mirror image of a quadruped's sensors and truth."""

from collections.abc import Mapping

import jax.numpy as jnp
from jax import Array

from envs import geometry
from envs.factors import FACTORS
from envs.factors.row import Factor
from envs.ground.scan import mirror_scan

_MIRRORS = {
    "joint_pos": geometry.mirror_joints,
    "joint_vel": geometry.mirror_joints,
    "applied_target": geometry.mirror_joints,
    "gyro": geometry.mirror_rate,
    "quat": geometry.mirror_quat,
    "accel": geometry.mirror_vector,
    "velocity": geometry.mirror_vector,
    "height": jnp.positive,
    "highest_ground": jnp.positive,
    "height_scan": mirror_scan,
    "foot_height": geometry.swap_sides,
    "foot_force": geometry.swap_sides,
}


def mirror_signals(
    signals: Mapping[str, Array], factors: Mapping[str, Factor] = FACTORS
) -> dict[str, Array]:
    """What the robot's mirror image would sense, or meet."""
    mirrors = _MIRRORS | {name: factor.mirrored for name, factor in factors.items()}
    return {name: mirrors[name](value) for name, value in signals.items()}
