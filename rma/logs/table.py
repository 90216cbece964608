"""A text file of numbers, however it was saved."""

import csv
from collections.abc import Iterator
from pathlib import Path

import charset_normalizer
import numpy as np

from envs.errors import InputError

MAX_BYTES = 1_000_000_000


def read_table(path: Path, columns: int) -> tuple[np.ndarray, list[str]]:
    """The first `columns` columns, and warnings. An empty cell is NaN."""
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path} is over the limit of {MAX_BYTES / 1e9:g} GB a file; split it")
    text = charset_normalizer.from_path(path).best()
    if text is None:
        raise InputError(f"{path} is not a text file")
    rows: list[np.ndarray] = []
    titles, width, fault = 0, 0, None
    for line, cells in _cells(str(text), path):
        if fault:
            raise InputError(fault)
        try:
            row = np.array([cell or "nan" for cell in cells], float)
        except ValueError as error:
            if rows:
                fault = f"{path}, line {line}: {error}"
            titles += not rows
            continue
        width = width or len(row)
        if width < columns:
            raise InputError(f"{path} has {width} columns, and its layout needs {columns}")
        if len(row) != width:
            fault = f"{path}, line {line}: {len(row)} columns, where the first row has {width}"
        else:
            rows.append(row[:columns])
    if not rows:
        raise InputError(f"{path} has no rows of numbers")
    warnings = []
    if titles:
        warnings.append(f"{path.name}: skipped {titles} line(s) of text; columns go by position")
    if fault:  # Only the last row can get here: recordings often end in the middle of one.
        warnings.append(f"{path.name}: dropped the last row, which is incomplete")
    return np.stack(rows), warnings


def _cells(text: str, path: Path) -> Iterator[tuple[int, list[str]]]:
    """Rows that are not empty, with their line numbers, and with points for decimal commas."""
    lines = text.splitlines()
    # Judged near the end, which is clear of titles. A comma comes late, as it may be decimal.
    sample = [line for line in lines if line.strip()][-3:-1] or lines
    delimiter = next((mark for mark in ";\t, " if all(mark in line for line in sample)), ",")
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    try:
        for cells in reader:
            cells = [cell.strip().replace(",", ".") for cell in cells]
            if any(cells):
                yield reader.line_num, cells
    except csv.Error as error:
        raise InputError(f"{path}, line {reader.line_num}: {error}") from error
