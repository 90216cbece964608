"""What there is to train on: worlds, factors and robots."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from envs.config import RobotOverrides, TaskConfig
from envs.errors import InputError
from envs.joints import LEGS
from envs.robot import Robot
from envs.robots import load_robot_with_notes
from envs.settings import override, to_dict
from envs.tasks.factor_task import FactorTask
from envs.tasks.task import Setup
from envs.tasks.walk.task import WalkTask
from envs.world import World
from rma.report.tables import Table
from rma.runs.user_files import TASK, load_task


@dataclass(frozen=True)
class WorldSummary:
    physics_dt: float
    ranges: dict[str, tuple[float, float]]
    events: list[dict[str, Any]]


@dataclass(frozen=True)
class Worlds:
    robot: str
    worlds: dict[str, WorldSummary]
    factors: dict[str, tuple[str, str]]
    """The unit of each, and what it is."""

    def __str__(self) -> str:
        parts: list[object] = []
        for name, world in self.worlds.items():
            rows = [
                [factor, f"{low:.4g}", f"{high:.4g}", *self.factors[factor]]
                for factor, (low, high) in world.ranges.items()
            ]
            title = f"{name}, for {self.robot}: physics steps of {1000 * world.physics_dt:g} ms"
            header = ["factor", "from", "to", "unit", "what it is"]
            table = Table(title, header, rows) if rows else f"{title}, and no factor is drawn"
            parts.append("\n".join([str(table), *map(_event_line, world.events)]))
        return "\n\n".join(map(str, parts))


@dataclass(frozen=True)
class RobotSummary:
    robot: str
    mass: float
    height: float
    foot_radius: float
    kp: float
    kd: float
    home: list[float]
    max_torque: list[float]
    max_speed: list[float]
    notes: list[str]

    def __str__(self) -> str:
        title = (
            f"{self.robot}: {self.mass:.2f} kg, standing {self.height:.3f} m high on feet of "
            f"radius {self.foot_radius:.3f} m, kp {self.kp:.3g}, kd {self.kd:.3g}"
        )
        columns = np.reshape([self.home, self.max_torque, self.max_speed], (3, 4, 3))
        rows = [
            [leg, *(" ".join(f"{value:.4g}" for value in column[i]) for column in columns)]
            for i, leg in enumerate(LEGS)
        ]
        header = ["hip thigh calf", "home, rad", "max torque, N·m", "max speed, rad/s"]
        return "\n".join([str(Table(title, header, rows)), *self.notes])


def describe_worlds(
    worlds: Sequence[str | Path] = (), robot: str | Path = "go2", task: str = "walk"
) -> Worlds:
    """The ranges that this robot meets in these worlds, or in all that are shipped."""
    loaded = load_task(Setup(TaskConfig(name=TASK.locate(task)), str(robot)))
    if not isinstance(loaded, FactorTask):
        raise InputError(f"this is only for quadrupeds and built-in tasks, and the task is {task}")
    names = [str(world) for world in worlds] or loaded.world_names
    summaries = {name: _summary(loaded.fitted(loaded.load_world(name))) for name in names}
    factors = {name: (row.unit, row.about) for name, row in loaded.world.table.items()}
    return Worlds(str(robot) if isinstance(loaded, WalkTask) else task, summaries, factors)


def describe_robot(robot: str | Path, overrides: RobotOverrides = RobotOverrides()) -> RobotSummary:
    """What training would take this robot to be."""
    checked = override(overrides, {}, "overrides")
    return summarise_robot(str(robot), *load_robot_with_notes(robot, checked))


def summarise_robot(name: str, robot: Robot, notes: list[str]) -> RobotSummary:
    figures = robot.mass, robot.height, robot.foot_radius, robot.kp, robot.kd
    home, torque, speed = (
        values.astype(float).round(5).tolist()
        for values in (robot.home, robot.max_torque, robot.max_speed)
    )
    return RobotSummary(name, *figures, home, torque, speed, notes)


def _summary(world: World) -> WorldSummary:
    ranges = {name: world.bounds[name] for name in world.active if name in world.factors}
    return WorldSummary(world.physics_dt, ranges, [to_dict(event) for event in world.events])


def _event_line(event: dict[str, Any]) -> str:
    joints = f" of {', '.join(event['joints'])}" if "joints" in event else ""
    ramp = f", over {event['over']:g} s" if event["over"] else ""
    return f"at {event['at']:g} s, {event['factor']}{joints} becomes {event['value']}{ramp}"
