"""What only the experimenter knows of a recording: the load, the floor, and how it ended."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated

import numpy as np
from pydantic import BeforeValidator, FiniteFloat

from envs.errors import InputError
from envs.settings import NonNegative, Positive, parse, read_toml
from rma.logs.label_files import find_label_files
from rma.logs.log import Log, Outcome, Signal


@dataclass(frozen=True)
class Labels:
    payload: FiniteFloat | None = None
    """What the robot carried, in kg."""
    friction: Positive | None = None
    """Of its feet on the floor."""
    push: tuple[FiniteFloat, FiniteFloat] | None = None
    """Forward and to the left, in N."""


@dataclass(frozen=True, kw_only=True)
class Interval(Labels):
    start: NonNegative
    """Seconds from the log's first row."""
    end: Positive

    def __post_init__(self) -> None:
        if self.end <= self.start:
            raise ValueError("end must come after start")


@dataclass(frozen=True)
class _LabelFile(Labels):
    outcome: Annotated[Outcome, BeforeValidator(lambda word: str(word).strip().lower())] | None = (
        None
    )
    note: str = ""
    intervals: tuple[Interval, ...] = ()


def with_trial(log: Log, path: Path) -> Log:
    """Adds what its label file says, and names any label file nearby that no log uses."""
    file, stray = find_label_files(path)
    expected = path / "trial.toml" if path.is_dir() else path.with_suffix(".trial.toml")
    log = log.warn(*(f"{each} is not used: this log's labels go in {expected}" for each in stray))
    if file is None:
        return log
    trial = parse(_LabelFile, read_toml(file), file)
    log = with_labels(log, trial)
    for interval in trial.intervals:
        log = with_labels(log, interval, interval.start, interval.end)
    return replace(
        log,
        outcome=trial.outcome or log.outcome,
        note=trial.note or log.note,
    )


def with_labels(log: Log, labels: Labels, start: float = 0, end: float = np.inf) -> Log:
    """A label is a signal like any other, with rows only where it is known."""
    time = log.signals["joint_pos"].time
    first = log.start + start
    last = log.start + end
    time = time[(time >= first) & (time <= last)]
    if len(time) < 2:
        raise InputError(f"{log.name} has no rows in the labelled {start:g} to {end:g} s")
    for name in vars(Labels()):
        value = getattr(labels, name)
        if value is not None:
            parts = [Signal(time, np.tile(np.float32(value), (len(time), 1)))]
            old = log.signals.get(name)
            if old:
                parts = [old.rows(old.time < first), *parts, old.rows(old.time > last)]
            log = log.having(**{name: Signal(*map(np.concatenate, zip(*parts, strict=True)))})
    return log
