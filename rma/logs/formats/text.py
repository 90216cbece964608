"""A text file of numbers, however it was saved. It is read in chunks, as it may be gigabytes."""

import csv
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import charset_normalizer
import numpy as np
import pyarrow as pa
import pyarrow.csv

from envs.errors import InputError
from rma.logs.formats.table import Table, compact, require_within_limits
from rma.logs.names import meaning

_SAMPLE_BYTES = 1 << 18
_CHUNK_BYTES = 1 << 23
_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "cp1252"]
_BLANK = ' \t\r\n,;"\x1a'
_NOTHING = ["", "NA", "N/A", "n/a", "#N/A", "null", "NULL", "None"]

Line = tuple[int, str]


@dataclass(frozen=True)
class _Dialect:
    delimiter: str
    decimal: str
    width: int
    numeric: list[int]
    first_row: int
    """Counted among the lines that are not blank."""
    header: list[str] | None
    text: dict[int, str]


def read_text(path: Path) -> list[Table]:
    with path.open("rb") as raw:
        sample = raw.read(_SAMPLE_BYTES)
    guess = charset_normalizer.from_bytes(sample, cp_isolation=_ENCODINGS, threshold=1).best()
    if guess is None:
        raise InputError(f"{path} is not a text file")
    lines = max(sample.count(b"\n"), sample.count(b"\r"), 1)
    # Half of the estimate, as the first lines may be short ones. The true count is checked below.
    require_within_limits(path, lines * path.stat().st_size / max(len(sample), 1) / 2)
    if lines == 1 and len(sample) == _SAMPLE_BYTES:
        raise InputError(f"{path} has no rows of numbers")

    dialect = None
    parts = []
    warnings = []
    rows = 0
    for chunk, last in _chunks(path, guess.encoding):
        if dialect is None:
            dialect = _sniff([line for _, line in chunk[:200]], path)
            chunk = chunk[dialect.first_row :]
        if last and chunk and _fault(chunk[-1][1], dialect):
            warnings.append(f"{path.name}: dropped the last row, which is incomplete")
            chunk = chunk[:-1]
        rows += len(chunk)
        require_within_limits(path, rows, rows * dialect.width)
        if chunk:
            parts.append(_parse(chunk, dialect, path))
    if dialect is None or not parts:
        raise InputError(f"{path} has no rows of numbers")
    # Text keeps its place, as NaN, so that a layout can count columns as they are in the file.
    columns = [np.broadcast_to(np.float32("nan"), rows)] * dialect.width
    for index in dialect.numeric:
        columns[index] = np.concatenate([part.pop(index) for part in parts])
    return [Table(path.name, columns, dialect.header, tuple(warnings), text=dialect.text)]


def _chunks(path: Path, encoding: str) -> Iterator[tuple[list[Line], bool]]:
    """Numbered lines that are not blank, and whether they are the last."""
    waiting: list[Line] = []
    with path.open(encoding=encoding, errors="replace") as file:
        count = 0
        for lines in iter(lambda: file.readlines(_CHUNK_BYTES), []):
            lines[0] = lines[0].removeprefix("\ufeff")
            chunk = [(n, line) for n, line in enumerate(lines, count + 1) if line.strip(_BLANK)]
            count += len(lines)
            if chunk and waiting:
                yield waiting, False
            waiting = chunk or waiting
    if waiting:
        yield waiting, True


