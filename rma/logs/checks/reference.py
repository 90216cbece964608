"""The reference velocity: from motion capture, or failing that from the robot's own odometry."""

from dataclasses import replace

import numpy as np
from scipy import signal as filters
from scipy.spatial.transform import Rotation

from rma.logs.checks.compare import correlations
from rma.logs.layout import Mocap
from rma.logs.log import MAX_HOURS, Log, Signal, nearest, sample

MOTION_CAPTURE = "motion capture"
OWN_ODOMETRY = "the robot's own odometry"
_CUTOFF_HZ = 5.0
_STEP = 0.01
_LONGEST_GAP = 0.1


def with_velocity(log: Log, mount: Mocap | None) -> Log:
    """Those sources give way to the trunk's velocity in its heading frame."""
    if log.has("mocap_pos", "mocap_quat") and not log.has("velocity"):
        log = _from_motion_capture(log, mount)
    elif log.has("mocap_pos") and not log.has("velocity"):
        log = log.warn("motion capture is not used: it has no mocap_quat to give the heading")
    if log.has("odometry_vel", "odometry_quat") and not log.has("velocity"):
        time, turn, seen = _attitude_at(log.signals["odometry_vel"], log.signals["odometry_quat"])
        velocity = in_heading_frame(turn.apply(log.signals["odometry_vel"].values[seen]), turn)
        if len(time) > 1 and velocity.any():
            log = log.derive("velocity", Signal(time, velocity), OWN_ODOMETRY)
    return log.having(mocap_pos=None, mocap_quat=None, odometry_vel=None, odometry_quat=None)


def _from_motion_capture(log: Log, mount: Mocap | None) -> Log:
    time, marker, seen = _attitude_at(log.signals["mocap_pos"], log.signals["mocap_quat"])
    if len(time) < 2 or not 0.5 < time[-1] - time[0] <= MAX_HOURS * 3600:
        return log.warn("motion capture is not used: it spans too short or too long a time")
    if np.median(marker.apply([0, 0, 1])[:, 2]) < 0.7 or _rises_like_a_walk(log):
        return log.warn("motion capture is not used: its z axis does not point up")
    lag = _lag_behind_the_gyro(log, time, marker)
    if lag:
        time = time - lag
        log = log.warn(
            f"motion capture is shifted against the gyro; it was moved {-1e3 * lag:+.0f} ms"
        )
    place = Signal(time, log.signals["mocap_pos"].values[seen])
    velocity = _trunk_velocity(place, marker, mount or Mocap())
    if _walks_on_the_spot(log, velocity):
        return log.warn(
            "motion capture is not used: it stays put under a command to walk, as on a treadmill"
        )
    fitted = _fit_mount(log, place, marker)
    stated = mount or Mocap()
    # Without the commands, a robot that steps sideways as it turns would look like an offset.
    if mount is None and log.has("command") and abs(fitted.ahead) > 0.05:
        velocity = _trunk_velocity(place, marker, fitted)
        log = log.warn(
            f"the motion-capture frame is not the trunk's: it fits {fitted.ahead:.2f} m ahead and "
            f"pitched by {np.degrees(fitted.pitch):.0f}°, and was corrected for that"
        )
    elif abs(fitted.ahead) > 0.05 or abs(fitted.pitch) > 0.05:
        used = f"{stated.ahead:.2f} m and {np.degrees(stated.pitch):.0f}°"
        log = log.warn(
            f"the motion-capture frame is not the trunk's: it fits {fitted.ahead:.2f} m ahead and "
            f"pitched by {np.degrees(fitted.pitch):.0f}°, and the layout corrects for {used}"
        )
    elif mount is None:
        log = replace(log, assumed=(*log.assumed, "motion capture tracks the trunk's origin"))
    return log.derive("velocity", velocity, MOTION_CAPTURE)


def _rises_like_a_walk(log: Log) -> bool:
    """As when y is up, and a level floor spans x and z."""
    _, across, up = np.ptp(log.signals["mocap_pos"].values, axis=0)
    return bool(up > max(0.3, 2 * across))


