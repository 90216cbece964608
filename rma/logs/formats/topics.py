"""One table's worth of rows from a topic, whose messages need not all have the same fields."""

from array import array
from collections import defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from envs.joints import JOINTS
from rma.logs.formats.messages import Names
from rma.logs.log import GAP
from rma.logs.names import meaning


@dataclass
class Messages:
    """Those of one topic that have the same fields."""

    received: array = field(default_factory=lambda: array("d"))
    stamped: array = field(default_factory=lambda: array("d"))
    values: array = field(default_factory=lambda: array("f"))


class Rows(NamedTuple):
    names: Names
    received: np.ndarray
    stamped: np.ndarray
    """By the sender, or 0."""
    values: np.ndarray
    messages: int
    """How many they were made from."""


def rows_of(topic: dict[Names, Messages]) -> Rows:
    """The messages that name the legs' joints, if any do, and otherwise the commonest kind."""
    alike: dict[tuple[str, ...], list[Rows]] = defaultdict(list)
    for names, each in topic.items():
        count = len(each.received)
        values = np.reshape(each.values, (count, len(names.columns)))
        rows = Rows(names, np.asarray(each.received), np.asarray(each.stamped), values, count)
        alike[tuple(sorted(names.columns))].append(rows)
    kinds = [_joined(group) for group in alike.values()]

    whole = [rows for rows in kinds if len(joints_in(rows.names)) == len(JOINTS)]
    parts = [rows for rows in kinds if 0 < len(joints_in(rows.names)) < len(JOINTS)]
    if len(parts) > 1:
        merged = _merged(parts)
        if len(merged.received) and len(joints_in(merged.names)) == len(JOINTS):
            whole.append(merged)
    if not whole:
        return max(parts or kinds, key=lambda rows: rows.messages)
    # A robot's driver gives speeds and torques too, where a display's publisher gives only angles.
    longest = max(np.ptp(rows.received) for rows in whole)
    lasting = [rows for rows in whole if np.ptp(rows.received) >= longest / 2]
    return max(lasting, key=lambda rows: (len(_leg_columns(rows.names)), len(rows.received)))


def joints_in(names: Names) -> set[str]:
    return set(_leg_columns(names).values())


def _leg_columns(names: Names) -> dict[str, str]:
    """The joint that each is of."""
    meanings = {column: meaning(column) for column in names.columns}
    return {
        name: str(said.entry) for name, said in meanings.items() if said and said.entry in JOINTS
    }


def _joined(group: list[Rows]) -> Rows:
    """From messages with the same fields in different orders."""
    if len(group) == 1:
        return group[0]
    names = max(group, key=lambda rows: rows.messages).names
    received = np.concatenate([rows.received for rows in group])
    stamped = np.concatenate([rows.stamped for rows in group])
    values = np.concatenate(
        [rows.values[:, [*map(rows.names.columns.index, names.columns)]] for rows in group]
    )
    order = np.argsort(received, kind="stable")
    return Rows(names, received[order], stamped[order], values[order], len(order))


def _merged(parts: list[Rows]) -> Rows:
    """From messages that each hold some joints: a row for each message of the slowest joint."""
    sources: dict[str, Rows] = {}
    for rows in sorted(parts, key=lambda rows: rows.messages):  # The commonest has the last word.
        sources |= dict.fromkeys(_leg_columns(rows.names), rows)
    used = [rows for rows in parts if any(rows is source for source in sources.values())]
    slowest = min(used, key=lambda rows: rows.messages)
    stamped = all(rows.stamped.any() for rows in used)
    time = slowest.stamped if stamped else slowest.received

    columns = {}
    complete = np.ones(len(time), bool)
    for rows in used:
        own = rows.stamped if stamped else rows.received
        order = np.argsort(own, kind="stable")
        nearest = order[np.rint(np.interp(time, own[order], np.arange(len(own)))).astype(int)]
        complete &= np.abs(own[nearest] - time) <= GAP / 2
        for name, values in zip(rows.names.columns, rows.values.T, strict=True):
            if sources.get(name) is rows:
                columns[name] = values[nearest]
    return Rows(
        Names(tuple(columns)),
        slowest.received[complete],
        stamped * slowest.stamped[complete],
        np.column_stack([*columns.values()])[complete],
        sum(rows.messages for rows in used),
    )
