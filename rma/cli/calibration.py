"""The commands that go from logs to a better simulator and a better policy."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any

from tyro.conf import Positional, arg

from rma.cli.flags import POSITIONAL, Command, RunArgument, TrainingCommand, Unprefixed
from rma.cli.logs import Layout, Logs, Rate
from rma.config import (
    SELECTION_ROBOTS,
    ChirpConfig,
    EvalConfig,
    FinetuneConfig,
    FitConfig,
    LoopConfig,
)


@dataclass(frozen=True, kw_only=True)
class Excite(Command):
    """Write a chirp of joint targets, for a hung robot to play and rma sysid to fit."""

    out: Path = Path("runs/chirp.csv")
    robot: str = "go2"
    stand_in: str | None = None
    """A world. A simulated robot then plays the chirp there, and --out is its .rmalog."""
    settings: Unprefixed[ChirpConfig] = ChirpConfig()

    def run(self) -> Any:
        from rma.calibrate.excite import write_chirp

        return write_chirp(self.out, self.robot, self.stand_in, self.settings)


@dataclass(frozen=True, kw_only=True)
class Sysid(Command):
    """Fit joints, motors, delay and added mass to logs, and write a calibrated world."""

    logs: Logs = field(metadata=POSITIONAL)
    out: Path | None = None
    """A new TOML file for the world. By default, under runs/."""
    layout: Layout = None
    rate: Rate = None
    settings: Unprefixed[FitConfig] = FitConfig()

    def run(self) -> Any:
        from rma.calibrate.sysid import identify_robot

        return identify_robot(self.logs, self.out, self.layout, self.rate, self.settings)


@dataclass(frozen=True, kw_only=True)
class Actuator(Sysid):
    """Train an actuator network on logs, compare it with PD, and write a world that uses it."""

    def run(self) -> Any:
        from rma.calibrate.actuator import train_actuator

        return train_actuator(self.logs, self.out, self.layout, self.rate, self.settings)


@dataclass(frozen=True, kw_only=True)
class Finetune(Command):
    """Learn a small residual on a frozen student from its trials, as a new run."""

    folder: RunArgument = field(metadata=POSITIONAL)
    out: Path
    logs: tuple[Path, ...] = ()
    """New trials of the student, or of the candidate. Each call is a round."""
    stand_in: str | None = None
    """In place of logs: a world whose simulated robot walks the trials."""
    settings: Unprefixed[FinetuneConfig] = FinetuneConfig()

    def run(self) -> Any:
        from rma.calibrate.finetune import finetune

        return finetune(self.folder, self.out, self.logs, self.stand_in, self.settings)


@dataclass(frozen=True, kw_only=True)
class Select(Command):
    """Name the best of several students on the robot so far, and the next one to try."""

    runs: Annotated[Positional[tuple[str, ...]], arg(metavar="RUN")] = field(metadata=POSITIONAL)
    logs: tuple[Path, ...] = ()
    """All their trials so far."""
    world: str = "train"
    """Where the robot is believed to lie: a shipped world, or a TOML file."""
    settings: Unprefixed[EvalConfig] = EvalConfig(episodes=SELECTION_ROBOTS)

    def run(self) -> Any:
        from rma.calibrate.select import select_policy

        return select_policy(self.runs, self.logs, self.world, self.settings)


@dataclass(frozen=True, kw_only=True)
class Real2Sim(TrainingCommand):
    """Run rounds of trials, identification and retraining. The same command resumes."""

    folder: RunArgument = field(metadata=POSITIONAL)
    out: Path = Path("runs/real2sim")
    logs: tuple[Path, ...] = ()
    """A robot's. Each call with new ones is a round."""
    stand_ins: tuple[str, ...] = ()
    """In place of logs: worlds whose simulated robots walk the trials."""
    layout: Layout = None
    rate: Rate = None
    settings: Unprefixed[LoopConfig] = LoopConfig()

    def run(self) -> Any:
        from rma.calibrate.real2sim import close_loop

        return close_loop(
            self.folder, self.out, self.logs, self.stand_ins, self.layout, self.rate, self.settings
        )
