"""Rows that hold no measurement, stamps that go wrong, and channels that are dead."""

from collections import defaultdict

import numpy as np

from envs.errors import InputError
from rma.logs.checks.units import STOP_SENTINEL, STOP_SPEED
from rma.logs.layout import ENTRIES
from rma.logs.log import GAP, MAX_HOURS, Log, Signal

_SENSORS = ("joint_pos", "joint_vel", "torque", "quat", "rpy", "gyro", "accel", "foot_force")
_WILD = 30 * 24 * 3600
_JITTER = 2e-3  # Stamps from a host come out of order by this much without anything being lost.


def cleaned(log: Log) -> Log:
    """Without those rows. What they leave is a gap, which no window of history spans."""
    remarks: dict[str, list[str]] = defaultdict(list)
    signals: dict[str, Signal | None] = {}
    for name, signal in log.signals.items():
        repeated = _repeats(log, name)
        signals[name], found = _clean(name, signal, repeated)
        for remark in found:
            remarks[remark].append(name)
    log = log.having(**signals).warn(*(f"{', '.join(n)}: {r}" for r, n in remarks.items()))
    if "joint_pos" not in log.signals:
        why = "; ".join(remark for remark, names in remarks.items() if "joint_pos" in names)
        raise InputError(f"{log.name} has no usable joint_pos: {why}")
    time = log.signals["joint_pos"].time
    if time[-1] - time[0] > MAX_HOURS * 3600:
        raise InputError(
            f"{log.name} spans {time[-1] - time[0]:.0f} s, over the limit of {MAX_HOURS} hours; "
            "check the unit of its time, or split it"
        )
    apart = [n for n, s in log.signals.items() if s.time[0] > time[-1] or s.time[-1] < time[0]]
    return log.having(**dict.fromkeys(apart)).warn(
        *(f"{name} is not used: its time does not overlap the joints'" for name in apart)
    )


def _repeats(log: Log, name: str) -> np.ndarray:
    """Rows in which all the sensors that share this one's stamps say just what they last did."""
    time, values = log.signals[name]
    if name == "mocap_pos":  # A marker out of sight is often held where it was last seen.
        return np.r_[False, (values[1:] == values[:-1]).all(axis=1)]
    same = np.full(len(time), name in _SENSORS)
    same[:1] = False
    for other in (log.signals[each] for each in _SENSORS if each in log.signals):
        if same.any() and np.array_equal(other.time, time, equal_nan=True):
            blank = np.isnan(other.values[1:])
            same[1:] &= ((other.values[1:] == other.values[:-1]) | blank).all(axis=1)
    return same


def _clean(name: str, signal: Signal, repeated: np.ndarray) -> tuple[Signal | None, list[str]]:
    time, values = signal
    if name == "target_vel":
        values = np.where(values == STOP_SPEED, np.float32(0), values)
    valid = np.isfinite(time) & np.isfinite(values).all(axis=1)
    if valid.any():  # Such as a first stamp of 0, from before the clock was set.
        valid &= np.abs(time - np.median(time[valid])) < _WILD
    stopped = valid & (np.abs(values) >= STOP_SENTINEL).any(axis=1)
    if name.endswith("quat"):
        valid &= np.abs(np.linalg.norm(values, axis=1) - 1) < 0.1
    if name == "mocap_pos":
        valid &= values.any(axis=1)  # Zeros stand for a marker that is out of sight.
    signal = Signal(time, values).rows(valid & ~stopped)
    remarks = [
        f"dropped {np.sum(rows):,} of {len(time):,} rows {reason}"
        for rows, reason in (
            (~valid, "without a valid value or time"),
            (stopped, "with the stop sentinel"),
        )
        if rows.any()
    ]
    if len(signal.time) < 2:
        return None, remarks or ["it has fewer than two rows"]
    if name in ("target_vel", "feedforward") and not signal.values.any():
        return None, []
    dead = np.ptp(signal.values, axis=0) == 0
    if dead.all() and (
        name in (*_SENSORS, "mocap_pos") or (name == "applied_target" and not signal.values.any())
    ):
        return None, [*remarks, "it never changes, so it is taken as missing"]
    if dead.any() and name in _SENSORS and name not in ("quat", "rpy"):
        remarks.append(
            f"dead channels, which never change: {', '.join(np.array(ENTRIES[name])[dead])}"
        )

    repeated = repeated[valid & ~stopped]
    signal = signal.rows(~repeated)
    onward, faults = _onward(signal.time)
    signal = signal.rows(onward)
    if len(signal.time) < 2:
        return None, [*remarks, "its time does not advance"]
    if repeated.any():
        rate = f"distinct samples come at {1 / signal.period:.3g} Hz"
        remarks.append(f"dropped {repeated.sum():,} rows that repeat the one before; {rate}")
    steps = np.diff(signal.time)
    gaps = steps[steps > max(GAP, 2.5 * signal.period)]
    if name != "command" and gaps.size:
        longest = f"the longest {1e3 * gaps.max():.0f} ms"
        faults.append(f"{len(gaps):,} gaps of over {1e3 * GAP:.0f} ms, {longest}")
    return signal, remarks + faults


def _onward(time: np.ndarray) -> tuple[np.ndarray, list[str]]:
    """The rows to keep. A step back in time splices two moments, so a gap is cut after it."""
    if np.all(np.diff(time) > 0):
        return np.ones(len(time), bool), []
    # One wild stamp must not take all later rows with it.
    before = np.r_[-np.inf, time[:-1]]
    after = np.r_[time[1:], np.inf]
    spike = (time > after + GAP) & (before <= after)
    reached = np.maximum.accumulate(np.where(spike, -np.inf, time))
    ahead = time - np.r_[-np.inf, reached[:-1]]
    back = spike | (ahead < -_JITTER)
    last_break = np.maximum.accumulate(np.where(back, reached, -np.inf))
    keep = (ahead > 0) & ~spike & (time > last_break + GAP)
    counts = {
        "repeat a stamp": np.sum(ahead == 0),
        "go backward in time": np.sum(spike | (ahead < 0)),
    }
    return keep, [f"dropped {count:,} rows that {what}" for what, count in counts.items() if count]
