"""Each command is its flags, and one call. What it calls is imported only then."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, Self, get_args

from tyro.conf import Positional, arg

import rma
from envs.config import RobotOverrides
from envs.errors import InputError, unknown
from envs.settings import override
from rma.cli import calibration, logs, robot, starting, view
from rma.cli.flags import (
    POSITIONAL,
    Command,
    ConfigFile,
    RunArgument,
    TrainingCommand,
    Unprefixed,
    peek,
)
from rma.cli.logs import Layout
from rma.cli.process import Hosts, keep_to_the_cpu, round_alike_on_any_number_of_cores
from rma.config import (
    KNOCK_OUT_EPISODES,
    PRESETS,
    SWEEP_EPISODES,
    BenchConfig,
    EngineName,
    EvalConfig,
    Jobs,
    PolicyName,
    Preset,
    Selection,
    StaleChoice,
    StudentConfig,
    TeacherConfig,
)

TaskName = Annotated[
    str | None,
    arg(
        metavar="NAME|FILE", help="walk (the default), paper, stairs, carry, or a file of your own."
    ),
]


def _with_task(config: TeacherConfig, name: str | None) -> TeacherConfig:
    """The task's other settings stay as a config file and the `--task.*` flags gave them."""
    return config if name is None else override(config, {"task": {"name": name}}, "--task")


@dataclass(frozen=True, kw_only=True)
class RunAll(TrainingCommand):
    """Train a teacher and a student, score them, replay a real log, and write the report."""

    out: Path | None = None
    """By default runs/PRESET."""
    preset: str = "quick"
    """quick; smoke, which only proves the install; or gpu."""
    task: TaskName = None
    engine: EngineName | None = None
    """For every phase."""
    seed: int | None = None
    """For all training."""
    config: ConfigFile = None
    settings: Unprefixed[Preset] = Preset()

    @classmethod
    def defaults(cls, flags: Sequence[str]) -> dict[str, Any]:
        name = peek(flags, "--preset") or "quick"
        if name not in PRESETS:
            raise unknown("preset", name, PRESETS)
        out = peek(flags, "--out") or f"runs/{name}"
        return {"settings": starting.run_settings(PRESETS[name], flags, out)}

    def run(self) -> Any:
        engine = {} if self.engine is None else {"engine": self.engine}
        training = engine | ({} if self.seed is None else {"seed": self.seed})
        shared = {"teacher": training, "student": training, "cotrain": training, "eval": engine}
        preset = override(self.settings, shared, "run")
        preset = replace(preset, teacher=_with_task(preset.teacher, self.task))
        return rma.run_all(self.out or Path("runs", self.preset), preset)


@dataclass(frozen=True, kw_only=True)
class Teacher(TrainingCommand):
    """Phase 1: train a privileged teacher. The same command again resumes."""

    out: Path
    task: TaskName = None
    config: ConfigFile = None
    settings: Unprefixed[TeacherConfig] = TeacherConfig()
    hosts: Hosts = Hosts()

    @classmethod
    def defaults(cls, flags: Sequence[str]) -> dict[str, Any]:
        return {"settings": starting.teacher_settings(flags)}

    def run(self) -> Any:
        self.hosts.join()
        return rma.train_teacher(self.out, _with_task(self.settings, self.task))


@dataclass(frozen=True, kw_only=True)
class Student(TrainingCommand):
    """Phase 2: train a student of a run's teacher. The same command again resumes."""

    folder: RunArgument = field(metadata=POSITIONAL)
    name: str | None = None
    """To keep several students of one teacher."""
    out: Path | None = None
    """A new run for the student, with a copy of the teacher. A shipped run needs one."""
    config: ConfigFile = None
    settings: Unprefixed[StudentConfig] = StudentConfig()
    hosts: Hosts = Hosts()

    @classmethod
    def defaults(cls, flags: Sequence[str]) -> dict[str, Any]:
        return {"settings": starting.student_settings(flags)}

    @classmethod
    def from_flags(cls, program: str, flags: Sequence[str]) -> Self:
        """The defaults depend on the run's task, so the flags are read once to find the run."""
        settings = starting.student_settings(flags, super().from_flags(program, flags).folder)
        return cls.parsed(program, flags, replace(cls.unfilled(flags), settings=settings))

    def run(self) -> Any:
        self.hosts.join()
        return rma.train_student(self.folder, self.settings, self.name, self.out)


