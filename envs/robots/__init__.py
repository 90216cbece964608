"""Robot files: ours, which lie beside this one, and any other 12-joint quadruped's."""

import re
from pathlib import Path

from envs.config import RobotOverrides
from envs.errors import InputError
from envs.robot import Robot, read_robot
from envs.robots.anatomy import find_anatomy
from envs.robots.motors import find_motors
from envs.robots.rebuild import rebuild
from envs.robots.shapes import add_missing_shapes
from envs.robots.source import read_source
from envs.robots.stance import pose
from envs.settings import locate

ROBOTS = Path(__file__).parent


def load_robot(name_or_file: str | Path, overrides: RobotOverrides = RobotOverrides()) -> Robot:
    return load_robot_with_notes(name_or_file, overrides)[0]


def load_robot_with_notes(
    name_or_file: str | Path, overrides: RobotOverrides
) -> tuple[Robot, list[str]]:
    """The robot in our form, and what was worked out or assumed on the way there."""
    path = locate("robot", name_or_file, ROBOTS, ".xml")
    if path.parent == ROBOTS and overrides == RobotOverrides():
        return load_stored_robot(path), []
    try:
        source = read_source(path)
        anatomy = find_anatomy(source, overrides)
        motors = find_motors(source, anatomy, overrides)
        spec = rebuild(source, anatomy, motors)
        repairs = [*source.repairs, *motors.repairs, *add_missing_shapes(spec, anatomy)]
        robot, notes = pose(spec, source, anatomy, overrides)
    except ValueError as error:
        raise InputError(f"{path} does not fit: {' '.join(str(error).split())}") from error
    repairs = [f"repaired: {repair}" for repair in repairs]
    return robot, [*anatomy.notes, *notes, *repairs, *motors.notes, *source.notes]


def as_given(mjcf: str) -> str:
    """A robot in our form, less its height and stand-in shapes, which vary with our version."""
    mjcf = re.sub(r'\s*<geom name="\w+_stand_in"[^>]*>', "", mjcf)
    return re.sub(r'(<key name="home" qpos="\S+ \S+) \S+', r"\1", mjcf)


def load_stored_robot(path: Path) -> Robot:
    """A file that is in our form already, such as a run's copy, is taken as it is."""
    try:
        return read_robot(path.read_text(encoding="utf-8-sig"))
    except (KeyError, ValueError) as error:
        raise InputError(f"{path} is damaged: {error}") from error
