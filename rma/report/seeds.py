"""Rows summed up over seeds, with 95% t-intervals. Rows that were read from a file hold text."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import stats

from rma.evaluate.score import Interval
from rma.files import as_cell
from rma.report.tables import figure

Row = dict[str, Any]
Rows = Sequence[Row]


def grouped(rows: Rows, *keys: str) -> dict[tuple[str, ...], list[Row]]:
    groups: dict[tuple[str, ...], list[Row]] = {}
    for row in rows:
        groups.setdefault(tuple(as_cell(row.get(key)) for key in keys), []).append(row)
    return groups


def where(rows: Rows, **wanted: object) -> list[Row]:
    return grouped(rows, *wanted).get(tuple(map(as_cell, wanted.values())), [])


def values(rows: Rows, metric: str) -> list[float]:
    return [float(row[metric]) for row in rows if row.get(metric) not in (None, "")]


def mean(rows: Rows, metric: str = "success_rate") -> float:
    return float(np.mean(values(rows, metric) or np.nan))


def t_interval(samples: Sequence[float]) -> Interval | None:
    if len(samples) < 2:
        return None
    centre, half = np.mean(samples), stats.t.ppf(0.975, len(samples) - 1) * stats.sem(samples)
    return float(centre - half), float(centre + half)


def summary(rows: Rows, metric: str, style: str = ".2f") -> str:
    samples = values(rows, metric)
    if len(samples) < 2:
        return figure(samples[0] if samples else None, style=style)
    low, high = t_interval(samples) or (0, 0)
    return f"{np.mean(samples):{style}} ± {(high - low) / 2:{style}}"


def each_seed(rows: Rows, metric: str = "success_rate") -> str:
    in_order = sorted(rows, key=lambda row: int(row.get("seed", 0)))
    return ", ".join(f"{value:.3f}" for value in values(in_order, metric))


def difference(first: Rows, second: Rows) -> tuple[float, Interval | None]:
    """In success: paired where the two share their teachers, and otherwise Welch's."""
    a, b = ({row.get("teacher"): float(row["success_rate"]) for row in r} for r in (first, second))
    gap = mean(first) - mean(second)
    if a.keys() == b.keys() and len(a) == len(first) == len(second):
        return gap, t_interval([a[teacher] - b[teacher] for teacher in a])
    if min(len(first), len(second)) < 2:
        return gap, None
    samples = [values(rows, "success_rate") for rows in (first, second)]
    variances = np.array([stats.sem(each) ** 2 for each in samples])
    if not variances.any():
        return gap, (gap, gap)
    freedom = variances.sum() ** 2 / np.sum(variances**2 / [len(each) - 1 for each in samples])
    half = float(stats.t.ppf(0.975, freedom) * np.sqrt(variances.sum()))
    return gap, (gap - half, gap + half)


def compared(first: Rows, second: Rows) -> list[str]:
    """The difference in success, and whether its interval tells the two apart."""
    gap, interval = difference(first, second)
    if interval is None:
        return [figure(gap, style="+.3f"), "too few seeds to say"]
    apart = interval[0] > 0 or interval[1] < 0
    return [figure(gap, interval, "+.3f"), "yes" if apart else "no"]
