"""A student as one ONNX file, and the check of that file."""

from dataclasses import dataclass, replace
from pathlib import Path

from envs.errors import InputError
from envs.robot import GO2_MASS, read_robot
from envs.settings import override
from envs.tasks.quantities import entry_names
from rma.config import PreflightConfig
from rma.deploy.policy import FORMAT_VERSION, Policy
from rma.deploy.safety import STAGES
from rma.export import graph
from rma.export import preflight as flight
from rma.files import require_replaceable, staged
from rma.report.tables import Table
from rma.runs import loading
from rma.runs.guards import require_writable
from rma.runs.newest import at_newest
from rma.runs.run import Run, open_run

TOLERANCE = 1e-4
_WITH_A_CAMERA = 1e-3
"""Its map adds up rounding in each point's place, which an edge then turns into height."""


@dataclass(frozen=True)
class Exported:
    file: str
    policy: str
    largest_difference: float
    """From JAX's targets. For a quadruped, in radians."""
    checkpoint_steps: int | None = None
    """Set if the student had not finished training."""

    def __str__(self) -> str:
        steps = self.checkpoint_steps
        unfinished = f" (unfinished, at {steps:,} steps)" if steps else ""
        return (
            f"{self.file}: policy {self.policy}{unfinished}, within "
            f"{self.largest_difference:.1e} of JAX over {graph.CHECKED_STEPS:,} fed-back steps"
        )


@dataclass(frozen=True)
class Preflight:
    policy: str
    checks: dict[str, flight.Check]
    failed: list[str]
    stage: str
    payload: float

    def __str__(self) -> str:
        rows = [
            ["pass" if c.passed else "FAIL", name, f"{c.value:.3g}", f"{c.limit:g}", c.what]
            for name, c in self.checks.items()
        ]
        title = (
            f"Policy {self.policy} in simulation at stage {self.stage}, at its worst over "
            f"latency, friction and a load of up to {self.payload:.3g} kg"
        )
        return str(Table(title, ["", "check", "is", "at most", ""], rows))


def export_policy(run: str | Path, out: str | Path) -> Exported:
    """The run's student, from its newest checkpoint if it has not finished training."""
    newest = at_newest(open_run(run), "student")
    return replace(write_policy(newest, Path(out)), checkpoint_steps=newest.checkpoint_steps)


@loading.full_precision()
def write_policy(opened: Run, out: Path) -> Exported:
    """The file is kept only if it agrees with JAX."""
    require_writable(out)
    if out.suffix != ".onnx":
        raise InputError(f"{out} must end in .onnx")
    require_replaceable(out, "an exported policy", lambda data: b"estimate_names" in data)
    controller, params = loading.load_policy(opened, "student")
    readouts = opened.student().record.readouts
    policy = loading.policy_hash(params)
    metadata = opened.task.export_metadata() | {
        "task": opened.task_name,
        "estimate_names": [name for q in readouts for name in entry_names(q.name, q.size)],
        "policy": policy,
        "format_version": FORMAT_VERSION,
    }
    built = graph.build(opened.task, controller, params)
    with staged(out) as scratch:
        try:
            scratch.write_bytes(graph.to_onnx(built, metadata))
        except NotImplementedError as error:
            raise InputError(f"{opened.name} cannot be written as ONNX: {error}") from error
        difference = graph.largest_difference(built, scratch, graph.example_signals(opened.task))
        most = _WITH_A_CAMERA if controller.spec.memory else TOLERANCE
        if not difference <= most:  # NaN fails too.
            raise InputError(
                f"the ONNX graph of {opened.name} differs from JAX by {difference:.1e}, and "
                f"{most:g} is the most; nothing was written"
            )
    return Exported(str(out), policy, difference)


def preflight(file: str | Path, config: PreflightConfig = PreflightConfig()) -> Preflight:
    config = override(config, {}, "preflight")
    policy = Policy(file)
    robot = read_robot(policy.metadata.robot)
    stage = STAGES[config.stage]
    payload = config.payload
    if payload is None:
        payload = stage.payload * robot.mass / GO2_MASS
    checks = flight.check(policy, robot, stage, payload)
    failed = [name for name, check in checks.items() if not check.passed]
    return Preflight(policy.metadata.policy, checks, failed, config.stage, payload)
