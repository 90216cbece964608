"""What stops the robot, and what every command passes through on its way out."""

import math
from typing import NamedTuple

import numpy as np

from rma.deploy.go2 import DAMPING, HIGHEST, LOWEST, PEAK_TORQUE, Command, State
from rma.deploy.policy import Metadata

STALE_SECONDS = 0.025
LATE_SECONDS = 0.02
MOST_TILT = math.radians(41)
MOST_HEAT = 70  # °C. The vendor states no limit, and the reading lags.
LEAST_BATTERY = 20
SOFT_MARGIN = 0.05
"""Radians inside each joint's range that targets keep to."""
_WALKING_MARGIN, _RESTING_MARGIN = 0.02, -0.15  # A Go2 that lies folded reads past its range.

TILT, JOINT_LIMIT, STOP = "tilt", "a joint at its limit", "the stop button"
FALLS = (TILT, JOINT_LIMIT, STOP)
"""A trial that ends so has failed. People stop a robot that is about to fall."""


class Stage(NamedTuple):
    torque: float
    """The share of each motor's peak that may be asked for."""
    command: float
    """The share of the commands that the policy was trained on."""
    acceleration: float
    """The most that a command changes in a second. A leap from rest on a slippery floor would
    throw a knee against its stop."""

    def eased(self, last: np.ndarray, wanted: np.ndarray, policy: Metadata) -> np.ndarray:
        most, change = (
            self.command * np.array(policy.max_command),
            self.acceleration * policy.control_dt,
        )
        return last + np.clip(wanted.clip(-most, most) - last, -change, change)


STAGES = {
    "gantry": Stage(0.35, 0.25, 0.5),
    "tethered": Stage(0.6, 0.5, 1.0),
    "free": Stage(0.9, 1.0, 2.0),
}


def fault(state: State, age: float, late: float, upright: bool, needs_remote: bool) -> str | None:
    """`age` is the seconds since the robot's clock moved; `late`, since the tick was due."""
    numbers = state.joint_pos, state.joint_vel, state.gyro, state.quat, state.sticks
    if not age <= STALE_SECONDS or not state.motors_answer:
        return "stale state"
    if not np.isfinite(np.concatenate(numbers)).all() or abs(math.hypot(*state.quat) - 1) > 0.1:
        return "a reading that is not finite, or no attitude"
    margin = _WALKING_MARGIN if upright else _RESTING_MARGIN
    w, x, y, z = state.quat
    found = {
        TILT: 2 * math.atan2(math.hypot(x, y), math.hypot(w, z)) > MOST_TILT,
        JOINT_LIMIT: np.any(
            np.minimum(state.joint_pos - LOWEST, HIGHEST - state.joint_pos) < margin
        ),
        "a missed deadline": not late <= LATE_SECONDS,
        "a hot motor": state.hottest > MOST_HEAT,
        "low battery": state.battery < LEAST_BATTERY,
        "a lost remote": needs_remote and not state.has_remote,
    }
    return next((name for name, holds in found.items() if holds), None)


def limited(wanted: Command, state: State, stage: Stage) -> Command:
    """Within the soft range, and asking for no more than the stage's torque in this state."""
    (target, kp, kd), most = wanted, stage.torque * PEAK_TORQUE
    angle, braking = state.joint_pos.astype(float), kd * state.joint_vel.astype(float)
    target = np.clip(target, angle + (braking - most) / kp, angle + (braking + most) / kp)
    target = np.clip(target, LOWEST + SOFT_MARGIN, HIGHEST - SOFT_MARGIN)
    # Where no target in the range is gentle enough, the gains give way.
    share = most / np.maximum(np.abs(kp * (target - angle) - braking), most)
    command = Command(target, share * kp, share * kd)
    return command if np.isfinite(command).all() else DAMPING
