"""Writing our own format, a record at a time. A robot's computer needs only NumPy for it."""

import json
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

SUFFIX = ".rmalog"
FORMAT_VERSION = 2
_FIRST_BYTES = b'{"format": "rmalog"'


def begin(file: BinaryIO) -> None:
    _line(file, {"format": "rmalog", "version": FORMAT_VERSION})


def facts(file: BinaryIO, values: dict[str, Any]) -> None:
    """They replace any earlier ones of the same names."""
    _line(file, {"facts": values})


def block(file: BinaryIO, signal: str, time: np.ndarray, values: np.ndarray) -> None:
    _line(file, {"signal": signal, "rows": len(time), "size": values.shape[1]})
    file.write(time.astype("<f8").tobytes() + values.astype("<f4").tobytes())


def begins_as_ours(data: bytes) -> bool:
    """Also if a kill or a full disk cut its first line short."""
    return _FIRST_BYTES.startswith(data[: len(_FIRST_BYTES)])


def has_rows(path: Path) -> bool:
    """False also for what a kill or a full disk left before the first block."""
    if not path.exists():
        return False
    with path.open("rb") as file:
        return any(line.startswith(b'{"signal"') for line in file)


def _line(file: BinaryIO, record: dict[str, Any]) -> None:
    file.write(json.dumps(record, allow_nan=False).encode() + b"\n")
