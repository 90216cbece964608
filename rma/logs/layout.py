"""A layout says what a log's names do not. docs/logs.md gives the format."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Literal

from annotated_types import Ge
from pydantic import FiniteFloat

from envs.errors import unknown
from envs.joints import JOINTS, LEGS
from envs.settings import NonNegative, Positive, locate, parse, read_versioned_toml

LAYOUTS = Path(__file__).parent / "layouts"
FORMAT_VERSION = 1
ENTRIES: dict[str, tuple[str, ...]] = {
    **dict.fromkeys(("joint_pos", "joint_vel", "torque", "applied_target"), JOINTS),
    **dict.fromkeys(("target_vel", "feedforward", "kp", "kd"), JOINTS),
    **dict.fromkeys(("quat", "mocap_quat", "odometry_quat"), tuple("wxyz")),
    **dict.fromkeys(("rpy", "gyro", "accel", "command"), tuple("xyz")),
    **dict.fromkeys(("mocap_pos", "odometry_vel", "velocity"), tuple("xyz")),
    "foot_force": LEGS,
    "push": tuple("xy"),
    "friction": ("",),
    "payload": ("",),
}
"""Each signal's entries, in our order."""

Column = Annotated[int, Ge(0)] | str
Unit = Literal["s", "ms", "us", "ns", "steps", "rad", "deg", "m", "mm", "g", "si"]


@dataclass(frozen=True)
class Stream:
    columns: dict[str, Column | tuple[Column, ...]]
    """For each signal its first column, the name of its array, or all its columns."""
    files: tuple[str, ...] = ()
    """The names that its file, topic or group may have. Without any, it is the log's only one."""
    time: Column | None = None
    """By default the column that is named as time, or column 0 where there are no names."""

    def __post_init__(self) -> None:
        for name, place in self.columns.items():
            if name not in ENTRIES:
                raise unknown("signal", name, ENTRIES)
            if isinstance(place, tuple) and len(place) != len(ENTRIES[name]):
                raise ValueError(f"{name} takes {len(ENTRIES[name])} columns, not {len(place)}")


@dataclass(frozen=True)
class Mocap:
    ahead: FiniteFloat = 0.0
    """Of the tracked point from the trunk's origin, in metres."""
    pitch: FiniteFloat = 0.0
    """Of the tracked frame from the trunk's, in radians."""


@dataclass(frozen=True)
class Layout:
    streams: tuple[Stream, ...] = ()
    """They add to what names give, and take its place where the two differ."""
    ignore: tuple[str, ...] = ()
    """Files, topics, groups or columns to leave out."""
    legs: tuple[str, ...] | None = None
    """The order of joints that are numbered, or given by position."""
    quat: Literal["wxyz", "xyzw"] | None = None
    units: dict[str, Unit] = field(default_factory=dict)
    rate: Positive | None = None
    gains: tuple[Positive, NonNegative] | None = None
    mocap: Mocap | None = None
    assumed: tuple[str, ...] = ()
    """What its author could not confirm. Every report on the log repeats it."""

    def __post_init__(self) -> None:
        if self.legs is not None and sorted(self.legs) != sorted(LEGS):
            raise ValueError(f"legs must be {', '.join(LEGS)} in some order")
        for name in self.units.keys() - {"time", *ENTRIES}:
            raise unknown("signal in units", name, ["time", *ENTRIES])


def load_layout(name_or_file: str | Path) -> Layout:
    path = locate("layout", name_or_file, LAYOUTS, ".toml")
    return parse(Layout, read_versioned_toml(path, FORMAT_VERSION), path)