@dataclass(frozen=True, kw_only=True)
class Eval(Command):
    """Score one policy in one simulated world, or compare runs on the same episodes."""

    folder: RunArgument = field(metadata=POSITIONAL)
    others: Annotated[Positional[tuple[str, ...]], arg(metavar="[OTHER ...]")] = field(
        default=(), metadata=POSITIONAL
    )
    """More runs, each to compare with the first."""
    policy: Literal["auto", "teacher", "student", "no-adapt"] = "auto"
    """auto is the student, or the teacher while a run has none."""
    world: str = "test"
    """A shipped world, or a TOML file."""
    settings: Unprefixed[EvalConfig] = EvalConfig()

    def run(self) -> Any:
        policy = None if self.policy == "auto" else self.policy
        if self.others:
            runs = [self.folder, *self.others]
            return rma.compare_runs(runs, policy, self.world, self.settings)
        return rma.evaluate_policy(self.folder, policy, self.world, self.settings)


@dataclass(frozen=True, kw_only=True)
class Report(Command):
    """Score all three policies, replay a log, and write the page."""

    folder: RunArgument = field(metadata=POSITIONAL)
    log: str | None = "public"
    """A log; public fetches a real Go2's walk, and None shows a simulated one."""
    layout: Layout = None
    cotrained: str | None = None
    """A run whose student to show beside this one on the log."""
    settings: Unprefixed[EvalConfig] = EvalConfig()

    def run(self) -> Any:
        return rma.write_report(self.folder, self.log, self.layout, self.settings, self.cotrained)


@dataclass(frozen=True, kw_only=True)
class Sweep(Command):
    """Score a policy against one factor, or rank all effects by what they cost it."""

    folder: RunArgument = field(metadata=POSITIONAL)
    factor: str | None = None
    """Without it, every effect is ranked."""
    values: tuple[float, ...] = ()
    """By default seven, reaching past the test and harsh worlds."""
    policy: PolicyName = "student"
    world: str | None = None
    """With a factor, where the others come from: nominal. Without, whose to rank: harsh.
    A task with worlds of its own takes its validation for both."""
    settings: Unprefixed[EvalConfig] = EvalConfig(episodes=SWEEP_EPISODES)

    def run(self) -> Any:
        from rma.evaluate.sweep import rank_effects, sweep_factor

        if self.factor is not None:
            return sweep_factor(
                self.folder, self.factor, self.values, self.policy, self.world, self.settings
            )
        if self.values:
            raise InputError("--values needs a --factor")
        return rank_effects(self.folder, self.policy, self.world, self.settings)


@dataclass(frozen=True, kw_only=True)
class Ablate(Command):
    """Knock out each dimension of a run's z, and find what each carries."""

    folder: RunArgument = field(metadata=POSITIONAL)
    policy: Literal["teacher", "student"] | None = None
    """By default the teacher, if there is one."""
    world: str | None = None
    """By default the one that it was trained in."""
    settings: Unprefixed[EvalConfig] = EvalConfig(episodes=KNOCK_OUT_EPISODES)

    def run(self) -> Any:
        from rma.evaluate.ablate import ablate_latent

        return ablate_latent(self.folder, self.policy, self.world, self.settings)


