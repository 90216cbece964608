"""Whether a student's read-outs followed the labels of one robot's trials."""

import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from rma.report.tables import Table

_LOAD_TOLERANCE = 1.0  # kg, or a quarter of the step if that is more.
_LEAST_FRICTION_RATIO = 1.5


class Reading(NamedTuple):
    """One trial's labels, and the mean of each read-out over it."""

    payload: float | None
    friction: float | None
    floor: str
    mean: Mapping[str, float]


@dataclass(frozen=True)
class ReadoutCheck:
    readout: str
    followed: bool | None
    """None if the trials cannot tell."""
    evidence: str
    labelled: float | None = None
    """The step between two conditions: kg for the payload, and a ratio for the friction."""
    read: float | None = None


def check_readouts(readings: Sequence[Reading], robot_mass: float) -> list[ReadoutCheck]:
    """Each check compares trials that differ only in its own label."""
    if not readings:
        return []
    checks = []
    if "payload" in readings[0].mean:
        checks += _payload(readings, robot_mass)
    if "friction" in readings[0].mean:
        checks += _friction(readings)
    return [
        *checks,
        ReadoutCheck("velocity", None, "a Go2 does not measure it; that takes motion capture"),
        ReadoutCheck(
            "the others", None, "trials do not label a push, the motors or the load's place"
        ),
    ]


def table(checks: Sequence[ReadoutCheck]) -> Table:
    words = {True: "followed", False: "DID NOT FOLLOW", None: "not tested"}
    rows = [[check.readout, words[check.followed], check.evidence] for check in checks]
    return Table("Did the read-outs follow the labels?", ["read-out", "verdict", ""], rows)


def _payload(readings: Sequence[Reading], robot_mass: float) -> list[ReadoutCheck]:
    """A student feels no torque, so a load and weaker calves make the legs sag alike.

    It splits the sag between the two read-outs. One robot's motors are the same in every trial,
    so the step is taken with the calves' strength held at its mean.
    """
    strength = np.mean([_calf_strength(reading) for reading in readings])

    def load(reading: Reading) -> float:
        weight = robot_mass + reading.mean["payload"]
        return float(weight * strength / _calf_strength(reading) - robot_mass)

    checks = []
    for floor in dict.fromkeys((reading.floor, reading.friction) for reading in readings):
        by_load: dict[float, list[Reading]] = {}
        for reading in readings:
            if (reading.floor, reading.friction) == floor and reading.payload is not None:
                by_load.setdefault(reading.payload, []).append(reading)
        for light, heavy in itertools.pairwise(sorted(by_load)):
            sides = by_load[light], by_load[heavy]
            read = np.diff([np.mean([*map(load, side)]) for side in sides]).item()
            alone = np.diff([_mean(side, "payload") for side in sides]).item()
            step = heavy - light
            evidence = (
                f"{step:g} kg more on {_floor(sides[0][0])} read as {read:.1f} kg at equal motor "
                f"strength ({alone:.1f} kg from the payload read-out alone)"
            )
            is_close = abs(read - step) <= max(_LOAD_TOLERANCE, step / 4)
            if step <= _LOAD_TOLERANCE:  # A read-out that never moved would pass.
                checks.append(ReadoutCheck("payload", None, f"too small a step: {evidence}"))
            else:
                checks.append(ReadoutCheck("payload", is_close, evidence, step, read))
    return checks or [ReadoutCheck("payload", None, "no floor has trials with two labelled loads")]


def _friction(readings: Sequence[Reading]) -> list[ReadoutCheck]:
    """A floor that grips shows only that it has enough friction, so half of the ratio will do."""
    checks = []
    for payload in dict.fromkeys(reading.payload for reading in readings):
        by_floor: dict[tuple[float, str], list[Reading]] = {}
        for reading in readings:
            if reading.payload == payload:
                by_floor.setdefault((reading.friction or 0, reading.floor), []).append(reading)
        for first, second in itertools.pairwise(sorted(by_floor)):
            sides = by_floor[first], by_floor[second]
            low, high = (_mean(side, "friction") for side in sides)
            load = "" if payload is None else f"with {payload:g} kg, "
            evidence = (
                f"{load}{low:.2f} on {_floor(sides[0][0])} and {high:.2f} on {_floor(sides[1][0])}"
            )
            if not first[0]:
                checks.append(ReadoutCheck("friction", None, f"none was measured; {evidence}"))
            elif (labelled := second[0] / first[0]) < _LEAST_FRICTION_RATIO:
                checks.append(ReadoutCheck("friction", None, f"too small a step: {evidence}"))
            else:
                followed = math.sqrt(labelled) <= high / low <= labelled**2
                evidence += f", labelled {first[0]:.2g} and {second[0]:.2g}"
                checks.append(ReadoutCheck("friction", followed, evidence, labelled, high / low))
    return checks or [ReadoutCheck("friction", None, "no load has trials on two floors")]


def _calf_strength(reading: Reading) -> float:
    calves = [
        value
        for name, value in reading.mean.items()
        if name.startswith("motor_strength") and name.endswith("calf")
    ]
    return float(np.mean(calves)) if calves else 1.0


def _mean(readings: Sequence[Reading], name: str) -> float:
    return float(np.mean([reading.mean[name] for reading in readings]))


def _floor(reading: Reading) -> str:
    return reading.floor or "the floor"
