"""A run: a folder that holds all that a later phase needs. docs/reference.md lists its files."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from importlib import resources
from pathlib import Path
from typing import Annotated, Any

from annotated_types import Len
from pydantic import FiniteFloat

from envs.errors import InputError, unknown
from envs.robot import Robot
from envs.robots import load_stored_robot
from envs.settings import (
    Positive,
    merge,
    parse,
    read_toml,
    read_versioned_toml,
    require_version,
    to_dict,
)
from envs.tasks.quantities import Quantity
from envs.world import World
from envs.worlds import load_world, world_values
from rma.config import CotrainConfig, StudentConfig, TeacherConfig
from rma.files import exclusive, is_free, staged, write_text, write_toml
from rma.learn.methods import METHODS, Method
from rma.runs.method_file import load_method, method_source
from rma.runs.phase import PhaseFolder, Row

FORMAT_VERSION = 1
DEFAULT_STUDENT = "default"
METHOD_COPY = "method.py.txt"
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
    robot: Robot
    world: World
    student_name: str | None = None
    """Set when it was named as RUN:name."""

    @property
    def name(self) -> str:
        return self.path.resolve().name + (f":{self.student_name}" if self.student_name else "")

    @cached_property
    def method(self) -> Method:
        return load_method(self.config.method)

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
        name, names = self.student_name or DEFAULT_STUDENT, self.student_names
        if not names:
            raise InputError(f"{self.path} has no student yet; train one: rma student {self.path}")
        if name not in names:
            raise unknown("student", name, [f"{self.path}:{each}" for each in names])
        return read_student(self.student_folder(name))


def open_run(run: str | Path) -> Run:
    """A run folder or a shipped run's name, with `:name` to pick one of its students."""
    location, student = str(run), None
    head, _, tail = location.rpartition(":")
    if head and _NAME.fullmatch(tail) and not Path(location).exists():
        location, student = head, tail
    shipped = {path.parent.name: path.parent for path in sorted(SHIPPED.glob("*/run.toml"))}
    path = Path(location) if is_run(Path(location)) else shipped.get(location)
    if path is None:
        own = sorted(str(file.parent) for file in Path("runs").glob("[!.]*/run.toml"))
        raise unknown("run", location, [*shipped, *own, "or another folder made by rma teacher"])
    record = read_toml(path / "run.toml")
    require_version(record.get("format_version"), FORMAT_VERSION, path)
    config = _read(TeacherConfig, path / "config.toml")
    _require_own_method(path, config.method)
    return Run(
        path,
        config,
        record=parse(RunRecord, record, path / "run.toml"),
        robot=load_stored_robot(path / "robot.xml"),
        world=load_world(path / "world.toml"),
        student_name=student,
    )


def create_run(run: Run) -> None:
    """Write the folder. If it is there already, it must hold this same run."""
    require_writable(run.path)
    if is_run(run.path):
        old = open_run(run.path)
        ours, theirs = (
            to_dict(r.config) | {"robot": r.robot.mjcf, "world": to_dict(r.world)}
            for r in (run, old)
        )
        require_same(run.path, ours, theirs, "run folder")
        return
    # The folder itself is never replaced: it may be a mount, or where the user's shell stands.
    if not (is_free(run.path) or (run.path / _BEGUN).exists()):
        raise InputError(f"{run.path} exists and is not a run; choose a new or empty folder")
    with exclusive(run.path / "run.toml"):
        if is_run(run.path):  # Another process has just made it.
            return create_run(run)
        (run.path / _BEGUN).touch()
        write_toml(run.path / "config.toml", to_dict(run.config))
        write_toml(run.path / "world.toml", world_values(run.world))
        write_text(run.path / "robot.xml", run.robot.mjcf)
        if source := method_source(run.config.method):
            (run.path / METHOD_COPY).write_bytes(source)
        write_toml(run.path / _BEGUN, to_dict(run.record))
        (run.path / _BEGUN).rename(run.path / "run.toml")


def read_student(folder: PhaseFolder) -> Student:
    config = _read(StudentConfig, folder.path / "config.toml")
    return Student(folder, config, _read(StudentRecord, folder.path / "student.toml"))


def create_student(student: Student) -> None:
    with staged(student.folder.path) as folder:
        write_toml(folder / "student.toml", to_dict(student.record))
        write_toml(folder / "config.toml", to_dict(student.config))


def is_run(path: Path) -> bool:
    return (path / "run.toml").is_file()


def is_shipped(path: Path) -> bool:
    """Also in a checkout other than the one that is installed."""
    above = [path.resolve(), *path.resolve().parents]
    return any(p.name == SHIPPED.name and (p / "__init__.py").exists() for p in above)


def require_writable(path: Path) -> None:
    if is_shipped(path):
        raise InputError(
            f"{path} is among the shipped runs, which are never written to; work under runs/, "
            "on a copy or with --init-from"
        )


def require_same(folder: Path, ours: dict[str, Any], theirs: dict[str, Any], what: str) -> None:
    """Only the number of steps may differ from what `folder` was started with."""
    # Through JSON, so that a tuple equals the list that a file gives back for it.
    ours, theirs = (json.loads(json.dumps(each | {"steps": 0})) for each in (ours, theirs))
    differences = list(_differences(ours, theirs))
    if differences:
        more = f", and {len(differences) - 4} more" if len(differences) > 4 else ""
        raise InputError(
            f"{folder} was started with other settings: {', '.join(differences[:4])}{more}. "
            f"Choose another {what}, or repeat the settings that are stored in it"
        )


def create_or_resume(
    file: Path, settings: dict[str, Any], defaults: Any, what: str, taken: str
) -> None:
    """For a folder that is no run, and whose settings are in `file`.

    A setting that is newer than the file counts as it is in `defaults`.
    """
    require_writable(folder := file.parent)
    if file.exists():
        stored = merge(to_dict(defaults), read_versioned_toml(file, FORMAT_VERSION))
        require_same(folder, settings, stored, what)
    elif is_free(folder):
        write_toml(file, {"format_version": FORMAT_VERSION} | settings)
    else:
        raise InputError(f"{folder} exists and {taken}")


def _require_own_method(path: Path, method: str) -> None:
    """A run may be a stranger's, so the code in it is never run: only the user's own file is."""
    if method in METHODS:
        return
    file, copy = Path(method), path / METHOD_COPY
    outside = file.is_absolute() and not file.resolve().is_relative_to(path.resolve())
    if not (outside and file.is_file() and file.read_bytes() == copy.read_bytes()):
        raise InputError(
            f"{path} was trained with the method in {method}, which is not there as it was. Read "
            f"{copy}, save it outside the run, and give its absolute path as method in config.toml"
        )


def _differences(ours: dict[str, Any], theirs: dict[str, Any], prefix: str = "") -> Iterator[str]:
    for key in ours | theirs:
        new, old = ours.get(key), theirs.get(key)
        if isinstance(new, dict) and isinstance(old, dict):
            yield from _differences(new, old, f"{prefix}{key}.")
        elif new != old:
            shown = f"is {old}, not {new}" if len(f"{old}{new}") < 200 else "differs"
            yield f"{prefix}{key} {shown}"


def _read(kind: Any, path: Path) -> Any:
    return parse(kind, read_toml(path), path)
