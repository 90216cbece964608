"""Our own format. It is only ever appended to, so a recording that is cut off keeps its past.

docs/reference.md describes it.
"""

import json
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from pydantic import FiniteFloat

from envs.errors import InputError
from envs.settings import NonNegative, Positive, parse, require_version
from rma.files import staged
from rma.logs import append
from rma.logs.append import FORMAT_VERSION, SUFFIX
from rma.logs.formats.table import require_within_limits
from rma.logs.layout import ENTRIES
from rma.logs.log import Log, Outcome, Signal

_LONGEST_LINE = 1 << 20
_BLOCK_ROWS = 10_000


@dataclass(frozen=True)
class _Facts:
    simulated: bool = False
    gains: tuple[Positive, NonNegative] | None = None
    policy: str | None = None
    outcome: Outcome | None = None
    note: str = ""
    floor: str = ""
    stage: str | None = None
    robot: str | None = None
    first_row: FiniteFloat | None = None
    target_shift: FiniteFloat = 0.0
    derived: dict[str, str] = field(default_factory=dict)
    assumed: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()


def write_log(path: Path, log: Log, replace: bool = False) -> None:
    if not replace:
        require_new(path)
    with staged(path) as scratch, scratch.open("wb") as file:
        append.begin(file)
        append.facts(file, {name: getattr(log, name) for name in vars(_Facts())})
        # In order of time, as a recorder would: what is left of a cut file then has every signal.
        blocks = [
            (signal.time[start], name, slice(start, start + _BLOCK_ROWS))
            for name, signal in log.signals.items()
            for start in range(0, len(signal.time), _BLOCK_ROWS)
        ]
        for _, name, rows in sorted(blocks, key=lambda block: block[0]):
            append.block(file, name, *(part[rows] for part in log.signals[name]))


def require_new(path: Path) -> None:
    if path.suffix != SUFFIX:
        raise InputError(f"{path} must end in {SUFFIX}")
    if path.exists():
        raise InputError(f"{path} exists, and a log is never replaced; choose another name")


def read_rmalog(path: Path) -> Log:
    require_within_limits(path, 0, path.stat().st_size / 4)
    blocks: dict[str, list[Signal]] = defaultdict(list)
    facts: dict[str, Any] = {}
    with path.open("rb") as file:
        _check_header(file.readline(_LONGEST_LINE), path)
        try:
            for line in iter(lambda: file.readline(_LONGEST_LINE), b""):
                if not line.endswith(b"\n") and len(line) < _LONGEST_LINE:
                    raise EOFError
                record = json.loads(line)
                if "facts" in record:
                    facts |= record["facts"]
                else:
                    block = _read_block(file, record, path)
                    blocks[record["signal"]].append(block)
        except EOFError:
            cut = f"{path.name}: dropped the last block, which is incomplete"
            facts["warnings"] = [*facts.get("warnings", ()), cut]
        except InputError:
            raise
        except (ValueError, KeyError, TypeError) as error:
            raise InputError(f"{path} is damaged near byte {file.tell():,}") from error
    signals = {}
    for name in list(blocks):
        require_within_limits(path, sum(len(block.time) for block in blocks[name]))
        signals[name] = Signal(*map(np.concatenate, zip(*blocks.pop(name), strict=True)))
    return Log(path.stem, signals, **vars(parse(_Facts, facts, path)))


def _check_header(line: bytes, path: Path) -> None:
    try:
        header = json.loads(line)
        version = header["version"] if header["format"] == "rmalog" else None
    except (ValueError, KeyError, TypeError):
        version = None
    if version is None:
        raise InputError(f"{path} does not begin as an {SUFFIX} file does")
    require_version(version, FORMAT_VERSION, path)


def _read_block(file: BinaryIO, record: dict[str, Any], path: Path) -> Signal:
    rows = record["rows"]
    size = record["size"]
    require_within_limits(path, rows, rows * size)
    if rows < 0 or size != len(ENTRIES.get(record["signal"], range(size))):
        raise ValueError("a block of the wrong shape")
    length = rows * (8 + 4 * size)  # A float64 time and `size` float32 values for each row.
    data = file.read(length)
    if len(data) < length:
        raise EOFError
    values = np.frombuffer(data, "<f4", offset=8 * rows).reshape(rows, size)
    return Signal(np.frombuffer(data, "<f8", rows), values)
