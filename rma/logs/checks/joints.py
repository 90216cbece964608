"""The joints' signals against each other, and against their names."""

import numpy as np
from scipy import signal as filters

from envs.joints import JOINTS, LEGS
from rma.logs.checks.compare import (
    SAMPLED_ROWS,
    Pairing,
    better_order,
    better_pairing,
    correlations,
    spread,
    tamed,
)
from rma.logs.checks.rewire import relabel_line
from rma.logs.checks.units import scaled
from rma.logs.layout import Layout
from rma.logs.log import GAP, Log, Signal, nearest, sample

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
    pairing = better_pairing(match)
    if pairing:
        log = pairing.applied(log, "joint_vel").warn(_corrected("joint_vel", pairing))
        speeds = speeds[:, pairing.columns] * pairing.signs
        match = match[:, pairing.columns] * pairing.signs
    if np.median(np.diag(match)) < 0.8:  # The robot stood still, and both are noise.
        return log
    slopes, speeds = tamed(slopes, speeds)
    ratio = np.sum(slopes * speeds) / np.sum(slopes**2)
    if 40 < ratio < 80:
        return scaled(log, "joint_vel", np.pi / 180, "degrees a second")
    # Noise in the slope shrinks that ratio, and noise in the speeds swells this one.
    at_most = np.sum(speeds**2) / np.sum(slopes * speeds)
    tolerance = 1.1 if angles.period < 0.01 else 1.4  # A slow log's slope misses the peaks.
    fault = (
        f"joint_vel is {ratio:.2f} times the slope of joint_pos: if the speeds are right, the "
        f"rate is {ratio / angles.period:.0f} Hz, not {1 / angles.period:.0f} Hz"
    )
    if ratio > 1.6 or at_most < 1 / 1.6:  # No filter on the speeds explains so much.
        return log.contradicted(f"{fault}. Check --rate, and the units of its time and speeds")
    return log.warn(fault) if ratio > tolerance or at_most < 1 / tolerance else log


def posture(log: Log, layout: Layout) -> Log:
    """A quadruped's knees are bent further than its hips."""
    bend = np.abs(np.median(spread(log.signals["joint_pos"].values), axis=0))
    if bend[::3].max() <= bend[2::3].min():
        return log
    fault = (
        "joint_pos does not match its names: a hip is bent further than a calf, as when columns "
        "are not hip, thigh, calf for each leg"
    )
    by_leg = np.arange(12).reshape(4, 3)
    by_part = np.arange(12).reshape(3, 4).T  # All hips first, as in Isaac Lab.
    for columns in (by_part, by_leg[:, ::-1], np.roll(by_leg, 1, 1), np.roll(by_leg, -1, 1)):
        hips, thighs, calves = bend[columns].T
        if hips.max() + 0.2 < thighs.min() and thighs.max() < calves.min():
            return log.contradicted(fault, relabel_line(columns.ravel(), layout))
    return log.warn(fault)


def targets(log: Log) -> Log:
    """Each joint must follow its own target."""
    if log.is_ours or not log.has("applied_target"):
        return log
    time = spread(log.signals["joint_pos"].time)
    angles, sent = tamed(*(sample(log, n, time, GAP) for n in ("joint_pos", "applied_target")))
    if len(sent) < 20:
        return log
    match = correlations(angles, sent)
    usual_angle = np.median(angles, axis=0)
    usual_target = np.median(sent, axis=0)
    opposite = (usual_angle * usual_target < -0.2) & (np.abs(usual_angle + usual_target) < 0.5)
    # A policy that resists a push also sends targets against the motion, but only small ones.
    against = (np.diag(match) < -0.5) & (angles.std(axis=0) > 0.03)
    pairing = None if opposite.any() else better_order(match)
    pairing = pairing or Pairing(np.arange(12), np.where(opposite | against, -1, 1))
    if not pairing.changes_anything:
        return log
    for name in filter(log.has, ("applied_target", "target_vel", "feedforward")):
        log = pairing.applied(log, name)
    return log.warn(_corrected("applied_target", pairing))


def foot_forces(log: Log) -> Log:
    """No student reads them, so they are left as they are."""
    if not log.has("foot_force", "torque"):
        return log
    time = spread(log.signals["joint_pos"].time)
    calves = sample(log, "torque", time, GAP)[:, 2::3]
    match = correlations(np.abs(calves), sample(log, "foot_force", time, GAP))
    pairing = better_order(match)
    if pairing is None:
        return log
    return log.warn(
        f"foot_force does not match its names: by the calves' torque, {pairing.described(LEGS)}"
    )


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


def _corrected(name: str, pairing: Pairing) -> str:
    fault = "does not match its names" if pairing.moved.any() else "contradicts the angles"
    return f"{name} {fault}: by joint_pos, {pairing.described(JOINTS)}. It was corrected"
