"""ROS 1 and ROS 2 bags and MCAP files, without ROS: a table for each topic of a known type."""

import contextlib
import functools
import re
import struct
from array import array
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from envs.errors import InputError
from rma.logs.formats.messages import STANDARD, UNITREE, Names
from rma.logs.formats.table import MAX_ROWS, Table, require_within_limits

_MAX_UNPACKED_BYTES = 20e9
_MAX_MESSAGES = 10 * MAX_ROWS

Message = tuple[str, str, int, bytes, bool]
"""Topic, type, when it was received in nanoseconds, its bytes, and whether it is of ROS 1."""


@dataclass
class _Rows:
    received: array = field(default_factory=lambda: array("d"))
    stamped: array = field(default_factory=lambda: array("d"))
    values: array = field(default_factory=lambda: array("f"))


def read_bag(path: Path) -> list[Table]:
    # A topic's names may change from message to message, so rows are kept by both.
    found: dict[str, dict[Names, _Rows]] = {}
    warnings: list[str] = []
    messages = _mcap(path, warnings) if path.suffix.lower() == ".mcap" else _bag(path)
    for topic, kind, received, raw, ros1 in messages:
        if kind in UNITREE:
            stamp = 0.0
            names, values = UNITREE[kind](raw, topic)
        else:
            store = _types(ros1)
            message = (store.deserialize_ros1 if ros1 else store.deserialize_cdr)(raw, kind)
            header = getattr(message, "header", None)
            stamp = header.stamp.sec + header.stamp.nanosec / 1e9 if header else 0.0
            names, values = STANDARD[kind](message)
        shapes = found.setdefault(topic, {})
        rows = shapes.get(names) or shapes.setdefault(names, _Rows())
        rows.received.append(received / 1e9)
        rows.stamped.append(stamp)
        rows.values.frombytes(np.asarray(values, np.float32).tobytes())
        require_within_limits(path, len(rows.received))
    if not found:
        kinds = ", ".join(kind.rpartition("/")[2] for kind in [*STANDARD, *UNITREE])
        raise InputError(f"{path} has no message of a type that is read: {kinds}")
    # The two clocks can be far apart, so one of them serves all sensors.
    sensors = [r for shapes in found.values() for n, r in shapes.items() if not n.is_command]
    stamped = all(any(rows.stamped) for rows in sensors)
    offset = np.median(np.subtract(sensors[0].stamped, sensors[0].received)) if sensors else 0

    def time(rows: _Rows) -> np.ndarray:
        own = stamped and any(rows.stamped)
        return np.asarray(rows.stamped) if own else np.asarray(rows.received) + stamped * offset

    tables = [_table(topic, shapes, time) for topic, shapes in found.items()]
    return [replace(table, warnings=(*warnings, *table.warnings)) for table in tables]


def _table(topic: str, shapes: dict[Names, _Rows], time: Any) -> Table:
    names = max(shapes, key=lambda names: len(shapes[names].received))
    alike = {n: rows for n, rows in shapes.items() if sorted(n.columns) == sorted(names.columns)}
    order = np.argsort(np.concatenate([r.received for r in alike.values()]), kind="stable")
    values = [
        np.reshape(rows.values, (len(rows.received), -1))[:, [*map(n.columns.index, names.columns)]]
        for n, rows in alike.items()
    ]
    clock = np.concatenate([time(rows) for rows in alike.values()])[order]
    others = sum(len(rows.received) for rows in shapes.values()) - len(clock)
    return Table(
        topic,
        [clock, *np.concatenate(values)[order].T],
        ["time_s", *names.columns],
        (f"{topic}: left out {others} messages with other fields",) if others else (),
        names.ambiguity,
    )


def _bag(path: Path) -> Iterator[Message]:
    from rosbags.highlevel import AnyReader

    if path.is_dir():  # Before opening it, which unpacks a compressed bag whole.
        listed = (path / "metadata.yaml").read_text(encoding="utf-8")
        counts = map(int, re.findall(r"message_count: (\d+)", listed))
        require_within_limits(path, max(counts, default=0) * MAX_ROWS / _MAX_MESSAGES)
    with AnyReader([path], default_typestore=_types(False)) as reader:
        wanted = [c for c in reader.connections if c.msgtype in STANDARD or c.msgtype in UNITREE]
        require_within_limits(path, max((c.msgcount for c in wanted), default=0))
        for connection, received, raw in reader.messages(wanted) if wanted else ():
            yield connection.topic, connection.msgtype, received, raw, not reader.is2


def _mcap(path: Path, warnings: list[str]) -> Iterator[Message]:
    from mcap.exceptions import EndOfFile
    from mcap.reader import MAGIC_SIZE, NonSeekingReader, SeekingReader

    with path.open("rb") as file:
        magic = file.read(MAGIC_SIZE)
        file.seek(max(path.stat().st_size - MAGIC_SIZE, 0))
        finished = file.read() == magic  # A recording that was cut off has no summary.
        file.seek(0)
        summary = SeekingReader(file).get_summary() if finished else None
        if summary:
            counts = summary.statistics.channel_message_counts if summary.statistics else {}
            unpacked = sum(chunk.uncompressed_size for chunk in summary.chunk_indexes)
            require_within_limits(path, max(counts.values(), default=0))
            require_within_limits(path, unpacked / _MAX_UNPACKED_BYTES * MAX_ROWS)
        file.seek(0)
        if not finished:
            warnings.append(f"{path.name} was cut off, and is read as far as it goes")
        with contextlib.suppress(*(() if finished else (EndOfFile, struct.error))):
            for schema, channel, each in NonSeekingReader(file).iter_messages(log_time_order=False):
                kind = re.sub(r"/(msg/)?", "/msg/", schema.name, count=1) if schema else ""
                if kind in STANDARD or kind in UNITREE:
                    ros1 = channel.message_encoding == "ros1"
                    yield channel.topic, kind, each.log_time, each.data, ros1


@functools.cache
def _types(ros1: bool) -> Any:
    from rosbags.typesys import Stores, get_typestore

    return get_typestore(Stores.ROS1_NOETIC if ros1 else Stores.LATEST)
