"""Rounds of trials and updates of a residual. The run's student is always the last one kept."""

import shutil
import tomllib
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from envs.errors import InputError
from envs.settings import override, parse, to_dict
from envs.worlds import world_text
from rma.calibrate import response_model as residuals
from rma.calibrate import standin, summaries
from rma.calibrate.response_model import Verdict
from rma.config import FinetuneConfig
from rma.evaluate.evaluation import evaluation_environment
from rma.evaluate.walk import Walks
from rma.files import exclusive, is_free, read_json, staged, write_json, write_toml
from rma.learn.networks import Params
from rma.learn.residual import FEATURES
from rma.logs import rmalog
from rma.logs.copies import group_copies
from rma.logs.inspect import say_doubts
from rma.logs.log import Log, require
from rma.logs.read import read_log
from rma.replay.reference import Reference
from rma.replay.resampling import Resampled, resample
from rma.runs import loading
from rma.runs.guards import require_same, require_writable
from rma.runs.run import DEFAULT_STUDENT, ResidualRecord, Run, open_quadruped_run
from rma.runs.ship import copy_run
from rma.terminal import say

CANDIDATE = "candidate"
_STATE = "finetune.json"


@dataclass(frozen=True)
class Proposal:
    policy: str
    residual: ResidualRecord | None
    verdict: Verdict | None = None
    """The first has none, and neither has one that awaits its trials."""


@dataclass(frozen=True)
class _State:
    stand_in: str | None
    config: FinetuneConfig
    versions: tuple[Proposal, ...]

    @property
    def kept(self) -> Proposal:
        return [self.versions[0], *(v for v in self.versions if v.verdict and v.verdict.kept)][-1]


@dataclass(frozen=True)
class Finetuned:
    run: str
    policy: str
    """The hash of the one that is kept."""
    simulated: bool
    robot_minutes: float
    rounds: list[Verdict]
    next_trials: str

    def __str__(self) -> str:
        return "\n\n".join(filter(None, [str(summaries.rounds(self)), self.next_trials]))


@loading.full_precision()
def finetune(
    run: str | Path,
    out: str | Path,
    logs: Sequence[str | Path] = (),
    stand_in: str | Path | None = None,
    config: FinetuneConfig = FinetuneConfig(),
) -> Finetuned:
    """One round on new `logs`, or all rounds on a simulated `stand_in`. The same call resumes."""
    config = override(config, {}, "finetune")
    parent = open_quadruped_run(run)
    out = Path(out)
    loading.require_log_reader(parent)
    require_writable(out)
    if bool(logs) == bool(stand_in):
        raise InputError("give either --logs of this policy's trials, or a --stand-in world")
    controller, weights = loading.load_policy(parent, "student")
    first = Proposal(loading.policy_hash(weights), parent.student().record.residual)
    world = parent.task.load_world(stand_in) if stand_in else None
    new = [read_log(path) for path in logs]
    state = _resumed(out, _State(world_text(world) if world else None, config, (first,)))
    for log in new:
        _require_trial(log, parent, state)
    if not (out / _STATE).exists():
        _create(parent, out, state)

    with exclusive(out / _STATE):
        state = _read(out)
        if world is None:
            state = _advance(parent, weights, _keep(out, new), state)
        else:
            task = evaluation_environment(parent, world, "auto")
            walks = Walks(task, controller, weights, config.trials_per_round)
            dt = parent.config.task.control_dt
            commands = standin.scripts_with_stops(config.trials_per_round, dt, config.seed)

            def walk(version: Proposal, number: int) -> list[Log]:
                gains = (parent.robot.kp, parent.robot.kd)
                like = Log(f"round-{number}", {}, True, gains, version.policy)
                # Zero gains change nothing, and spare a second compilation.
                own = loading.with_residual(parent, weights, version.residual or _zero(config))
                return standin.walk_logs(walks, own, commands, 100 * config.seed + number, dt, like)

            if 1 < len(state.versions) <= config.rounds + 1 and not _has_stopped(out, state.kept):
                _keep(out, walk(state.kept, state.versions.index(state.kept)))
            while (number := len(state.versions) - 1) <= config.rounds:
                new = walk(state.versions[-1], number)
                _write(out, state := _advance(parent, weights, _keep(out, new), state))
                if len(state.versions) - 1 == number:
                    raise InputError("too few of the trials differ; ask for more of them")
                say(f"fine-tuning: {number} of {config.rounds} rounds done")
        _write(out, state)
    trials = _keep(out, [])
    return Finetuned(
        run=str(out),
        policy=state.kept.policy,
        simulated=any(log.simulated for log in trials),
        robot_minutes=sum(log.seconds for log in trials) / 60,
        rounds=[version.verdict for version in state.versions if version.verdict],
        next_trials=""
        if stand_in
        else f"Next, run {out}:{CANDIDATE} through the same trials, {residuals.FEWEST_PAIRS} or "
        f"more, and repeat this command with their logs. {out} changes only if they are better.",
    )


