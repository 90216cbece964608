"""The reference velocity, from motion capture."""

import numpy as np
from scipy import signal as filters
from scipy.spatial.transform import Rotation

from rma.logs.layout import Mocap
from rma.logs.log import MAX_HOURS, Signal, nearest

_CUTOFF_HZ = 5.0
_STEP = 0.01
_LONGEST_GAP = 0.1


def trunk_velocity(position: Signal, attitude: Signal, mount: Mocap) -> Signal | None:
    """The trunk's velocity in its heading frame, low-passed without lag. None if too short."""
    quat = nearest(attitude, position.time, _LONGEST_GAP)
    seen = np.isfinite(quat).all(axis=1)
    time = position.time[seen]
    if len(time) < 2 or not 0.5 < time[-1] - time[0] <= MAX_HOURS * 3600:
        return None
    marker = Rotation.from_quat(quat[seen], scalar_first=True)
    forward = (marker * Rotation.from_euler("y", -mount.pitch)).apply([1, 0, 0])
    # A marker ahead of the trunk swings sideways whenever the robot turns.
    trunk = position.values[seen] * mount.metres_per_unit - mount.ahead * forward

    even = np.arange(time[0], time[-1] + _STEP / 2, _STEP)
    path = np.stack([np.interp(even, time, axis) for axis in trunk.T], axis=1)
    low_pass = filters.butter(2, _CUTOFF_HZ, fs=1 / _STEP, output="sos")
    smooth = filters.sosfiltfilt(low_pass, np.gradient(path, _STEP, axis=0), axis=0)
    velocity = np.stack([np.interp(time, even, axis) for axis in smooth.T], axis=1)
    yaw = np.arctan2(forward[:, 1], forward[:, 0])
    return Signal(time, Rotation.from_euler("z", -yaw[:, None]).apply(velocity))
