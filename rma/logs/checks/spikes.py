"""Single rows that no quadruped could have produced."""

import numpy as np

from rma.logs.checks.compare import spread
from rma.logs.log import Log

_PLAUSIBLE = {
    "joint_pos": (10, "rad"),
    "joint_vel": (60, "rad/s"),
    "torque": (200, "N·m"),
    "gyro": (35, "rad/s"),
    "accel": (500, "m/s²"),
}


def without_spikes(log: Log, *names: str) -> Log:
    """A spike is implausible, and also far beyond the rest of its signal, which must be in SI."""
    for name in filter(log.has, names):
        limit, unit = _PLAUSIBLE[name]
        signal = log.signals[name]
        if log.simulated or max(signal.values.max(), -signal.values.min()) < limit:
            continue
        size = np.abs(signal.values).max(axis=1)
        wild = size > max(limit, 4 * np.quantile(spread(size), 0.9))
        if wild.any():
            log = log.having(**{name: signal.rows(~wild)}).warn(
                f"{name}: dropped {wild.sum():,} of {len(wild):,} rows with spikes of up to "
                f"{size.max():.4g} {unit}"
            )
    return log
