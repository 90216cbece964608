"""`sim2real_gap`: simulated figures less real ones, for logs of this very policy."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from envs.errors import InputError
from envs.settings import override
from envs.world import Draw, World
from rma.config import GAP_TWINS, EvalConfig
from rma.evaluate.evaluation import evaluation_environment
from rma.evaluate.walk import Walks
from rma.logs.copies import JointPath
from rma.logs.inspect import doubts
from rma.logs.log import Log, Outcome, require, sample
from rma.logs.read import read_log
from rma.replay import log_tables, pages
from rma.replay.counting import claimed_outcome, count_once
from rma.replay.outcomes import find_fall, with_checked_outcome
from rma.replay.reference import FILTER, Reference
from rma.replay.resampling import Resampled, resample
from rma.replay.same_robot import require_same_robot
from rma.replay.trials import (
    hardware_status,
    keep_trials,
    locked,
    stored_joint_paths,
    stored_trials,
    versions,
)
from rma.replay.twins import Comparison, Twinned, compare, is_driven_by, run_trial
from rma.runs import loading
from rma.runs.run import Run, open_quadruped_run
from rma.terminal import progress


@dataclass(frozen=True)
class Gap(Comparison):
    run: str
    policy: str
    simulated: bool
    """The logs are, so `real` is no hardware figure."""
    world: str
    hardware: str
    warnings: list[str]
    filtered: list[str]
    """The logs whose velocity is the learned filter's, for want of motion capture."""
    report: str

    def __str__(self) -> str:
        warnings = [f"warning: {warning}" for warning in self.warnings]
        table = log_tables.gap(self, self.world, self.simulated)
        source = [f"Velocity from {FILTER}: {', '.join(self.filtered)}"] * bool(self.filtered)
        return "\n".join([*warnings, str(table), *source, "", self.hardware, self.report])


@loading.full_precision()
def measure_gap(
    run: str | Path,
    logs: Sequence[str | Path],
    layout: str | Path | None = None,
    rate: float | None = None,
    *,
    declare: bool = False,
    outcome: Outcome | None = None,
    world: str | Path = "nominal",
    config: EvalConfig = EvalConfig(episodes=GAP_TWINS),
) -> Gap:
    """`declare` says that logs which name no policy are of this one, and `outcome` how those
    without one ended. Each log is simulated `config.episodes` times."""
    config = override(config, {}, "gap")
    opened = open_quadruped_run(run)
    loading.require_log_reader(opened)
    student = loading.load_policy(opened, "student")
    robot = opened.robot
    policy = loading.policy_hash(student[1])
    base = opened.task.load_world(world).for_mass(robot.mass)
    recordings = _named_apart([read_log(path, layout, rate) for path in logs], logs)
    for log in recordings:
        _require_own(log, policy, declare)
    if len(kinds := {log.simulated for log in recordings}) != 1:
        raise InputError("give one log or more, and either all real or all simulated ones")

    with locked(opened):
        stored = stored_trials(opened, policy)
        checked = [
            _checked(opened, claimed_outcome(log, Path(path), stored.get(log.fingerprint), outcome))
            for log, path in zip(recordings, logs, strict=True)
        ]
        counted = count_once(checked, stored, stored_joint_paths(opened, stored))
        warnings = [line for each in counted for line in doubts(_with_remark(each.log))]
        kept = dict(stored)
        trials = []
        new_paths = {}
        walks = {}
        filtered = []
        reference = Reference.of(opened)
        with progress("simulating the trials", 0, len(counted)) as advance:
            for each in counted:
                seen = reference.standing_in(_until_its_fall(opened, each.log))
                if seen.log.derived.get("velocity") == FILTER:
                    filtered.append(seen.log.name)
                labelled = _with_labels(base, each.log)
                if repr(labelled) not in walks:
                    task = evaluation_environment(opened, labelled, config.engine)
                    walks[repr(labelled)] = Walks(task, *student, config.episodes)
                trial = run_trial(seen, walks[repr(labelled)], robot, Path(world).stem, config.seed)
                trials.append(trial)
                # A hash is a recorder's word, but a declaration can be a slip.
                if each.log.policy or is_driven_by(*student, seen):
                    kept = {key: old for key, old in kept.items() if key not in each.superseded}
                    if each.key == each.log.fingerprint:
                        kept[each.key] = trial
                        new_paths[each.key] = JointPath.of(each.log)
                    else:  # A copy leaves the stored trial's figures as they are.
                        old = stored[each.key]
                        kept[each.key] = replace(old, outcome=trial.outcome, stage=trial.stage)
                else:
                    warnings.append(
                        f"{trial.log} does not look like this policy's: shown its sensors, the "
                        "policy asks for other targets. Its figures compare two controllers, and "
                        "it is not kept as a trial"
                    )
                advance(len(trials), "")
        if kept:
            keep_trials(opened, policy, kept, new_paths)

    simulated = kinds.pop()
    report = opened.output_folder / "gap.html"
    result = Gap(
        **vars(compare(trials)),
        run=opened.name,
        policy=policy,
        simulated=simulated,
        world=Path(world).stem,
        hardware=hardware_status(opened),
        warnings=warnings,
        filtered=filtered,
        report=str(report),
    )
    pages.write_gap_page(report, result, _history(opened, simulated), trials)
    return result


