"""Reading, hashing and writing files. After a crash, a write is either whole or not begun."""

import ast
import contextlib
import csv
import hashlib
import io
import json
import os
import re
import shutil
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import filelock

from envs.errors import InputError, StorageError

_NUMBER = re.compile(r"-[\d.]+(e[+-]?\d+)?")
_END_BYTES = 1 << 20


@contextlib.contextmanager
def staged(path: Path) -> Iterator[Path]:
    """A scratch path to fill with a file or a folder. On success it takes the place of `path`."""
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.partial")
    try:
        yield scratch
        scratch.replace(path)
    except OSError as error:
        if error.errno and error.filename is None:  # As when the disk is full.
            error.filename = str(path)
        raise
    finally:
        if scratch.is_dir():
            shutil.rmtree(scratch)
        scratch.unlink(missing_ok=True)


@contextlib.contextmanager
def exclusive(path: Path, busy: str = "") -> Iterator[None]:
    """Keep other processes from `path`, by a lock beside it that ends with its process."""
    whole = path.resolve()
    whole.parent.mkdir(parents=True, exist_ok=True)
    lock = filelock.FileLock(whole.with_name(f".{whole.name}.lock"))
    try:
        lock.acquire(blocking=False)
    except filelock.Timeout:
        raise StorageError(busy or f"another process is writing {path}; let it finish") from None
    try:
        yield
    finally:
        lock.release()


def is_free(folder: Path) -> bool:
    """Absent, or empty but for the locks and scratch files that a killed process leaves."""
    if not folder.is_dir():
        return not folder.exists()
    return all(path.match(".*.lock") or path.match(".*.partial") for path in folder.iterdir())


def require_replaceable(path: Path, kind: str, is_ours: Callable[[bytes], object]) -> None:
    """Refuse an output's path if another program's file is there. `is_ours` gets both its ends."""
    if not path.exists():
        return
    if path.is_file():
        with path.open("rb") as file:
            head = file.read(_END_BYTES)
            file.seek(max(path.stat().st_size - _END_BYTES, len(head)))
            if not head or is_ours(head + file.read()):
                return
    raise InputError(f"{path} exists, and is not {kind} that rma wrote; choose another name")


def write_text(path: Path, text: str) -> None:
    with staged(path) as scratch, scratch.open("w", encoding="utf-8", newline="") as file:
        file.write(text)
        file.flush()
        os.fsync(file.fileno())


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except ValueError as error:
        raise StorageError(f"{path} is damaged ({error}); move it away to go on") from error


def write_json(path: Path, value: Any) -> None:
    write_text(path, json.dumps(value, indent=2, allow_nan=False) + "\n")


def write_toml(path: Path, values: dict[str, Any]) -> None:
    import tomlkit  # Here, as pyarrow is below: a robot's computer has neither.

    write_text(path, tomlkit.dumps(values))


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


def code_digest(source: str) -> str:
    """A hash of what Python source does. Comments, docstrings and formatting do not count.

    It is the same on every version of Python, so it can be stored. Raises `SyntaxError`.
    """
    tree = ast.parse(source.removeprefix("\N{BYTE ORDER MARK}"))
    return hashlib.sha256(json.dumps(_outline(tree), sort_keys=True).encode()).hexdigest()


def _outline(node: Any) -> Any:
    """A syntax tree as JSON values. The text of `ast.dump` differs between versions of Python."""
    if isinstance(node, list):
        return [_outline(item) for item in node if not _does_nothing(item)]
    if isinstance(node, ast.Constant):
        return ascii(node.value)
    if isinstance(node, ast.JoinedStr):
        # Some versions put empty strings between the parts of an f-string.
        return {"JoinedStr": [part for part in _outline(node.values) if part != ascii("")]}
    if isinstance(node, ast.AST):
        # Newer versions add fields, which are empty in code that older ones can run.
        fields = {name: _outline(value) for name, value in ast.iter_fields(node)}
        return {type(node).__name__: {name: value for name, value in fields.items() if value}}
    return node


def _does_nothing(node: Any) -> bool:
    """Whether it is a docstring, of an attribute too, or the `pass` or `...` that one replaces."""
    is_constant = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
    return is_constant or isinstance(node, ast.Pass)
