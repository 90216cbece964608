"""The legs' physics, as a network's inputs.

A network that sees joint angles learns its own gait by heart, and then misreads any other
controller's log. These inputs mean the same under every gait.
"""

from collections.abc import Callable

import jax.numpy as jnp
import numpy as np
from jax import Array

from envs.legs import LegPhysics, Legs
from envs.robot import Robot
from envs.scene import GRAVITY
from envs.tasks.environment import Signals
from envs.tasks.limbs import Limbs

TRUNK_CHANNELS = (
    *(f"{signal} {axis}" for signal in ("feet's force", "gyro") for axis in "xyz"),
    *(f"gravity {axis}" for axis in "xy"),
)
AS_A_RIGHT_LEG = np.array([[1, 1, 1], [1, -1, 1]] * 2, np.float32)
"""(legs, 3). It mirrors the left legs' vectors, so that all four can share weights."""
_UNLOADED = np.array([0, 0, 1], np.float32)


def leg_values(robot: Robot, physics: LegPhysics) -> Array:
    """(..., legs, 7): the velocity that each implies, its force, and its foot's height."""
    foot, velocity, force = physics
    force = 2 * force / (robot.mass * GRAVITY)
    height = 6 * (foot[..., 2:] - foot[..., 2:].min(axis=-2, keepdims=True)) / robot.height
    return jnp.concatenate([velocity * AS_A_RIGHT_LEG, force * AS_A_RIGHT_LEG, height], axis=-1)


def leg_inputs(robot: Robot, signals_of: Callable[[Array], Signals]) -> Limbs:
    """`signals_of` gives the sensors behind a frame, with the direction of down as `gravity`."""
    legs = Legs.of(robot)

    def read(frames: Array) -> Array:
        signals = signals_of(frames)
        angles = signals["joint_pos"]
        speeds = signals["joint_vel"]
        gyro = signals["gyro"]
        gravity = signals["gravity"]
        torque = robot.kp * (signals["applied_target"] - angles) - robot.kd * speeds
        torque = jnp.clip(torque, -robot.max_torque, robot.max_torque)
        physics = legs.physics(angles, speeds, torque, gyro, gravity)

        own = leg_values(robot, physics).reshape(*frames.shape[:-1], -1)
        load = physics.force.sum(axis=-2) / (robot.mass * GRAVITY) - _UNLOADED
        return jnp.concatenate([own, 3 * load, 0.5 * gyro, 5 * gravity[..., :2]], axis=-1)

    return Limbs(
        read,
        own_size=7,
        load_index=5,  # The upward force, in `leg_values`.
        vote_signs=AS_A_RIGHT_LEG,
        vote_mirror=(1, -1, 1),
        body_mirror=(1, -1, 1, -1, 1, -1, 1, -1),
        readouts=("velocity", "payload", "push", "friction"),
    )
