"""World files: ours, which lie beside this one, and the user's. docs/worlds.md has the format."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

import tomlkit

from envs.errors import InputError, unknown
from envs.factors import FACTORS
from envs.factors.row import Factor
from envs.ground.config import GroundConfig, read_height_map
from envs.joints import PARTS
from envs.settings import locate, parse, read_toml, require_version, to_dict
from envs.world import World

WORLDS = Path(__file__).parent
FORMAT_VERSION = 2
_STEP_FOR_EDGES = 0.005
"""Seconds. In a longer physics step, a fast foot can pass through a ridge or a stair's edge."""


@dataclass(frozen=True)
class _WorldFile:
    """The values in its tables are checked once they lie over those of the world it extends."""

    extends: str | None = None
    without: tuple[str, ...] = ()
    physics_dt: Any = None
    factors: dict[str, Any] = field(default_factory=dict)
    noise: dict[str, Any] = field(default_factory=dict)
    events: tuple[Any, ...] = ()
    redraw_rate: Any = None
    command: Any = None
    fall: Any = None
    ground: dict[str, Any] | None = None
    cone: Literal["elliptic"] | None = None
    """It is the only cone, and files of format version 1 may name it."""
    smooth_joints: Any = None
    actuator: Any = None


def load_world(
    name_or_file: str | Path, task_factors: Sequence[Factor] = (), folder: Path = WORLDS
) -> World:
    """It may also name the `task_factors`, which our own worlds draw from their usual range.

    A bare name is that of a world in `folder`.
    """
    path = locate("world", name_or_file, folder, ".toml")
    return _load(path, tuple(task_factors), folder, heirs=())


def world_values(world: World) -> dict[str, Any]:
    """As a file holds them."""
    return {"format_version": FORMAT_VERSION} | to_dict(world)


def world_text(world: World) -> str:
    """A file for people to edit, with a line for each factor."""
    values = {key: value for key, value in world_values(world).items() if value != ()}
    values["factors"] = {name: _factor_line(draw) for name, draw in values["factors"].items()}
    return tomlkit.dumps(values)


def _factor_line(draw: dict[str, Any]) -> tomlkit.items.InlineTable:
    """Without the keys that reading it fills in."""
    line = tomlkit.inline_table()
    line.update(draw)
    for key in ("redraw", "shared", "coupled"):
        if not draw[key]:
            del line[key]
    if all(part in draw for part in PARTS):
        del line["range"]
    return line


def _load(
    path: Path, task_factors: tuple[Factor, ...], folder: Path, heirs: tuple[Path, ...]
) -> World:
    """`heirs` are the files that extend this one."""
    if path.resolve() in heirs:
        raise InputError(f"{path}: extends: it ends up extending itself")
    values = read_toml(path)
    if not values and path.parent != WORLDS:
        raise InputError(f'{path} is empty; for a world with no factors, write extends = "nominal"')
    version = values.pop("format_version", FORMAT_VERSION)
    require_version(version, FORMAT_VERSION, path)
    file = parse(_WorldFile, values, path)
    if file.without and file.extends is None:
        raise InputError(f"{path}: without: nothing is inherited, as the file has no extends")
    base = World()
    if file.extends is not None:
        try:
            parent = locate("world", file.extends, folder, ".toml", relative_to=path.parent)
        except InputError as error:
            raise InputError(f"{path}: extends: {error}") from error
        base = _load(parent, task_factors, folder, (*heirs, path.resolve()))
    for name in file.without:
        if name not in base.active:
            raise InputError(f"{path}: without: {unknown('inherited factor', name, base.active)}")

    inherited = to_dict(base)
    factors = {n: draw for n, draw in inherited["factors"].items() if n not in file.without}
    for name, draw in file.factors.items():
        factors[name] = _spelt_out(draw)
        if version == 1 and name in FACTORS and FACTORS[name].couple:  # There, it always was.
            factors[name] = {"coupled": True} | factors[name]
    if path.parent == WORLDS and factors:
        factors |= {own.name: {"range": own.range} for own in task_factors if own.range}
    events = [event for event in inherited["events"] if event["factor"] not in file.without]
    given = to_dict(replace(file, extends=None, cone=None))
    del given["without"]
    if file.ground is not None:
        ground = _read_ground(file.ground, path)
        given["ground"] = to_dict(ground)
        if ground.kind != "bumps" and file.physics_dt is None:
            given["physics_dt"] = min(base.physics_dt, _STEP_FOR_EDGES)
        if ground.kind == "map" and "terrain" not in file.factors:
            factors["terrain"] = {"range": [ground.relief, ground.relief]}
    combined = {
        "factors": factors,
        "noise": inherited["noise"] | file.noise,
        "events": [*events, *file.events],
        "task_factors": task_factors,
    }
    world = parse(World, inherited | given | combined, path)
    if (file.ground or {}).get("kind", "bumps") != "bumps" and "terrain" not in world.active:
        raise InputError(f"{path}: ground: it would be level; give its height as factors.terrain")
    return world


def _read_ground(table: dict[str, Any], path: Path) -> GroundConfig:
    """A map's heights become part of the world, so that a run does not depend on their file."""
    table = dict(table)
    if "file" in table:
        heights = read_height_map(path.parent / str(table.pop("file")))
        table = {"kind": "map", "heights": heights} | table
    return parse(GroundConfig, table, f"{path}: ground")


def _spelt_out(draw: Any) -> Any:
    """A factor's line may be just its range or its one value, or just those of each part."""
    if not isinstance(draw, dict):
        return {"range": _as_range(draw)}
    parts = {part: _as_range(draw[part]) for part in PARTS if part in draw}
    ends = [end for own in parts.values() for end in own if isinstance(end, int | float)]
    whole = {"range": [min(ends), max(ends)]} if len(parts) == len(PARTS) and ends else {}
    return whole | draw | parts


def _as_range(ends: Any) -> Any:
    return ends if isinstance(ends, list) else [ends, ends]
