"""A student knows only its own robot, and would read another's log as an odd floor or load."""

from pathlib import Path

import mujoco
import numpy as np
from scipy import ndimage
from scipy.spatial.transform import Rotation

from envs.errors import InputError
from envs.joints import JOINTS
from envs.robot import Robot
from envs.robots import ROBOTS
from envs.scene import GRAVITY
from rma.logs.log import Log
from rma.replay import odometry
from rma.replay.resampling import Resampled

_WEIGHTS = (0.8, 2.6)
"""As a share of the robot's own. Its joints carry 0.9 of that, and a payload may double it."""
_LEG_LENGTHS = (0.75, 1.35)
"""Leg odometry misses up to a sixth of the distance, so the right legs seem longer."""
_BEYOND_RANGE = 0.3  # In radians. An encoder's offset and a soft joint limit come to less.
_MOST_ROWS = 15_000
_LEAST_SECONDS = 2


def require_same_robot(seen: Resampled, robot: Robot, name: str) -> Resampled:
    """`name` is the robot's in its run's config. A log that is not strict gains a warning."""
    log = seen.log
    if log.strict and not _has_known_torque(log):
        _require_plausible_gains(seen, robot)
    if log.robot == Path(name).stem:
        return seen
    ours = {file.stem for file in ROBOTS.glob("*.xml")}
    if {log.robot, name} <= ours:
        fault: str | None = f"it was recorded on the robot {log.robot}"
    else:
        part = _on_its_feet(seen) if _has_known_torque(log) else None
        fault = _posture(seen, robot)
        if part and not fault:
            fault = _weight(part, robot) or _leg_length(part, robot)
    if fault is None:
        return seen
    fault = f"it seems to be another robot's log, not that of this student's {name}: {fault}"
    if not log.strict:
        return seen._replace(log=log.warn(fault))
    raise InputError(
        f"{log.name}: {fault}. Use that robot's student, or put strict = false in a layout"
    )


def _has_known_torque(log: Log) -> bool:
    return bool(log.has("torque") or log.has("kp") or log.gains)


def _require_plausible_gains(seen: Resampled, robot: Robot) -> None:
    """The student's gains are assumed for a log that gives none. Its weight can refute that."""
    part = _on_its_feet(seen)
    if part and (fault := _weight(part, robot)):
        raise InputError(
            f"{seen.log.name} does not give its PD gains, and they are not the student's, or this "
            f"is another robot: {fault}. Put gains = [kp, kd] in a layout"
        )


def _posture(seen: Resampled, robot: Robot) -> str | None:
    usual = np.median(seen.signals["joint_pos"][seen.ends(1)], axis=0)
    low, high = mujoco.MjModel.from_xml_string(robot.mjcf).jnt_range[1:].T
    beyond = np.where(low < high, np.maximum(low - usual, usual - high), 0)
    joint = beyond.argmax()
    if beyond[joint] < _BEYOND_RANGE:
        return None
    return (
        f"{JOINTS[joint]} is usually at {usual[joint]:.2f} rad, outside its range of "
        f"{low[joint]:.2f} to {high[joint]:.2f}, unless a layout's signs mend that"
    )


def _on_its_feet(seen: Resampled) -> Resampled | None:
    """Up to a few minutes in which the legs bear weight, if there are any."""
    if seen.log.stage:  # Stages use a rope.
        return None
    knees = np.nan_to_num(np.abs(seen.signals["torque"][:, 2::3]).mean(axis=1))
    first = int(np.argmax(knees > np.quantile(knees, 0.9) / 2))
    rows = slice(first, first + _MOST_ROWS)
    part = seen._replace(
        time=seen.time[rows],
        signals={name: values[rows] for name, values in seen.signals.items()},
        unbroken=np.minimum(seen.unbroken[rows], np.arange(len(seen.time[rows])) + 1),
    )
    return part if np.sum(part.unbroken > 0) * seen.dt > _LEAST_SECONDS else None


def _weight(seen: Resampled, robot: Robot) -> str | None:
    second = round(1 / seen.dt)
    load = ndimage.uniform_filter1d(odometry.load_on_feet(robot, seen), second) / GRAVITY
    carried = load[load > 0.2 * robot.mass]
    if len(carried) < _LEAST_SECONDS * second:  # It hangs or lies.
        return None
    mass = np.quantile(carried, 0.75)
    if _WEIGHTS[0] < mass / robot.mass < _WEIGHTS[1]:
        return None
    return f"by their torques the legs carry {mass:.1f} kg, and that robot weighs {robot.mass:.1f}"


def _leg_length(seen: Resampled, robot: Robot) -> str | None:
    """Longer legs cover more ground than leg odometry says. Slipping feet follow it less well."""
    if seen.log.is_ours:  # Feet slip far more in our worlds than on any floor.
        return None
    by_legs = odometry.odometry(robot, seen)[odometry.LEGS_ALONE]
    half_second = round(0.5 / seen.dt)

    def smooth(values: np.ndarray) -> np.ndarray:
        return ndimage.convolve1d(values, np.ones(half_second) / half_second, axis=0)

    if "velocity" in seen.signals:
        witness = "the reference velocity"
        true = smooth(seen.signals["velocity"])
        by_legs = smooth(by_legs)
    elif "accel" in seen.signals:
        witness = "the accelerometer"
        attitude = Rotation.from_quat(
            np.nan_to_num(seen.signals["quat"], nan=0.5), scalar_first=True
        )
        forward = attitude.apply([1, 0, 0])
        heading = Rotation.from_euler("z", np.arctan2(forward[:, 1:2], forward[:, :1]))
        true = smooth(smooth(attitude.apply(seen.signals["accel"])))
        by_legs = np.gradient(smooth(smooth(heading.apply(by_legs))), seen.dt, axis=0)
    else:
        return None
    known = np.isfinite(true + by_legs).all(axis=1)
    if known.sum() * seen.dt < 2 * _LEAST_SECONDS:
        return None
    true = true[known, :2].ravel()
    by_legs = by_legs[known, :2].ravel()
    shared = true @ by_legs
    if by_legs.std() < 0.2 or shared <= 0.9 * np.linalg.norm(true) * np.linalg.norm(by_legs):
        return None
    # Noise in the odometry shrinks the first ratio, and noise in the witness swells the second.
    at_least = shared / (by_legs @ by_legs)
    at_most = (true @ true) / shared
    if at_least < _LEG_LENGTHS[1] and at_most > _LEG_LENGTHS[0]:
        return None
    return f"by {witness}, its legs are {np.sqrt(at_least * at_most):.2f} times as long"
