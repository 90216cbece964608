"""A log as a student's controller would have met it: on its clock, and at its gains."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from envs.errors import InputError
from rma.logs.log import GAP, Log, needed_by_a_student, on_clock, require

SENSORS = ("joint_pos", "joint_vel", "applied_target", "gyro", "quat")

Gains = tuple[float, float]


class Resampled(NamedTuple):
    log: Log
    """With a word on what was done to its targets."""
    dt: float
    time: np.ndarray
    signals: dict[str, np.ndarray]
    """NaN where they have a gap. There is always a torque."""
    unbroken: np.ndarray
    """For each row, how many rows up to it have every sensor and no gap between them."""

    def ends(self, length: int) -> np.ndarray:
        """The last row of each unbroken stretch of this length."""
        if not (self.unbroken >= length).any():
            raise InputError(
                f"{self.log.name} has no stretch of {length * self.dt:g} s at {1 / self.dt:g} Hz "
                "or more without a gap, which is the least that is needed"
            )
        return np.flatnonzero(self.unbroken >= length)

    def until(self, time: float) -> "Resampled":
        """The rows up to this time on the log's clock, and at least the first two."""
        rows = slice(max(int(np.searchsorted(self.time, time, "right")), 2))
        signals = {name: values[rows] for name, values in self.signals.items()}
        return self._replace(time=self.time[rows], signals=signals, unbroken=self.unbroken[rows])


def resample(log: Log, dt: float, gains: Gains) -> Resampled:
    """The targets become those that would have given the same torque at `gains`.

    Left as they were, a stiffer robot's smaller position errors would read as a lighter load.
    """
    require(log, needed_by_a_student(log), dt)
    time, signals = on_clock(log, dt)
    torque, log = _torque(log, signals, gains)
    signals |= {"applied_target": targets_for(torque, signals, gains)}
    signals.setdefault("torque", torque)

    whole = np.isfinite(np.hstack([signals[name] for name in SENSORS])).all(axis=1)
    rows = np.arange(len(time))
    before_break = np.where(whole, -1, rows)
    # A gap can be too short to empty a row of a slow clock.
    stamps = log.signals["joint_pos"].time
    resumed = np.searchsorted(time, stamps[:-1][np.diff(stamps) > max(GAP, 1.5 * dt)], "right")
    np.maximum.at(before_break, resumed[resumed < len(time)], resumed[resumed < len(time)] - 1)
    return Resampled(log, dt, time, signals, rows - np.maximum.accumulate(before_break))


def pd_torque(signals: Mapping[str, Any], kp: Any, kd: Any) -> Any:
    error = signals["applied_target"] - signals["joint_pos"]
    lag = signals.get("target_vel", 0) - signals["joint_vel"]
    return kp * error + kd * lag + signals.get("feedforward", 0)


def targets_for(torque: Any, signals: Mapping[str, Any], gains: Gains) -> Any:
    return signals["joint_pos"] + (torque + gains[1] * signals["joint_vel"]) / gains[0]


def _torque(log: Log, signals: dict[str, np.ndarray], gains: Gains) -> tuple[np.ndarray, Log]:
    """What the motors were asked for if the gains are known, or else what they report."""
    wanted = "the student's kp {:g} and kd {:g}".format(*gains)

    def noted(source: str) -> Log:
        return log.derive("applied_target", log.signals.get("applied_target"), source)

    if log.has("applied_target", "kp", "kd"):
        torque = pd_torque(signals, signals["kp"], signals["kd"])
        return torque, noted(f"the torque at the logged gains, converted to {wanted}")
    if log.has("applied_target") and log.gains:
        same = np.allclose(log.gains, gains) and not {"feedforward", "target_vel"} & signals.keys()
        source = "the torque at kp {:g} and kd {:g}".format(*log.gains)
        return pd_torque(signals, *log.gains), log if same else noted(
            f"{source}, converted to {wanted}"
        )
    if log.has("torque"):
        # Where a log's targets stop, its motors were not under position control.
        stopped = np.isnan(signals.get("applied_target", signals["torque"]))
        return np.where(stopped, np.nan, signals["torque"]), noted(
            f"the logged torque, at {wanted}"
        )
    return pd_torque(signals, *gains), log.warn(
        f"its gains are not known, so {wanted} are assumed; at others the same load gives another "
        "position error, and the read-outs are biased. A layout's gains gives them"
    )
