"""Which of a table's columns hold which signal: by their names, and by the layout."""

import json
import re
from collections import defaultdict
from dataclasses import dataclass, field

from envs.errors import InputError, unknown
from envs.joints import JOINTS, LEGS
from rma.logs.formats.table import Table
from rma.logs.layout import ENTRIES, Column, Layout, Stream
from rma.logs.names import Meaning, meaning

_MOTOR_SLOTS = 20  # Unitree's messages have this many, and use the first 12.


@dataclass
class Assignment:
    time: int | None = None
    columns: dict[str, list[int]] = field(default_factory=dict)
    """For each signal, in our order of entries."""
    units: dict[str, str] = field(default_factory=dict)
    assumed: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    why_unused: str = "no signal is found in it"


def assign(table: Table, layout: Layout, alone: bool) -> Assignment:
    """`alone` says that the log has no other table."""
    streams = [s for s in layout.streams if (is_named(table, s.files) if s.files else alone)]
    if table.doubt and not streams:
        lines = f"[[streams]] with files = [{json.dumps(table.name)}] and columns = {{}}"
        return Assignment(why_unused=f"{table.doubt}. To use it, give a layout {lines}")
    result = Assignment()
    for stream in streams:
        for signal, place in stream.columns.items():
            indices = _placed(table, signal, place)
            named = isinstance(place, tuple) and all(isinstance(column, str) for column in place)
            told = named and all(_names_its_entry(str(column)) for column in place)  # type: ignore[union-attr]
            result.columns[signal] = (
                _by_entry(table, signal, indices)
                if told
                else _ordered(signal, indices, layout, result)
            )
    if table.ambiguity and not streams:
        raise InputError(
            f"{table.name} cannot be read by name: {table.ambiguity}. Give its columns by position "
            "in a layout, or list it under ignore"
        )
    _assign_by_name(table, layout, "" if alone else table.name, streams, result)
    for stream in streams:
        if stream.time is not None:
            result.time = _index(table, stream.time)
            result.units.pop("time", None)
            said = meaning(table.header[result.time]) if table.header else None
            result.units |= {"time": said.unit} if said and said.unit else {}
        elif result.time is None and all(0 not in c for c in result.columns.values()):
            result.time = 0 if table.header is None or stream.files else None
    result.units |= layout.units
    _leave_out_text(table, result)
    return result


def _leave_out_text(table: Table, result: Assignment) -> None:
    """Such as cells that have a unit typed after the number."""
    clock = [] if result.time is None else [result.time]
    for signal, indices in ({"time": clock} | result.columns).items():
        index = next((index for index in indices if index in table.text), None)
        if index is None or not result.columns:
            continue
        column = repr(table.header[index]) if table.header else index
        fault = (
            f"column {column} of {table.name} holds {table.text[index]!r}, which is not a number. "
            "A unit belongs in the column's name, as in 'FR_hip_q (deg)'"
        )
        if signal in ("time", "joint_pos"):
            raise InputError(fault)
        del result.columns[signal]
        result.warnings.append(f"{signal} is not used: {fault}")


def is_named(table: Table, names: tuple[str, ...]) -> bool:
    return table.name.strip("/").casefold() in [name.strip("/").casefold() for name in names]


def _assign_by_name(
    table: Table, layout: Layout, context: str, streams: list[Stream], result: Assignment
) -> None:
    taken = {index for indices in result.columns.values() for index in indices}
    ignored = {name.casefold() for name in layout.ignore}
    found: dict[str, list[tuple[int, Meaning]]] = defaultdict(list)
    for index, name in enumerate(table.header or ()):
        wanted = not {name.casefold(), name.casefold().rpartition("[")[0]} & ignored
        said = meaning(name, context) if wanted and index not in taken else None
        if said and (not table.ambiguity or said.signal == "time"):
            found[said.signal].append((index, said))
    clocks = found.pop("time", [])
    counts = found.pop("count", [])
    if clocks or counts:
        result.time, first = (clocks or counts)[0]
        unit = first.unit if clocks else "steps"
        if unit:
            result.units["time"] = unit
        if len(clocks) > 1 and all(stream.time is None for stream in streams):
            result.assumed.append(
                f"time is {_names(table, clocks[:1])}, of {_names(table, clocks)}"
            )
    _split_off_feedforward(table, found, result)
    _require_no_clash(
        table, {s: columns for s, columns in found.items() if s not in result.columns}
    )
    for signal, columns in found.items():
        if signal in result.columns:
            continue
        indices = _whole(table, signal, columns, layout, result)
        if not indices:
            continue
        result.columns[signal] = indices
        units = {said.unit for _, said in columns} - {None}
        if len(units) > 1:
            raise InputError(f"{table.name}: the columns of {signal} name different units")
        if units:
            result.units[signal] = str(units.pop())


