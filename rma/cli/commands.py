"""Each command is its flags, and one call of the public API."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any

from tyro.conf import Positional, arg

import rma
from envs.errors import unknown
from envs.settings import override
from rma.cli.flags import Command, Unprefixed, peek, with_config_file
from rma.config import (
    PRESETS,
    EngineName,
    EvalConfig,
    PolicyName,
    Preset,
    StudentConfig,
    TeacherConfig,
)

RunArgument = Annotated[
    Positional[str],
    arg(metavar="RUN", help="A run folder or a shipped run's name; RUN:name picks a student."),
]
ConfigFile = Annotated[Path | None, arg(help="A TOML file of settings. Flags override it.")]
Layout = Annotated[str, arg(help="A built-in layout, or a TOML file.")]
_POSITIONAL = {"positional": True}


@dataclass(frozen=True, kw_only=True)
class RunAll(Command):
    """Teacher, student, evaluation, a real log and the report."""

    out: Path
    preset: str = "quick"
    """quick, or smoke, which only proves the install."""
    engine: EngineName | None = None
    """For every phase."""
    seed: int | None = None
    """For the teacher and the student."""
    config: ConfigFile = None
    settings: Unprefixed[Preset] = Preset()

    @classmethod
    def defaults(cls, flags: Sequence[str]) -> dict[str, Any]:
        name = peek(flags, "--preset") or "quick"
        if name not in PRESETS:
            raise unknown("preset", name, PRESETS)
        return {"settings": with_config_file(PRESETS[name], flags)}

    def run(self) -> Any:
        engine = {} if self.engine is None else {"engine": self.engine}
        training = engine | ({} if self.seed is None else {"seed": self.seed})
        shared = {"teacher": training, "student": training, "eval": engine}
        preset = override(self.settings, shared, "run")
        return rma.run_all(self.out, preset)


@dataclass(frozen=True, kw_only=True)
class Teacher(Command):
    """Phase 1: train a privileged teacher. The same command again resumes."""

    out: Path
    config: ConfigFile = None
    settings: Unprefixed[TeacherConfig] = TeacherConfig()

    @classmethod
    def defaults(cls, flags: Sequence[str]) -> dict[str, Any]:
        return {"settings": with_config_file(TeacherConfig(), flags)}

    def run(self) -> Any:
        return rma.train_teacher(self.out, self.settings)


@dataclass(frozen=True, kw_only=True)
class Student(Command):
    """Phase 2: train a student of a run's teacher. The same command again resumes."""

    folder: RunArgument = field(metadata=_POSITIONAL)
    name: str | None = None
    """To keep several students of one teacher."""
    config: ConfigFile = None
    settings: Unprefixed[StudentConfig] = StudentConfig()

    @classmethod
    def defaults(cls, flags: Sequence[str]) -> dict[str, Any]:
        return {"settings": with_config_file(StudentConfig(), flags)}

    def run(self) -> Any:
        return rma.train_student(self.folder, self.settings, self.name)


@dataclass(frozen=True, kw_only=True)
class Eval(Command):
    """Score one policy in one simulated world."""

    folder: RunArgument = field(metadata=_POSITIONAL)
    policy: PolicyName = "student"
    world: str = "test"
    """A shipped world, or a TOML file."""
    settings: Unprefixed[EvalConfig] = EvalConfig()

    def run(self) -> Any:
        return rma.evaluate_policy(self.folder, self.policy, self.world, self.settings)


@dataclass(frozen=True, kw_only=True)
class Report(Command):
    """Score all three policies, replay a log, and write the page."""

    folder: RunArgument = field(metadata=_POSITIONAL)
    log: str | None = "public"
    """A log's folder; public fetches a real Go2's walk, and None shows a simulated one."""
    layout: Layout = "orl"
    settings: Unprefixed[EvalConfig] = EvalConfig()

    def run(self) -> Any:
        return rma.write_report(self.folder, self.log, self.layout, self.settings)


@dataclass(frozen=True, kw_only=True)
class LogsFetch(Command):
    """Download public logs of a real Go2, or copy them from RMA_LOG_MIRROR."""

    out: Path = Path("runs/logs")

    def run(self) -> Any:
        return rma.fetch_logs(self.out)


@dataclass(frozen=True, kw_only=True)
class LogsEval(Command):
    """Phase 3: replay a student over a robot's log."""

    folder: RunArgument = field(metadata=_POSITIONAL)
    log: Annotated[Positional[Path], arg(metavar="LOG")] = field(metadata=_POSITIONAL)
    layout: Layout = "orl"
    trace: Path | None = None
    """Where to write the CSV of read-outs over time. By default, beside the page."""

    def run(self) -> Any:
        return rma.evaluate_log(self.folder, self.log, self.layout, self.trace)


COMMANDS: dict[str, type[Command]] = {
    "run": RunAll,
    "teacher": Teacher,
    "student": Student,
    "eval": Eval,
    "report": Report,
    "logs fetch": LogsFetch,
    "logs eval": LogsEval,
}
