"""Faults of real recordings that would otherwise pass for results."""

import numpy as np

from rma.logs.log import Signal, nearest

_STOP_SENTINEL = 1e9  # Unitree sends 2.146e9 as a target to mean "no position control".
_SHIFTS = range(-3, 4)


def clean(name: str, time: np.ndarray, values: np.ndarray) -> tuple[Signal | None, list[str]]:
    """Without rows that hold no measurement or go back in time. None if nothing is left."""
    warnings = []
    sound = np.isfinite(time) & (np.abs(values) < _STOP_SENTINEL).all(axis=1)
    if name.endswith("quat"):
        length = np.linalg.norm(values, axis=1, keepdims=True)
        sound &= np.abs(length[:, 0] - 1) < 0.1
        values = values / np.maximum(length, 0.5)
    if name == "mocap_pos":
        sound &= values.any(axis=1)  # Zeros stand for a marker that is out of sight.
    if not sound.all():
        warnings.append(f"{name}: dropped {np.sum(~sound)} rows without a valid value")
    time, values = time[sound], values[sound]
    if len(time) < 2:
        return None, warnings
    onward = np.diff(np.maximum.accumulate(time), prepend=-np.inf) > 0
    if not onward.all():
        warnings.append(f"{name}: dropped {np.sum(~onward)} rows whose time does not advance")
    held = name == "command" or (name == "applied_target" and values.any())
    if not held and np.ptp(values, axis=0).max() == 0:
        return None, [*warnings, f"{name} never changes, so it is taken as missing"]
    return Signal(time[onward], values[onward]), warnings


def target_lag(signals: dict[str, Signal], gains: tuple[float, float]) -> float:
    """Seconds to add to the targets' stamps, found by the torque that they must have caused.

    Streams can be rows apart although their stamps agree. Only a shift that halves the misfit of
    kp (target - q) - kd dq to the logged torque is believed.
    """
    if not {"joint_pos", "joint_vel", "torque", "applied_target"} <= signals.keys():
        return 0.0
    (kp, kd), (time, torque) = gains, signals["torque"]
    period = float(np.median(np.diff(time))) if len(time) > 1 else 0.0
    angle, speed = (nearest(signals[name], time, period) for name in ("joint_pos", "joint_vel"))
    misfits = np.stack(
        [
            kp * (nearest(signals["applied_target"], time - rows * period, period) - angle)
            - kd * speed
            - torque
            for rows in _SHIFTS
        ]
    )
    usable = np.isfinite(misfits).all(axis=(0, 2))
    if not usable.any():
        return 0.0
    rms = dict(zip(_SHIFTS, np.sqrt(np.mean(misfits[:, usable] ** 2, axis=(1, 2))), strict=True))
    best = min(rms, key=rms.__getitem__)
    return best * period if rms[best] < rms[0] / 2 else 0.0


def walks_on_the_spot(velocity: Signal, command: Signal) -> bool:
    """On a treadmill, motion capture is no reference for the speed of the legs."""
    told, moved = (np.hypot(*signal.values[:, :2].T).mean() for signal in (command, velocity))
    return bool(told > 0.3 and moved < told / 4)
