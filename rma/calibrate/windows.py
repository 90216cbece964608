"""Logs cut into short windows, each of which can be replayed from its own first row."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from envs.actuator import SAME_GAINS
from envs.errors import InputError
from envs.robot import Robot
from envs.scene import GRAVITY
from rma.logs.checks.motors import gains_fault
from rma.logs.log import Log, Signal, require, sample
from rma.replay import odometry
from rma.replay.resampling import Gains, Resampled, resample
from rma.replay.starts import states

STEP = 0.005
"""Seconds of a replay's physics step."""
LONGEST_DELAY = 0.06
RECORD_INSTEAD = "Hang the robot up, and log it playing the chirp that rma excite writes"
_LEAST_MOTION = 0.02  # rad
_COARSE = 0.0099  # Seconds between rows, from which on a row stands for a whole control step.
_SLOWEST = 0.02
_FINE = 0.0005  # Seconds between the moments at which targets are looked up.


class Shape(NamedTuple):
    """In seconds. The lead-in is not scored, as the state that it starts from is noisy."""

    lead_in: float
    scored: float

    @property
    def steps(self) -> int:
        return round((self.lead_in + self.scored) / STEP)


IN_AIR = Shape(0.2, 0.8)
WALKING = Shape(0.02, 0.18)
"""With no feedback, a walking robot soon leaves its log."""


class Windows(NamedTuple):
    """A row for each window."""

    qpos: np.ndarray
    qvel: np.ndarray
    gains: np.ndarray
    """(2, 12): kp and kd."""
    friction: np.ndarray
    load: np.ndarray
    """This and the friction are by the log's labels."""
    impulse: np.ndarray
    """The targets' running integral, from well before the start. See `targets`."""
    moments: np.ndarray
    """Of the rows that are scored, in steps from the start."""
    angles: np.ndarray
    """What was logged then."""
    held_out: np.ndarray

    def rows(self, chosen: np.ndarray) -> "Windows":
        return Windows(*(part[chosen] for part in self))

    def at_most(self, count: int) -> "Windows":
        return self.rows(np.unique(np.linspace(0, len(self.qpos) - 1, count).round().astype(int)))

    def targets(self, delay: float, steps: int) -> np.ndarray:
        """Each step's mean target, centred on its start, which makes any delay act smoothly."""
        edges = ((np.arange(steps + 1) - 0.5) * STEP - delay + LONGEST_DELAY + STEP) / _FINE
        return np.diff(between(self.impulse, edges[None]), axis=1) / STEP


def between(rows: np.ndarray, places: np.ndarray) -> np.ndarray:
    """(windows, rows, 12), interpolated at (windows, places)."""
    low = np.clip(np.floor(places).astype(int), 0, rows.shape[1] - 2)[..., None]
    share = places[..., None] - low
    early, late = (np.take_along_axis(rows, low + step, axis=1) for step in (0, 1))
    return early + share * (late - early)


def replayable(log: Log, robot: Robot) -> Log:
    """With gains. One that cannot be replayed is refused."""
    if not log.has("applied_target"):
        raise InputError(
            f"{log.name} has no joint targets, so there is nothing to replay. {RECORD_INSTEAD}"
        )
    require(log, ["joint_pos", "joint_vel", "applied_target"], _SLOWEST, "identification")
    if (motion := log.signals["joint_pos"].values.std(axis=0).max()) < _LEAST_MOTION:
        raise InputError(
            f"{log.name} has too little motion: no joint strays more than {motion:.3f} rad from "
            f"its mean, and {_LEAST_MOTION} is the least. {RECORD_INSTEAD}"
        )
    if log.gains and "gains" in log.derived and are_close(log.gains, (robot.kp, robot.kd)):
        log = replace(log, gains=(robot.kp, robot.kd)).warn(
            f"its torque is close to that of kp {robot.kp:g} and kd {robot.kd:g}, so those are "
            "taken as the gains that were set"
        )
    if not (log.gains or log.has("kp")):
        raise InputError(
            f"{log.name} does not give its PD gains, and has no torque that they can be fitted to. "
            "A guess would end up in the motor strength, so put gains = [kp, kd] in a --layout"
        )
    if log.strict and not log.is_ours and (fault := gains_fault(log)):
        raise InputError(
            f"{log.name}: {fault}, and the difference would end up in the motor strength. Correct "
            "the gains in a layout, or put strict = false there if the motors are that far off"
        )
    return log


def are_close(gains: Gains, others: Gains) -> bool:
    """A logged torque tells kd less well than kp."""
    return bool(np.allclose(gains, others, rtol=[SAME_GAINS, 2 * SAME_GAINS]))


def has_exact_stamps(log: Log) -> bool:
    """Another controller's row does not say whether its target came before or after its angles."""
    return bool(log.policy) or log.signals["joint_pos"].period < _COARSE


def joints_on_clock(log: Log, dt: float, gains: Gains) -> Resampled:
    """Whether or not it has an IMU."""
    level = np.tile([1.0, 0, 0, 0], (len(time := log.signals["joint_pos"].time), 1))
    return resample(
        log.having(quat=Signal(time, level), gyro=Signal(time, level[:, 1:])), dt, gains
    )


def is_in_air(log: Log, robot: Robot) -> bool:
    """By the load that the motors' torques imply on the feet."""
    in_air = _on_feet(joints_on_clock(log, _SLOWEST, (robot.kp, robot.kd)), robot).mean() < 0.15
    if not (in_air or log.has("quat", "gyro")):
        raise InputError(
            f"{log.name} is of a robot on its feet, which cannot be replayed without the IMU's "
            f"quat and gyro. Log those too. Or: {RECORD_INSTEAD.lower()}"
        )
    return bool(in_air)


