"""A study's file: what it may hold, and the settings of each cell that it asks for."""

import itertools
import math
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

from annotated_types import MinLen
from pydantic import FiniteFloat

from envs.errors import InputError, unknown
from envs.settings import merge, override, parse, read_toml
from rma.config import Count, Episodes, EvalConfig, Names, Selection, StudentConfig, TeacherConfig
from rma.recipes import recipe_values

DEFAULT_SCALE = "cpu"
MAX_CELLS = 1000
SIZE = "teacher.latent_dim"
_TASK_KEYS = ("teacher.task", "teacher.task.name")
Policy = Literal["teacher", "student", "no-adapt", "first-estimate", "awr"]


@dataclass(frozen=True)
class Scoring:
    worlds: Names = ("test",)
    policies: tuple[Policy, ...] = ("teacher", "student", "no-adapt")
    extras: tuple[Literal["budget", "sweeps", "adaptation", "knock-out", "meaning"], ...] = ()
    extra_episodes: Episodes = 100
    sweeps: dict[str, Annotated[tuple[FiniteFloat, ...], MinLen(1)]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if not self.policies and not self.extras:
            raise ValueError("name a policy or an extra to score")
        if "sweeps" in self.extras and not self.sweeps:
            raise ValueError("the extra sweeps needs a table of factors and values, score.sweeps")


@dataclass(frozen=True)
class Settings:
    teacher: TeacherConfig = TeacherConfig()
    student: StudentConfig = StudentConfig()
    eval: EvalConfig = EvalConfig()


@dataclass(frozen=True)
class Arm(Settings):
    grid: dict[str, Any] = field(default_factory=dict)
    total_steps: Count | None = None
    score: Scoring = Scoring()


@dataclass(frozen=True)
class StudyFile(Arm):
    label: str = ""
    report: Literal["overview", "paper", "latent"] = "overview"
    arms: dict[str, dict[str, Any]] = field(default_factory=dict)
    scales: dict[str, dict[str, Any]] = field(default_factory=dict)


class Pick(NamedTuple):
    labels: dict[str, Any]
    """Its arm, as `method`, and its value of each of the grid's keys but for the seed."""
    settings: Settings
    arm: Arm


def read_plan(file: Path, scale: str, only: Selection) -> tuple[StudyFile, list[str], list[Pick]]:
    """The file at this scale, the names of all its labels, and the cells that are selected."""
    values = _with_parent(file)
    scales = {DEFAULT_SCALE: dict[str, Any]()} | parse(StudyFile, values, file).scales
    if scale not in scales:
        raise unknown("scale", scale, scales)
    values = _laid_over(values, scales[scale])
    study = parse(StudyFile, values, f"{file}, {scale}")
    shared = {key: value for key, value in values.items() if key in Arm.__dataclass_fields__}
    arms = {
        name: parse(Arm, _over_recipe(_laid_over(shared, own)), f"{file}: arms.{name}")
        for name, own in (study.arms or {"": {}}).items()
    }
    keys = (key for arm in arms.values() for key in arm.grid if key not in ("seed", "teacher.seed"))
    varied = list(dict.fromkeys(keys))
    if study.arms:
        varied.insert(0, "method")
    _require_fit(study.report, varied, arms.values(), file)
    grids = _selected({name: arm.grid for name, arm in arms.items()}, only, file)
    for grid in grids.values():
        _check(grid, file)
    if sum(math.prod(map(len, grid.values())) for grid in grids.values()) > MAX_CELLS:
        raise InputError(f"{file}: grid: it has more than {MAX_CELLS:,} cells")

    picks = []
    for name, grid in grids.items():
        arm = arms[name]
        for chosen in itertools.product(*grid.values()):
            pick = dict(zip(grid, chosen, strict=True))
            labels = {key: (pick | {"method": name}).get(key, "") for key in varied}
            picks.append(
                Pick(labels, _with(Settings(arm.teacher, arm.student, arm.eval), pick, file), arm)
            )
    # A seed at a time, so that a study that is cut short has every arm.
    return study, varied, sorted(picks, key=lambda pick: pick.settings.teacher.seed)


def flat(table: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """TOML reads a dotted key as nested tables, unless it is in quotes."""
    for key, value in table.items():
        if isinstance(value, dict):
            yield from flat(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


def _with_parent(file: Path) -> dict[str, Any]:
    values = read_toml(file)
    if not values:
        raise InputError(f"{file} is empty; docs/studies.md says what a study holds")
    name = values.pop("extends", None)
    if name is None:
        return values
    parent = file.parent / str(name)
    inherited = read_toml(parent) if parent.parent == file.parent else None
    if inherited is None or "extends" in inherited:
        raise InputError(f"{file}: extends: name a study beside it that extends no other")
    for each, path in ((inherited, parent), (values, file)):
        if not isinstance(each.get("grid", {}), dict):
            raise InputError(f"{path}: grid: give a table of lists")
    return _laid_over(inherited, values)


def _laid_over(base: Mapping[str, Any], over: Mapping[str, Any]) -> dict[str, Any]:
    """A setting that `over` fixes leaves the grid, whose keys come out flat."""
    if not isinstance(over.get("grid", {}), dict):
        return merge(base, over)  # For `parse` to refuse.
    fixed = dict(flat(over))
    grid = {key: choices for key, choices in flat(base.get("grid", {})) if key not in fixed}
    return merge(base, over) | {"grid": grid | dict(flat(over.get("grid", {})))}


def _over_recipe(arm: dict[str, Any]) -> dict[str, Any]:
    """What a study leaves out is as its task's recipe has it."""
    given = dict(flat(arm))
    task = next((str(given[key]) for key in _TASK_KEYS if key in given), "")
    return merge(recipe_values(task), arm)


def _require_fit(report: str, varied: list[str], arms: Collection[Arm], file: Path) -> None:
    """These two reports take whatever else differs between an arm's rows for its seeds."""
    worlds = {world for arm in arms for world in arm.score.worlds}
    several = any(len(arm.score.policies) > 1 for arm in arms)
    if report == "paper" and (varied != ["method"] or len(worlds) > 1 or several):
        needs = "arms of one policy each, one world to score in, and a grid of seeds alone"
    elif report == "latent" and (varied not in (["method"], ["method", SIZE]) or len(worlds) > 1):
        needs = "arms, one world to score in, and a grid of seeds and sizes alone"
    else:
        return
    raise InputError(f'{file}: the {report} report needs {needs}; or set report = "overview"')


def _selected(
    grids: dict[str, dict[str, Any]], only: Selection, file: Path
) -> dict[str, dict[str, Any]]:
    for name in only.arms:
        if name not in grids or not name:
            raise unknown("arm", name, [arm for arm in grids if arm] or ["none: it has no arms"])
    sized = [name for name, grid in grids.items() if SIZE in grid]
    if only.dims and not sized:
        raise InputError(f"{file} has no {SIZE} in its grid for dims to replace")
    chosen = {name: dict(grids[name]) for name in only.arms or (sized if only.dims else grids)}
    for grid in chosen.values():
        if only.dims and SIZE in grid:
            grid[SIZE] = list(dict.fromkeys(only.dims))
        if only.seeds:
            grid.pop("teacher.seed", None)
            grid["seed"] = list(range(min(only.seeds, MAX_CELLS + 1)))
    return chosen


def _check(grid: Mapping[str, Any], file: Path) -> None:
    for key, choices in grid.items():
        if not isinstance(choices, list) or not choices:
            raise InputError(f"{file}: grid.{key}: give a list of one value or more")
        if key in _TASK_KEYS and any(recipe_values(str(choice)) for choice in choices[:MAX_CELLS]):
            raise InputError(f"{file}: grid.{key}: a task with a recipe needs an arm of its own")
        if any(choice in choices[:index] for index, choice in enumerate(choices[:MAX_CELLS])):
            raise InputError(f"{file}: grid.{key}: a value is repeated")


def _with(base: Settings, pick: Mapping[str, Any], file: Path) -> Settings:
    values: dict[str, Any] = {}
    for key, value in pick.items():
        for path in ("teacher.seed", "student.seed") if key == "seed" else (key,):
            nested = value
            for part in reversed(path.split(".")):
                nested = {part: nested}
            values = merge(values, nested)
    return override(base, values, f"{file}: grid")
