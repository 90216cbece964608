"""Rows summed up over seeds, with 95% t-intervals. Rows that were read from a file hold text."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import stats

from rma.files import as_cell
from rma.report.tables import Interval, figure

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
    centre = np.mean(samples)
    half = stats.t.ppf(0.975, len(samples) - 1) * stats.sem(samples)
    return float(centre - half), float(centre + half)


def summary(rows: Rows, metric: str, style: str = ".2f") -> str:
    samples = values(rows, metric)
    if len(samples) < 2:
        return figure(samples[0] if samples else None, style=style)
    low, high = t_interval(samples) or (0, 0)
    return f"{np.mean(samples):{style}} ± {(high - low) / 2:{style}}"


def each_seed(rows: Rows, metric: str = "success_rate") -> str:
    """In order, and each by its number unless they are 0, 1, 2, ..."""
    found = sorted((int(row.get("seed", 0)), x) for row in rows for x in values([row], metric))
    plain = [seed for seed, _ in found] == list(range(len(found)))
    return ", ".join(f"seed {seed}: " * (not plain) + f"{value:.3f}" for seed, value in found)


def difference(
    first: Rows, second: Rows, metric: str = "success_rate"
) -> tuple[float, Interval | None]:
    """Paired over the teachers that the two share, and Welch's if they share none.

    Seeds that all agree exactly give no interval, rather than one of no width.
    """
    ours = _by_teacher(first, metric)
    theirs = _by_teacher(second, metric)
    gaps = [ours[teacher] - theirs[teacher] for teacher in ours if teacher and teacher in theirs]
    if gaps:
        return float(np.mean(gaps)), t_interval(gaps) if np.ptp(gaps) > 1e-9 else None

    samples = [values(first, metric), values(second, metric)]
    gap = mean(first, metric) - mean(second, metric)
    if min(map(len, samples)) < 2 or max(map(np.ptp, samples)) < 1e-9:
        return gap, None
    with warnings.catch_warnings():
        # SciPy warns if one side's seeds all agree, as they do when every episode succeeds.
        warnings.filterwarnings("ignore", "Precision loss", RuntimeWarning)
        low, high = stats.ttest_ind(*samples, equal_var=False).confidence_interval()
    return gap, (float(low), float(high))


def _by_teacher(rows: Rows, metric: str) -> dict[str | None, float]:
    return {row.get("teacher"): value for row in rows for value in values([row], metric)}


def leaves_out(interval: Interval | None, value: float = 0) -> bool:
    return interval is not None and not interval[0] <= value <= interval[1]


def compared(first: Rows, second: Rows, metric: str = "success_rate") -> list[str]:
    """The difference, and whether its interval tells the two apart."""
    gap, interval = difference(first, second, metric)
    if np.isnan(gap):
        return [figure(None), "no"]
    if interval is None and gap == 0:
        return [figure(gap, style="+.3f"), "no: they are equal"]
    if interval is None:
        return [figure(gap, style="+.3f"), "too few seeds to say"]
    return [figure(gap, interval, "+.3f"), "yes" if leaves_out(interval) else "no"]
