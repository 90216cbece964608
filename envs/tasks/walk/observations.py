"""What the walk's networks see, and how their action drives the joints.

The scales are fixed, and bring each signal of a walk to about one.
"""

from collections.abc import Mapping
from functools import partial

import jax.numpy as jnp
import numpy as np
from jax import Array

from envs.config import TaskConfig
from envs.factors import FACTORS
from envs.factors.row import Factor
from envs.geometry import gravity_direction, mirror_joints, mirror_rate, mirror_vector
from envs.joints import JOINTS
from envs.mirror import mirror_signals
from envs.robot import Robot
from envs.tasks.environment import Signals
from envs.tasks.spec import InputGroup, Spec
from envs.tasks.walk.gait import Gait, clock_input
from envs.tasks.walk.limbs import leg_inputs

FRAME_CHANNELS = (
    *(f"{joint} {signal}" for signal in ("position", "velocity") for joint in JOINTS),
    *(f"{signal} {axis}" for signal in ("gyro", "gravity") for axis in "xyz"),
    *(f"{joint} error" for joint in JOINTS),
)
_ANGLE_SCALE = 3
_SPEED_SCALE = 0.15
_GYRO_SCALE = 0.5
_ERROR_SCALE = 4
_GRAVITY_SCALE = np.array([5, 5, 1], np.float32)
_COMMAND_SCALE = np.array([1.5, 2.0, 1.0], np.float32)
_MIRRORED_COMMAND = np.array([1, -1, -1], np.float32)
_CORNERS = np.array([[1, 1], [1, -1], [-1, 1], [-1, -1]], np.float32)


def walk_spec(
    robot: Robot, config: TaskConfig, gait: Gait = Gait(), factors: Mapping[str, Factor] = FACTORS
) -> Spec:
    joints = len(robot.joints)
    posture = joint_groups(robot)
    imu = InputGroup("imu", 6, _read_imu, _mirror_imu)
    attitude = imu if config.policy_gyro else InputGroup("gravity", 3, _read_gravity, mirror_vector)
    joint_errors = InputGroup("joint_errors", joints, _read_joint_errors, mirror_joints)
    previous_action = InputGroup("previous_action", joints, _read_previous_action, mirror_joints)
    command = InputGroup("command", 3, _read_command, lambda seen: seen * _MIRRORED_COMMAND)
    clock = InputGroup("clock", 2, _read_clock, lambda seen: seen * (gait.mirror_sign or 1))
    return Spec(
        # The history holds only what any robot's log has: no command, clock or foot force.
        history_groups=(*posture, imu, joint_errors),
        policy_groups=(*posture, attitude, previous_action, command, clock),
        action_size=joints,
        targets=lambda action: robot.home + config.action_scale * action,
        phase_step=config.gait_hz * config.control_dt,
        mirror_action=mirror_joints if gait.mirror_sign else None,
        mirror_truth=partial(mirror_signals, factors=factors),
        limbs=leg_inputs(robot, partial(_signals_of, robot=robot)),
    )


def joint_groups(robot: Robot) -> tuple[InputGroup, InputGroup]:
    """The joints' angles from the home pose, and their speeds."""

    def read_angles(signals: Signals) -> Array:
        return _ANGLE_SCALE * (signals["joint_pos"] - robot.home)

    def read_speeds(signals: Signals) -> Array:
        return _SPEED_SCALE * signals["joint_vel"]

    return (
        InputGroup("joint_pos", len(robot.joints), read_angles, mirror_joints),
        InputGroup("joint_vel", len(robot.joints), read_speeds, mirror_joints),
    )


def joints_by_leg(frames: Array) -> Array:
    """(..., channels) to (..., 4, channels): each leg's own joints, the IMU, and its corner."""
    position, velocity, imu, error = jnp.split(frames, [12, 24, 30], axis=-1)
    shape = (*frames.shape[:-1], len(_CORNERS))
    own = [signal.reshape(*shape, 3) for signal in (position, velocity, error)]
    shared = [jnp.broadcast_to(x, (*shape, x.shape[-1])) for x in (imu[..., None, :], _CORNERS)]
    return jnp.concatenate([*own, *shared], axis=-1)


def _signals_of(frames: Array, robot: Robot) -> Signals:
    """The sensors behind frames of history. A hidden IMU gives a level robot at rest."""
    angles, speeds, gyro, lean, _, errors = jnp.split(frames, [12, 24, 27, 29, 30], axis=-1)
    angles = robot.home + angles / _ANGLE_SCALE
    lean = lean / _GRAVITY_SCALE[:2]
    upright = jnp.sqrt(jnp.maximum(1 - jnp.sum(lean**2, axis=-1, keepdims=True), 0))
    return {
        "joint_pos": angles,
        "joint_vel": speeds / _SPEED_SCALE,
        "applied_target": angles + errors / _ERROR_SCALE,
        "gyro": gyro / _GYRO_SCALE,
        "gravity": jnp.concatenate([lean, -upright], axis=-1),
    }


def _read_imu(signals: Signals) -> Array:
    return jnp.concatenate([_GYRO_SCALE * signals["gyro"], _read_gravity(signals)], axis=-1)


def _read_gravity(signals: Signals) -> Array:
    return gravity_direction(signals["quat"]) * _GRAVITY_SCALE


def _mirror_imu(imu: Array) -> Array:
    return jnp.concatenate([mirror_rate(imu[..., :3]), mirror_vector(imu[..., 3:])], axis=-1)


def _read_joint_errors(signals: Signals) -> Array:
    """Under a PD loop they stand for the torques."""
    return _ERROR_SCALE * (signals["applied_target"] - signals["joint_pos"])


def _read_previous_action(signals: Signals) -> Array:
    return 0.5 * signals["previous_action"]


def _read_command(signals: Signals) -> Array:
    return signals["command"] * _COMMAND_SCALE


def _read_clock(signals: Signals) -> Array:
    return clock_input(signals["phase"], signals["command"])
