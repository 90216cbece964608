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
from rma.logs.inspect import doubts
from rma.logs.log import Log, Outcome, require, sample
from rma.logs.read import read_log
from rma.replay import log_tables, pages
from rma.replay.resampling import Resampled, resample
from rma.replay.same_robot import require_same_robot
from rma.replay.trials import hardware_status, keep_trials, versions
from rma.replay.twins import Comparison, compare, is_driven_by, run_trial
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
    report: str

    def __str__(self) -> str:
        warnings = [f"warning: {warning}" for warning in self.warnings]
        table = log_tables.gap(self, self.world, self.simulated)
        return "\n".join([*warnings, str(table), "", self.hardware, self.report])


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
    recordings = [read_log(path, layout, rate) for path in logs]
    for log in recordings:
        _require_own(log, policy, declare)
    if len(kinds := {log.simulated for log in recordings}) != 1:
        raise InputError("give one log or more, and either all real or all simulated ones")
    own, warnings = _distinct_trials(opened, policy, recordings, outcome)

    # A hash is a recorder's word, but a declaration can be a slip.
    foreign = [
        key
        for key, log in own.items()
        if log.log.policy is None and not is_driven_by(*student, log)
    ]
    warnings += [
        f"{own[key].log.name} does not look like this policy's: shown its sensors, the policy asks "
        "for other targets. Its figures compare two controllers, and it is not kept as a trial"
        for key in foreign
    ]
    trials = {}
    walks = {}
    with progress("simulating the trials", 0, len(own)) as advance:
        for key, trial in own.items():
            labelled = _with_labels(base, trial.log)
            if repr(labelled) not in walks:
                task = evaluation_environment(opened, labelled, config.engine)
                walks[repr(labelled)] = Walks(task, *student, config.episodes)
            trials[key] = run_trial(
                trial, walks[repr(labelled)], robot, Path(world).stem, config.seed
            )
            advance(len(trials), "")
    if kept := {key: trial for key, trial in trials.items() if key not in foreign}:
        keep_trials(opened, policy, kept)

    simulated = kinds.pop()
    report = opened.output_folder / "gap.html"
    result = Gap(
        **vars(compare([*trials.values()])),
        run=opened.name,
        policy=policy,
        simulated=simulated,
        world=Path(world).stem,
        hardware=hardware_status(opened),
        warnings=warnings,
        report=str(report),
    )
    history = {
        f"{version.run} {version.policy[:6]}{f', in {name}' * (name != 'nominal')}": compare(found)
        for version in versions(opened)
        for name in sorted({trial.world for trial in version.trials.values()})
        if (found := [t for t in version.of_kind(simulated) if t.world == name])
    }
    pages.write_gap_page(report, result, history, [*trials.values()])
    return result


def _distinct_trials(
    run: Run, policy: str, logs: list[Log], outcome: Outcome | None
) -> tuple[dict[str, Resampled], list[str]]:
    """By fingerprint, each with its outcome; and what there is to say of them."""
    earlier = {
        k: t.outcome for v in versions(run) if v.policy == policy for k, t in v.trials.items()
    }
    dt = run.config.task.control_dt
    trials = dict[str, Resampled]()
    said = []
    for log in logs:
        require(log, ["command", "applied_target"], dt, "measuring a gap")
        if (key := log.fingerprint) in trials:
            said.append(f"{log.name} repeats {trials[key].log.name}, and counts once")
            continue
        log = replace(log, outcome=log.outcome or earlier.get(key) or outcome)
        if log.outcome is None:
            log = log.warn("it has no outcome, so it is left out of the success rate")
        elif outcome not in (None, log.outcome):
            log = log.warn(
                f"it is known as a {log.outcome}, and stays one; a label file can correct that"
            )
        seen = resample(log, dt, (run.robot.kp, run.robot.kd))
        if log.policy is None:
            seen = require_same_robot(seen, run.robot, run.config.robot)
        # The policy sent the logged targets, whatever the motors made of them.
        sent = {"applied_target": sample(log, "applied_target", seen.time, dt)}
        trials[key] = seen._replace(signals=seen.signals | sent)
        said += doubts(seen.log)
    return trials, said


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
