"""A layout says which file and columns hold each signal. docs/logs.md gives the format."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from annotated_types import Ge, MinLen
from pydantic import FiniteFloat

from envs.errors import unknown
from envs.settings import Positive, locate, parse, read_toml

LAYOUTS = Path(__file__).parent / "layouts"
SIGNAL_SIZES = {
    "joint_pos": 12,
    "joint_vel": 12,
    "torque": 12,
    "applied_target": 12,
    "quat": 4,
    "gyro": 3,
    "accel": 3,
    "command": 3,
    "mocap_pos": 3,
    "mocap_quat": 4,
}


@dataclass(frozen=True)
class Stream:
    files: Annotated[tuple[str, ...], MinLen(1)]
    """The names that its file may have. It is optional."""
    columns: dict[str, Annotated[int, Ge(1)]]
    """Each signal's first column. Column 0 is time."""

    def __post_init__(self) -> None:
        for name in self.columns:
            if name not in SIGNAL_SIZES:
                raise unknown("signal", name, SIGNAL_SIZES)


@dataclass(frozen=True)
class Mocap:
    metres_per_unit: Positive = 1.0
    ahead: FiniteFloat = 0.0
    """Of the tracked point from the trunk's origin, in metres."""
    pitch: FiniteFloat = 0.0
    """Of the tracked frame from the trunk's, in radians."""


@dataclass(frozen=True)
class Layout:
    streams: Annotated[tuple[Stream, ...], MinLen(1)]
    gains: tuple[Positive, Positive] | None = None
    mocap: Mocap = Mocap()


def load_layout(name_or_file: str | Path) -> Layout:
    path = locate("layout", name_or_file, LAYOUTS, ".toml")
    return parse(Layout, read_toml(path), path)
