"""The joints' signals against each other, and against their names."""

import itertools

import numpy as np
from scipy import signal as filters
from scipy.optimize import linear_sum_assignment

from envs.joints import JOINTS, LEGS
from rma.logs.checks.units import scaled
from rma.logs.log import GAP, Log, Signal, nearest, sample

SAMPLED_ROWS = 20_000
_SLOWEST_FOR_SPEEDS = 1 / 45


def velocities(log: Log) -> Log:
    """Logged speeds must be the slope of the angles. Missing ones are taken from it."""
    angles = log.signals["joint_pos"]
    if angles.period > _SLOWEST_FOR_SPEEDS:
        return log
    if "joint_vel" not in log.signals:
        return log.derive("joint_vel", slope(angles), "the slope of joint_pos")
    time, slopes = slope(angles, SAMPLED_ROWS)
    speeds = nearest(log.signals["joint_vel"], time, GAP / 2)
    match = correlations(slopes, speeds)
    swapped = _swapped(match, JOINTS)
    if swapped:
        return log.warn(f"joint_vel does not match its names: by joint_pos, {swapped}")
    if np.median(np.diag(match)) < 0.8:  # The robot stood still, and both are noise.
        return log
    ratio = np.nansum(slopes * speeds) / np.sum(slopes[np.isfinite(speeds)] ** 2)
    if 40 < ratio < 80:
        return scaled(log, "joint_vel", np.pi / 180, "degrees a second")
    # Noise in the slope shrinks that ratio, and noise in the speeds swells this one.
    at_most = np.nansum(speeds**2) / np.nansum(slopes * speeds)
    tolerance = 1.1 if angles.period < 0.01 else 1.4  # A slow log's slope misses the peaks.
    if ratio > tolerance or at_most < 1 / tolerance:
        return log.warn(
            f"joint_vel is {ratio:.2f} times the slope of joint_pos: if the speeds are right, the "
            f"rate is {ratio / angles.period:.0f} Hz, not {1 / angles.period:.0f} Hz"
        )
    return log


def names_fit(log: Log) -> Log:
    angles = log.signals["joint_pos"]
    time = spread(angles.time)
    by_part = np.median(sample(log, "joint_pos", time, GAP).reshape(-1, 4, 3), axis=0)
    if np.abs(by_part[:, 0]).max() > np.abs(by_part[:, 2]).min():
        log = log.warn(
            "joint_pos does not match its names: a hip is bent further than a calf, as when "
            "columns are not hip, thigh, calf for each leg"
        )
    if log.has("applied_target"):
        match = correlations(*(sample(log, n, time, GAP) for n in ("joint_pos", "applied_target")))
        swapped = _swapped(match, JOINTS)
        if swapped:
            log = log.warn(f"applied_target does not match its names: by joint_pos, {swapped}")
    if log.has("foot_force", "torque"):
        calves = sample(log, "torque", time, GAP)[:, 2::3]
        match = correlations(np.abs(calves), sample(log, "foot_force", time, GAP))
        swapped = _swapped(match, LEGS)
        if swapped:
            log = log.warn(f"foot_force does not match its names: by the calves' torque, {swapped}")
    return log


def slow_sweep(log: Log) -> Log:
    """A log of joints alone is usually for identifying motors, which takes fast motion."""
    if not log.has("applied_target") or log.has("gyro"):
        return log
    time = log.signals["applied_target"].time
    dt = log.signals["applied_target"].period
    targets = sample(
        log, "applied_target", time[0] + dt * np.arange(min(len(time) - 1, SAMPLED_ROWS)), dt
    )
    if len(targets) < 200 or not np.isfinite(targets).all() or not np.ptp(targets, axis=0).any():
        return log
    hertz, power = filters.periodogram(targets, 1 / dt, window="hann", axis=0)
    top = hertz[np.searchsorted(np.cumsum(power.sum(axis=1)), 0.99 * power.sum())]
    remark = f"the targets hold almost nothing over {top:.1f} Hz: too slow to pin down"
    return log.warn(f"{remark} rotor inertia or delay") if top < 2 else log


def slope(signal: Signal, most: int | None = None) -> Signal:
    """Central differences over 10 ms or more, which bursts of stamps do not upset."""
    time, values = signal
    reach = max(round(0.005 / signal.period), 1)
    rows = np.arange(len(time))[:: len(time) // (most or len(time) + 1) + 1]
    # At an end or a gap, the difference is one-sided.
    early, late = (np.clip(rows + side, 0, len(time) - 1) for side in (-reach, reach))
    early, late = (np.where(np.abs(time[r] - time[rows]) > GAP, rows, r) for r in (early, late))
    rows, early, late = (r[late > early] for r in (rows, early, late))
    span = (time[late] - time[early])[:, None].astype(np.float32)
    return Signal(time[rows], (values[late] - values[early]) / span)


def spread(time: np.ndarray) -> np.ndarray:
    """Enough of the stamps to judge a log by."""
    return time[:: len(time) // SAMPLED_ROWS + 1]


def correlations(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Of each column on the left with each on the right. 0 for one that does not vary."""
    both = np.hstack([left, right]).astype(float)
    both = both[np.isfinite(both).all(axis=1)]
    if len(both) < 20:
        return np.zeros((left.shape[1], right.shape[1]))
    standard = (both - both.mean(axis=0)) / (both.std(axis=0) + 1e-9)
    return standard[:, : left.shape[1]].T @ standard[:, left.shape[1] :] / len(both)


def _swapped(match: np.ndarray, names: tuple[str, ...]) -> str:
    """Which columns belong elsewhere, if another pairing is clearly better."""
    rows, columns = linear_sum_assignment(match, maximize=True)
    moved = rows != columns
    if not moved.any():
        return ""
    better = match[rows, columns][moved].mean()
    named = np.diag(match)[moved].mean()
    if better < 0.6 or better < named + 0.3:
        return ""
    pairs = (f"{names[c]} is {names[r]}" for r, c in zip(rows[moved], columns[moved], strict=True))
    return ", ".join(itertools.islice(pairs, 4)) + (", and more" if moved.sum() > 4 else "")