def _named_apart(logs: list[Log], paths: Sequence[str | Path]) -> list[Log]:
    """Logs that share a name go by their paths."""
    names = [log.name for log in logs]
    return [
        replace(log, name=str(path)) if names.count(log.name) > 1 else log
        for log, path in zip(logs, paths, strict=True)
    ]


def _checked(run: Run, log: Log) -> Log:
    dt = run.config.task.control_dt
    gains = run.robot.kp, run.robot.kd
    require(log, ["command", "applied_target"], dt, "measuring a gap")
    if not (log.gains or log.has("kp") or log.has("torque")):
        log = replace(log, gains=gains)  # It is this policy's log, so it has this policy's gains.
    seen = resample(log, dt, gains)
    if log.policy is None:
        seen = require_same_robot(seen, run.robot, run.config.robot)
    return with_checked_outcome(seen, run.robot)


def _with_remark(log: Log) -> Log:
    return (
        log if log.outcome else log.warn("it has no outcome, so it is left out of the success rate")
    )


def _until_its_fall(run: Run, log: Log) -> Resampled:
    """Its simulated twins count only up to a fall too."""
    dt = run.config.task.control_dt
    seen = resample(log, dt, (run.robot.kp, run.robot.kd))
    if fall := find_fall(seen, run.robot):
        seen = seen.until(fall.time)
    # The policy sent the logged targets, whatever the motors made of them.
    sent = {"applied_target": sample(log, "applied_target", seen.time, dt)}
    return seen._replace(signals=seen.signals | sent)


def _history(run: Run, simulated: bool) -> dict[str, Comparison]:
    """A row for each version of the policy and each world. What does not count stands apart."""
    rows: dict[str, list[Twinned]] = {}
    for version in versions(run):
        for trial in sorted(version.of_kind(simulated), key=lambda trial: trial.world):
            parts = [f"{version.run} {version.policy[:6]}"]
            parts += [f"in {trial.world}"] * (trial.world != "nominal")
            parts += ["on a rope"] * trial.is_roped
            parts += ["unchecked"] * (not trial.checked)
            rows.setdefault(", ".join(parts), []).append(trial)
    return {name: compare(trials) for name, trials in rows.items()}


def _require_own(log: Log, policy: str, declare: bool) -> None:
    if log.policy not in (None, policy):
        raise InputError(
            f"{log.name} was recorded under policy {log.policy}, and this student is {policy}; "
            "a gap is measured only on a policy's own logs"
        )
    if log.policy is None and not declare:
        raise InputError(
            f"{log.name} does not say which policy drove the robot. If it was this student, add "
            "--declare; for another controller's log, use rma logs eval"
        )


def _with_labels(world: World, log: Log) -> World:
    """A load or a floor that the log is labelled with throughout holds in simulation too."""
    known = {n: value for n in ("payload", "friction") if (value := log.label(n)) is not None}
    if "payload" in known and (own := world.bounds["payload"])[0] == own[1]:
        known["payload"] += own[0]  # One value is the robot's own, as in a fitted world.
    return replace(world, factors=world.factors | {n: Draw((v, v)) for n, v in known.items()})
