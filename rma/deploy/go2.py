"""What the Go2's messages mean, and the limits of its joints."""

from typing import NamedTuple

import numpy as np

from envs.joints import JOINTS
from rma.deploy import wire

LOWEST = np.array([-1.0472, -1.5708, -2.7227] * 2 + [-1.0472, -0.5236, -2.7227] * 2)
HIGHEST = np.array([1.0472, 3.4907, -0.83776] * 2 + [1.0472, 4.5379, -0.83776] * 2)
PEAK_TORQUE = np.tile([23.7, 23.7, 35.55], 4)
"""The vendor gives two figures for the calf, and this is the lower."""
CROUCH = np.array([0, 1.36, -2.65] * 2 + [-0.2, 1.36, -2.65, 0.2, 1.36, -2.65])
LINK_LENGTH = 0.213
"""Of a thigh, and of a calf, in metres."""
WEIGHT = 149.0
"""In newtons, without a load."""

START, SELECT, A, B, X = (1 << bit for bit in (2, 3, 8, 9, 10))
FAULT_FLAGS = {
    0x80: "a motor timeout",
    0x40: "a timeout of the robot's microcontroller",
    0x10: "a battery timeout",
    0x02: "a current fault on the robot's board",
    0x01: "a command timeout",
}
"""The bits of `bit_flag` that are faults. A healthy Go2 whose remote is off shows 0x24."""
REMOTE_TIMEOUT = 0x20
BATTERY_ALARM = 11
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
    fault: str | None
    """What the robot itself reports to be wrong."""
    remote: bytes
    """All zero if the remote is silent. After a timeout, its last bytes may stay."""
    remote_timed_out: bool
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
    remote = got["wireless_remote"]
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
        fault=_reported_fault(got),
        remote=remote.tobytes(),
        remote_timed_out=bool(got["bit_flag"][0] & REMOTE_TIMEOUT),
        buttons=int(remote[2:4].view("<u2")[0]),
        sticks=np.array([left_y, -left_x, -right_x]),
        simulated=bool((got["sn"] == SIMULATED).all()),
    )


def _reported_fault(got: dict[str, np.ndarray]) -> str | None:
    flags = int(got["bit_flag"][0])
    for bit, name in FAULT_FLAGS.items():
        if flags & bit:
            return name
    if got["bms_state.status"][0] == BATTERY_ALARM:
        return "a battery alarm"
    # A motor's two reserve words are its error flags and its link's rate. Slots 12-19 are unused.
    errors = got["motor_state.reserve"][:24:2].tolist()
    modes = got["motor_state.mode"][:12].tolist()
    for joint, error, mode in zip(JOINTS, errors, modes, strict=True):
        if error:
            return f"error {error:#x} of the motor {joint}"
        if mode == 0:
            return f"the motor {joint}, which is switched off"
    return None


def leg_load(state: State) -> float:
    """The force, in newtons, with which the four legs together push their feet from their hips.

    It comes from the motors' torques, because the foot sensors drift and have no unit.
    """
    _, thigh_torque, calf_torque = state.torque.reshape(4, 3).T
    knee_angle = state.joint_pos[2::3]
    # By virtual work: as a leg stretches along its line, the thigh turns back half the knee's turn.
    lever = LINK_LENGTH * np.sin(-knee_angle / 2)
    return float(np.sum((calf_torque - thigh_torque / 2) / lever))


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