@dataclass(frozen=True, kw_only=True)
class Study(TrainingCommand):
    """Train and score a grid of runs. The same command again resumes."""

    file: Annotated[Positional[Path], arg(metavar="FILE")] = field(metadata=POSITIONAL)
    scale: str = "cpu"
    """One of the file's scales."""
    missing: bool = False
    """Only the cells that have no published rows."""
    stale: StaleChoice = "refuse"
    """What to do with cells made by code that has since been edited."""
    out: Path = Path("runs/studies")
    jobs: Jobs = Jobs()
    only: Unprefixed[Selection] = Selection()
    logs: tuple[str, ...] = ()
    """Also replay every student over these."""
    layout: Layout = None

    def engines(self) -> set[str]:
        return set(get_args(EngineName))  # Its file may name any.

    def run(self) -> Any:
        round_alike_on_any_number_of_cores()
        if self.jobs.on == "local":
            keep_to_the_cpu()
        return rma.run_study(
            self.file,
            self.scale,
            missing=self.missing,
            stale=self.stale,
            out=self.out,
            jobs=self.jobs,
            only=self.only,
            logs=self.logs,
            layout=self.layout,
        )


@dataclass(frozen=True, kw_only=True)
class Bench(Command):
    """Measure the speed of training, beside MuJoCo Playground's. Keep the machine quiet."""

    settings: Unprefixed[BenchConfig] = BenchConfig()

    def engines(self) -> set[str]:
        return {"auto", "mjx"}

    def run(self) -> Any:
        from rma.bench.run import benchmark

        return benchmark(self.settings)


@dataclass(frozen=True, kw_only=True)
class Worlds(Command):
    """List worlds with their ranges."""

    names: Annotated[Positional[tuple[str, ...]], arg(metavar="WORLD")] = field(
        default=(), metadata=POSITIONAL
    )
    """Shipped worlds or TOML files. By default, all that are shipped."""
    robot: str = "go2"
    """Loads and pushes scale with its mass."""
    task: str = "walk"
    """A task with worlds or factors of its own, by its name or its file."""

    def run(self) -> Any:
        from rma.train.catalogue import describe_worlds

        return describe_worlds(self.names, self.robot, self.task)


@dataclass(frozen=True, kw_only=True)
class Robot(Command):
    """Show what is worked out from a robot's MJCF or URDF file."""

    robot: Annotated[Positional[str], arg(metavar="NAME|FILE")] = field(metadata=POSITIONAL)
    overrides: RobotOverrides = RobotOverrides()

    def run(self) -> Any:
        from rma.train.catalogue import describe_robot

        return describe_robot(self.robot, self.overrides)


class Group(NamedTuple):
    """The commands for one job, as `rma --help` lists them."""

    title: str
    commands: dict[str, type[Command]]
    examples: tuple[str, ...] = ()


GROUPS = (
    Group(
        "Reproduce the paper",
        {
            "run": RunAll,
            "teacher": Teacher,
            "student": Student,
            "eval": Eval,
            "report": Report,
            "study": Study,
        },
        examples=("rma study experiments/paper.toml",),
    ),
    Group(
        "Ablate the latent",
        {"ablate": Ablate},
        examples=("rma ablate go2", "rma study experiments/latent.toml"),
    ),
    Group(
        "Evaluate students on hardware logs",
        {
            "logs fetch": logs.Fetch,
            "logs inspect": logs.Inspect,
            "logs convert": logs.Convert,
            "logs eval": logs.Eval,
            "cotrain": logs.Cotrain,
            "reference": logs.Reference,
            "gap": logs.Gap,
            "record": logs.Record,
        },
        examples=("rma logs eval go2 my_robot.mcap",),
    ),
    Group(
        "Explore the simulation",
        {
            "play": view.Play,
            "video": view.Video,
            "sweep": Sweep,
            "worlds": Worlds,
            "robot": Robot,
            "bench": Bench,
        },
    ),
    Group(
        "Calibrate the simulator and the policy to a robot",
        {
            "excite": calibration.Excite,
            "sysid": calibration.Sysid,
            "actuator": calibration.Actuator,
            "finetune": calibration.Finetune,
            "select": calibration.Select,
            "real2sim": calibration.Real2Sim,
        },
    ),
    Group(
        "Deploy on a robot",
        {
            "export": robot.Export,
            "preflight": robot.Preflight,
            "deploy": robot.Deploy,
            "simulate-robot": robot.SimulateRobot,
            "eval-hardware": robot.EvalHardware,
        },
    ),
)
COMMANDS = {name: command for group in GROUPS for name, command in group.commands.items()}
