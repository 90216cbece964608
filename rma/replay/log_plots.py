"""Figures that compare logs, and versions of a policy."""

import textwrap
from collections.abc import Mapping, Sequence

import numpy as np

from rma.replay.assess import Assessment
from rma.replay.twins import KPIS, Comparison
from rma.report.plots import ESTIMATE, TRUTH, finish, name_rows, new_axes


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
