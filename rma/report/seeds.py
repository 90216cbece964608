"""Rows summed up over seeds, with 95% t-intervals. Rows that were read from a file hold text."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import stats

from rma.files import as_cell
from rma.report.tables import Interval, figure, rounded, with_interval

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


def interval_of(rows: Rows, metric: str) -> Interval | None:
    """Over seeds if they differ, and otherwise over episodes, if the rows hold that interval.

    Seeds are scored on the same episodes, so agreeing does not narrow the latter.
    """
    samples = values(rows, metric)
    if _differ(samples):
        return t_interval(samples)
    lows, highs = values(rows, f"{metric}_low"), values(rows, f"{metric}_high")
    return (min(lows), max(highs)) if lows else None


def _differ(samples: Sequence[float]) -> bool:
    return len(samples) > 1 and bool(np.ptp(samples) > 1e-9)


def summary(rows: Rows, metric: str = "success_rate") -> str:
    """Such as 0.94 ± 0.02 over seeds, or 0.94 [0.92, 0.96] over episodes."""
    samples = values(rows, metric)
    interval = interval_of(rows, metric)
    if interval is None:
        return f"{float(f'{samples[0]:.2g}'):g}" if samples else figure(None)
    if not _differ(samples):
        return with_interval(samples[0], interval)
    margin = (interval[1] - interval[0]) / 2
    return f"{rounded(mean(rows, metric), margin)} ± {rounded(margin, margin)}"


def error_bars(groups: Sequence[Rows], metric: str) -> tuple[np.ndarray, np.ndarray]:
    """Each group's mean, and how far its interval reaches below and above, as (2, groups)."""
    means = np.array([mean(rows, metric) for rows in groups])
    ends = np.array([interval_of(rows, metric) or (np.nan, np.nan) for rows in groups])
    if metric != "episode_return":  # A t-interval can reach what a rate or an error cannot.
        ends = ends.clip(0, 1 if metric == "success_rate" else None)
    return means, np.abs(ends.T - means)


def bars_note(rows: Rows) -> str:
    """What `error_bars` are, for a caption."""
    if len(grouped(rows, "seed")) == 1:
        return "Bars are 95% intervals over episodes."
    return "Bars are 95% t-intervals over seeds, or over episodes where no two seeds differ."


def each_seed(rows: Rows, metric: str = "success_rate") -> str:
    """In order, and each by its number unless they are 0, 1, 2, ..."""
    found = sorted((int(row.get("seed", 0)), x) for row in rows for x in values([row], metric))
    plain = [seed for seed, _ in found] == list(range(len(found)))
    return ", ".join(f"seed {seed}: " * (not plain) + f"{value:.2f}" for seed, value in found)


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
        return float(np.mean(gaps)), t_interval(gaps) if _differ(gaps) else None

    samples = [values(first, metric), values(second, metric)]
    gap = mean(first, metric) - mean(second, metric)
    if min(map(len, samples)) < 2 or not any(map(_differ, samples)):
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
        return ["0", "no: they are equal"]
    if interval is None:
        return [figure(gap, style="+.2f"), "too few seeds to say"]
    return [with_interval(gap, interval, "+"), "yes" if leaves_out(interval) else "no"]
