"""The attitude against the accelerometer and the gyro."""

import numpy as np
from scipy.spatial.transform import Rotation

from rma.logs.checks.compare import correlations, spread
from rma.logs.checks.units import scaled
from rma.logs.log import GAP, Log, Signal, nearest

_CONTRADICTION = 20  # Degrees. Over a whole log, a robot's own accelerations cancel to far less.
_LONGEST_FALL = 2.0  # Seconds. In a shorter log they need not.
_WITHOUT_GRAVITY = 4.0  # In m/s².
_STEP = 0.02
_SLOWEST_TURN = 0.02  # In rad/s. Less could be the gyro's bias.


def attitude(log: Log) -> Log:
    if log.has("rpy") and not log.has("quat"):
        if (
            _fit(log, _from_angles(log))[2] < 0.1
            and _fit(log, _from_angles(log, degrees=True))[1] > 0.5
        ):
            log = scaled(log, "rpy", np.pi / 180, "degrees")
        log = log.derive("quat", _from_angles(log), "roll, pitch and yaw")
    log = log.having(rpy=None)
    if not log.has("quat"):
        return log
    quat = log.signals["quat"]
    rolled = quat._replace(values=np.roll(quat.values, 1, axis=1))
    off, follows, _ = _fit(log, quat)
    other_off, other_follows, _ = _fit(log, rolled)
    by_gravity = off > _CONTRADICTION > 2 * other_off and not other_follows < follows - 0.3
    if by_gravity or other_follows > max(0.7, follows + 0.3):
        witness = "accelerometer" if by_gravity else "gyro"
        log = log.having(quat=rolled).warn(
            f"quat contradicts the {witness} as it is named and agrees as xyzw, so it is read so"
        )
    return log


def negative_w(log: Log) -> Log:
    negative = np.mean(log.signals["quat"].values[:, 0] < 0) if log.has("quat") else 0
    if negative > 0.5:
        log = log.warn(f"quat has a negative w in {negative:.0%} of rows: the same turn, so kept")
    return log


def gravity(log: Log) -> Log:
    """Over a whole log, the accelerometer must point up."""
    if not log.has("quat", "accel"):
        return log
    accel = log.signals["accel"]
    is_long = np.ptp(accel.time) > _LONGEST_FALL
    if is_long and np.median(np.linalg.norm(spread(accel.values), axis=1)) < _WITHOUT_GRAVITY:
        return log.having(accel=None).warn("accel is not used: it does not include gravity")
    off = _fit(log, log.signals["quat"])[0]
    fault = f"quat contradicts the accelerometer: they differ on up by {off:.0f}°"
    if is_long and off > 180 - _CONTRADICTION:
        return log.contradicted(
            f"{fault}. Either the accelerometer's sign is reversed, which signs = {{ accel = -1 }} "
            "in a layout mends, or the IMU counts z downward, which takes signs = { quat = "
            "[1, 1, -1, -1], gyro = [1, -1, -1], accel = [1, -1, -1] }"
        )
    if is_long and off > 2 * _CONTRADICTION:
        return log.contradicted(f"{fault}. Check the order of their columns")
    return log.warn(fault) if off > _CONTRADICTION else log


def _from_angles(log: Log, degrees: bool = False) -> Signal:
    time, angles = log.signals["rpy"]
    quat = Rotation.from_euler("xyz", angles, degrees).as_quat(scalar_first=True)
    return Signal(time, quat.astype(np.float32))


def _fit(log: Log, quat: Signal) -> tuple[float, float, float]:
    """Degrees between its up and the accelerometer's; the gyro's correlation with its turning,
    and their ratio. NaN where the log cannot tell."""
    time = spread(quat.time)
    now, later = (nearest(quat, moment, GAP) for moment in (time, time + _STEP))
    known = np.isfinite(now + later).all(axis=1)
    off = follows = ratio = np.nan
    if known.sum() < 20:
        return off, follows, ratio
    time = time[known]
    start, end = (Rotation.from_quat(q[known], scalar_first=True) for q in (now, later))
    if log.has("accel"):
        accel = nearest(log.signals["accel"], time, GAP)
        felt = np.nansum(start.apply(np.nan_to_num(accel)), axis=0)
        off = np.degrees(np.arctan2(np.hypot(*felt[:2]), felt[2]))
    if log.has("gyro"):
        gyro = nearest(log.signals["gyro"], time, GAP) + nearest(
            log.signals["gyro"], time + _STEP, GAP
        )
        turning = (start.inv() * end).as_rotvec() / _STEP
        follows = np.diag(correlations(turning, gyro)).mean()
        if np.mean(turning**2) > _SLOWEST_TURN**2:
            ratio = np.nansum(gyro / 2 * turning) / np.sum(turning**2)
    return float(off), float(follows), float(ratio)
