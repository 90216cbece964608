"""What stops the robot, and what every command passes through on its way out."""

import math
from collections import deque
from typing import Any, NamedTuple

import numpy as np

from envs.joints import JOINTS
from rma.deploy import go2
from rma.deploy.go2 import DAMPING, HIGHEST, LOWEST, PEAK_TORQUE, Command, State
from rma.deploy.policy import Metadata

STALE_SECONDS = 0.025
LATE_SECONDS = 0.02
MOST_TILT = math.radians(41)
SOFT_MARGIN = 0.05
"""Radians inside each joint's range that targets keep to."""
_WALKING_MARGIN = 0.02
_RESTING_MARGIN = -0.15  # A Go2 that lies folded reads past its range.

# In °C. The vendor states no limit for a Go2, and a healthy one has stood with a calf at 78.
WARM = 70
HOT = 80
_OVERHEATED = 90
# In per cent.
_LOW_BATTERY = 20
_EMPTY_BATTERY = 10

_LEAST_LOAD = 0.4 * go2.WEIGHT  # Legs that carry less than this hang, at least in part.
_LIFTED_LOAD = 0.2 * go2.WEIGHT
_LIFTED_SECONDS = 0.5  # Longer than a stride, and than a drop from a metre.
_MOST_SAG = 0.4  # Radians from the home pose. At the holding gains, that takes 24 N·m.

TILT, JOINT_LIMIT, STOP = "tilt", "a joint at its limit", "the stop button"
LIFTED = "legs that carry no weight: the robot was lifted, or hangs in its rope"
FALLS = (TILT, JOINT_LIMIT, STOP, LIFTED)
"""A trial that ends so has failed. People stop or catch a robot that is about to fall."""


class Stage(NamedTuple):
    torque: float
    """The share of each motor's peak that may be asked for."""
    command: float
    """The share of the commands that the policy was trained on."""
    acceleration: float
    """The most that a command changes in a second. A leap from rest on a slippery floor would
    throw a knee against its stop."""
    payload: float
    """The kilograms that the preflight puts on a Go2, unless it is told otherwise."""

    def eased(self, last: np.ndarray, wanted: np.ndarray, policy: Metadata) -> np.ndarray:
        most = self.command * np.array(policy.max_command)
        change = self.acceleration * policy.control_dt
        return last + np.clip(wanted.clip(-most, most) - last, -change, change)


STAGES = {
    "gantry": Stage(torque=0.35, command=0.25, acceleration=0.5, payload=0.0),
    "tethered": Stage(torque=0.6, command=0.5, acceleration=1.0, payload=6.0),
    "free": Stage(torque=0.9, command=1.0, acceleration=2.0, payload=6.0),
}


class LiftDetector:
    """A policy was never trained in the air, and kicks at whoever lifts its robot."""

    def __init__(self, dt: float) -> None:
        self._loads = deque[float](maxlen=round(_LIFTED_SECONDS / dt))

    def is_lifted(self, state: State) -> bool:
        """Call it every `dt` while the policy runs."""
        self._loads.append(go2.leg_load(state))
        is_full = len(self._loads) == self._loads.maxlen
        return is_full and sum(self._loads) / len(self._loads) < _LIFTED_LOAD


def is_for_go2(policy: Metadata) -> bool:
    return np.allclose([policy.lowest_angle, policy.highest_angle], [LOWEST, HIGHEST], atol=0.02)


def fault(state: State, age: float, late: float, upright: bool) -> str | None:
    """A reason to switch to damping at once.

    `age` is the seconds since the robot's clock moved, and `late` those since the tick was due.
    """
    if not age <= STALE_SECONDS:
        return "stale state"
    if state.fault:
        return state.fault
    numbers = state.joint_pos, state.joint_vel, state.torque, state.gyro, state.quat, state.sticks
    if not np.isfinite(np.concatenate(numbers)).all() or abs(math.hypot(*state.quat) - 1) > 0.1:
        return "a reading that is not finite, or no attitude"
    w, x, y, z = state.quat
    if 2 * math.atan2(math.hypot(x, y), math.hypot(w, z)) > MOST_TILT:
        return TILT
    room = np.minimum(state.joint_pos - LOWEST, HIGHEST - state.joint_pos)
    if room.min() < (_WALKING_MARGIN if upright else _RESTING_MARGIN):
        return JOINT_LIMIT
    if not late <= LATE_SECONDS:
        return "a missed deadline"
    if state.hottest >= _OVERHEATED:
        return f"an overheated motor, at {state.hottest} °C"
    if state.battery < _EMPTY_BATTERY:
        return f"an empty battery, at {state.battery}%"
    return None


def reason_to_rest(state: State) -> str | None:
    """Something that leaves the robot the few seconds that it needs to stop and lie down."""
    if state.hottest >= HOT:
        return f"a hot motor, at {state.hottest} °C"
    if state.battery < _LOW_BATTERY:
        return f"a low battery, at {state.battery}%"
    return None


def reason_not_to_start(state: State, home: np.ndarray, must_hang: bool) -> str | None:
    """For a robot that holds its `home` pose. A policy kicks in the air, and a chirp topples it."""
    load = go2.leg_load(state)
    if must_hang and load >= _LEAST_LOAD:
        return f"legs that carry {load:.0f} N: for a chirp, hang the robot with its feet clear"
    if not must_hang and load < _LEAST_LOAD:
        return (
            f"legs that carry only {max(load, 0):.0f} N of the robot's {go2.WEIGHT:.0f}: "
            "the policy must start on the floor, with the rope slack"
        )
    sag = np.abs(state.joint_pos - home)
    if sag.max() > _MOST_SAG:
        return (
            f"{JOINTS[sag.argmax()]}, which is {sag.max():.1f} rad from the standing pose: "
            "the leg is caught, or the stage allows too little torque for the load"
        )
    return None


def within_torque(wanted: Command, angle: Any, speed: Any, most: np.ndarray) -> Any:
    """The nearest targets that ask for at most `most` N·m. NumPy and JAX arrays both work."""
    no_torque = angle + wanted.kd * speed / wanted.kp
    return wanted.target.clip(no_torque - most / wanted.kp, no_torque + most / wanted.kp)


def limited(wanted: Command, state: State, stage: Stage) -> Command:
    """Within the soft range, and asking for no more than the stage's torque in this state."""
    most = stage.torque * PEAK_TORQUE
    angle = state.joint_pos.astype(float)
    speed = state.joint_vel.astype(float)
    target = within_torque(wanted, angle, speed, most)
    target = target.clip(LOWEST + SOFT_MARGIN, HIGHEST - SOFT_MARGIN)
    # Where no target in the range is gentle enough, the gains give way.
    torque = wanted.kp * (target - angle) - wanted.kd * speed
    share = most / np.maximum(np.abs(torque), most)
    command = Command(target, share * wanted.kp, share * wanted.kd)
    return command if np.isfinite(command).all() else DAMPING
