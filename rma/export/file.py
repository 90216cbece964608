"""A student as one ONNX file, and the check of that file."""

from dataclasses import dataclass
from pathlib import Path

import mujoco

from envs.errors import InputError
from envs.joints import JOINTS
from envs.robot import read_robot
from rma.deploy.policy import Metadata, Policy
from rma.export import graph
from rma.export import preflight as flight
from rma.files import staged
from rma.replay.assess import entry_names
from rma.report.tables import Table
from rma.runs import loading
from rma.runs.run import open_run, require_writable

TOLERANCE = 1e-4


@dataclass(frozen=True)
class Exported:
    file: str
    policy: str
    largest_difference: float
    """From JAX's joint targets, in radians."""

    def __str__(self) -> str:
        return (
            f"{self.file}: policy {self.policy}, within {self.largest_difference:.1e} rad of JAX "
            f"over {graph.CHECKED_STEPS:,} fed-back steps"
        )


@dataclass(frozen=True)
class Preflight:
    policy: str
    checks: dict[str, flight.Check]
    failed: list[str]

    def __str__(self) -> str:
        rows = [
            ["pass" if c.passed else "FAIL", name, f"{c.value:.3g}", f"{c.limit:g}", c.what]
            for name, c in self.checks.items()
        ]
        title = f"Policy {self.policy} in simulation, at its worst over latency, friction and load"
        return str(Table(title, ["", "check", "is", "at most", ""], rows))


@loading.full_precision()
def export_policy(run: str | Path, out: str | Path) -> Exported:
    """The file is kept only if it agrees with JAX."""
    opened, out = open_run(run), Path(out)
    require_writable(out)
    if out.suffix != ".onnx":
        raise InputError(f"{out} must end in .onnx")
    if opened.config.task.published:
        raise InputError(f"{opened.path} has the published recipe, which needs foot contacts")
    controller, params = loading.load_policy(opened, "student")
    robot, task = opened.robot, opened.config.task
    lowest, highest = mujoco.MjModel.from_xml_string(robot.mjcf).jnt_range[1:].T
    free = lowest == highest
    metadata = Metadata(
        joint_names=JOINTS,
        home=tuple(robot.home.tolist()),
        kp=robot.kp,
        kd=robot.kd,
        control_dt=task.control_dt,
        estimate_names=tuple(
            n for q in opened.student().record.readouts for n in entry_names(q.name, q.size)
        ),
        max_command=task.max_command,
        lowest_angle=tuple((lowest - 1e3 * free).tolist()),
        highest_angle=tuple((highest + 1e3 * free).tolist()),
        policy=loading.policy_hash(params),
        robot=robot.mjcf,
    )
    step, state_size = graph.unbatched(controller, params)
    with staged(out) as scratch:
        try:
            scratch.write_bytes(graph.to_onnx(step, state_size, metadata))
        except NotImplementedError as error:
            raise InputError(f"{opened.name} cannot be written as ONNX: {error}") from error
        if not (difference := graph.largest_difference(step, Policy(scratch))) <= TOLERANCE:
            raise InputError(
                f"the ONNX graph of {opened.name} differs from JAX by {difference:.1e} rad, and "
                f"{TOLERANCE:g} is the most; nothing was written"
            )
    return Exported(str(out), metadata.policy, difference)


def preflight(file: str | Path) -> Preflight:
    policy = Policy(file)
    checks = flight.check(policy, read_robot(policy.metadata.robot))
    return Preflight(policy.metadata.policy, checks, [n for n, c in checks.items() if not c.passed])
