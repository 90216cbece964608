"""From a study's file to its cells, each checked and keyed on what decides its result."""

import hashlib
import itertools
import json
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated, Any

from annotated_types import MinLen

from envs.engines import resolve_engine
from envs.errors import InputError, unknown
from envs.settings import merge, override, parse, read_toml, to_dict
from envs.world import World
from envs.worlds import load_world
from rma.config import Count, EvalConfig, Names, PolicyName, StudentConfig, TeacherConfig
from rma.phases import controllers
from rma.phases.evaluation import evaluation_task
from rma.phases.student import check_student
from rma.phases.teacher import plan_run, sharing_network
from rma.runs import arrays
from rma.runs.method_file import load_method, locate_method, method_source
from rma.runs.run import DEFAULT_STUDENT, Run, open_run

DEFAULT_SCALE = "cpu"
MAX_CELLS = 1000


@dataclass(frozen=True)
class Scoring:
    worlds: Names = ("test",)
    policies: Annotated[tuple[PolicyName, ...], MinLen(1)] = ("teacher", "student", "no-adapt")


@dataclass(frozen=True)
class Settings:
    teacher: TeacherConfig = TeacherConfig()
    student: StudentConfig = StudentConfig()
    eval: EvalConfig = EvalConfig()


@dataclass(frozen=True)
class _StudyFile(Settings):
    grid: dict[str, Any] = field(default_factory=dict)
    total_steps: Count | None = None
    score: Scoring = Scoring()
    scales: dict[str, dict[str, Any]] = field(default_factory=dict)


@dataclass(frozen=True)
class Cell:
    labels: dict[str, Any]
    """Its value of each of the grid's keys, but for the seed."""
    settings: Settings
    key: str
    """Of its teacher. Cells that differ only in their student or their evaluation share one."""
    student: str
    recipe: str
    """Of what the study asks for, but for seeds and engines. It is the same on any machine."""
    policies: tuple[str, ...]
    """Those to score that its method has."""

    def __str__(self) -> str:
        labels = self.labels | {"seed": self.settings.teacher.seed}
        return ", ".join(f"{key} = {value}" for key, value in labels.items())


@dataclass(frozen=True)
class Study:
    file: Path
    scale: str
    cells: list[Cell]
    worlds: dict[str, World]

    def recipe(self, cell: Cell, scored_in: str) -> str:
        """Rows that share this differ only in their policy, seed, engine and code."""
        return digest(cell.recipe, to_dict(self.worlds[scored_in]))


def read_study(file: Path, scale: str, auto: str = "auto") -> Study:
    """`auto` is the engine that takes the place of that word, for cells that will run elsewhere."""
    values = read_toml(file)
    scales = {DEFAULT_SCALE: dict[str, Any]()} | parse(_StudyFile, values, file).scales
    if scale not in scales:
        raise unknown("scale", scale, scales)
    grid = dict(_flat(values.get("grid", {})))
    study = parse(_StudyFile, merge(values | {"grid": {}}, scales[scale]), f"{file}, {scale}")
    fixed = dict(_flat(scales[scale]))
    grid = {key: choices for key, choices in grid.items() if key not in fixed}
    grid |= dict(_flat(study.grid))
    for key, choices in grid.items():
        if not isinstance(choices, list) or not choices:
            raise InputError(f"{file}: grid.{key}: give a list of one value or more")
        if any(choice in choices[:index] for index, choice in enumerate(choices[:MAX_CELLS])):
            raise InputError(f"{file}: grid.{key}: a value is repeated")
    if math.prod(map(len, grid.values())) > MAX_CELLS:
        raise InputError(f"{file}: grid: it has more than {MAX_CELLS:,} cells")

    base = Settings(study.teacher, study.student, study.eval)
    picks = (dict(zip(grid, pick, strict=True)) for pick in itertools.product(*grid.values()))
    settings = [
        (pick, _with_engine(_with(base, pick, file), resolve_engine(auto))) for pick in picks
    ]
    try:
        if study.total_steps:
            settings = [(pick, _within(study.total_steps, each, file)) for pick, each in settings]
        worlds = {name: load_world(_beside(file, name)) for name in study.score.worlds}
        cells = [_cell(pick, each, file, worlds, study.score.policies) for pick, each in settings]
    except InputError as error:
        raise InputError(f"{file}: {error}") from error
    return Study(file, scale, cells, worlds)


def digest(*parts: Any) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:12]


def teacher_key(run: Run) -> str:
    start = run.config.init_from and controllers.teacher_weights(open_run(run.config.init_from))
    contents = {"robot": run.robot.mjcf, "world": to_dict(run.world)}
    contents["method"] = method_source(run.config.method).hex() or run.config.method
    return digest(to_dict(run.config) | contents, arrays.fingerprint(start))


def _flat(table: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """TOML reads a dotted key as nested tables, unless it is in quotes."""
    for key, value in table.items():
        if isinstance(value, dict):
            yield from _flat(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


def _with(base: Settings, pick: Mapping[str, Any], file: Path) -> Settings:
    values: dict[str, Any] = {}
    for key, value in pick.items():
        for path in ("teacher.seed", "student.seed") if key == "seed" else (key,):
            nested = value
            for part in reversed(path.split(".")):
                nested = {part: nested}
            values = merge(values, nested)
    return override(base, values, f"{file}: grid")


def _with_engine(settings: Settings, engine: str) -> Settings:
    unset = [phase for phase, config in vars(settings).items() if config.engine == "auto"]
    return override(settings, {phase: {"engine": engine} for phase in unset}, "study")


def _within(total_steps: int, settings: Settings, file: Path) -> Settings:
    """The first phase gets the steps that later ones leave."""
    method = load_method(locate_method(_beside(file, settings.teacher.method)))
    steps = total_steps - (0 if method.one_phase else settings.student.steps)
    if steps <= 0:
        raise InputError("total_steps must be more than student.steps")
    return replace(settings, teacher=replace(settings.teacher, steps=steps))


def _cell(
    pick: Mapping[str, Any],
    given: Settings,
    file: Path,
    worlds: dict[str, World],
    scored: Sequence[str],
) -> Cell:
    teacher = given.teacher
    teacher = replace(
        teacher,
        method=_beside(file, teacher.method),
        robot=_beside(file, teacher.robot),
        world=_beside(file, teacher.world),
        init_from=teacher.init_from and _beside(file, teacher.init_from),
    )
    run, _ = plan_run(None, sharing_network(teacher, given.student))
    for world in (run.world, *worlds.values()):
        evaluation_task(run, world, "mujoco")  # Refuses a world that this robot cannot run in.
    defaults = dict(_flat(to_dict(Settings())))
    asked = {
        name: value
        for name, value in _flat(to_dict(given))
        if value != defaults.get(name) and not name.endswith((".seed", ".engine"))
    }
    settings = Settings(run.config, check_student(given.student), given.eval)
    labels = {name: value for name, value in pick.items() if name not in ("seed", "teacher.seed")}
    student, recipe = digest(to_dict(settings.student)), digest(asked, to_dict(run.world))
    policies = tuple(name for name in controllers.policies(run) if name in scored)
    if not policies:
        raise InputError(f"{file}: {teacher.method} has no teacher to score; score its student too")
    if run.method.one_phase:
        student = DEFAULT_STUDENT
    return Cell(labels, settings, teacher_key(run), student, recipe, policies)


def _beside(file: Path, name: str) -> str:
    """A path in a study is relative to the study's file. A bare name is one of ours."""
    path = file.parent / name
    return str(path.resolve()) if Path(name).stem != name and path.exists() else name
