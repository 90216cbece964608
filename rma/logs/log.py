"""The `Log` type, and its signals brought onto a controller's clock."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from envs.errors import InputError

MAX_HOURS = 4


class Signal(NamedTuple):
    time: np.ndarray
    """Seconds on the log's own clock, strictly increasing."""
    values: np.ndarray
    """(rows, size), in SI units, with joints in our order and quaternions wxyz."""


@dataclass(frozen=True)
class Log:
    name: str
    signals: Mapping[str, Signal]
    """Named as the simulator's sensors and truth are. Each keeps its own time stamps."""
    simulated: bool = False
    gains: tuple[float, float] | None = None
    """kp and kd, if known."""
    warnings: tuple[str, ...] = ()


def on_clock(
    log: Log, needed: Sequence[str], dt: float
) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """Every signal at steps of `dt`, over the span of the first of those `needed`."""
    if missing := [name for name in needed if name not in log.signals]:
        why = "".join(f"; {w}" for w in log.warnings if w.startswith(tuple(missing)))
        raise InputError(f"{log.name} has no {', '.join(missing)}, which a student needs{why}")
    for name in needed:
        stamps = log.signals[name].time
        if len(stamps) > 1 and (period := np.median(np.diff(stamps))) > 1.1 * dt:
            raise InputError(
                f"{log.name} has {name} at {1 / period:.3g} Hz, and this student needs "
                f"{1 / dt:g} Hz or more; if it was recorded faster, its time is not in seconds"
            )
    start, end = log.signals[needed[0]].time[[0, -1]]
    if end - start > MAX_HOURS * 3600:
        raise InputError(
            f"{log.name} spans {end - start:.0f} s, over the limit of {MAX_HOURS} hours; check "
            "that its time is in seconds, or split it"
        )
    time = start + dt * np.arange(int((end - start) / dt + 1e-3) + 1)
    return time, {name: nearest(signal, time, dt) for name, signal in log.signals.items()}


def nearest(signal: Signal, time: np.ndarray, reach: float) -> np.ndarray:
    """The sample nearest each time, or NaN where none is nearer than `reach`: that is a gap."""
    rows = np.rint(np.interp(time, signal.time, np.arange(len(signal.time)))).astype(int)
    near = np.abs(signal.time[rows] - time) < 0.99 * reach
    return np.where(near[:, None], signal.values[rows], np.nan)
