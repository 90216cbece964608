"""A file of trials: commands or a chirp, repeats, and labels. docs/deployment.md has the format."""

import itertools
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, NamedTuple

import numpy as np
from annotated_types import Ge, Le, MinLen
from pydantic import AfterValidator, FiniteFloat

from envs.errors import InputError
from envs.joints import JOINTS
from envs.settings import NonNegative, Positive, locate, parse, read_toml
from envs.text_files import read_text

SHIPPED = Path(__file__).with_name("trials")
LONGEST = 600.0
CHIRP_DT = 0.02
_FASTEST_CHIRP = 10.0  # rad/s

Commands = tuple[tuple[Positive, FiniteFloat, FiniteFloat, FiniteFloat], ...]
Repeats = Annotated[int, Ge(1), Le(100)]


def _as_file_name(name: str) -> str:
    if not re.fullmatch(r"\w[\w-]{0,79}", name):
        example = "-".join(re.findall(r"\w+", name))[:80] or "wet-tiles"
        raise ValueError(
            "it names the trial's log files, so it takes up to 80 letters, digits, '_' and '-', "
            f"and no spaces; write {example!r}"
        )
    return name


@dataclass(frozen=True)
class Entry:
    name: Annotated[str, AfterValidator(_as_file_name)]
    commands: Commands = ()
    """Seconds, forward and sideways speed, and yaw rate. By default, the file's."""
    chirp: str | None = None
    """In place of commands: a file from rma excite, as a path from this one."""
    repeats: Repeats | None = None
    payload: NonNegative | None = None
    floor: str = ""
    friction: Positive | None = None
    """Only if it was measured."""
    simulated_friction: Positive | None = None
    """What the simulated robot meets on this floor."""


@dataclass(frozen=True)
class _File:
    trials: Annotated[tuple[Entry, ...], MinLen(1)]
    commands: Commands = ()
    repeats: Repeats = 1


class Trial(NamedTuple):
    """With neither commands nor a chirp, the sticks drive until the operator ends it."""

    name: str
    entry: Entry
    commands: Commands = ()
    chirp: np.ndarray | None = None

    @property
    def setup(self) -> tuple[object, ...]:
        return self.entry.payload, self.entry.floor, self.chirp is None

    def command_at(self, time: float) -> np.ndarray | None:
        """None once it is over."""
        ends = np.cumsum([seconds for seconds, *_ in self.commands])
        row = np.searchsorted(ends, time + 1e-6)
        return np.array(self.commands[row][1:]) if row < len(ends) else None

    def __str__(self) -> str:
        load = f"{self.entry.payload:g} kg" if self.entry.payload is not None else ""
        place = "HUNG UP, feet clear" if self.chirp is not None else self.entry.floor
        return ", ".join(filter(None, [self.name, load, place]))


def load_trials(name_or_file: str | Path) -> list[Trial]:
    path = locate("file of trials", name_or_file, SHIPPED, ".toml")
    file, trials = parse(_File, read_toml(path), path), []
    if len({entry.name.casefold() for entry in file.trials}) < len(file.trials):
        raise InputError(f"{path}: two trials have the same name")
    for entry in file.trials:
        commands = entry.commands or (() if entry.chirp else file.commands)
        if bool(commands) == bool(entry.chirp):
            raise InputError(f"{path}: {entry.name} must have either commands or a chirp")
        if sum(seconds for seconds, *_ in commands) > LONGEST:
            raise InputError(f"{path}: {entry.name} may last {LONGEST:g} s at most")
        chirp = _read_chirp(path.parent / entry.chirp) if entry.chirp else None
        for repeat in range(1, (entry.repeats or file.repeats) + 1):
            trials.append(Trial(f"{entry.name}-{repeat}", entry, commands, chirp))
    return trials


def require_gentle(chirp: np.ndarray, home: np.ndarray, name: str) -> None:
    if np.abs(np.diff(chirp, axis=0, prepend=home[None])).max() > _FASTEST_CHIRP * CHIRP_DT:
        raise InputError(
            f"{name}: a chirp must start from the policy's home pose, and move no faster than "
            f"{_FASTEST_CHIRP:g} rad/s"
        )


def _read_chirp(path: Path) -> np.ndarray:
    """Our readers of logs need libraries that a robot's computer goes without."""
    columns = ["time", *(f"{joint}_target".lower() for joint in JOINTS)]
    text = read_text(path).lower()
    if ";" in text or "\t" in text:  # Then a comma can only be a decimal mark.
        text = text.replace(",", ".")
    cells = (re.findall(r'[^\s,;"]+', line) for line in text.splitlines())
    lines = [(number, row) for number, row in enumerate(cells, start=1) if row]
    lines = [*itertools.dropwhile(lambda line: not set(columns) <= set(line[1]), lines)]
    if len(lines) < 3:
        raise InputError(
            f"{path} is not a chirp as rma excite writes one: a header of time and "
            f"{JOINTS[0]}_target to {JOINTS[-1]}_target, then rows of numbers"
        )
    header = lines[0][1]
    rows = np.empty((len(lines) - 1, len(columns)))
    for index, (number, row) in enumerate(lines[1:]):
        if len(row) != len(header):
            raise InputError(f"{path}, line {number}: {len(row)} values for {len(header)} columns")
        try:
            rows[index] = [float(row[header.index(name)]) for name in columns]
        except ValueError as error:
            raise InputError(f"{path}, line {number}: {error}") from error
    regular = np.allclose(np.diff(rows[:, 0]), CHIRP_DT, atol=1e-4)
    if not (regular and np.isfinite(rows).all() and len(rows) * CHIRP_DT <= LONGEST):
        raise InputError(
            f"{path} must have finite rows {CHIRP_DT} s apart, for {LONGEST:g} s or less"
        )
    return rows[:, 1:]
