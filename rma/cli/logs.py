"""The commands that read or write logs."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, Literal

from tyro.conf import FlagCreatePairsOff, Positional, arg

import rma
from envs.errors import InputError
from rma.cli.flags import (
    POSITIONAL,
    Command,
    ConfigFile,
    RunArgument,
    TrainingCommand,
    Unprefixed,
    with_config_file,
)
from rma.config import (
    GAP_TWINS,
    CotrainConfig,
    EvalConfig,
    PolicyName,
    RecordConfig,
    ReferenceConfig,
)

OneLog = Annotated[Positional[Path], arg(metavar="LOG", help="A file, or a folder of streams.")]
Logs = Annotated[Positional[tuple[Path, ...]], arg(metavar="LOG", help="Files or folders.")]
Layout = Annotated[
    str | None, arg(help="A built-in layout or a TOML file, where a log's names do not say enough.")
]
Rate = Annotated[
    float | None, arg(metavar="HZ", help="Of a log whose time counts steps, or is absent.")
]


@dataclass(frozen=True, kw_only=True)
class Fetch(Command):
    """Download public logs of a real Go2, or copy them from RMA_LOG_MIRROR."""

    out: Path = Path("runs/logs")

    def run(self) -> Any:
        from rma.logs.fetch import fetch_logs

        return fetch_logs(self.out)


@dataclass(frozen=True, kw_only=True)
class Inspect(Command):
    """Say what a log holds, and what is wrong with it."""

    log: OneLog = field(metadata=POSITIONAL)
    layout: Layout = None
    rate: Rate = None
    draft: Path | None = None
    """Write a layout to fill in, as this TOML file."""

    def run(self) -> Any:
        from rma.logs.inspect import inspect_log

        return inspect_log(self.log, self.layout, self.rate, self.draft)


@dataclass(frozen=True, kw_only=True)
class Convert(Command):
    """Write a checked log in rma's own format."""

    log: OneLog = field(metadata=POSITIONAL)
    out: Path
    """A new .rmalog file."""
    layout: Layout = None
    rate: Rate = None

    def run(self) -> Any:
        from rma.logs.inspect import convert_log

        return convert_log(self.log, self.out, self.layout, self.rate)


@dataclass(frozen=True, kw_only=True)
class Eval(Command):
    """Phase 3: replay a student, or several, over robots' logs."""

    folder: RunArgument = field(metadata=POSITIONAL)
    logs: Logs = field(metadata=POSITIONAL)
    compare: tuple[str, ...] = ()
    """More runs, whose students read the same logs."""
    layout: Layout = None
    rate: Rate = None
    payload: float | None = None
    """The load that the robot is known to have carried, in kg."""
    tare: Annotated[Path | None, arg(metavar="LOG")] = None
    """A log of the same robot without a load. Its payload read-out is taken as zero."""
    trace: Path | None = None
    """Where to write the CSV of read-outs over time. By default, beside the page."""

    def run(self) -> Any:
        if len(self.logs) == 1 and not self.compare:
            return rma.evaluate_log(
                self.folder,
                self.logs[0],
                self.layout,
                self.rate,
                payload=self.payload,
                trace=self.trace,
                tare=self.tare,
            )
        if self.trace:
            raise InputError("--trace is for one student on one log; each of many gets its own")
        return rma.compare_on_logs(
            [self.folder, *self.compare],
            self.logs,
            self.layout,
            self.rate,
            payload=self.payload,
            tare=self.tare,
        )


@dataclass(frozen=True, kw_only=True)
class Record(Command):
    """Write a simulated log, with the truth attached."""

    folder: RunArgument = field(metadata=POSITIONAL)
    out: Path | None = None
    """A new .rmalog file. By default, in the run's folder."""
    world: str = "train"
    """A shipped world, or a TOML file."""
    policy: PolicyName = "student"
    settings: Unprefixed[RecordConfig] = RecordConfig()

    def run(self) -> Any:
        from rma.evaluate.record import record_log

        return record_log(self.folder, self.out, self.world, self.policy, self.settings)


@dataclass(frozen=True, kw_only=True)
class Cotrain(TrainingCommand):
    """Co-train a student on the gait of some logs, as a new run. The same command resumes."""

    folder: RunArgument = field(metadata=POSITIONAL)
    logs: tuple[Path, ...]
    out: Path
    layout: Layout = None
    rate: Rate = None
    config: ConfigFile = None
    settings: Unprefixed[CotrainConfig] = CotrainConfig()

    @classmethod
    def defaults(cls, flags: Sequence[str]) -> dict[str, Any]:
        return {"settings": with_config_file(CotrainConfig(), flags)}

    def run(self) -> Any:
        return rma.cotrain(self.folder, self.logs, self.out, self.layout, self.rate, self.settings)


@dataclass(frozen=True, kw_only=True)
class Reference(Command):
    """Train the velocity filter that stands in for motion capture, for a robot of your own."""

    folder: RunArgument = field(metadata=POSITIONAL)
    settings: Unprefixed[ReferenceConfig] = ReferenceConfig()

    def run(self) -> Any:
        return rma.train_reference(self.folder, self.settings)


@dataclass(frozen=True, kw_only=True)
class Gap(Command):
    """Measure the sim-to-real gap, on logs that were recorded under this student."""

    folder: RunArgument = field(metadata=POSITIONAL)
    logs: Logs = field(metadata=POSITIONAL)
    layout: Layout = None
    rate: Rate = None
    declare: FlagCreatePairsOff[bool] = False
    """Logs that name no policy were recorded under this student."""
    outcome: Literal["success", "fall"] | None = None
    """How those trials ended whose logs do not say."""
    world: str = "nominal"
    """Where the trials are simulated, each for so many episodes."""
    settings: Unprefixed[EvalConfig] = EvalConfig(episodes=GAP_TWINS)

    def run(self) -> Any:
        from rma.replay.gap import measure_gap

        return measure_gap(
            self.folder,
            self.logs,
            self.layout,
            self.rate,
            declare=self.declare,
            outcome=self.outcome,
            world=self.world,
            config=self.settings,
        )
