"""ROS 1 and ROS 2 bags and MCAP files, without ROS: a table for each topic of a known type."""

import contextlib
import functools
import re
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from envs.errors import InputError
from rma.logs.formats.messages import LEGGED, STANDARD, UNITREE, Names, tick_of
from rma.logs.formats.table import MAX_ROWS, Table, require_within_limits
from rma.logs.formats.ticks import by_ticks
from rma.logs.formats.topics import Messages, Rows, joints_in, rows_of

_MAX_UNPACKED_BYTES = 20e9
_MAX_MESSAGES = 10 * MAX_ROWS
_KINDS = STANDARD.keys() | UNITREE.keys() | LEGGED.keys()


class _Message(NamedTuple):
    topic: str
    kind: str
    received: int
    """In nanoseconds."""
    raw: bytes
    ros1: bool
    definition: str
    """Of its type, if the bag has it."""


def read_bag(path: Path) -> list[Table]:
    # A topic's names may change from message to message, so rows are kept by both.
    found: dict[str, dict[Names, Messages]] = {}
    legged = set()
    warnings: list[str] = []
    for message in _mcap(path, warnings) if path.suffix.lower() == ".mcap" else _bag(path):
        if message.kind in LEGGED:
            legged.add(message.topic)
            if not message.definition:
                lack = f"{message.topic} is not used: the bag has no definition of {message.kind}"
                warnings += [lack] * (lack not in warnings)
                continue
        names, values, stamp = _decoded(message)
        kinds = found.setdefault(message.topic, {})
        alike = kinds.get(names) or kinds.setdefault(names, Messages())
        alike.received.append(message.received / 1e9)
        alike.stamped.append(stamp)
        alike.values.frombytes(np.asarray(values, np.float32).tobytes())
        require_within_limits(path, len(alike.received))
    if not found:
        known = ", ".join(sorted({kind.rpartition("/")[2] for kind in _KINDS}))
        lacks = "".join(f"; {warning}" for warning in warnings)
        raise InputError(f"{path} has no message of a type that is read: {known}{lacks}")

    topics = {topic: _with_own_clock(rows_of(kinds)) for topic, kinds in found.items()}
    doubts = {topic: _doubt(topic, rows.names) for topic, rows in topics.items()}
    if any(joints_in(rows.names) for topic, rows in topics.items() if topic not in legged):
        doubts |= dict.fromkeys(legged, "another topic has the joints")
    # The two clocks can be far apart, so one of them serves all sensors.
    sensors = [r for topic, r in topics.items() if not r.names.is_command and not doubts[topic]]
    stamped = all(rows.stamped.any() for rows in sensors)
    offset = np.median(sensors[0].stamped - sensors[0].received) if sensors and stamped else 0
    tables = []
    for topic, rows in topics.items():
        time = rows.stamped if stamped and rows.stamped.any() else rows.received + offset
        others = sum(len(alike.received) for alike in found[topic].values()) - rows.messages
        left_out = [f"{topic}: left out {others} messages with other fields"] if others else []
        tables.append(
            Table(
                topic,
                [time, *rows.values.T],
                ["time_s", *rows.names.columns],
                (*warnings, *left_out),
                rows.names.ambiguity,
                doubts[topic],
            )
        )
    return tables


def _decoded(message: _Message) -> tuple[Names, Any, float]:
    """Its columns' names, their values, and its sender's stamp or 0."""
    kind = message.kind
    if kind in UNITREE:
        names, values = UNITREE[kind](message.raw, message.topic)
        return names, values, tick_of(message.raw) if names.has_ticks else 0
    store = _types(message.ros1) if kind in STANDARD else _defined(kind, message.definition)
    fields = (store.deserialize_ros1 if message.ros1 else store.deserialize_cdr)(message.raw, kind)
    names, values = (STANDARD if kind in STANDARD else LEGGED)[kind](fields)
    if names.has_ticks:
        return names, values, fields.tick
    header = getattr(fields, "header", None)
    return names, values, header.stamp.sec + header.stamp.nanosec / 1e9 if header else 0


def _with_own_clock(rows: Rows) -> Rows:
    """Ticks steady the times of receipt, which stay the clock that commands share."""
    if not rows.names.has_ticks:
        return rows
    time = by_ticks(rows.received, rows.stamped)
    return rows._replace(
        received=rows.received if time is None else time, stamped=np.zeros_like(rows.stamped)
    )


def _doubt(topic: str, names: Names) -> str | None:
    """A pose may be the robot's own guess, and a twist may be a measurement."""
    if not names.topic_words or any(word in topic.casefold() for word in names.topic_words):
        return None
    what = "the command" if names.is_command else "motion capture"
    return f"its name does not say that it is {what}"


def _bag(path: Path) -> Iterator[_Message]:
    from rosbags.highlevel import AnyReader

    if path.is_dir():  # Before opening it, which unpacks a compressed bag whole.
        listed = (path / "metadata.yaml").read_text(encoding="utf-8")
        counts = map(int, re.findall(r"message_count: (\d+)", listed))
        require_within_limits(path, max(counts, default=0) * MAX_ROWS / _MAX_MESSAGES)
    with AnyReader([path], default_typestore=_types(False)) as reader:
        wanted = [c for c in reader.connections if c.msgtype in _KINDS]
        require_within_limits(path, max((c.msgcount for c in wanted), default=0))
        for connection, received, raw in reader.messages(wanted) if wanted else ():
            kind = connection.msgtype
            definition = connection.msgdef.data
            yield _Message(connection.topic, kind, received, raw, not reader.is2, definition)


def _mcap(path: Path, warnings: list[str]) -> Iterator[_Message]:
    from mcap.exceptions import EndOfFile
    from mcap.reader import MAGIC_SIZE, NonSeekingReader, SeekingReader
    from mcap.stream_reader import CRCValidationError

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
        reader = NonSeekingReader(file, validate_crcs=True)
        try:
            with contextlib.suppress(*(() if finished else (EndOfFile, struct.error))):
                for schema, channel, each in reader.iter_messages(log_time_order=False):
                    kind = re.sub(r"/(msg/)?", "/msg/", schema.name, count=1) if schema else ""
                    if schema and kind in _KINDS:
                        ros1 = channel.message_encoding == "ros1"
                        text = schema.data.decode() if kind in LEGGED else ""
                        yield _Message(channel.topic, kind, each.log_time, each.data, ros1, text)
        except CRCValidationError as error:
            raise InputError(f"{path} is damaged, as it fails its own CRC: {error}") from error


@functools.cache
def _defined(kind: str, definition: str) -> Any:
    from rosbags.typesys import Stores, get_types_from_msg, get_typestore

    store = get_typestore(Stores.EMPTY)
    store.register(get_types_from_msg(definition, kind))
    return store


@functools.cache
def _types(ros1: bool) -> Any:
    from rosbags.typesys import Stores, get_typestore

    return get_typestore(Stores.ROS1_NOETIC if ros1 else Stores.LATEST)
