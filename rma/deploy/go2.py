"""What the Go2's messages mean, and the limits of its joints."""

from typing import NamedTuple

import numpy as np

from rma.deploy import wire

LOWEST = np.array([-1.0472, -1.5708, -2.7227] * 2 + [-1.0472, -0.5236, -2.7227] * 2)
HIGHEST = np.array([1.0472, 3.4907, -0.83776] * 2 + [1.0472, 4.5379, -0.83776] * 2)
PEAK_TORQUE = np.tile([23.7, 23.7, 35.55], 4)
"""The vendor gives two figures for the calf, and this is the lower."""
CROUCH = np.array([0, 1.36, -2.65] * 2 + [-0.2, 1.36, -2.65, 0.2, 1.36, -2.65])

START, SELECT, A, B, X = (1 << bit for bit in (2, 3, 8, 9, 10))
MOTOR_TIMEOUT, REMOTE_TIMEOUT = 0x80, 0x20
SIMULATED = np.frombuffer(b"rma sim\0", "<u4")
"""The serial number of our simulated robot."""


class State(NamedTuple):
    tick: int
    joint_pos: np.ndarray
    joint_vel: np.ndarray
    torque: np.ndarray
    gyro: np.ndarray
    quat: np.ndarray
    accel: np.ndarray
    hottest: int
    """Of the motors, in °C."""
    battery: int
    """Per cent."""
    motors_answer: bool
    has_remote: bool
    buttons: int
    sticks: np.ndarray
    """Forward, left and turning left, from -1 to 1."""
    simulated: bool


class Command(NamedTuple):
    """No speed and no torque is ever asked for."""

    target: np.ndarray
    kp: np.ndarray
    kd: np.ndarray


DAMPING = Command(np.zeros(12), np.zeros(12), np.full(12, 2.0))


def read_state(message: bytes) -> State:
    got = wire.decode("LowState", message)
    remote, flags = got["wireless_remote"], int(got["bit_flag"][0])
    remote = remote * (not flags & REMOTE_TIMEOUT)  # Its last bytes may stay in the message.
    left_x, right_x, _, _, left_y = remote[4:24].view("<f4")
    return State(
        tick=int(got["tick"][0]),
        joint_pos=got["motor_state.q"][:12],
        joint_vel=got["motor_state.dq"][:12],
        torque=got["motor_state.tau_est"][:12],
        gyro=got["imu_state.gyroscope"],
        quat=got["imu_state.quaternion"],
        accel=got["imu_state.accelerometer"],
        hottest=int(got["motor_state.temperature"][:12].view(np.int8).max()),
        battery=int(got["bms_state.soc"][0]),
        motors_answer=not flags & MOTOR_TIMEOUT,
        has_remote=bool(remote.any()),
        buttons=int(remote[2:4].view("<u2")[0]),
        sticks=np.array([left_y, -left_x, -right_x]),
        simulated=bool((got["sn"] == SIMULATED).all()),
    )


def write_command(command: Command) -> bytes:
    return wire.encode(
        "LowCmd",
        {
            "head": [0xFE, 0xEF],
            "level_flag": 0xFF,
            "motor_cmd.mode": [1] * 20,
            # The vendor's values for a slot that is not driven.
            "motor_cmd.q": [*command.target, *[2.146e9] * 8],
            "motor_cmd.dq": [0] * 12 + [16000] * 8,
            "motor_cmd.kp": command.kp,
            "motor_cmd.kd": command.kd,
        },
    )