def cut(log: Log, robot: Robot, in_air: bool, held_out: float) -> Windows | None:
    """`held_out` is the share at the log's end that no fit may see."""
    shape = IN_AIR if in_air else WALKING
    stamps, angles = log.signals["joint_pos"]
    seen = None if in_air else resample(log, _SLOWEST, log.gains or (robot.kp, robot.kd))
    split = stamps[-1] - held_out * np.ptp(stamps)
    length = shape.lead_in + shape.scored
    spans = [(stamps[0] + LONGEST_DELAY + 2 * _SLOWEST, split), (split, stamps[-1])]
    starts = np.concatenate([np.arange(a, b - length, shape.scored) for a, b in spans])
    starts = starts[:: len(starts) // 2000 + 1]  # More than any fit uses.
    clock = stamps if seen is None else seen.time
    rows = np.searchsorted(clock, starts)
    if seen is not None:  # A walk may begin and end lying down.
        rows = rows[_on_feet(seen, robot)[rows]]
    whole = [(row, window) for row in rows if (window := _window(log, clock[row], shape))]
    if not whole:
        return None
    rows = np.array([row for row, _ in whole])
    windows = [window for _, window in whole]
    gains, impulse, scored = map(np.array, zip(*windows, strict=True))
    qpos, qvel = _hung(log, rows) if seen is None else states(seen, rows, robot)
    friction, load = (
        sample(log, name, clock[rows], STEP) if log.has(name) else np.full((len(rows), 1), np.nan)
        for name in ("friction", "payload")
    )
    moments = (stamps[scored] - clock[rows, None]) / STEP
    labels = (friction, np.nan_to_num(load))
    held = clock[rows] >= split
    return Windows(qpos, qvel, gains, *labels, impulse, moments, angles[scored], held)


def _on_feet(log: Resampled, robot: Robot) -> np.ndarray:
    """For each row, whether the legs carry the robot over the second around it."""
    load = odometry.load_on_feet(robot, log)
    carried = np.zeros(len(log.time), bool)
    mean = ndimage.uniform_filter1d(load, round(1 / log.dt))
    carried[log.ends(1)] = mean > 0.35 * robot.mass * GRAVITY
    return carried


def _window(log: Log, start: float, shape: Shape) -> tuple[np.ndarray, ...] | None:
    """Its gains, its targets' integral and its scored rows. None if it has a gap, or gains vary."""
    end = start + shape.lead_in + shape.scored
    stamps = log.signals["joint_pos"].time
    count = round((shape.steps * STEP + LONGEST_DELAY + STEP) / _FINE)
    moments = start - LONGEST_DELAY - STEP + _FINE * (np.arange(count) + 0.5)
    wanted = np.linspace(start + shape.lead_in, end, round(shape.scored / STEP), endpoint=False)
    near = slice(*np.searchsorted(stamps, [start - 0.1, end + 0.1]))
    if np.diff(stamps[near], append=min(end, stamps[-1])).max() > 0.05 or stamps[near][-1] < end:
        return None

    def sent(name: str, otherwise: float) -> np.ndarray:
        if not log.has(name):
            return np.full((count, 12), otherwise)
        time, values = log.signals[name]
        rows = np.searchsorted(time, moments + _sent_before_its_stamp(log), "right") - 1
        stale = (rows < 0) | (moments + _sent_before_its_stamp(log) - time[rows] > 0.05)
        return np.where(stale[:, None], np.nan, values[rows])

    kp, kd = (
        sent(name, gain) for name, gain in zip(("kp", "kd"), log.gains or (0, 0), strict=True)
    )
    if not (kp > 0).all() or np.ptp(kp, axis=0).any() or np.ptp(kd, axis=0).any():
        return None
    targets = sent("applied_target", 0) + (sent("feedforward", 0) + kd * sent("target_vel", 0)) / kp
    if not np.isfinite(targets).all():
        return None
    impulse = np.cumulative_sum(targets * _FINE, axis=0, include_initial=True)
    scored = np.searchsorted(stamps, wanted - 1e-6)
    return np.stack([kp[0], kd[0]]), impulse, np.minimum(scored, len(stamps) - 1)


def _sent_before_its_stamp(log: Log) -> float:
    """A row of a control step holds the target that the motors had, sent at the row before.

    In a faster log, what the checks took for a shift against the torque is the delay itself.
    """
    if has_exact_stamps(log) and not log.policy:
        return max(log.target_shift, 0.0)
    return log.signals["applied_target"].period if log.policy or log.has("torque") else 0.0


def _hung(log: Log, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Level, unless an IMU says otherwise."""
    stamps, angles = log.signals["joint_pos"]
    speed = log.signals["joint_vel"]
    smooth = ndimage.uniform_filter1d(speed.values, max(round(0.01 / speed.period), 1) | 1, axis=0)
    calm = log.having(joint_vel=speed._replace(values=smooth))
    qpos = np.zeros((len(rows), 19))
    qvel = np.zeros((len(rows), 18))
    qpos[:, 7:] = angles[rows]
    qvel[:, 6:] = np.nan_to_num(sample(calm, "joint_vel", stamps[rows], _SLOWEST))
    quat = sample(log, "quat", stamps[rows], _SLOWEST) if log.has("quat") else np.nan
    qpos[:, 3:7] = np.where(np.isnan(quat), [1, 0, 0, 0], quat)
    return qpos, qvel
