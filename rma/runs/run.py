"""A run: a folder that holds all that a later phase needs. docs/reference.md lists its files."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from importlib import resources
from pathlib import Path
from typing import Annotated, Any

from annotated_types import Len
from pydantic import FiniteFloat

from envs.errors import InputError, unknown
from envs.robot import Robot
from envs.robots import ROBOTS, as_given
from envs.settings import Positive, parse, plain, read_toml, require_version, shipped_names, to_dict
from envs.tasks.factor_task import FactorTask
from envs.tasks.quantities import Quantity
from envs.tasks.task import Setup, Task
from envs.tasks.walk.task import WalkTask
from envs.world import World
from envs.worlds import WORLDS
from rma.config import CotrainConfig, StudentConfig, TeacherConfig
from rma.files import is_free, staged, write_text, write_toml
from rma.learn.methods import Method
from rma.runs.guards import is_shipped, require_same, require_writable
from rma.runs.hosts import leads
from rma.runs.migrations import read_stored
from rma.runs.phase import PhaseFolder, Row
from rma.runs.user_files import METHOD, TASK, chosen_task, load_method, load_task

FORMAT_VERSION = 3
DEFAULT_STUDENT = "default"
SHIPPED = Path(str(resources.files("rma.checkpoints"))).resolve()
_BEGUN = "run.toml.begun"
"""It marks the files beside it as ours, should their writing be cut off."""
_SHIPPED_OUTPUT = Path("runs/shipped")
_NAME = re.compile(r"\w[\w.-]{0,99}")


@dataclass(frozen=True)
class RunRecord:
    privileged: tuple[Quantity, ...]
    told: tuple[Quantity, ...] = ()
    format_version: int = FORMAT_VERSION


@dataclass(frozen=True)
class CotrainRecord:
    parent_hash: str
    """Of the student that it began as."""
    logs: dict[str, str]
    """Each log's name, by its fingerprint."""
    inputs_hash: str
    """Of all that was read from them, which a layout or a label changes."""
    config: CotrainConfig


@dataclass(frozen=True)
class ResidualRecord:
    gains: Annotated[tuple[tuple[FiniteFloat, FiniteFloat, FiniteFloat], ...], Len(6, 6)]
    command_bound: Positive
    target_bound: Positive


@dataclass(frozen=True)
class StudentRecord:
    teacher_hash: str
    readouts: tuple[Quantity, ...]
    cotraining: CotrainRecord | None = None
    seen_logs: tuple[str, ...] = ()
    """The fingerprints of all that it or its forebears were co-trained on."""
    residual: ResidualRecord | None = None


@dataclass(frozen=True)
class Student:
    folder: PhaseFolder
    config: StudentConfig
    record: StudentRecord

    @property
    def distilled(self) -> PhaseFolder:
        """Phase 2, for a method that goes on to tuning."""
        return PhaseFolder(self.folder.path / "distilled")

    def curves(self) -> list[Row]:
        return self.distilled.curves() + self.folder.curves()


