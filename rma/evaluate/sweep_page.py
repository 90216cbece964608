"""The tables, plots and pages of a sweep and of a ranking."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from rma.evaluate import score_tables
from rma.evaluate.score import Interval, Score
from rma.evaluate.sweep_worlds import Effect, Point
from rma.report import page
from rma.report.plots import ALERT, ESTIMATE, TRUTH, finish, name_rows, new_axes
from rma.report.tables import METRICS, Table, figure


def write_sweep_page(
    path: Path,
    factor: str,
    unit: str,
    points: list[Point],
    training_range: Interval,
    log: bool,
    **words: Any,
) -> None:
    summary = sweep_table(factor, unit, points, training_range)
    figures = _sweep_plots(summary.header[0], points, training_range, log)
    page.write(
        path, "sweep.html", **words, factor=factor, points=points, summary=summary, figures=figures
    )


def write_ranking_page(
    path: Path, world: str, nominal: Score, effects: list[Effect], **words: Any
) -> None:
    summary = ranking_table(world, nominal, effects)
    plot = _ranking_plot(effects)
    page.write(
        path, "ranking.html", **words, world=world, effects=effects, summary=summary, figure=plot
    )


def sweep_table(factor: str, unit: str, points: Sequence[Point], trained: Interval) -> Table:
    rows = [
        [
            f"{p.value:g}",
            "yes" if trained[0] <= p.value <= trained[1] else "no",
            *score_tables.success_and_headline(p),
        ]
        for p in points
    ]
    title = f"In simulation: {points[0].episodes:,} episodes at each value, 95% intervals"
    header = [f"{factor}, {unit}".removesuffix(", "), "in training range", "success"]
    header.append(METRICS[points[0].headline])
    return Table(title, header, rows)


def ranking_table(world: str, nominal: Score, effects: Sequence[Effect]) -> Table:
    rows = []
    for e in effects:
        low, high = e.reward_lost_interval or (0, 0)
        percent = (100 * low, 100 * high) if e.reward_lost_interval else None
        trained = "{:.3g} to {:.3g}".format(*e.training_range) if e.training_range else "no"
        drawn = f"{e.range[0]:.3g} to {e.range[1]:.3g} {e.unit}".strip()
        lost = figure(100 * e.reward_lost, percent, ".1f")
        rows.append([e.factor, drawn, trained, lost, *score_tables.success_and_headline(e)])
    rows.append(["none", "", "", "", *score_tables.success_and_headline(nominal)])
    title = f"Each effect of {world} alone, in simulation: {nominal.episodes:,} episodes"
    header = [
        "effect",
        "range",
        "trained on",
        "reward lost, %",
        "success",
        METRICS[nominal.headline],
    ]
    return Table(title, header, rows)


def _sweep_plots(
    label: str, points: Sequence[Point], trained: Interval, log: bool
) -> list[tuple[str, str]]:
    figures = []
    for metric in ("success_rate", points[0].headline):
        axes = new_axes(METRICS[metric], label)
        values = [p.value for p in points]
        means = [getattr(p, metric) for p in points]
        ends = [getattr(p, f"{metric}_interval") or (np.nan, np.nan) for p in points]
        axes.axvspan(*trained, facecolor="#e4e4e4", edgecolor="#b0b0b0", label="training range")
        axes.plot(values, np.array(means, float), "o-", color=ESTIMATE, markersize=4, label="score")
        axes.vlines(values, *np.transpose(ends), color=ESTIMATE)
        if log:
            axes.set_xscale("log")
            axes.xaxis.set_major_formatter("{x:g}")
        axes.set_ylim(0, 1.05 if metric == "success_rate" else None)
        figures.append(finish(axes))
    return figures


def _ranking_plot(effects: Sequence[Effect]) -> tuple[str, str]:
    axes = new_axes("reward lost to each effect alone", "%", size=(6.4, 1.4 + 0.2 * len(effects)))
    lost = np.array([100 * effect.reward_lost for effect in effects])
    trained = np.array([effect.training_range is not None for effect in effects])
    new = np.flatnonzero(~trained)
    known = np.flatnonzero(trained)
    if len(new):
        axes.barh(new, lost[new], color=ALERT, label="not trained on")
    if len(known):
        axes.barh(
            known, lost[known], fill=False, edgecolor=ESTIMATE, hatch="////", label="trained on"
        )
    ends = np.array([e.reward_lost_interval or (np.nan, np.nan) for e in effects])
    axes.hlines(range(len(effects)), *(100 * ends.T), color=TRUTH, linewidth=1)
    name_rows(axes, [effect.factor for effect in effects])
    return finish(axes)
