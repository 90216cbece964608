"""The `Log` type, and its signals brought onto a controller's clock."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

import numpy as np

from envs.errors import InputError

MAX_HOURS = 4
GAP = 0.05
"""Seconds between two samples of a sensor, beyond which nothing is known of the time between."""
COMMANDED = ("applied_target", "target_vel", "feedforward", "kp", "kd")
_STAMP_SLACK = 1e-3
_LAST_BLOCK = 0.25

Outcome = Literal["success", "fall"]


class Signal(NamedTuple):
    time: np.ndarray
    """Seconds on the log's own clock. Once the log is checked, strictly increasing."""
    values: np.ndarray
    """(rows, size), in SI units, with joints in our order and quaternions wxyz."""

    @property
    def period(self) -> float:
        """The usual time between samples. It is a mean, as stamps may come in bursts."""
        steps = np.diff(self.time)
        usual = steps[steps <= max(GAP, 2 * np.median(steps))] if len(steps) else [np.inf]
        return float(np.mean(usual))

    def rows(self, chosen: np.ndarray) -> "Signal":
        """No copy is made if all are chosen."""
        return self if chosen.all() else Signal(self.time[chosen], self.values[chosen])


@dataclass(frozen=True)
class Log:
    name: str
    signals: Mapping[str, Signal] = field(repr=False)
    """Named as the simulator's sensors and truth are. Each keeps its own time stamps."""
    simulated: bool = False
    gains: tuple[float, float] | None = None
    """kp and kd, if known."""
    policy: str | None = None
    """The hash of the policy that drove the robot, if it was one of ours."""
    outcome: Outcome | None = None
    note: str = ""
    floor: str = ""
    stage: str | None = None
    """Of rma deploy, which tells whether the robot hung on a rope."""
    robot: str | None = None
    """The name of the robot, if one of our programs recorded it."""
    first_row: float | None = None
    """The stamp of the joints' first row, if the checks dropped that row."""
    strict: bool = True
    """Whether signals that contradict each other are refused. Otherwise they leave a warning."""
    target_shift: float = 0.0
    """Seconds that the checks added to the stamps of the commands, to match the torque."""
    derived: Mapping[str, str] = field(default_factory=dict)
    """For each signal that was not logged as such, what it was worked out from."""
    assumed: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()

    def having(self, **signals: Signal | None) -> "Log":
        """With these signals added or replaced, and without those that are None."""
        merged = {**self.signals, **signals}
        return replace(self, signals={name: s for name, s in merged.items() if s is not None})

    def warn(self, *warnings: str) -> "Log":
        return replace(self, warnings=tuple(dict.fromkeys((*self.warnings, *warnings))))

    def contradicted(self, fault: str, *layout_lines: str) -> "Log":
        """Refuses a log whose numbers would be wrong, with the lines of a layout that mend it."""
        if self.is_ours or not self.strict:
            return self.warn(fault)
        remedy = "To read it as it is, put strict = false in a layout"
        if layout_lines:
            remedy += ". To mend it, put this there instead:\n" + "\n".join(layout_lines)
        raise InputError(f"{self.name}: {fault}. {remedy}")

    def derive(self, name: str, signal: Signal | None, source: str) -> "Log":
        return replace(self.having(**{name: signal}), derived={**self.derived, name: source})

    def has(self, *names: str) -> bool:
        return all(name in self.signals for name in names)

    def label(self, name: str) -> float | None:
        """A load or a friction that holds throughout. A cut recording may lack its last block."""
        signal = self.signals.get(name)
        if signal is None or np.ptp(signal.values):
            return None
        time = self.signals["joint_pos"].time
        unlabelled = np.diff(np.r_[time[0], signal.time, time[-1]]).max()
        whole = unlabelled <= max(_LAST_BLOCK, np.diff(time).max())
        return float(signal.values[0, 0]) if whole else None

    @property
    def is_ours(self) -> bool:
        """Whether our simulator or our runner wrote it, so that its wiring is known."""
        return self.simulated or self.policy is not None or self.stage is not None

    @property
    def start(self) -> float:
        """The moment from which labels, traces and plots count their seconds."""
        first_kept = float(self.signals["joint_pos"].time[0])
        return first_kept if self.first_row is None else self.first_row

    @property
    def seconds(self) -> float:
        return float(np.ptp(self.signals["joint_pos"].time))

    @property
    def fingerprint(self) -> str:
        """The same for one recording, whatever its name or format."""
        angles = self.signals["joint_pos"].values.astype(np.float32)
        return hashlib.sha256(np.ascontiguousarray(angles).data).hexdigest()[:16]


def needed_by_a_student(log: Log) -> tuple[str, ...]:
    """Torque can stand in for the targets."""
    effort = "torque" if log.has("torque") and not log.has("applied_target") else "applied_target"
    return "joint_pos", "joint_vel", effort, "gyro", "quat"


def require(log: Log, needed: Sequence[str], dt: float, user: str = "a student") -> None:
    missing = [name for name in needed if name not in log.signals]
    if missing:
        why = "".join(f"; {w}" for w in log.warnings if w.startswith(tuple(missing)))
        raise InputError(
            f"{log.name} has no {', '.join(missing)}, which {user} needs{why}. rma logs inspect "
            "gives the figures that it does support"
        )
    for name in needed:
        if name == "command":
            continue
        period = log.signals[name].period
        if period > 1.1 * dt:
            raise InputError(
                f"{log.name} has {name} at {1 / period:.3g} Hz, and {user} needs "
                f"{1 / dt:g} Hz or more; if it was recorded faster, its time is not in seconds"
            )


def on_clock(log: Log, dt: float) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """Every signal at steps of `dt` over the span of the joints' angles, with NaN in its gaps."""
    start, end = log.signals["joint_pos"].time[[0, -1]]
    time = start + dt * np.arange(int((end - start) / dt + 1e-3) + 1)
    return time, {name: sample(log, name, time, dt) for name in log.signals}


def sample(log: Log, name: str, time: np.ndarray, dt: float) -> np.ndarray:
    signal = log.signals[name]
    if name == "command":  # Many robots are sent one only when it changes.
        return latest(signal, time, np.inf)
    if name in COMMANDED:
        return latest(signal, time, GAP)
    is_reference = name in ("velocity", "friction", "payload", "push")
    return nearest(signal, time, max(dt, min(signal.period, 0.2)) if is_reference else dt)


def nearest(signal: Signal, time: np.ndarray, reach: float) -> np.ndarray:
    """The sample nearest each time. NaN where none is within `reach`, and inside a gap."""
    after = np.clip(np.searchsorted(signal.time, time), 1, len(signal.time) - 1)
    early = np.abs(time - signal.time[after - 1])
    late = np.abs(signal.time[after] - time)
    distance = np.minimum(early, late)
    bridged = early + late <= max(GAP, 2 * reach)
    near = (distance < 0.99 * reach) & (bridged | (distance < _STAMP_SLACK))
    return np.where(near[:, None], signal.values[after - (early <= late)], np.nan)


def latest(signal: Signal, time: np.ndarray, reach: float) -> np.ndarray:
    """The value in force at each time. NaN inside a gap that is longer than `reach`."""
    period = signal.period
    slack = min(_STAMP_SLACK, period / 4)
    rows = np.searchsorted(signal.time, time + slack, side="right") - 1
    bridged = np.diff(signal.time, append=np.inf)[rows] <= reach
    fresh = (rows >= 0) & (bridged | (time - signal.time[rows] < 0.99 * period))
    return np.where(fresh[:, None], signal.values[rows], np.nan)
