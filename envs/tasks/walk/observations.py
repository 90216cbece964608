"""How a controller reads a quadruped's sensors and drives its joints.

Training, evaluation and log replay all go through here, so they cannot differ in order or scale.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import jax.numpy as jnp
import numpy as np
from jax import Array

from envs.config import TaskConfig
from envs.geometry import gravity_direction, mirror_joints, mirror_rate, mirror_vector
from envs.joints import JOINTS
from envs.simulator import mirror_signals

FRAME_CHANNELS = (
    *(f"{joint} {signal}" for signal in ("position", "velocity") for joint in JOINTS),
    *(f"{signal} {axis}" for signal in ("gyro", "gravity") for axis in "xyz"),
    *(f"{joint} error" for joint in JOINTS),
)
_CORNERS = np.array([[1, 1], [1, -1], [-1, 1], [-1, -1]], np.float32)
_COMMAND_SCALE = np.array([1.5, 2.0, 1.0], np.float32)


def is_moving(command: Array) -> Array:
    """A command this near zero means stand still, with all four feet down."""
    return jnp.linalg.norm(command, axis=-1, keepdims=True) > 0.05


@dataclass(frozen=True, eq=False)
class Quadruped:
    home: np.ndarray
    task: TaskConfig

    action_size = len(JOINTS)
    frame_size = len(FRAME_CHANNELS)
    input_size = frame_size + 3 + 2  # The last action stands for the errors; then command, clock.

    @property
    def phase_step(self) -> float:
        return self.task.gait_hz * self.task.control_dt

    def frame(self, sensors: Mapping[str, Array]) -> Array:
        """A row of history: only what any robot's log has, so no command, clock or foot force."""
        error = sensors["applied_target"] - sensors["joint_pos"]
        return jnp.concatenate([self._posture(sensors), 4 * error], axis=-1)

    def channels(self, group: str) -> range:
        return {"imu": range(24, 30), "joint_errors": range(30, 42)}[group]

    @staticmethod
    def limbs(frames: Array) -> Array:
        """(..., 4, channels): each leg's own joints, the IMU, and which corner it is at."""
        position, velocity, imu, error = jnp.split(frames, [12, 24, 30], axis=-1)
        shape = (*frames.shape[:-1], len(_CORNERS))
        own = [signal.reshape(*shape, 3) for signal in (position, velocity, error)]
        shared = [jnp.broadcast_to(x, (*shape, x.shape[-1])) for x in (imu[..., None, :], _CORNERS)]
        return jnp.concatenate([*own, *shared], axis=-1)

    def policy_input(
        self, sensors: Mapping[str, Array], command: Array, previous_action: Array, phase: Array
    ) -> Array:
        angle = 2 * jnp.pi * phase
        clock = jnp.stack([jnp.sin(angle), jnp.cos(angle)], axis=-1) * is_moving(command)
        parts = [self._posture(sensors), 0.5 * previous_action, command * _COMMAND_SCALE, clock]
        return jnp.concatenate(parts, axis=-1)

    def targets(self, action: Array) -> Array:
        return self.home + self.task.action_scale * action

    def mirror_frame(self, frame: Array) -> Array:
        position, velocity, gyro, gravity, error = jnp.split(frame, [12, 24, 27, 30], axis=-1)
        joints, imu = (
            map(mirror_joints, (position, velocity)),
            (mirror_rate(gyro), mirror_vector(gravity)),
        )
        return jnp.concatenate([*joints, *imu, mirror_joints(error)], axis=-1)

    def mirror_input(self, policy_input: Array) -> Array:
        """A mirrored trot is half a cycle on, which turns the clock's sine and cosine over."""
        frame, rest = jnp.split(policy_input, [self.frame_size], axis=-1)
        command_and_clock = rest * np.array([1, -1, -1, -1, -1], np.float32)
        return jnp.concatenate([self.mirror_frame(frame), command_and_clock], axis=-1)

    def mirror_action(self, action: Array) -> Array:
        return mirror_joints(action)

    def mirror_truth(self, truth: Mapping[str, Array]) -> Mapping[str, Array]:
        return mirror_signals(dict(truth))

    def _posture(self, sensors: Mapping[str, Array]) -> Array:
        """Fixed scales that bring each signal of a walk to about one."""
        parts = [
            3 * (sensors["joint_pos"] - self.home),
            0.15 * sensors["joint_vel"],
            0.5 * sensors["gyro"],
            gravity_direction(sensors["quat"]) * np.array([5, 5, 1], np.float32),
        ]
        return jnp.concatenate(parts, axis=-1)
