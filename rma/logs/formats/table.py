"""What every format is read into: columns of numbers, not yet given a meaning."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from envs.errors import InputError

MAX_ROWS = 5_000_000
MAX_VALUES = 500_000_000


@dataclass(frozen=True)
class Table:
    name: str
    """Its file, topic or group."""
    columns: list[np.ndarray]
    header: list[str] | None
    warnings: tuple[str, ...] = ()
    ambiguity: str | None = None
    """Why its names cannot be trusted. A layout may still pick its columns."""
    doubt: str | None = None
    """Why it is left out, unless a layout names it."""
    text: dict[int, str] = field(default_factory=dict)
    """For each column that holds text instead of numbers, one of its cells."""


def require_within_limits(source: str | Path, rows: float, values: float = 0) -> None:
    if rows > MAX_ROWS or values > MAX_VALUES:
        raise InputError(
            f"{source} is over the limit of {MAX_ROWS:,} rows a stream and {MAX_VALUES:,} values "
            "a file; split it"
        )


def compact(column: np.ndarray) -> np.ndarray:
    """In single precision, unless it keeps rising: then it may be a clock."""
    column = np.asarray(column, np.float64)
    steps = np.diff(column)
    return column if np.sum(steps < 0) < 0.2 * np.sum(steps > 0) else column.astype(np.float32)


def entries(name: str, array: np.ndarray) -> Iterator[tuple[str, np.ndarray]]:
    """The columns of an array that has a row for each sample, as `name` or `name[i]`."""
    flat = array.reshape(len(array), -1)
    for index, column in enumerate(flat.T):
        yield (name if flat.shape[1] == 1 else f"{name}[{index}]"), compact(column)
