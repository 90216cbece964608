"""The commands that take a student to a robot."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any

from tyro.conf import Positional, arg

import rma
from rma.cli.flags import POSITIONAL, Command, RunArgument, Unprefixed
from rma.config import DeployConfig, PreflightConfig, SimulatedRobotConfig, StageName

PolicyFile = Annotated[Positional[Path], arg(metavar="FILE", help="From rma export.")]


@dataclass(frozen=True, kw_only=True)
class Export(Command):
    """Write a student as one ONNX graph from sensors to joint targets, checked against JAX."""

    folder: RunArgument = field(metadata=POSITIONAL)
    out: Path

    def run(self) -> Any:
        return rma.export_policy(self.folder, self.out)


@dataclass(frozen=True, kw_only=True)
class Preflight(Command):
    """Drive an exported file in simulation under latency, low friction and load: pass or fail."""

    file: PolicyFile = field(metadata=POSITIONAL)
    settings: Unprefixed[PreflightConfig] = PreflightConfig()

    def run(self) -> Any:
        from rma.export.file import preflight

        return preflight(self.file, self.settings)


@dataclass(frozen=True, kw_only=True)
class Deploy(Command):
    """Run an exported file on a Go2, and record its trials. On loopback, unless told otherwise."""

    file: PolicyFile = field(metadata=POSITIONAL)
    trials: str | None = None
    """readouts, or a TOML file. Without it, the remote's sticks drive."""
    out: Path | None = None
    """A folder for the logs. By default in runs/trials, by policy and stage."""
    settings: Unprefixed[DeployConfig] = DeployConfig()

    def run(self) -> Any:
        from rma.deploy.launch import deploy_policy

        return deploy_policy(self.file, self.trials, self.out, self.settings)


@dataclass(frozen=True, kw_only=True)
class SimulateRobot(Command):
    """Start a MuJoCo Go2 that speaks the robot's protocol on loopback, for rma deploy."""

    world: str = "nominal"
    """A shipped world, or a TOML file."""
    settings: Unprefixed[SimulatedRobotConfig] = SimulatedRobotConfig()

    def run(self) -> Any:
        from rma.deploy.simulated import simulate_robot

        return simulate_robot(self.world, self.settings)


@dataclass(frozen=True, kw_only=True)
class EvalHardware(Command):
    """Export a student, run its trials and report on them. The same command resumes."""

    folder: RunArgument = field(metadata=POSITIONAL)
    trials: str = "readouts"
    """Or a TOML file."""
    interface: str | None = None
    """The network interface to a real robot. Without it, a simulated one is started."""
    stage: StageName | None = None
    """By default gantry on a real robot, and free on the simulated one."""
    stand_in: str = "nominal"
    """The world of the simulated robot."""
    release: bool = False
    """Switch off the vendor's controller first. The robot goes limp."""

    def run(self) -> Any:
        from rma.pipeline.on_robot import evaluate_on_robot

        return evaluate_on_robot(
            self.folder, self.trials, self.interface, self.stage, self.stand_in, self.release
        )
