"""A table's time, in seconds."""

import numpy as np

from envs.errors import InputError
from rma.logs.formats.table import Table

_PER_SECOND = {"s": 1.0, "ms": 1e3, "us": 1e6, "ns": 1e9}
_WORDS = {"ms": "milliseconds", "us": "microseconds", "ns": "nanoseconds"}


def seconds(
    table: Table, column: int | None, unit: str | None, rate: float | None
) -> tuple[np.ndarray, list[str]]:
    """The stamps, and what was assumed of them."""
    stamps = np.arange(len(table.columns[0])) if column is None else table.columns[column]
    stamps = np.asarray(stamps, np.float64)
    if not np.isfinite(stamps).any():
        raise InputError(f"{table.name}: its time column holds no numbers")
    told = unit
    unit = "steps" if column is None else unit or _unit_of(stamps[np.isfinite(stamps)])
    if unit == "steps":
        why = "has no time column" if column is None else "has a time that counts steps"
        if rate is None:
            raise InputError(
                f"{table.name} {why}; give its rate with --rate HZ, or in a layout its time's "
                "column and unit"
            )
        return stamps / rate, [f"the rate is {rate:g} Hz, as {table.name} {why}"]
    if unit not in _PER_SECOND:
        raise InputError(f"{table.name}: time cannot be in {unit}")
    assumed = [f"time is in {_WORDS[unit]}, by its size"] if unit != "s" and not told else []
    assumed += ["the stamps are right, so the given rate is not used"] if rate else []
    return stamps / _PER_SECOND[unit], assumed


def unit_near(stamps: np.ndarray, moment: float) -> str:
    """For stamps that may be seconds apart: the unit that puts them nearest to this moment."""
    return min(_PER_SECOND, key=lambda unit: abs(np.nanmedian(stamps) / _PER_SECOND[unit] - moment))


def _unit_of(stamps: np.ndarray) -> str:
    """Units lie a thousand apart, and robots are logged at between 2 Hz and 2 kHz."""
    steps = np.diff(stamps)
    steps = steps[steps > 0]
    size = np.median(stamps)
    if not len(steps):
        return "s"
    for unit, scale in _PER_SECOND.items():  # Since 1970, in this century.
        if 0.95e9 < size / scale < 4.1e9 and 2e-4 < np.quantile(steps, 0.9) / scale < 10:
            return unit
    if np.median(steps) == 1 and np.all(stamps % 1 == 0):
        return "steps"
    step = np.quantile(steps, 0.9)  # Not the median, which bursts would shrink.
    return next((unit for unit, scale in _PER_SECOND.items() if step / scale < 0.5), "ns")
