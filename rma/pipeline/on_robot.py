"""Export, preflight, trials, read-outs and the gap: on a Go2, or on a simulated one."""

import json
import os
import select
import subprocess
import sys
from dataclasses import dataclass, replace
from pathlib import Path
from subprocess import PIPE

from envs.errors import InputError
from envs.settings import override, to_dict
from envs.worlds import load_world
from rma.config import DeployConfig, EvalConfig, PreflightConfig, SimulatedRobotConfig
from rma.deploy import link, operator
from rma.deploy.launch import pending_trials
from rma.deploy.safety import STAGES
from rma.deploy.trials import Entry
from rma.export.file import preflight, write_policy
from rma.logs.append import SUFFIX, has_rows
from rma.logs.log import Log
from rma.logs.read import read_log
from rma.replay import readout_checks
from rma.replay.gap import Gap, measure_gap
from rma.replay.log_evaluation import compare_on_logs
from rma.replay.outcomes import with_checked_outcome
from rma.replay.readout_checks import Reading, ReadoutCheck
from rma.replay.resampling import resample
from rma.runs import loading
from rma.runs.run import Run, open_quadruped_run
from rma.terminal import say

_SLOWDOWN = 3.0  # A laptop that runs both ends, and more besides, then keeps every deadline.


@dataclass(frozen=True)
class OnRobot:
    logs: list[str]
    gap: Gap | None
    failed: list[str]
    readouts: tuple[ReadoutCheck, ...] = ()

    def __str__(self) -> str:
        parts = [str(self.gap)] if self.gap else []
        parts += [str(readout_checks.table(self.readouts))] if self.readouts else []
        return "\n\n".join([*parts, *(f"stopped by {cause}" for cause in self.failed)])


def evaluate_on_robot(
    run: str | Path,
    trials: str | Path = "readouts",
    interface: str | None = None,
    stage: str | None = None,
    world: str | Path = "nominal",
    release: bool = False,
) -> OnRobot:
    """Without an `interface` a simulated robot walks in `world`, by default at the last stage.

    The same call goes on with the trials that have no log yet.
    """
    opened = open_quadruped_run(run)
    stage = stage or ("gantry" if interface else "free")
    where = {"interface": interface} if interface else {"slowdown": _SLOWDOWN}
    config = override(
        DeployConfig(), {"stage": stage, "release": release, **where}, "eval-hardware"
    )
    policy = loading.student_hash(opened)
    place = "real" if interface else f"simulated-{Path(world).stem}"
    out = opened.output_folder / "robot" / policy / f"{place}-{stage}"
    left = pending_trials(trials, out)
    file = out.parent / "policy.onnx"
    failed = []
    link.require_interface(interface) if interface else load_world(world)

    if left:
        link.require_dds()
        say(str(write_policy(opened, file)))
        payload = max(STAGES[stage].payload, *(trial.entry.payload or 0 for trial in left))
        checked = preflight(file, PreflightConfig(config.stage, payload))
        say(str(checked))
        if checked.failed:
            cause = f"the preflight's {', '.join(checked.failed)}, at {stage} with {payload:g} kg"
            if "stage_torque" in checked.failed:
                cause += "; choose a later stage, or trials with less load"
            return OnRobot([], None, [cause])
    if left and interface:
        failed.append(_deploy(file, trials, out, config))
    for entry in () if interface else dict.fromkeys(trial.entry for trial in left):
        failed.append(_on_simulated_robot(file, trials, out, config, entry, world))

    walks, unreadable = _walks(opened, out)
    if not any(failed):  # Or the same command again would pass, having skipped what failed.
        failed = [
            f"{'a fall in' if log.outcome else 'the early end of'} {path}; move it away to retry"
            for path, log in walks.items()
            if log.outcome != "success"
        ]
    readouts = _check_readouts(run, walks, opened.robot.mass)
    gap = measure_gap(run, [*walks], config=EvalConfig(episodes=8)) if walks else None
    causes = [cause for cause in failed if cause] + unreadable
    return OnRobot([*map(str, walks)], gap, causes, readouts)


def _check_readouts(
    run: str | Path, walks: dict[Path, Log], robot_mass: float
) -> tuple[ReadoutCheck, ...]:
    try:
        comparison = compare_on_logs([run], [*walks])
    except InputError as error:  # Trials that ended at once still count in the gap.
        say(f"no read-outs: {error}")
        return ()
    say(str(comparison))
    means = {result.log: result.mean for result in comparison.results}
    readings = [
        Reading(log.label("payload"), log.label("friction"), log.floor, means[log.name])
        for log in walks.values()
        if log.outcome == "success" and log.name in means
    ]
    return tuple(readout_checks.check_readouts(readings, robot_mass))


def _on_simulated_robot(
    file: Path, trials: str | Path, out: Path, config: DeployConfig, entry: Entry, world: str | Path
) -> str | None:
    """A robot for each load and floor, in a DDS domain that another call is unlikely to have."""
    domain = 2 + os.getpid() % 99
    robot = SimulatedRobotConfig(
        payload=entry.payload,
        friction=entry.friction or entry.simulated_friction,
        hung=bool(entry.chirp),
        operator=True,
        slowdown=config.slowdown,
        domain=domain,
    )
    command = _command("simulate-robot", robot, "--world", world)
    with subprocess.Popen(command, stdout=sys.__stderr__, stdin=subprocess.DEVNULL) as process:
        try:
            own = replace(config, only=(entry.name,), domain=domain, wait=180)
            cause = _deploy(file, trials, out, own)
            process.wait(30)
            return cause
        finally:
            process.terminate()


def _deploy(file: Path, trials: str | Path, out: Path, config: DeployConfig) -> str | None:
    """In a process without JAX, which is left to end by itself whatever signal comes."""
    command = _command("deploy", config, file, "--trials", trials, "--out", out, "--json")
    with operator.caught_signals() as signals, subprocess.Popen(command, stdout=PIPE) as process:
        while process.stdout and not select.select([process.stdout], [], [], 0.01)[0]:
            if signals:
                process.terminate()  # Which it takes as a call to damp.
        output = process.communicate()[0]
    if signals:
        raise KeyboardInterrupt
    if not output:
        raise InputError("the runner did not start, for the reason above")
    return json.loads(output)["failed"]


def _command(name: str, config: object, *words: object) -> list[str]:
    flags = []
    for key, value in to_dict(config).items():
        if isinstance(value, bool):
            flags.append(f"--{key}" if value else f"--no-{key}")
        else:
            flags += [f"--{key}", *(value if isinstance(value, tuple) else [value])]
    return [sys.executable, "-P", "-m", "rma", name, *map(str, (*words, *flags))]


def _walks(run: Run, folder: Path) -> tuple[dict[Path, Log], list[str]]:
    """The walks with their checked outcomes, and why any cannot be read, which may hide a fall."""
    gains = run.robot.kp, run.robot.kd
    walks = {}
    unreadable = []
    for path in filter(has_rows, sorted(folder.glob(f"*{SUFFIX}"))):
        try:
            log = read_log(path)
            if log.policy:
                seen = resample(log, run.config.task.control_dt, gains)
                walks[path] = with_checked_outcome(seen, run.robot)
        except InputError as error:
            unreadable.append(f"a trial that cannot be read: {error}")
    return walks, unreadable
