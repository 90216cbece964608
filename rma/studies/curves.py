"""All of a study's methods in one plot: against a swept factor, and against the steps trained."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.transforms import offset_copy

from rma.report import seeds
from rma.report.findings import Plot, legend_above, panels
from rma.report.plots import LABELS, PALETTE
from rma.report.seeds import Rows
from rma.studies.measured import Group, Measured

Quoted = Mapping[str, Mapping[Group, tuple[Sequence[float], Sequence[float]]]]
"""A paper's values and success rates, by factor and then by group."""

_MARKERS = "osD^vPX"
_POINTS_APART = 2.0  # Or the bars of different methods would hide each other.
_FACTORS = LABELS | {"push": "push, N"}


class _Style(NamedTuple):
    color: str
    marker: str


def budget(study: Measured) -> Plot:
    rows = [row | {"millions": float(row["total_steps"]) / 1e6} for row in study.rows("budget")]
    figure, (grid,) = panels(1, len(study.metrics), 3.0)
    for axes, (metric, title) in zip(grid, study.metrics.items(), strict=True):
        _draw(axes, study, rows, "millions", metric)
        axes.set(xlabel="steps trained, millions", ylabel=title, xlim=(0, None))
    legend_above(figure, grid[0])
    caption = (
        f"{study.metric_names} as training went on, over the same {rows[0]['episodes']} episodes."
    )
    lines = seeds.grouped(rows, *study.varied, "policy").values()
    if any(len(seeds.grouped(line, "millions")) == 1 for line in lines):
        caption += " A student trained after its teacher has one point, at the steps of both."
    return Plot("budget", f"{caption} {seeds.bars_note(rows)}", figure)


def sweeps(study: Measured, quoted: Quoted | None = None) -> Plot:
    factors = seeds.grouped(study.rows("sweeps"), "factor")
    metrics = study.metrics
    figure, grid = panels(len(metrics), len(factors), 4.8, sharex="col")
    for axes in grid[0, 1:]:  # Rates share a scale. Errors differ too much between factors.
        axes.sharey(grid[0, 0])
    for column, ((factor,), rows) in zip(grid.T, factors.items(), strict=True):
        for axes, metric in zip(column, metrics, strict=True):
            _shade_training_range(axes, rows)
            _draw(axes, study, rows, "value", metric)
        for group, (values, rates) in (quoted or {}).get(factor, {}).items():
            if group in study.groups:
                column[0].plot(values, rates, ":", color=_style(study, group).color, linewidth=1)
        ticks = sorted(set(seeds.values(rows, "value")))
        is_wide = ticks[0] > 0 and ticks[-1] > 10 * ticks[0]
        column[-1].set_xscale("log" if is_wide else "linear")
        column[-1].set_xlabel(_FACTORS.get(factor, factor), parse_math=False)
        column[-1].set_xticks(ticks, [f"{tick:g}" for tick in ticks])
        column[-1].minorticks_off()
    for axes, title in zip(grid[:, 0], metrics.values(), strict=True):
        axes.set_ylabel(title)
    if quoted:
        grid[0, 0].plot([], [], ":", color="#777777", label="in the paper")
    legend_above(figure, grid[0, 0])
    swept = study.rows("sweeps")
    caption = (
        f"{study.metric_names} over {swept[0]['episodes']} episodes, with one factor held and the "
        f"others as in {swept[0]['scored_in']}. That factor's own training range is shaded."
    )
    return Plot("sweeps", f"{caption} {seeds.bars_note(swept)}", figure)


def _draw(axes: Axes, study: Measured, rows: Rows, along: str, metric: str) -> None:
    lines = seeds.grouped(rows, *study.varied, "policy")
    for number, (key, each) in enumerate(lines.items()):
        group, policy = key[:-1], key[-1]
        points = sorted(seeds.grouped(each, along).items(), key=lambda point: float(point[0][0]))
        means, bars = seeds.error_bars([at for _, at in points], metric)
        places = [float(x) for (x,), _ in points]
        # The axes' limits do not follow shifted lines by themselves.
        for heights in (means, means - bars[0], means + bars[1]):
            axes.update_datalim(np.transpose([places, heights]))
        shift = _POINTS_APART * (number - (len(lines) - 1) / 2)
        is_told = policy == "teacher" and group not in study.baselines
        axes.errorbar(
            places,
            means,
            bars,
            **_style(study, group)._asdict(),
            linestyle="--" if is_told else "-",
            markerfacecolor="white" if is_told else None,
            markersize=3.5,
            linewidth=1.2,
            elinewidth=0.7,
            label=study.name(group, policy).replace("$", r"\$"),
            transform=offset_copy(axes.transData, axes.get_figure(root=True), shift, 0, "points"),
        )
    axes.margins(x=0.08)
    if metric == "success_rate":
        axes.autoscale(axis="y")  # A panel that shares this axis may have fixed its limits.
        axes.set_ylim(top=1.02)


def _style(study: Measured, group: Group) -> _Style:
    """The same in every plot of the study."""
    number = study.groups.index(group)
    return _Style(PALETTE[number % len(PALETTE)], _MARKERS[number % len(_MARKERS)])


def _shade_training_range(axes: Axes, rows: Rows) -> None:
    """The part that all these runs have trained in."""
    lows, highs = (seeds.values(rows, key) for key in ("trained_low", "trained_high"))
    if lows and max(lows) < min(highs):
        axes.axvspan(max(lows), min(highs), color="#eeeeee", zorder=0)
