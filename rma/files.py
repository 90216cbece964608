"""Atomic writes: after a crash a file or folder is either whole or as it was."""

import contextlib
import csv
import io
import json
import os
import re
import shutil
import uuid
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import tomli_w

_NUMBER = re.compile(r"-[\d.]+(e[+-]?\d+)?")


@contextlib.contextmanager
def staged(path: Path) -> Iterator[Path]:
    """A scratch path to fill with a file or a folder. On success it takes the place of `path`."""
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.partial")
    try:
        yield scratch
        scratch.replace(path)
    finally:
        if scratch.is_dir():
            shutil.rmtree(scratch)
        scratch.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with staged(path) as scratch, scratch.open("w", encoding="utf-8", newline="") as file:
        file.write(text)
        file.flush()
        os.fsync(file.fileno())


def write_json(path: Path, value: Any) -> None:
    write_text(path, json.dumps(value, indent=2, allow_nan=False) + "\n")


def write_toml(path: Path, values: dict[str, Any]) -> None:
    write_text(path, tomli_w.dumps(values))


def write_csv(path: Path, header: Iterable[str], rows: Iterable[Sequence[object]]) -> None:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows([header, *rows])
    write_text(path, text.getvalue())


def write_columns(path: Path, columns: Mapping[str, Any]) -> None:
    """Arrays of numbers, which may be long. NaN gives an empty cell."""
    import pyarrow.csv

    table = pyarrow.table({name: pyarrow.array(v, from_pandas=True) for name, v in columns.items()})
    with staged(path) as scratch:
        pyarrow.csv.write_csv(table, scratch, pyarrow.csv.WriteOptions(quoting_header="none"))


def write_records(path: Path, records: Sequence[Mapping[str, object]]) -> None:
    header = list(dict.fromkeys(key for record in records for key in record))
    write_csv(path, header, ([as_cell(record.get(key)) for key in header] for record in records))


def as_cell(value: object) -> str:
    """Text that a spreadsheet would run as a formula gets a quote before it."""
    text = "" if value is None else f"{value:.8g}" if isinstance(value, float) else str(value)
    is_formula = text.startswith(("=", "+", "-", "@", "\t", "\r")) and not _NUMBER.fullmatch(text)
    return f"'{text}" if is_formula else text