@dataclass(frozen=True)
class Run:
    path: Path
    config: TeacherConfig
    record: RunRecord
    task: Task
    student_name: str | None = None
    """Set when it was named as RUN:name."""

    @property
    def name(self) -> str:
        return self.path.resolve().name + (f":{self.student_name}" if self.student_name else "")

    @cached_property
    def method(self) -> Method:
        return load_method(self.config.method)

    @property
    def task_name(self) -> str:
        return Path(chosen_task(self.config.task)).name

    @property
    def quadruped(self) -> WalkTask:
        """Its task, for work that needs legs."""
        if not isinstance(self.task, WalkTask):
            raise InputError(f"this is only for quadrupeds, and the run's task is {self.task_name}")
        return self.task

    @property
    def reads_logs(self) -> bool:
        """Whether its student can be replayed over a quadruped's log."""
        return self.task.missing_from_logs is None

    @property
    def with_factors(self) -> FactorTask:
        """Its task, for work that holds a factor of its worlds."""
        if not isinstance(self.task, FactorTask):
            raise InputError(
                f"this is only for quadrupeds and built-in tasks, and the task is {self.task_name}"
            )
        return self.task

    @property
    def robot(self) -> Robot:
        return self.quadruped.robot

    @property
    def world(self) -> World:
        return self.quadruped.world

    @property
    def privileged(self) -> tuple[str, ...]:
        return tuple(quantity.name for quantity in self.record.privileged)

    @property
    def watched(self) -> tuple[str, ...]:
        """What of the truth its teacher reads."""
        return (*self.privileged, *(quantity.name for quantity in self.record.told))

    @property
    def teacher(self) -> PhaseFolder:
        return PhaseFolder(self.path / "teacher")

    @property
    def reference(self) -> PhaseFolder:
        """Of the velocity filter, if one was trained for this run."""
        return PhaseFolder(self.path / "reference")

    @property
    def output_folder(self) -> Path:
        """Where its reports go: never among the shipped runs."""
        base = _SHIPPED_OUTPUT / self.path.resolve().name if is_shipped(self.path) else self.path
        return base / "students" / self.student_name if self.student_name else base

    @property
    def gap_folder(self) -> Path:
        """The trials of every version of its policy."""
        return replace(self, student_name=None).output_folder / "gap"

    @property
    def student_names(self) -> list[str]:
        return sorted(path.parent.name for path in self.path.glob("students/[!.]*/student.toml"))

    @property
    def has_student(self) -> bool:
        """One that was asked for by name is taken to be there, and missed when it is read."""
        return bool(self.student_name) or DEFAULT_STUDENT in self.student_names

    def student_folder(self, name: str) -> PhaseFolder:
        if not _NAME.fullmatch(name):
            raise InputError(f"a student's name is letters, digits, '_', '-' and '.', not {name!r}")
        return PhaseFolder(self.path / "students" / name)

    def student(self) -> Student:
        """The student that it was opened with."""
        name = self.student_name or DEFAULT_STUDENT
        names = self.student_names
        if not names:
            raise InputError(f"{self.path} has no student yet; train one: rma student {self.path}")
        if name not in names:
            raise unknown("student", name, [f"{self.path}:{each}" for each in names])
        return read_student(self.student_folder(name))


def open_run(run: str | Path, offered: Sequence[str] = ()) -> Run:
    """A run folder or a shipped run's name, with `:name` to pick one of its students.

    The `offered` files are the user's own, and one may be its task or its method.
    """
    path, student = locate_run(str(run))
    record = read_record(path)
    config = read_config(path, offered)
    task = load_task(Setup(config.task, config.robot, config.world, config.overrides, path))
    return Run(path, config, record, task, student)


def read_config(path: Path, offered: Sequence[str] = ()) -> TeacherConfig:
    """With its task and its method where the user has them now. Neither file is run."""
    config = read_stored(TeacherConfig, path / "config.toml")
    return replace(
        config,
        method=METHOD.find(path, config.method, offered),
        task=replace(config.task, name=TASK.find(path, config.task.name, offered)),
    )


def read_record(path: Path) -> RunRecord:
    values = read_toml(path / "run.toml")
    require_version(values.get("format_version"), FORMAT_VERSION, path)
    return parse(RunRecord, values, path / "run.toml")


def open_quadruped_run(run: str | Path) -> Run:
    """For a command that needs legs, so that it refuses any other run before it starts."""
    opened = open_run(run)
    return replace(opened, task=opened.quadruped)


def resume_run(planned: Run) -> Run:
    """The run with its folder's own robot and world, if training has begun there. It only reads.

    Such a folder must hold this same run.
    """
    path = planned.path
    require_writable(path, "start a new run from it with --init-from")
    if has_begun(path):
        return replace(planned, task=_open_same(planned).task)
    if is_run(path):
        read_record(path)  # A newer version's run may keep its weights elsewhere.
    elif not (is_free(path) or (path / _BEGUN).exists()):
        raise InputError(f"{path} exists and is not a run; choose a new or empty folder")
    return planned


