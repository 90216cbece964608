"""Torque = kp (target - q) + kd (target speed - dq) + feed-forward. Fitting that to the logged
torque recovers the gains, and shows streams that are rows apart although their stamps agree."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from envs.joints import JOINTS
from rma.logs.checks.compare import better_pairing, correlations, moved, spread
from rma.logs.layout import Layout
from rma.logs.log import COMMANDED, Log, sample

_LONGEST_SHIFT = 0.06
_MOST_SHIFTS = 15
_GOOD_FIT = 0.25
_USUAL_DAMPING = 0.02  # kd / kp, in seconds.


class GainFit(NamedTuple):
    kp: float
    kd: float
    rms: float
    """What is left of the torque, in N·m."""
    share: float
    """The same, as a share of the torque."""


def pd_law(log: Log, layout: Layout) -> Log:
    log = _with_logged_gains(log)
    if log.is_ours:  # The stamps and the gains are ours, so any lag or weakness is the robot's own.
        return log
    log = _with_fitted_gains(_with_matching_torque(log))
    fault = gains_fault(log)
    if fault and log.gains == layout.gains:  # They were typed, and not logged.
        return log.contradicted(f"{fault}. Correct the layout's gains, or leave them out")
    return log.warn(fault) if fault else log


def gains_fault(log: Log) -> str | None:
    """How a torque that follows a PD law well contradicts the log's gains, if it does."""
    fit = fit_gains(log)
    if not log.gains or fit is None or fit.share > _GOOD_FIT or fit.kp <= 0:
        return None
    kp, kd = log.gains
    # A torque that is a row older than its angles moves the fitted kd by kp times that age.
    is_kd_wrong = abs(fit.kd - kd) > max(0.02 * kp, max(fit.kd, kd) / 2)
    if abs(fit.kp / kp - 1) <= 0.15 and not is_kd_wrong:
        return None
    return f"the torque fits gains of {_rounded(fit)}, not the stated {log.gains}"


def _rounded(fit: GainFit) -> tuple[float, float]:
    return round(fit.kp, 1), max(round(fit.kd, 2), 0.0)


def _with_matching_torque(log: Log) -> Log:
    """Each joint's torque must go with its own position error, and have its sign."""
    if not log.has("joint_vel", "torque", "applied_target"):
        return log
    time = spread(log.signals["torque"].time, 2000)
    angles, speeds, torque = (
        sample(log, n, time, 0.02) for n in ("joint_pos", "joint_vel", "torque")
    )
    shifts = 0.02 * np.array([0, -1, 1, -2, 2, -3, 3])
    errors = [sample(log, "applied_target", time - shift, 0.02) - angles for shift in shifts]
    matches = [correlations(error - _USUAL_DAMPING * speeds, torque) for error in errors]
    best = np.argmax([np.abs(match).max(axis=1).sum() for match in matches])
    pairing = better_pairing(matches[best])
    if pairing is None:
        return log
    mended = pairing.applied(log, "torque")
    fit = fit_gains(mended, shifts[best])
    if fit is None or fit.kp <= 0 or fit.share > 2 * _GOOD_FIT:
        return log
    return mended.warn(
        f"torque contradicts the position errors: {pairing.described(JOINTS)}. It was corrected"
    )


def _with_fitted_gains(log: Log) -> Log:
    unshifted = fit_gains(log)
    if unshifted is None:
        return log
    period = max(log.signals["torque"].period, log.signals["applied_target"].period)
    period = max(
        float(np.format_float_positional(period, 2, fractional=False)),
        _LONGEST_SHIFT / _MOST_SHIFTS,
    )
    shifts = period * np.arange(1, max(int(_LONGEST_SHIFT / period + 1e-6), 1) + 1)
    fits = {float(shift): fit_gains(log, shift) or unshifted for shift in np.r_[-shifts, shifts]}
    shift, fit = min(fits.items(), key=lambda item: item[1].rms)
    if fit.rms < unshifted.rms / 2 and fit.share < _GOOD_FIT:
        log = replace(moved(log, COMMANDED, shift), target_shift=log.target_shift + shift).warn(
            f"applied_target is shifted against the joints; it was moved {shift * 1e3:+.0f} ms: "
            f"the torque then fits to {fit.rms:.2f} N·m, not {unshifted.rms:.2f}"
        )
    else:
        fit = unshifted
    if fit.share > _GOOD_FIT or fit.kp <= 0:
        remark = f"no one pair of gains explains the torque: {fit.share:.0%} of it is left over"
        return log if log.has("kp") else log.warn(remark)
    if log.gains is None and not log.has("kp"):
        derived = {**log.derived, "gains": "the logged torque"}
        return replace(log, gains=_rounded(fit), derived=derived)
    return log


def fit_gains(log: Log, shift: float = 0.0) -> GainFit | None:
    """With `shift` seconds added to the commands' stamps. None if the log cannot tell."""
    if not log.has("joint_vel", "torque", "applied_target"):
        return None
    time = spread(log.signals["torque"].time)[::2]

    def at(name: str) -> np.ndarray:
        moments = time - shift if name in COMMANDED else time
        return sample(log, name, moments, 0.02) if log.has(name) else np.zeros((len(time), 12))

    errors = at("applied_target") - at("joint_pos"), at("target_vel") - at("joint_vel")
    rows = np.stack([*errors, at("torque") - at("feedforward")], axis=-1).reshape(-1, 3)
    rows = rows[np.isfinite(rows).all(axis=1)].astype(float)
    if len(rows) < 120 or not rows[:, 2].any():
        return None
    gains = np.linalg.lstsq(rows[:, :2], rows[:, 2])[0]
    rms, whole = (np.sqrt(np.mean(x**2)) for x in (rows[:, :2] @ gains - rows[:, 2], rows[:, 2]))
    return GainFit(float(gains[0]), float(gains[1]), float(rms), float(rms / whole))


def _with_logged_gains(log: Log) -> Log:
    """Gains that are logged and never change become the log's. Others stay signals."""
    if not log.has("kp", "kd"):
        return log.having(kp=None, kd=None)
    kp = log.signals["kp"].values
    kd = log.signals["kd"].values
    if np.ptp(kp) or np.ptp(kd) or kp[0, 0] <= 0:
        return replace(log, gains=None)
    gains = round(float(kp[0, 0]), 6), round(float(kd[0, 0]), 6)
    return replace(log.having(kp=None, kd=None), gains=gains)