def _lag_behind_the_gyro(log: Log, time: np.ndarray, marker: Rotation) -> float:
    """In seconds, by how the two see the robot turn. 0 unless it is plain."""
    turning = _smooth_slope(Signal(time, np.unwrap(_yaw(marker))[:, None]))
    if not log.has("gyro") or turning.std() < 0.1:
        return 0.0
    rows = slice(None, None, len(time) // 2000 + 1)
    lags = 0.02 * np.arange(-50, 51)
    felt = [sample(log, "gyro", time[rows] - lag, 0.02)[:, 2:] for lag in lags]
    match = np.array([correlations(turning[rows], gyro)[0, 0] for gyro in felt])
    plain = match.max() > max(0.9, match[len(lags) // 2] + 0.05)
    return float(lags[match.argmax()]) if plain else 0.0


def _trunk_velocity(place: Signal, marker: Rotation, mount: Mocap) -> Signal:
    trunk = marker * Rotation.from_euler("y", -mount.pitch)
    # A marker ahead of the trunk swings sideways whenever the robot turns.
    path = place._replace(values=place.values - mount.ahead * trunk.apply([1, 0, 0]))
    return Signal(place.time, in_heading_frame(_smooth_slope(path), trunk))


def _fit_mount(log: Log, place: Signal, marker: Rotation) -> Mocap:
    """Sideways speed that goes with turning gives the offset, and the IMU gives the pitch."""
    ahead = pitch = 0.0
    yaw_rate = _smooth_slope(Signal(place.time, np.unwrap(_yaw(marker))[:, None]))[:, 0]
    if yaw_rate.std() > 0.3:
        sideways = in_heading_frame(_smooth_slope(place), marker)[:, 1]
        if log.has("command"):
            sideways = sideways - np.nan_to_num(sample(log, "command", place.time, _STEP)[:, 1])
        ahead = np.polyfit(yaw_rate, sideways, 1)[0]
    if log.has("quat"):
        _, trunk, seen = _attitude_at(place, log.signals["quat"])
        if seen.any():
            nose_down = [
                -np.arcsin(turn.apply([1, 0, 0])[:, 2].clip(-1, 1))
                for turn in (marker[seen], trunk)
            ]
            pitch = np.median(nose_down[0] - nose_down[1])
    return Mocap(float(ahead), float(pitch))


def _walks_on_the_spot(log: Log, velocity: Signal) -> bool:
    if not log.has("command"):
        return False
    command = np.nan_to_num(sample(log, "command", velocity.time, _STEP))
    told, moved = (np.hypot(*values[:, :2].T).mean() for values in (command, velocity.values))
    return bool(told > 0.3 and moved < told / 4)


def _attitude_at(signal: Signal, attitude: Signal) -> tuple[np.ndarray, Rotation, np.ndarray]:
    """The signal's stamps that have an attitude, that attitude, and which rows they are."""
    quat = nearest(attitude, signal.time, _LONGEST_GAP)
    seen = np.isfinite(quat).all(axis=1)
    return signal.time[seen], Rotation.from_quat(quat[seen], scalar_first=True), seen


def _smooth_slope(signal: Signal) -> np.ndarray:
    """Low-passed in both directions, so without lag."""
    even = np.arange(signal.time[0], signal.time[-1] + _STEP / 2, _STEP)
    path = np.stack([np.interp(even, signal.time, axis) for axis in signal.values.T], axis=1)
    low_pass = filters.butter(2, _CUTOFF_HZ, fs=1 / _STEP, output="sos")
    smooth = filters.sosfiltfilt(low_pass, np.gradient(path, _STEP, axis=0), axis=0)
    return np.stack([np.interp(signal.time, even, axis) for axis in smooth.T], axis=1)


def _yaw(turn: Rotation) -> np.ndarray:
    forward = turn.apply([1, 0, 0])
    return np.arctan2(forward[:, 1], forward[:, 0])


def in_heading_frame(vector: np.ndarray, turn: Rotation) -> np.ndarray:
    return Rotation.from_euler("z", -_yaw(turn)[:, None]).apply(vector).astype(np.float32)