def _sniff(lines: list[str], path: Path) -> _Dialect:
    """How the file is laid out, from its first lines.

    DuckDB's sniffer misreads decimal commas, spaces and a row that was cut short. CleverCSV's finds
    only the delimiter, and misses a space between numbers that have decimal commas.
    """
    # Judged near the end, which is clear of titles. A comma comes late, as it may be decimal.
    sample = lines[-3:-1] or lines
    delimiter = next((mark for mark in ";\t, " if all(mark in line for line in sample)), ",")
    rows = [_cells(line, delimiter) for line in lines]
    numbers = [sum(map(_is_number, row)) for row in rows]
    if max(numbers) < 2:
        raise InputError(f"{path} has no rows of numbers")
    first = next(i for i, count in enumerate(numbers) if count > max(numbers) / 2)
    width = Counter(map(len, rows[first:])).most_common(1)[0][0]
    data = [row for row in rows[first:] if len(row) == width]
    numeric = [
        index
        for index, cells in enumerate(zip(*data, strict=True))
        if 2 * sum(_is_number(cell) or cell in _NOTHING for cell in cells) > len(cells)
    ]
    cells = "".join(row[index] for row in data for index in numeric)
    decimal = "," if cells.count(",") > cells.count(".") else "."
    # Of the lines above the numbers, a title has fewer different cells, and so has a row of units.
    above = [_cells(line.lstrip("#% "), delimiter) for line in reversed(lines[:first])]
    names = max(above, key=lambda row: len(set(row)), default=[])
    header = (names + [""] * width)[:width] if len(set(names)) > width / 2 else None
    if header and len(names) != width and len([name for name in names if name]) != len(numeric):
        raise InputError(f"{path} has {len(names)} names in its header for {width} columns")
    if header:  # A column that begins empty and is no signal may hold notes further down.
        numeric = [i for i in numeric if meaning(header[i]) or any(row[i] for row in data)]
    text = {
        i: row[i] for row in reversed(data) for i in range(width) if i not in numeric and row[i]
    }
    return _Dialect(delimiter, decimal, width, numeric, first, header, text)


def _parse(chunk: list[Line], dialect: _Dialect, path: Path) -> dict[int, np.ndarray]:
    lines = [line for _, line in chunk]
    if dialect.delimiter == " ":
        lines = [" ".join(line.split()) + "\n" for line in lines]
    # In Arrow's own memory: its threads can abort a program that is ending, if they hold Python's.
    text = pa.BufferOutputStream()
    text.write("".join(lines).encode())
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(text.getvalue()),
            pyarrow.csv.ReadOptions(column_names=[str(index) for index in range(dialect.width)]),
            pyarrow.csv.ParseOptions(delimiter=dialect.delimiter),
            pyarrow.csv.ConvertOptions(
                column_types={str(index): pa.float64() for index in dialect.numeric},
                include_columns=[str(index) for index in dialect.numeric],
                decimal_point=dialect.decimal,
                null_values=[*_NOTHING, " "],
            ),
        )
    except pa.ArrowInvalid as error:
        for number, line in chunk:
            fault = _fault(line, dialect)
            if fault:
                raise InputError(f"{path}, line {number}: {fault}") from error
        raise InputError(f"{path}, {_other_decimal_mark(chunk, dialect) or error}") from error
    return {index: compact(table[str(index)].to_numpy()) for index in dialect.numeric}


def _fault(line: str, dialect: _Dialect) -> str | None:
    cells = _cells(line, dialect.delimiter)
    if len(cells) != dialect.width:
        return f"{len(cells)} columns, where other rows have {dialect.width}"
    wrong = [
        cells[i] for i in dialect.numeric if not (_is_number(cells[i]) or cells[i] in _NOTHING)
    ]
    return f"{wrong[0]!r} is not a number" if wrong else None


def _other_decimal_mark(chunk: list[Line], dialect: _Dialect) -> str | None:
    """It is not read as one, because 1,250 among decimal points may well mean 1250."""
    other = "." if dialect.decimal == "," else ","
    for number, line in chunk:
        cells = _cells(line, dialect.delimiter)
        for cell in (cells[index] for index in dialect.numeric):
            if other in cell:
                return (
                    f"line {number}: {cell!r} has {other!r}, but the decimal mark of the other "
                    f"numbers is {dialect.decimal!r}. Use one mark, and no thousands separators"
                )
    return None


def _cells(line: str, delimiter: str) -> list[str]:
    if delimiter == " ":
        return line.split()
    line = line.rstrip("\n")[: csv.field_size_limit()]
    return [cell.strip() for cell in next(csv.reader([line], delimiter=delimiter), [])]


def _is_number(cell: str) -> bool:
    try:
        float(cell.replace(",", "."))
    except ValueError:
        return False
    return True
