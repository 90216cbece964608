"""What each read-out says of a whole log: its level, whether to trust it, and where it changed."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import ndimage, signal

from envs.tasks.quantities import entry_names
from rma.replay.trace import Trace, Vectors

ENOUGH_GRIP = 1.0
"""Feet hardly ever slip above this friction, so an interval that reaches it has no upper end."""
_LEAST_TRUSTED_SHARE = 0.5
_SIDE_SECONDS = {"payload": 3.0, "push_x": 1.0, "push_y": 1.0, "friction": 1.0}
"""What is compared on each side of a change. The payload read-out swings for a second or so when a
real robot starts or stops, and the velocity changes all the time."""
_LEAST_CHANGE = 0.75  # In widths of the read-out's interval.
_MOST_CHANGES = 3


@dataclass(frozen=True)
class Readout:
    mean: float
    """Over the trusted windows, or over all if the read-out is not trusted."""
    trusted: bool
    trusted_share: float
    """Of the windows."""
    interval: tuple[float, float] | None = None
    """The mean of each end of the windows' 90% intervals."""
    at_least: float | None = None
    """For a friction that was never tested by a slip. Its mean is then not trusted."""


@dataclass(frozen=True)
class Change:
    readout: str
    time: float
    """In seconds from the log's first row."""
    before: float
    after: float
    """The median on each side, here and above."""
    trusted: bool


class Curve(NamedTuple):
    """One entry of a read-out. Each array is (windows,)."""

    values: np.ndarray
    trusted: np.ndarray
    low: np.ndarray | None
    high: np.ndarray | None


def columns(vectors: Vectors) -> Vectors:
    """Each entry of each vector under a name of its own, with the velocity first."""
    flat: Vectors = {}
    for name in sorted(vectors, key=lambda name: name != "velocity"):
        labels = entry_names(name, vectors[name].shape[-1])
        flat |= dict(zip(labels, np.moveaxis(vectors[name], -1, 0), strict=True))
    return flat


def curves(trace: Trace) -> dict[str, Curve]:
    trusted = columns(
        {
            name: np.broadcast_to(trace.trusted(name)[:, None], values.shape)
            for name, values in trace.readouts.items()
        }
    )
    low, high = map(columns, trace.intervals or ({}, {}))
    return {
        name: Curve(values, trusted[name], low.get(name), high.get(name))
        for name, values in columns(trace.readouts).items()
    }


def summarise(name: str, curve: Curve) -> Readout:
    share = float(curve.trusted.mean())
    if share < _LEAST_TRUSTED_SHARE:
        return Readout(float(curve.values.mean()), False, share)
    mean = float(curve.values[curve.trusted].mean())
    if curve.low is None or curve.high is None:
        return Readout(mean, True, share)
    low = float(curve.low[curve.trusted].mean())
    high = float(curve.high[curve.trusted].mean())
    if name == "friction" and high >= ENOUGH_GRIP:
        return Readout(mean, False, share, at_least=low)
    return Readout(mean, True, share, (low, high))


def changes(trace: Trace) -> list[Change]:
    """The largest steps that the intervals cannot explain."""
    found = []
    for name, curve in curves(trace).items():
        if name in _SIDE_SECONDS:
            found += _changes_of(name, curve, trace.time - trace.start)
    return sorted(found, key=lambda change: change.time)


def _changes_of(name: str, curve: Curve, time: np.ndarray) -> list[Change]:
    if curve.low is None or curve.high is None or len(time) < 2:
        return []
    side = round(_SIDE_SECONDS[name] / np.diff(time).min())
    if len(time) < 2 * side + 1:
        return []

    def on_each_side(smooth: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """From a centred filter's output to the side before each row, and the side from it."""
        starting = smooth[side // 2 : side // 2 + len(time) - side + 1]
        return starting[:-side], starting[side:]

    scale = np.log if name == "friction" else np.asarray
    values = scale(curve.values).astype(float)
    width = scale(curve.high) - scale(curve.low)
    # Means place a step exactly, and medians keep a single jolt from counting as one.
    mean_before, mean_after = on_each_side(ndimage.uniform_filter1d(values, side))
    before, after = on_each_side(ndimage.median_filter(values, side))
    widths = np.mean(on_each_side(ndimage.median_filter(width, side)), axis=0)
    steps = np.abs(mean_after - mean_before)
    peaks = signal.find_peaks(np.pad(steps, 1), distance=side)[0] - 1
    peaks = peaks[np.abs(after - before)[peaks] > _LEAST_CHANGE * widths[peaks]]
    return [
        Change(
            name,
            time=float(time[peak + side]),
            before=float(np.median(curve.values[peak : peak + side])),
            after=float(np.median(curve.values[peak + side : peak + 2 * side])),
            trusted=bool(curve.trusted[peak : peak + 2 * side].mean() >= _LEAST_TRUSTED_SHARE),
        )
        for peak in peaks[np.argsort(-steps[peaks])[:_MOST_CHANGES]]
    ]