def _split_off_feedforward(
    table: Table, found: dict[str, list[tuple[int, Meaning]]], result: Assignment
) -> None:
    """In Unitree's messages, `tau_est` is what a motor reports, and `tau` what it was sent."""
    names = [name.casefold() for name in table.header or ()]
    torques = found.get("torque", [])
    reported = [column for column in torques if re.search(r"tau\W?_?est", names[column[0]])]
    sent = [column for column in torques if column not in reported and "tau" in names[column[0]]]
    if reported and len(reported) == len(sent) == len(torques) / 2 and "feedforward" not in found:
        found["torque"] = reported
        found["feedforward"] = sent
        result.assumed.append("tau_est is the torque and tau the feed-forward, as Unitree has them")


def _require_no_clash(table: Table, found: dict[str, list[tuple[int, Meaning]]]) -> None:
    faults = []
    spare: list[str] = []
    for signal, columns in found.items():
        first = {column[1].entry: column for column in reversed(columns)}
        twins = [column for column in columns if column != first[column[1].entry]]
        if twins:
            pair = _names(table, [first[twins[0][1].entry], twins[0]])
            more = f", and likewise {len(twins) - 1} more" if len(twins) > 1 else ""
            faults.append(f"{pair} could both be {signal}{more}")
            spare += [(table.header or [])[index] for index, _ in twins]
    if faults:
        raise InputError(
            f"{table.name}: {'; '.join(faults)}. List one of each pair under ignore in a layout. "
            f"This keeps the first:\nignore = {json.dumps(spare, ensure_ascii=False)}"
        )


def _whole(
    table: Table,
    signal: str,
    columns: list[tuple[int, Meaning]],
    layout: Layout,
    result: Assignment,
) -> list[int] | None:
    """The signal's columns in our order, if all are there."""
    by_entry: dict[object, tuple[int, Meaning]] = {column[1].entry: column for column in columns}
    entries = ENTRIES[signal]
    numbers = sorted(e for e in by_entry if isinstance(e, int))
    if None in by_entry and signal in ("kp", "kd", "friction", "payload"):
        return [by_entry[None][0]] * len(entries)
    if set(entries) <= by_entry.keys():
        return [by_entry[entry][0] for entry in entries]
    if signal == "velocity" and by_entry.keys() == {"x", "y"}:
        return [by_entry["x"][0], by_entry["y"][0]]
    sizes = (len(entries), _MOTOR_SLOTS) if entries == JOINTS else (len(entries),)
    if len(numbers) in sizes and numbers[0] <= 1 and numbers[-1] - numbers[0] < len(numbers):
        return _ordered(signal, [by_entry[n][0] for n in numbers[: len(entries)]], layout, result)
    lacks = ", ".join(entry for entry in entries if entry not in by_entry)
    fault = f"{table.name}: {_names(table, columns[:2])} and the like look like {signal}, but " + (
        f"are {len(numbers)} for its {len(entries)} entries" if numbers else f"lack {lacks}"
    )
    if signal == "joint_pos":
        raise InputError(f"{fault}; give its columns in a layout, or list these under ignore")
    result.warnings.append(f"{fault}, so they are not used")
    return None


def _ordered(signal: str, indices: list[int], layout: Layout, result: Assignment) -> list[int]:
    """From the file's order, which no name tells, to ours."""
    entries = ENTRIES[signal]
    if entries in (JOINTS, LEGS):
        if layout.legs is None:
            result.assumed.append(
                "legs are in the order FR, FL, RR, RL, each hip, thigh, calf; a layout's legs "
                "gives another"
            )
        size = len(entries) // 4
        legs = layout.legs or LEGS
        return [indices[size * legs.index(leg) + part] for leg in LEGS for part in range(size)]
    if signal.endswith("quat"):
        if layout.quat is None:
            result.assumed.append(f"{signal} is in the order wxyz; a layout's quat gives another")
        return [indices[(layout.quat or "wxyz").index(axis)] for axis in entries]
    return indices


def _names_its_entry(name: str) -> bool:
    said = meaning(name)
    return said is not None and isinstance(said.entry, str)


def _by_entry(table: Table, signal: str, indices: list[int]) -> list[int]:
    meanings = [meaning((table.header or [])[index]) for index in indices]
    entries = [said.entry for said in meanings if said]
    whole = set(entries) == set(ENTRIES[signal])
    return [indices[entries.index(entry)] for entry in ENTRIES[signal]] if whole else indices


def _placed(table: Table, signal: str, place: Column | tuple[Column, ...]) -> list[int]:
    if isinstance(place, tuple):
        return [_index(table, column) for column in place]
    first = _index(table, place)
    return [_index(table, first + offset) for offset in range(len(ENTRIES[signal]))]


def _index(table: Table, column: Column) -> int:
    if isinstance(column, int):
        if column >= len(table.columns):
            raise InputError(
                f"{table.name} has columns 0 to {len(table.columns) - 1}, and its layout needs more"
            )
        return column
    names = [name.casefold() for name in table.header or ()]
    for name in (column.casefold(), f"{column.casefold()}[0]"):
        if name in names:
            return names.index(name)
    choices = dict.fromkeys(name.partition("[")[0] for name in table.header or ["a number"])
    raise InputError(f"{table.name}: {unknown('column', column, choices)}")


def _names(table: Table, columns: list[tuple[int, Meaning]]) -> str:
    return " and ".join(repr((table.header or [])[index]) for index, _ in columns)
