"""A ROS message to a row of numbers, under names that `rma.logs.names` understands."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from envs.errors import InputError
from envs.joints import JOINTS, LEGS


class Names(NamedTuple):
    columns: tuple[str, ...]
    ambiguity: str | None = None
    is_command: bool = False
    topic_words: tuple[str, ...] = ()
    """The type alone does not say what it holds, so its topic's name must have one of these."""
    has_ticks: bool = False
    """Whether its stamp is the robot's own count, and not a time."""


Row = tuple[Names, Sequence[float] | np.ndarray]


def _axes(signal: str, axes: str = "xyz") -> tuple[str, ...]:
    return tuple(f"{signal}_{axis}" for axis in axes)


def _xyz(vector: Any) -> tuple[float, ...]:
    return vector.x, vector.y, vector.z


def _wxyz(quat: Any) -> tuple[float, ...]:
    return quat.w, *_xyz(quat)


def _joints(*signals: str) -> tuple[str, ...]:
    return tuple(f"{joint}_{signal}" for joint in JOINTS for signal in signals)


_IMU = (*_axes("quat", "wxyz"), *_axes("gyro"), *_axes("accel"))
_ODOMETRY = Names((*_axes("odometry_quat", "wxyz"), *_axes("odometry_vel")))
_POSE = Names(
    (*_axes("mocap_pos"), *_axes("mocap_quat", "wxyz")),
    topic_words=("mocap", "vicon", "optitrack", "vrpn", "natnet", "qualisys", "motion_capture"),
)
_TWIST = Names(("cmd_vx", "cmd_vy", "cmd_wz"), is_command=True, topic_words=("cmd", "command"))
_LOW_STATE = Names(
    (*_IMU, *_joints("q", "dq", "tau"), *(f"{leg}_foot_force" for leg in LEGS)), has_ticks=True
)
_LOW_CMD = Names(_joints("q_des", "dq_des", "tau_ff", "kp", "kd"))


@functools.cache
def _joint_names(names: tuple[str, ...], sizes: tuple[int, ...]) -> Names:
    fields = dict(zip(("position", "velocity", "effort"), sizes, strict=True))
    uneven = [f"{size} in {field}" for field, size in fields.items() if size not in (0, len(names))]
    if uneven:
        columns = tuple(f"{field}[{i}]" for field, size in fields.items() for i in range(size))
        return Names(columns, f"it has {len(names)} names for {' and '.join(uneven)}")
    return Names(tuple(f"{name}_{field}" for field in fields if fields[field] for name in names))


def _joint_state(message: Any) -> Row:
    parts = message.position, message.velocity, message.effort
    return _joint_names(tuple(message.name), tuple(map(len, parts))), np.concatenate(parts)


def _twist(twist: Any) -> Row:
    return _TWIST, (twist.linear.x, twist.linear.y, twist.angular.z)


STANDARD: dict[str, Callable[[Any], Row]] = {
    "sensor_msgs/msg/JointState": _joint_state,
    "sensor_msgs/msg/Imu": lambda m: (
        Names(_IMU),
        (*_wxyz(m.orientation), *_xyz(m.angular_velocity), *_xyz(m.linear_acceleration)),
    ),
    "nav_msgs/msg/Odometry": lambda m: (
        _ODOMETRY,
        (*_wxyz(m.pose.pose.orientation), *_xyz(m.twist.twist.linear)),
    ),
    "geometry_msgs/msg/PoseStamped": lambda m: (
        _POSE,
        (*_xyz(m.pose.position), *_wxyz(m.pose.orientation)),
    ),
    "geometry_msgs/msg/Twist": _twist,
    "geometry_msgs/msg/TwistStamped": lambda m: _twist(m.twist),
}


# Unitree's types are read at their CDR offsets, as many bags do not carry their definitions.
def _payload(raw: bytes, size: int, topic: str) -> memoryview:
    if not size <= len(raw) < size + 4 or bytes(raw[:2]) != b"\x00\x01":
        raise InputError(f"{topic} has a message of {len(raw)} bytes, where a Go2's has {size}")
    return memoryview(raw)[4:]


def _low_state(raw: bytes, topic: str) -> Row:
    payload = _payload(raw, 1180, topic)
    motors = np.frombuffer(payload, "<f4", 12 * 12, 80).reshape(12, 12)[:, [0, 1, 3]]
    imu = np.frombuffer(payload, "<f4", 10, 24)
    feet = np.frombuffer(payload, "<i2", 4, 1080)
    return _LOW_STATE, np.concatenate([imu, motors.ravel(), feet])


def _low_cmd(raw: bytes, topic: str) -> Row:
    motors = np.frombuffer(_payload(raw, 812, topic), "<f4", 12 * 9, 24).reshape(12, 9)
    return _LOW_CMD, motors[:, :5].ravel()


def tick_of(low_state: bytes) -> int:
    return int.from_bytes(low_state[1100:1104], "little")


UNITREE: dict[str, Callable[[bytes, str], Row]] = {
    "unitree_go/msg/LowState": _low_state,
    "unitree_go/msg/LowCmd": _low_cmd,
}


# The Go1's and A1's types change with the SDK's version, so they are read by the bag's definitions.
def _field(message: Any, in_ros1: str, in_ros2: str) -> Any:
    return getattr(message, in_ros1 if hasattr(message, in_ros1) else in_ros2)


def _legged_state(message: Any) -> Row:
    imu = message.imu
    values = [*imu.quaternion, *imu.gyroscope, *imu.accelerometer]
    for motor in _field(message, "motorState", "motor_state")[:12]:
        values += [motor.q, motor.dq, _field(motor, "tauEst", "tau_est")]
    return _LOW_STATE, [*values, *_field(message, "footForce", "foot_force")]


def _legged_cmd(message: Any) -> Row:
    values = []
    for motor in _field(message, "motorCmd", "motor_cmd")[:12]:
        values += [
            motor.q,
            motor.dq,
            motor.tau,
            _field(motor, "Kp", "kp"),
            _field(motor, "Kd", "kd"),
        ]
    return _LOW_CMD, values


LEGGED: dict[str, Callable[[Any], Row]] = {
    f"{package}/msg/{kind}": read
    for package in ("unitree_legged_msgs", "ros2_unitree_legged_msgs")
    for kind, read in (("LowState", _legged_state), ("LowCmd", _legged_cmd))
}
