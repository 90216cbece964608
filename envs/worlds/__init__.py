"""World files: ours, which lie beside this one, and the user's. docs/worlds.md has the format."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import tomlkit

from envs.errors import InputError, unknown
from envs.factors.row import Factor
from envs.joints import PARTS
from envs.settings import locate, parse, read_versioned_toml, to_dict
from envs.world import World

WORLDS = Path(__file__).parent
FORMAT_VERSION = 1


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
    cone: Any = None
    actuator: Any = None


def load_world(name_or_file: str | Path, task_factors: Sequence[Factor] = ()) -> World:
    """It may also name the `task_factors`, which our own worlds draw from their usual range."""
    return _load(locate("world", name_or_file, WORLDS, ".toml"), tuple(task_factors), heirs=())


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
    if not draw["redraw"]:
        del line["redraw"]
    if all(part in draw for part in PARTS):
        del line["range"]
    return line


def _load(path: Path, task_factors: tuple[Factor, ...], heirs: tuple[Path, ...]) -> World:
    """`heirs` are the files that extend this one."""
    if path.resolve() in heirs:
        raise InputError(f"{path}: extends: it ends up extending itself")
    file = parse(_WorldFile, read_versioned_toml(path, FORMAT_VERSION), path)
    base = World()
    if file.extends is not None:
        try:
            parent = locate("world", file.extends, WORLDS, ".toml", relative_to=path.parent)
        except InputError as error:
            raise InputError(f"{path}: extends: {error}") from error
        base = _load(parent, task_factors, (*heirs, path.resolve()))
    for name in file.without:
        if name not in base.active:
            raise InputError(f"{path}: without: {unknown('inherited factor', name, base.active)}")

    inherited = to_dict(base)
    factors = {n: draw for n, draw in inherited["factors"].items() if n not in file.without}
    factors |= {name: _spelt_out(draw) for name, draw in file.factors.items()}
    if path.parent == WORLDS and factors:
        factors |= {own.name: {"range": own.range} for own in task_factors if own.range}
    events = [event for event in inherited["events"] if event["factor"] not in file.without]
    given = {
        key: value for key, value in to_dict(file).items() if key not in ("extends", "without")
    }
    combined = {
        "factors": factors,
        "noise": inherited["noise"] | file.noise,
        "events": [*events, *file.events],
        "task_factors": task_factors,
    }
    return parse(World, inherited | given | combined, path)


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
