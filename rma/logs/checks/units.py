"""Values that no quadruped could have in SI units."""

import numpy as np

from rma.logs.log import Log

STOP_SENTINEL = 1e9  # Unitree sends a target of 2.146e9 to mean "no position control".
STOP_SPEED = 16_000.0  # And this target speed to mean "no speed control".


def in_si_units(log: Log) -> Log:
    for name in ("joint_pos", "applied_target"):
        if _typical(log, name, 0.5) > 2 * np.pi:
            log = scaled(log, name, np.pi / 180, "degrees")
    if _typical(log, "rpy", 0.99) > 2 * np.pi + 0.01:
        log = scaled(log, "rpy", np.pi / 180, "degrees")
    if 0.5 < _typical(log, "accel", 0.5) < 2:
        log = scaled(log, "accel", 9.80665, "g")
    if _typical(log, "mocap_pos", 0.5) > 100:
        log = scaled(log, "mocap_pos", 1e-3, "millimetres")
    return log


def scaled(log: Log, name: str, factor: float, unit: str) -> Log:
    values = (signal := log.signals[name]).values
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