def create_run(run: Run) -> None:
    """Write the folder, in place of any run there that has learnt nothing. Hold its teacher's lock.

    The folder itself is never replaced: it may be a mount, or where the user's shell stands.
    """
    if has_begun(run.path) or not leads():  # Another process, or host 0, has just made it.
        _open_same(run)
        return
    own_files = {METHOD: run.config.method, TASK: run.config.task.name}
    run.path.mkdir(parents=True, exist_ok=True)
    (run.path / _BEGUN).touch()
    if is_run(run.path):
        (run.path / "run.toml").unlink()
    run.teacher.clear()
    write_toml(run.path / "config.toml", to_dict(run.config))
    for name, text in run.task.files().items():
        write_text(run.path / name, text)
    for kind, name in own_files.items():
        if name in kind.built_in:
            (run.path / kind.copy_name).unlink(missing_ok=True)
        else:
            (run.path / kind.copy_name).write_bytes(kind.source(name))
    write_toml(run.path / _BEGUN, to_dict(run.record))
    (run.path / _BEGUN).rename(run.path / "run.toml")


def read_student(folder: PhaseFolder) -> Student:
    config = read_stored(StudentConfig, folder.path / "config.toml")
    record = folder.path / "student.toml"
    return Student(folder, config, parse(StudentRecord, read_toml(record), record))


def create_student(student: Student) -> None:
    with staged(student.folder.path) as folder:
        write_toml(folder / "student.toml", to_dict(student.record))
        write_toml(folder / "config.toml", to_dict(student.config))


def is_run(path: Path) -> bool:
    return (path / "run.toml").is_file()


def has_begun(path: Path) -> bool:
    """Whether it is a run that has learnt something, which other settings would then spoil."""
    return is_run(path) and (
        PhaseFolder(path / "teacher").has_begun or (path / "students").exists()
    )


def locate_run(location: str) -> tuple[Path, str | None]:
    """The run's folder, and the name of the student that was asked for, if any."""
    student = None
    head, _, tail = location.rpartition(":")
    if head and _NAME.fullmatch(tail) and not Path(location).exists():
        location = head
        student = tail
    if is_run(Path(location)):
        return Path(location), student
    shipped = {path.parent.name: path.parent for path in sorted(SHIPPED.glob("*/run.toml"))}
    if location not in shipped:
        own = sorted(str(file.parent) for file in Path("runs").glob("[!.]*/run.toml"))
        raise unknown("run", location, [*shipped, *own, "or another folder made by rma teacher"])
    return shipped[location], student


def _open_same(run: Run) -> Run:
    """The run in its folder, which must have the same settings."""
    stored = open_run(run.path, offered=[run.config.method, run.config.task.name])
    ours = _defining_values(run)
    theirs = _defining_values(stored)
    if isinstance(stored.task, WalkTask) and _predates_shipped_files(stored):
        # It goes on with its own copies of what it named, which were shipped differently then.
        if run.config.robot == stored.config.robot in shipped_names(ROBOTS, ".xml"):
            ours["robot"] = theirs["robot"]
        if run.config.world == stored.config.world in shipped_names(WORLDS, ".toml"):
            ours["world"] = theirs["world"]
    require_same(run.path, ours, theirs, "run folder")
    return stored


def _predates_shipped_files(run: Run) -> bool:
    """The shipped robots and worlds gained joint friction with version 2 of the worlds' format."""
    return read_toml(run.path / "world.toml").get("format_version") == 1


def _defining_values(run: Run) -> dict[str, Any]:
    """Its settings, with what each file holds in place of where it lies."""
    values = to_dict(run.config) | plain(run.task.contents())
    if isinstance(run.task, WalkTask):
        values["robot"] = as_given(run.robot.mjcf)
    values["method"] = METHOD.identity(run.config.method)
    values["task"]["name"] = TASK.identity(run.config.task.name)
    return values
