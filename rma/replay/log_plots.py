"""Figures of what logs showed."""

import textwrap
from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes

from rma.replay.assess import Assessment, best_odometry, columns
from rma.replay.trace import Trace
from rma.replay.twins import KPIS, Comparison
from rma.report.plots import ALERT, ESTIMATE, LABELS, TRUTH, finish, name_rows, new_axes

_ODOMETRY = "#009e73"
_BEFORE = "#e69f00"
_MOST_POINTS = 3000


def over_time(trace: Trace, log: Assessment, after: Trace | None = None) -> list[tuple[str, str]]:
    """`after` is the same student once co-trained. A long log is drawn as means over blocks."""
    block = len(trace.time) // _MOST_POINTS + 1
    starts = np.arange(0, len(trace.time), block)
    steps = np.diff(trace.time)
    # A line must not bridge a gap in the log, and NaN lifts the pen.
    gaps = (
        np.flatnonzero(np.diff(trace.time[starts]) > (block + 0.5) * steps.min(initial=np.inf)) + 1
    )

    def draw(
        axes: Axes, values: np.ndarray, label: str, colour: str | None, style: str = "-"
    ) -> None:
        means = np.add.reduceat(values, starts) / np.diff(starts, append=len(values))
        points = np.insert(
            np.stack([trace.time[starts] - trace.start, means]), gaps, np.nan, axis=1
        )
        axes.plot(*points, style, color=colour, linewidth=0.9, label=label)

    students = [(trace, "student", ESTIMATE)]
    if after:
        students = [(trace, "before co-training", _BEFORE), (after, "after", ESTIMATE)]
    time_label = "time from the first row, s" + (" (SIMULATED)" if log.simulated else "")
    truth = columns(trace.truth)
    odometry = best_odometry(trace)
    figures = []
    for name, title in LABELS.items():
        axes = new_axes(title + " (unvalidated)" * (name in log.unvalidated), time_label)
        if name in odometry:
            draw(axes, odometry[name], "leg odometry", _ODOMETRY, ":")
        for student, label, colour in students:
            draw(axes, columns(student.readouts)[name], label, colour)
        if name in truth:
            source = log.reference if name in odometry and not log.simulated else None
            draw(axes, truth[name], source or "truth", TRUTH, "--")
        figures.append(finish(axes))
    if trace.latent.size:
        axes = new_axes("each entry of z" + ", after co-training" * bool(after), time_label)
        for entry in (after or trace).latent.T:
            draw(axes, entry, "_", None)
        figures.append(finish(axes))
    axes = new_axes("out-of-distribution score", time_label)
    for student, label, colour in students:
        draw(axes, student.novelty, label, colour)
    axes.axhline(1, color=ALERT, linestyle="--", linewidth=1, label="96.5% of training")
    axes.set_ylim(bottom=0)
    return [*figures, finish(axes)]


def comparison(results: Sequence[Assessment]) -> list[tuple[str, str]]:
    figures = []
    for title, bars in {
        "forward velocity RMSE, m/s": [(r, r.rmse["vx"]) for r in results if r.reference],
        "share of windows outside training": [(r, r.ood_share) for r in results],
    }.items():
        if bars:
            axes = new_axes(title, "", size=(5.2, 1 + 0.25 * len(bars)))
            axes.barh(range(len(bars)), [value for _, value in bars], color=ESTIMATE)
            name_rows(
                axes,
                [f"{r.log[-20:]}{' (SIMULATED)' * r.simulated}, {r.run[-20:]}" for r, _ in bars],
            )
            figures.append(finish(axes))
    return figures


def versions(history: Mapping[str, Comparison], simulated: bool) -> list[tuple[str, str]]:
    figures = []
    for name, unit in KPIS.items():
        if not any(name in each.real for each in history.values()):
            continue
        axes = new_axes(
            f"{name.replace('_', ' ')}, {unit}".removesuffix(", "), "version of the policy"
        )
        real = [each.real.get(name, np.nan) for each in history.values()]
        twins = [each.simulation.get(name, np.nan) for each in history.values()]
        axes.plot(twins, "s--", color=TRUTH, markersize=4, linewidth=1, label="predicted")
        axes.plot(real, "o-", color=ESTIMATE, label="SIMULATED logs" if simulated else "real")
        if name == "success_rate":
            ends = [each.real_success_interval or (np.nan, np.nan) for each in history.values()]
            axes.vlines(range(len(ends)), *np.transpose(ends), color=ESTIMATE)
        labels = [textwrap.fill(label, 12) for label in history]
        axes.set_xticks(range(len(history)), labels, parse_math=False)
        axes.set(xlim=(-0.5, len(history) - 0.5), ylim=(0, 1.1 * axes.get_ylim()[1]))
        figures.append(finish(axes))
    return figures
