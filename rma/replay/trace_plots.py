"""A student's read-outs over one log, with their intervals, and shaded where not trusted."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes

from envs.tasks.quantities import entry_names
from rma.replay.assess import Assessment, best_odometry
from rma.replay.readouts import columns, curves
from rma.replay.reference import FILTER
from rma.replay.trace import Trace
from rma.report.plots import ALERT, ESTIMATE, LABELS, TRUTH, finish, new_axes

_ODOMETRY = "#009e73"
_BEFORE = "#e69f00"
_DOUBT = "#dddddd"
_MOST_POINTS = 1500
_LARGEST_VECTOR = 3
"""A read-out with more entries has them all in one figure."""


class _Pen:
    """It draws a long log as means over blocks, and bridges no gap."""

    def __init__(self, trace: Trace) -> None:
        block = len(trace.time) // _MOST_POINTS + 1
        self._starts = np.arange(0, len(trace.time), block)
        time = trace.time[self._starts] - trace.start
        step = np.diff(trace.time).min(initial=np.inf)
        self._gaps = np.flatnonzero(np.diff(time) > (block + 0.5) * step) + 1
        self._time = np.insert(time, self._gaps, np.nan)

    def line(
        self, axes: Axes, values: np.ndarray, label: str, colour: str | None, style: str = "-"
    ) -> None:
        axes.plot(self._time, self._points(values), style, color=colour, linewidth=0.9, label=label)

    def band(self, axes: Axes, low: np.ndarray, high: np.ndarray) -> None:
        ends = self._points(low), self._points(high)
        axes.fill_between(self._time, *ends, color=ESTIMATE, alpha=0.2, lw=0, label="90% interval")

    def shade(self, axes: Axes, trusted: np.ndarray) -> None:
        doubted = self._points(trusted.astype(float)) < 0.5
        if doubted.any():
            whole_height = axes.get_xaxis_transform()
            shading = axes.fill_between(self._time, 0, 1, where=doubted, transform=whole_height)
            shading.set(color=_DOUBT, linewidth=0, zorder=0, label="not trusted")

    def _points(self, values: np.ndarray) -> np.ndarray:
        means = np.add.reduceat(values, self._starts) / np.diff(self._starts, append=len(values))
        return np.insert(means, self._gaps, np.nan)


def over_time(on_log: Sequence[tuple[Trace, Assessment]]) -> list[tuple[str, str]]:
    """`on_log` is of the student, and then of the same student once co-trained, if it was."""
    trace, log = on_log[-1]
    before = on_log[0][0] if len(on_log) > 1 else None
    pen = _Pen(trace)
    time_label = "time from the first row, s" + (" (SIMULATED)" if log.simulated else "")
    figures = [finish(axes) for axes in _readouts(pen, trace, log, before, time_label)]
    if trace.latent.size:
        axes = new_axes("each entry of z" + ", after co-training" * bool(before), time_label)
        for entry in trace.latent.T:
            pen.line(axes, entry, "_", None)
        pen.shade(axes, trace.gait.score <= 1)
        figures.append(finish(axes))

    axes = new_axes("out-of-distribution score", time_label)
    if before:
        pen.line(axes, before.gait.score, "gait, before co-training", _BEFORE)
    pen.line(axes, trace.gait.score, "gait", ESTIMATE)
    if trace.limbs:
        pen.line(axes, trace.limbs.score, "legs' physics", _ODOMETRY)
    axes.axhline(1, color=ALERT, linestyle="--", linewidth=1, label="96.5% of training")
    axes.set_ylim(bottom=0)
    return [*figures, finish(axes)]


def _readouts(
    pen: _Pen, trace: Trace, log: Assessment, before: Trace | None, time_label: str
) -> list[Axes]:
    """Those with a label come first, in its order."""
    own = curves(trace)
    truth = columns(trace.truth)
    others = best_odometry(trace)
    if FILTER in trace.baselines:
        others = columns({"velocity": trace.baselines[FILTER]})

    all_axes = {}
    for readout, values in trace.readouts.items():
        names = entry_names(readout, values.shape[-1])
        if len(names) > _LARGEST_VECTOR:
            title = f"each entry of {readout}" + " (unvalidated)" * (names[0] in log.unvalidated)
            axes = all_axes[readout] = new_axes(title, time_label)
            for name in names:
                pen.line(axes, own[name].values, "_", None)
            pen.shade(axes, trace.trusted(readout))
            continue
        for name in names:
            title = LABELS.get(name, name) + " (unvalidated)" * (name in log.unvalidated)
            axes = all_axes[name] = new_axes(title, time_label)
            curve = own[name]
            if before:
                pen.line(axes, columns(before.readouts)[name], "before co-training", _BEFORE)
            pen.line(axes, curve.values, "after" if before else "student", ESTIMATE)
            if curve.low is not None and curve.high is not None:
                pen.band(axes, curve.low, curve.high)
            if name in others:
                source = FILTER if FILTER in trace.baselines else "leg odometry"
                pen.line(axes, others[name], source, _ODOMETRY, ":")
            if name in truth:
                reference = log.reference if name in others and not log.simulated else None
                pen.line(axes, truth[name], reference or "truth", TRUTH, "--")
            pen.shade(axes, curve.trusted)
            for count, change in enumerate(c for c in log.changes if c.readout == name):
                axes.axvline(
                    change.time, color=ALERT, linewidth=1, label="_" if count else "change"
                )
    return [all_axes[name] for name in dict.fromkeys((*LABELS, *all_axes)) if name in all_axes]
