"""Values that no quadruped could have in SI units."""

from collections.abc import Container

import numpy as np

from rma.logs.log import Log

STOP_SENTINEL = 1e9  # Unitree sends a target of 2.146e9 to mean "no position control".
STOP_SPEED = 16_000.0  # And this target speed to mean "no speed control".
_DEGREES = 2 * np.pi + 0.01, np.inf, np.pi / 180, "degrees"
_SIGNS = {
    "joint_pos": (0.5, *_DEGREES),
    "applied_target": (0.5, *_DEGREES),
    "rpy": (0.99, *_DEGREES),
    "accel": (0.5, 0.5, 2, 9.80665, "g"),
    "mocap_pos": (0.5, 100, np.inf, 1e-3, "millimetres"),
}
"""A quantile of a signal's size, the range that betrays another unit, and that unit."""


def in_si_units(log: Log, stated: Container[str] = ()) -> Log:
    """Signals whose unit is `stated` are left alone."""
    for name, (quantile, low, high, factor, unit) in _SIGNS.items():
        if name not in stated and low < _typical(log, name, quantile) < high:
            log = scaled(log, name, factor, unit)
    return log


def scaled(log: Log, name: str, factor: float, unit: str) -> Log:
    signal = log.signals[name]
    values = signal.values
    converted = np.where(np.abs(values) < STOP_SENTINEL, values * np.float32(factor), values)
    log = log.having(**{name: signal._replace(values=converted)})
    return log.warn(f"{name} is in {unit}, by its size, and was converted")


def _typical(log: Log, name: str, quantile: float) -> float:
    """Of each row's largest entry."""
    if name not in log.signals:
        return 0.0
    values = log.signals[name].values
    largest = np.abs(values[:: len(values) // 10_000 + 1]).max(axis=1)
    largest = largest[(largest > 0) & (largest < STOP_SENTINEL)]
    return float(np.quantile(largest, quantile)) if len(largest) else 0.0
