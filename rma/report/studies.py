"""A study's rows, summed up over seeds."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from scipy import stats

from rma.files import as_cell
from rma.report.tables import Table, figure

Rows = Sequence[Mapping[str, Any]]
Samples = dict[tuple[str, ...], dict[str, list[float]]]
METRICS = {"success_rate": "success", "tracking_error": "error, m/s"}


def over_seeds(varied: Sequence[str], rows: Rows) -> Samples:
    """Every seed's figures, under the grid's values, the policy and the world scored in."""
    samples: Samples = {}
    for row in rows:
        group = tuple(as_cell(row.get(key)) for key in (*varied, "policy", "scored_in"))
        for metric in METRICS:
            values = samples.setdefault(group, {}).setdefault(metric, [])
            values += [] if row[metric] in (None, "") else [float(row[metric])]
    return samples


def table(name: str, scale: str, varied: Sequence[str], rows: Rows, reference: Rows) -> Table:
    ours, theirs = over_seeds(varied, rows), over_seeds(varied, reference)
    header = [*varied, "policy", "scored in", "seeds", *METRICS.values()]
    header += [f"published {label}" for label in METRICS.values()] if theirs else []
    lines = []
    for group in ours | theirs:
        sides = [side.get(group, {}) for side in ([ours, theirs] if theirs else [ours])]
        figures = [_mean(side.get(metric, [])) for side in sides for metric in METRICS]
        lines.append([*group, str(len(sides[0].get("success_rate", []))), *figures])
    worth = (
        "NO EVIDENCE: it only proves the study runs"
        if scale == "smoke"
        else "95% t-intervals over seeds"
    )
    return Table(f"{name}, in simulation, at scale {scale} ({worth})", header, lines)


def _mean(values: list[float]) -> str:
    if len(values) < 2:
        return figure(values[0] if values else None)
    mean, half = float(np.mean(values)), stats.t.ppf(0.975, len(values) - 1) * stats.sem(values)
    return figure(mean, (mean - half, mean + half))
