"""A file or a folder, to a `Log`."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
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
from rma.logs.log import MAX_HOURS, Log, Signal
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
        _require_recorded_gains(log, plan)
        unused = replace(plan, gains=None, strict=True) != Layout()
        log = replace(log, gains=plan.gains or log.gains).warn(
            *["of its layout only the gains are used, as it is in our own format"] * unused
        )
        plan = Layout(gains=plan.gains, strict=plan.strict)
    else:
        log = _parse(path, plan, rate or plan.rate)
    if "joint_pos" not in log.signals:
        raise InputError(
            f"{path} has no joint_pos: no columns are named like {JOINTS[0]}_q or q0, and no "
            "layout gives them. rma logs inspect LOG --draft FILE writes a layout to fill in"
        )
    log = checks.in_si_units(replace(log, strict=plan.strict), stated=plan.units.keys())
    parsed = log.signals["joint_pos"]
    log = checks.reconciled(checks.cleaned(log), plan)
    return parsed, with_trial(_with_first_row(log, parsed.time), path)


def _require_recorded_gains(log: Log, plan: Layout) -> None:
    """Our runner and simulator record the gains that they set, so a layout cannot know better."""
    if plan.strict and log.is_ours and log.gains and plan.gains not in (None, log.gains):
        raise InputError(
            f"{log.name} was recorded with gains of {log.gains}, not the layout's {plan.gains}. "
            "Leave them out of the layout, or put strict = false there"
        )


def _with_first_row(log: Log, stamps: np.ndarray) -> Log:
    """A stamp from before the clock was set, which lies hours away, does not count."""
    earlier = stamps[(stamps < log.start) & (stamps > log.start - MAX_HOURS * 3600)]
    return replace(log, first_row=float(earlier[0])) if len(earlier) else log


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


def tables_of(file: Path, log: Path, plan: Layout) -> Iterator[tuple[Table, bool]]:
    """Each table in one of the log's files, and whether it is the log's only one."""
    tables = [table for table in read_tables(file) if not is_named(table, plan.ignore)]
    alone = _own_and_other_files(log, plan)[0] == [file] and len(tables) == 1
    if not alone and not all(stream.files for stream in plan.streams):
        raise InputError(f"{log} has several streams, so each in its layout needs its files")
    while tables:
        yield tables.pop(0), alone


def _own_and_other_files(log: Path, plan: Layout) -> tuple[list[Path], list[Path]]:
    """The others lie beside the files that the layout names, or are a MATLAB workspace."""
    ignored = {name.casefold() for name in plan.ignore}
    files = [file for file in files_of(log) if file.name.casefold() not in ignored]
    listed = {name.casefold() for stream in plan.streams for name in stream.files}
    own = [file for file in files if file.name.casefold() in listed]
    own = own or [file for file in files if file.suffix.lower() != ".mat"] or files
    return own, [file for file in files if file not in own]


@dataclass
class _Parsed:
    """What has been taken from a log's tables so far."""

    rate: float | None
    signals: dict[str, Signal] = field(default_factory=dict)
    sources: dict[str, str] = field(default_factory=dict)
    assumed: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def add(self, table: Table, found: Assignment) -> None:
        self.warnings += [*table.warnings, *found.warnings]
        if not found.columns:
            self.warnings.append(f"{table.name} is not used: {found.why_unused}")
            return
        for name in found.columns:
            if name in self.sources:
                raise InputError(
                    f"both {self.sources[name]} and {table.name} hold {name}; read them one at a "
                    "time, or list one under ignore in a layout"
                )
        unit = found.units.get("time")
        joints = self.signals.get("joint_pos")
        if not unit and found.time is not None and _is_sparse(found) and joints:
            unit = unit_near(table.columns[found.time], np.nanmedian(joints.time))
        time, remarks = seconds(table, found.time, unit, self.rate)
        self.assumed += found.assumed + remarks
        for name, indices in found.columns.items():
            values = np.zeros((len(time), len(ENTRIES[name])), np.float32)
            for entry, index in enumerate(indices):
                values[:, entry] = table.columns[index] * _to_si(name, found.units.get(name, "si"))
            self.signals[name] = Signal(time, values)
            self.sources[name] = table.name


def _parse(path: Path, plan: Layout, rate: float | None) -> Log:
    parsed = _Parsed(rate, assumed=list(plan.assumed))
    own, others = _own_and_other_files(path, plan)
    sparse = []  # Their rate says nothing of their time's unit, so they wait for the joints'.
    for file in own:
        for table, alone in tables_of(file, path, plan):
            found = assign(table, plan, alone)
            if _is_sparse(found):
                sparse.append((table, found))
            else:
                parsed.add(table, found)
    for table, found in sparse:
        parsed.add(table, found)
    for file in others:
        try:
            for table, alone in tables_of(file, path, plan):
                parsed.add(table, assign(table, plan, alone))
        except InputError as error:  # It may have nothing to do with the log.
            parsed.warnings.append(f"{file.name} is not used: {error}")
    if "velocity" in parsed.signals:
        parsed.assumed.append("the true velocity is in the robot's heading frame, not the room's")
    name = path.resolve().name if path.is_dir() else path.stem
    said = tuple(dict.fromkeys(parsed.assumed))
    return Log(name, parsed.signals, gains=plan.gains, assumed=said).warn(*parsed.warnings)


def _is_sparse(found: Assignment) -> bool:
    return bool(found.columns) and found.columns.keys() <= {
        "command",
        "payload",
        "friction",
        "push",
    }


def _to_si(signal: str, unit: str) -> float:
    return 1e-3 if (signal, unit) == ("payload", "g") else _TO_SI.get(unit, 1)
