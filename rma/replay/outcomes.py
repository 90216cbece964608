"""A trial's outcome, checked against what its recording shows."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import ndimage
from scipy.spatial.transform import Rotation

from envs.robot import Robot
from envs.scene import GRAVITY
from envs.tasks.walk.environment import FALL_HEIGHT, FALL_TILT
from envs.tasks.walk.gait import is_moving
from rma.logs.log import Log
from rma.replay import odometry
from rma.replay.resampling import Resampled

_TILTED_SECONDS = 0.04  # One bad row of an IMU is no fall.
_COLLAPSED_SECONDS = 0.2  # Tucked legs in a flight phase look like a low trunk.
_SHORTEST_SUCCESS = 0.9  # In seconds, so that a trial of 1 s passes.
_LEAST_LOAD = 0.35  # As a share of the robot's weight.


class Fall(NamedTuple):
    time: float
    """On the log's clock."""
    cause: str


def with_checked_outcome(seen: Resampled, robot: Robot) -> Log:
    """A fall in the recording overrules any claim. A success needs a robot that was on its feet."""
    log = seen.log
    fall = find_fall(seen, robot)
    if fall and log.outcome != "fall":
        claim = ", not as a success" if log.outcome else ""
        return replace(log, outcome="fall").warn(
            f"{fall.cause} at {fall.time - log.start:.1f} s, so it counts as a fall{claim}"
        )
    if log.outcome == "success" and _seconds_on_its_feet(seen, robot) < _SHORTEST_SUCCESS:
        return replace(log, outcome=None).warn(
            "the robot was on its feet for less than a second, which is no success"
        )
    return log


def find_fall(seen: Resampled, robot: Robot) -> Fall | None:
    """The first, by the limits on tilt and height that end an episode in simulation."""
    falls = [fall for fall in (_tipping(seen.log), _collapse(seen, robot)) if fall]
    return min(falls, default=None)


def _tipping(log: Log) -> Fall | None:
    """From the IMU's own rows, as the joints' may stop when the robot falls."""
    quat = log.signals["quat"]
    w, x, y, z = quat.values.T
    tilt = 2 * np.arctan2(np.hypot(x, y), np.hypot(w, z))
    row = _first_lasting(tilt > FALL_TILT, max(round(_TILTED_SECONDS / quat.period), 2))
    if row is None:
        return None
    return Fall(float(quat.time[row]), f"the trunk tips to {np.degrees(tilt[row:].max()):.0f}°")


def _collapse(seen: Resampled, robot: Robot) -> Fall | None:
    """A robot may lie at the start, and may lie down if its targets fold and it is not to walk."""
    rows = np.flatnonzero(
        np.isfinite(seen.signals["joint_pos"] + seen.signals["quat"][:, :1])[:, 0]
    )
    if not len(rows):
        return None
    quat = seen.signals["quat"][rows]
    height = _trunk_height(robot, seen.signals["joint_pos"][rows], quat) / robot.height
    has_stood = np.maximum.accumulate(height) > 0.75
    command = np.nan_to_num(seen.signals.get("command", np.zeros((len(seen.time), 3))))
    should_stand = np.array(is_moving(command[rows]))[:, 0]
    should_stand |= _is_told_to_stand(seen, robot, rows)
    is_down = (height < FALL_HEIGHT) & has_stood & should_stand
    row = _first_lasting(is_down, round(_COLLAPSED_SECONDS / seen.dt))
    if row is None:
        return None
    lowest = robot.height * height[row:].min()
    return Fall(float(seen.time[rows[row]]), f"the trunk sinks to {lowest:.2f} m")


def _is_told_to_stand(seen: Resampled, robot: Robot, rows: np.ndarray) -> np.ndarray:
    """(rows,). The last targets that drove the motors count, as damping follows a fall."""
    targets = seen.signals["applied_target"][rows]
    is_known = np.isfinite(targets).all(axis=1)
    if "kp" in seen.signals:
        is_known &= (seen.signals["kp"][rows] > 0).all(axis=1)
    latest = np.maximum.accumulate(np.where(is_known, np.arange(len(rows)), 0))
    height = _trunk_height(robot, np.nan_to_num(targets[latest]), seen.signals["quat"][rows])
    return height > 0.85 * robot.height


def _seconds_on_its_feet(seen: Resampled, robot: Robot) -> float:
    if not seen.unbroken.any():
        return 0.0
    rows = seen.ends(1)
    height = _trunk_height(robot, seen.signals["joint_pos"][rows], seen.signals["quat"][rows])
    load = ndimage.uniform_filter1d(odometry.load_on_feet(robot, seen), round(0.5 / seen.dt))
    stands = (height > FALL_HEIGHT * robot.height) & (load > _LEAST_LOAD * robot.mass * GRAVITY)
    return float(stands.sum() * seen.dt)


def _trunk_height(robot: Robot, angles: np.ndarray, quat: np.ndarray) -> np.ndarray:
    """(rows,), above the lowest foot's sole, from (rows, 12) angles and (rows, 4) attitudes."""
    attitude = Rotation.from_quat(quat, scalar_first=True)
    return robot.foot_radius - odometry.foot_heights(robot, angles, attitude).min(axis=1)


def _first_lasting(holds: np.ndarray, rows: int) -> int | None:
    """Where it first holds for so many rows, or for two up to the end, as a fall ends a log."""
    padded = np.r_[holds, np.full(rows, holds[-2:].all())]
    lasting = np.lib.stride_tricks.sliding_window_view(padded, rows).all(axis=1)
    return int(lasting.argmax()) if lasting.any() else None
