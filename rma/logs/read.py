"""A file or a folder, to a `Log`."""

import math
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from envs.errors import InputError
from envs.joints import JOINTS
from rma.logs import checks, rmalog
from rma.logs.clock import seconds, unit_near
from rma.logs.columns import Assignment, assign, is_named
from rma.logs.formats import files_of, read_tables
from rma.logs.formats.table import Table
from rma.logs.layout import ENTRIES, LAYOUTS, Layout, load_layout
from rma.logs.log import Log, Signal
from rma.logs.trial import with_trial

_TO_SI = {"deg": math.pi / 180, "mm": 1e-3, "g": 9.80665}


def read_log(path: str | Path, layout: str | Path | None = None, rate: float | None = None) -> Log:
    """`rate` is for a log whose time counts steps, or is absent."""
    return parse_and_check(Path(path), layout, rate)[1]


def parse_and_check(
    path: Path, layout: str | Path | None, rate: float | None
) -> tuple[Signal, Log]:
    """The joints' angles as parsed, repeats and all, and the log."""
    if rate is not None and not 0 < rate < math.inf:
        raise InputError(f"--rate must be a positive number of Hz, not {rate:g}")
    plan = choose_layout(path, layout)
    if path.suffix.lower() == rmalog.SUFFIX and path.is_file():
        log = rmalog.read_rmalog(path)
        unused = replace(plan, gains=None) != Layout()
        log = replace(log, gains=plan.gains or log.gains).warn(
            *["of its layout only the gains are used, as it is in our own format"] * unused
        )
        plan = Layout()
    else:
        log = _parse(path, plan, rate or plan.rate)
    if "joint_pos" not in log.signals:
        raise InputError(
            f"{path} has no joint_pos: no columns are named like {JOINTS[0]}_q or q0, and no "
            "layout gives them. rma logs inspect LOG --draft FILE writes a layout to fill in"
        )
    log = checks.in_si_units(log, stated=plan.units.keys())
    parsed = log.signals["joint_pos"]
    log = checks.cleaned(log)
    return parsed, with_trial(checks.reconciled(log, plan), path)


def choose_layout(path: Path, layout: str | Path | None) -> Layout:
    if layout is not None:
        return load_layout(layout)
    present = {file.name.casefold(): file for file in files_of(path)}
    for name in sorted(file.stem for file in LAYOUTS.glob("*.toml")):
        plan = load_layout(name)
        own = [present[file] for stream in plan.streams for file in stream.files if file in present]
        if own and present.keys() & set(plan.streams[0].files):
            smallest = min(own, key=lambda file: file.stat().st_size)
            if read_tables(smallest)[0].header is None:  # Names say more than a file's name does.
                return replace(plan, assumed=(f"the layout is {name}, by the files' names",))
    return Layout()


def tables_of(path: Path, plan: Layout) -> Iterator[tuple[Table, bool]]:
    """Each table, and whether it is the only one."""
    files = files_of(path)
    listed = {name.casefold() for stream in plan.streams for name in stream.files}
    if listed & {file.name.casefold() for file in files}:  # Any others are none of the log's.
        files = [file for file in files if file.name.casefold() in listed]
    files = [f for f in files if f.name.casefold() not in map(str.casefold, plan.ignore)]
    for file in files:
        tables = [table for table in read_tables(file) if not is_named(table, plan.ignore)]
        alone = len(files) == len(tables) == 1
        if not alone and not all(stream.files for stream in plan.streams):
            raise InputError(f"{path} has several streams, so each in its layout needs its files")
        while tables:
            yield tables.pop(0), alone


def _parse(path: Path, plan: Layout, rate: float | None) -> Log:
    signals: dict[str, Signal] = {}
    sources: dict[str, str] = {}
    assumed = list(plan.assumed)
    warnings = []
    for table, found in _assigned(path, plan):
        warnings += [*table.warnings, *found.warnings]
        if not found.columns:
            warnings.append(f"{table.name} is not used: no signal is found in it")
            continue
        unit = found.units.get("time")
        if not unit and found.time is not None and _is_sparse(found) and "joint_pos" in signals:
            unit = unit_near(table.columns[found.time], np.nanmedian(signals["joint_pos"].time))
        time, remarks = seconds(table, found.time, unit, rate)
        assumed += found.assumed + remarks
        for name, indices in found.columns.items():
            if name in sources:
                raise InputError(
                    f"both {sources[name]} and {table.name} hold {name}; read them one at a time, "
                    "or list one under ignore in a layout"
                )
            values = np.zeros((len(time), len(ENTRIES[name])), np.float32)
            for entry, index in enumerate(indices):
                values[:, entry] = table.columns[index] * _to_si(name, found.units.get(name, "si"))
            signals[name] = Signal(time, values)
            sources[name] = table.name
    if "velocity" in signals:
        assumed.append("the true velocity is in the robot's heading frame, not the room's")
    name = path.resolve().name if path.is_dir() else path.stem
    said = tuple(dict.fromkeys(assumed))
    return Log(name, signals, gains=plan.gains, assumed=said).warn(*warnings)


def _assigned(path: Path, plan: Layout) -> Iterator[tuple[Table, Assignment]]:
    """Those whose rate says nothing of their time's unit come last."""
    sparse = []
    for table, alone in tables_of(path, plan):
        found = assign(table, plan, alone)
        if _is_sparse(found):
            sparse.append((table, found))
        else:
            yield table, found
    yield from sparse


def _is_sparse(found: Assignment) -> bool:
    return bool(found.columns) and found.columns.keys() <= {
        "command",
        "payload",
        "friction",
        "push",
    }


def _to_si(signal: str, unit: str) -> float:
    return 1e-3 if (signal, unit) == ("payload", "g") else _TO_SI.get(unit, 1)