def _advance(run: Run, weights: Params, logs: list[Log], state: _State) -> _State:
    """Judge the candidate on its trials, which its fit never saw. Then fit the next to all."""
    robot = run.robot
    reference = Reference.of(run)
    dt = run.config.task.control_dt
    latest = state.versions[-1]

    def trials_of(version: Proposal) -> list[Resampled]:
        own = [log for log in logs if log.policy == version.policy]
        return [resample(log, dt, (robot.kp, robot.kd)) for log in own]

    if len(state.versions) > 1:
        walked = (
            [residuals.measure(reference, t) for t in trials_of(v)] for v in (state.kept, latest)
        )
        if (verdict := residuals.judge(*walked)) is None:
            say(
                f"the candidate is not judged yet: it needs {residuals.FEWEST_PAIRS} different "
                "trials that the kept policy has walked too, with the same commands and labels"
            )
            return state
        state = replace(state, versions=(*state.versions[:-1], replace(latest, verdict=verdict)))
    controller = loading.load_policy(run, "student")[0]
    seen = []
    for version in state.versions:
        own = loading.with_residual(run, weights, version.residual)
        seen += residuals.experiences(reference, controller, own, trials_of(version))
    bounds = _zero(state.config)
    kept = replace(bounds, gains=(state.kept.residual or bounds).gains)
    start = loading.with_residual(run, weights, kept)["residual"]
    # Each candidate that was dropped since halves the step.
    share = 0.5 ** (len(state.versions) - 1 - state.versions.index(state.kept))
    gains = start.gains + share * (residuals.improved(start, seen, dt).gains - start.gains)
    record = replace(bounds, gains=tuple(map(tuple, np.array(gains, float).round(4).tolist())))
    policy = loading.policy_hash(loading.with_residual(run, weights, record))
    return replace(state, versions=(*state.versions, Proposal(policy, record)))


def _has_stopped(out: Path, version: Proposal) -> bool:
    """The first release's trials had no stops, so they cannot be paired with today's."""
    trials = (log for log in _keep(out, []) if log.policy == version.policy)
    return any(not log.signals["command"].values[-1].any() for log in trials)


def _zero(config: FinetuneConfig) -> ResidualRecord:
    return ResidualRecord(((0, 0, 0),) * FEATURES, config.command_bound, config.target_bound)


def _require_trial(log: Log, run: Run, state: _State) -> None:
    if log.policy not in {version.policy for version in state.versions}:
        raise InputError(
            f"{log.name} was not recorded under {run.name} or a candidate of its fine-tuning. "
            "Record trials of it with rma deploy, which puts the policy's hash in each log"
        )
    require(log, ["command", "applied_target"], run.config.task.control_dt, "fine-tuning")
    resample(log, run.config.task.control_dt, (run.robot.kp, run.robot.kd)).ends(1)
    say_doubts(log)
    if np.abs(log.signals["command"].values).max() < 0.1 and log.outcome != "fall":
        raise InputError(
            f"{log.name} has too little motion: the robot was never told to walk. Record trials "
            "of several commands each, forwards, sideways and turning"
        )


def _resumed(out: Path, fresh: _State) -> _State:
    if not (out / _STATE).exists():
        if not is_free(out):
            raise InputError(
                f"{out} exists, and fine-tuning writes a new run; choose another --out"
            )
        return fresh
    stored = _read(out)
    require_same(out, _fixed_settings(fresh), _fixed_settings(stored), "--out")
    return stored


def _fixed_settings(state: _State) -> dict[str, Any]:
    """What may not change between the calls of one fine-tuning."""
    stand_in = tomllib.loads(state.stand_in) if state.stand_in else None
    policy = state.versions[0].policy
    return to_dict(state.config) | {"rounds": 0, "stand_in": stand_in, "policy": policy}


def _create(parent: Run, out: Path, state: _State) -> None:
    with staged(out) as folder:
        student = parent.student().folder
        copy_run(parent, [parent.teacher, student], folder)
        own = (folder / "students" / student.path.name).rename(folder / "students" / CANDIDATE)
        shutil.copytree(own, own.with_name(DEFAULT_STUDENT))
        write_json(folder / _STATE, asdict(state))


def _keep(out: Path, new: Sequence[Log]) -> list[Log]:
    """Every trial so far. One that is given again may have had its labels corrected."""
    for log in new:
        rmalog.write_log(out / "trials" / f"{log.fingerprint}{rmalog.SUFFIX}", log, replace=True)
    stored = [read_log(path) for path in sorted(out.glob(f"trials/*{rmalog.SUFFIX}"))]
    # A candidate that changes little can walk almost as its parent does, and is no copy of it.
    policies = dict.fromkeys(log.policy for log in stored)
    by_policy = ([log for log in stored if log.policy == policy] for policy in policies)
    return [first for logs in by_policy for first, *_ in group_copies(logs)]


def _read(out: Path) -> _State:
    return parse(_State, read_json(out / _STATE), out / _STATE)


def _write(out: Path, state: _State) -> None:
    write_json(out / _STATE, asdict(state))
    for name, version in ((DEFAULT_STUDENT, state.kept), (CANDIDATE, state.versions[-1])):
        student = open_quadruped_run(f"{out}:{name}").student()
        record = replace(student.record, residual=version.residual)
        write_toml(student.folder.path / "student.toml", to_dict(record))
