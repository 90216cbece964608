"""A layout says what a log's names do not. docs/logs.md gives the format."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
from annotated_types import Ge
from pydantic import FiniteFloat
from scipy.spatial.transform import Rotation

from envs.errors import unknown
from envs.joints import JOINTS, LEGS, PARTS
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
_SIGNED = {"joints": JOINTS, **ENTRIES}

Column = Annotated[int, Ge(0)] | str
Sign = Literal[1, -1]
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
class Imu:
    """How it is turned on the trunk, in radians, as a URDF's rpy says it."""

    roll: FiniteFloat = 0.0
    pitch: FiniteFloat = 0.0
    yaw: FiniteFloat = 0.0
    delay: FiniteFloat = 0.0
    """Seconds by which its stamps are later than the joints'."""

    def __post_init__(self) -> None:
        if max(map(abs, self.angles)) > 2 * np.pi:
            raise ValueError("roll, pitch and yaw are in radians, so 90° is 1.5708")
        if abs(self.delay) > 10:
            raise ValueError("delay is in seconds, so 40 ms is 0.04")

    @property
    def angles(self) -> tuple[float, float, float]:
        return self.roll, self.pitch, self.yaw

    @property
    def rotation(self) -> Rotation:
        """From the IMU's frame to the trunk's."""
        return Rotation.from_euler("xyz", self.angles)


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
    relabel: tuple[str, ...] = ()
    """What the legs that are read as FR, FL, RR, RL really are. Or the same for the 12 joints."""
    signs: dict[str, Sign | tuple[Sign, ...]] = field(default_factory=dict)
    """For a signal, or for all of the `joints`' at once. They apply after `relabel`."""
    imu: Imu = Imu()
    strict: bool = True
    """If false, signals that contradict each other leave a warning, and are read as they are."""

    def __post_init__(self) -> None:
        if self.legs is not None and sorted(self.legs) != sorted(LEGS):
            raise ValueError(f"legs must be {', '.join(LEGS)} in some order")
        for name in self.units.keys() - {"time", *ENTRIES}:
            raise unknown("signal in units", name, ["time", *ENTRIES])
        if sorted(self.relabel) not in ([], sorted(LEGS), sorted(JOINTS)):
            raise ValueError(
                f"relabel must be {', '.join(LEGS)} in some order, or all 12 joints, as {JOINTS[0]}"
            )
        for name, signs in self.signs.items():
            if name not in _SIGNED:
                raise unknown("signal in signs", name, _SIGNED)
            sizes = (3, 12) if _SIGNED[name] == JOINTS else (len(_SIGNED[name]),)
            if isinstance(signs, tuple) and len(signs) not in sizes:
                counts = " or ".join(map(str, sizes))
                raise ValueError(f"signs.{name} takes one sign, or {counts}, not {len(signs)}")

    def signs_of(self, name: str) -> np.ndarray:
        """One for each of the signal's entries."""
        return np.resize(self.signs.get(name, 1), len(_SIGNED[name]))

    @property
    def true_joints(self) -> np.ndarray:
        """(12,): the index of the joint that each one really is."""
        names = self.relabel or LEGS
        if len(names) == len(LEGS):
            names = tuple(f"{leg}_{part}" for leg in names for part in PARTS)
        return np.array([JOINTS.index(name) for name in names])


def load_layout(name_or_file: str | Path) -> Layout:
    path = locate("layout", name_or_file, LAYOUTS, ".toml")
    return parse(Layout, read_versioned_toml(path, FORMAT_VERSION), path)
