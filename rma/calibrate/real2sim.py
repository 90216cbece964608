"""The loop: trials, identification, a calibrated world, retraining, co-training, and trials again.

Each step leaves a file or a run in its round's folder, and is not done twice.
"""

import shutil
import tomllib
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from envs.errors import InputError, StorageError
from envs.settings import override, read_toml, to_dict
from envs.worlds import world_text
from rma.calibrate import chirp, standin, summaries
from rma.calibrate.sysid import IN_AIR, WALKING, identify_robot, usable
from rma.config import ChirpConfig, EvalConfig, FitConfig, LoopConfig, StudentConfig
from rma.evaluate.evaluation import evaluation_environment
from rma.evaluate.walk import Walks
from rma.files import (
    exclusive,
    read_json,
    staged,
    write_json,
    write_records,
    write_text,
)
from rma.logs import rmalog
from rma.logs.copies import JointPath, distinct
from rma.logs.log import Log
from rma.logs.read import read_log
from rma.replay.cotrain import cotrain_if_possible
from rma.replay.gap import measure_gap
from rma.report import findings
from rma.runs import loading
from rma.runs.guards import create_or_resume
from rma.runs.run import Run, is_run, open_quadruped_run
from rma.terminal import say
from rma.train.plan import plan_run
from rma.train.student import train_student
from rma.train.teacher import train_planned

_TWINS = 8
_SHORTEST_WALK = 3.0  # Seconds. A replay needs a stretch of its own length.


@dataclass(frozen=True)
class Point:
    """A policy's trials, against the simulator that was believed in when it was trained."""

    robot: str
    calibrated: bool
    round: int
    robot_minutes: float
    """Of the logs that it was made from."""
    trials: int
    success_rate: float | None
    tracking_error: float | None
    simulated_tracking_error: float | None
    gap: float | None


@dataclass(frozen=True)
class Loop:
    simulated: bool
    runs: dict[str, str]
    """The newest policy for each robot."""
    points: list[Point]
    next_trials: list[str]
    report: str

    def __str__(self) -> str:
        runs = [f"The newest policy for {robot}: {run}" for robot, run in self.runs.items()]
        return "\n".join([str(summaries.loop(self)), "", *runs, self.report])


@loading.full_precision()
def close_loop(
    run: str | Path,
    out: str | Path,
    logs: Sequence[str | Path] = (),
    stand_ins: Sequence[str | Path] = (),
    layout: str | Path | None = None,
    rate: float | None = None,
    config: LoopConfig = LoopConfig(),
) -> Loop:
    """A round on any new `logs`, or all rounds on each stand-in. The same call resumes."""
    config = override(config, {}, "real2sim")
    parent = open_quadruped_run(run)
    out = Path(out)
    if bool(logs) == bool(stand_ins):
        raise InputError("give either --logs of a robot, or --stand-ins to simulate")
    loading.require_log_reader(parent)
    hidden = [(Path(world).stem, world_text(parent.task.load_world(world))) for world in stand_ins]
    given = [read_log(path, layout, rate) for path in logs]
    if logs:
        usable(given, parent.robot)
    _begin(out, _hash(str(run)), config)
    with exclusive(out / "loop.toml"):
        return _rounds(str(run), out, given, stand_ins, hidden, config)


def _rounds(
    run: str,
    out: Path,
    given: list[Log],
    stand_ins: Sequence[str | Path],
    hidden: list[tuple[str, str]],
    config: LoopConfig,
) -> Loop:
    for name, text in hidden:
        kept = out / name / "stand-in.toml"
        if kept.exists() and read_toml(kept) != tomllib.loads(text):
            raise InputError(f"{kept} is another stand-in than this {name}; rename one")
        write_text(kept, text)

    runs = {}
    points = list[Point]()
    advice = list[str]()
    if given:
        runs["the robot"], points, advice = _on_logs(run, out / "robot", given, config)
    for world in stand_ins:
        name = Path(world).stem
        runs[name], found = _on_stand_in(run, out, world, config)
        points += found
    simulated = bool(stand_ins) or any(log.simulated for log in given)
    result = Loop(simulated, runs, points, advice, str(out / "report.html"))
    write_records(out / "gap.csv", [asdict(point) for point in points])
    shown = summaries.loop(result) + summaries.gap_by_round(points)
    findings.write_page(Path(result.report), "Closing the loop", shown, summaries.LOOP_NOTE)
    return result


def _on_stand_in(
    run: str, out: Path, world: str | Path, config: LoopConfig
) -> tuple[str, list[Point]]:
    folder = out / Path(world).stem
    control = run
    points = []
    for number in range(config.rounds + 1):
        if number:
            run = _round(run, folder, number, config)
        trials = folder / f"round-{number}" / "trials"
        _record(run, world, trials, number, config)
        points += _gap(run, trials, folder, number, calibrated=True)
        if number and config.control:
            # It never meets a log, so all stand-ins share it.
            longer = replace(config, student_steps=config.student_steps + config.cotrain.steps)
            control = _retrain(control, None, out / "control" / f"round-{number}", longer)
            trials = folder / f"round-{number}" / "control" / "trials"
            _record(control, world, trials, number, config)
            points += _gap(control, trials, folder, number, calibrated=False)
    return run, points


def _on_logs(
    run: str, folder: Path, logs: list[Log], config: LoopConfig
) -> tuple[str, list[Point], list[str]]:
    count = len([*folder.glob("round-*/trials")])
    known = [JointPath.of(read_log(path)) for path in _logs_before(folder, count)]
    new = [log for log in distinct(logs) if not any(map(JointPath.of(log).overlaps, known))]
    points = []
    if new:
        _store(folder / f"round-{count}" / "trials", new)
    for number in range(count + bool(new)):
        trials = folder / f"round-{number}" / "trials"
        try:
            points += _gap(run, trials, folder, number, calibrated=True)
            found = _identified(run, folder, number + 1)
        except InputError as error:
            unused = not (folder / f"round-{number + 1}" / "identified.json").exists()
            if unused and number == count + bool(new) - 1 and not isinstance(error, StorageError):
                shutil.rmtree(trials)  # Copies of refused logs would stand in the next call's way.
                trials.with_name("gap.json").unlink(missing_ok=True)
            raise
        run = _round(run, folder, number + 1, config)
    advice = [f"trials of {run}, with motion capture if there is any, to measure the new gap"]
    if joints := [name for name in found["undetermined"] if name != "added_mass"]:
        again = "a longer or faster one" if IN_AIR in found["logs"].values() else "it"
        advice.append(f"the chirp of rma excite, hung up: {again} can tell {', '.join(joints)}")
    if "added_mass" in found["undetermined"]:
        advice.append("a minute of walking with the IMU logged, which can tell the added mass")
    return run, points, advice


def _identified(run: str, folder: Path, number: int) -> dict[str, Any]:
    own = folder / f"round-{number}"

    def identify() -> Any:
        for unfinished in ("calibrated.toml", "calibrated.fitted.toml", "calibrated.html"):
            (own / unfinished).unlink(missing_ok=True)
        logs = _logs_before(folder, number)
        return identify_robot(logs, own / "calibrated.toml", config=FitConfig(run=run))

    return _once(own / "identified.json", identify)


def _round(run: str, folder: Path, number: int, config: LoopConfig) -> str:
    """From the trials of all earlier rounds to a new policy."""
    say(f"{folder.name}, round {number}")
    own = folder / f"round-{number}"
    kinds = _identified(run, folder, number)["logs"]
    retrained = _retrain(run, own / "calibrated.toml", own / "retrained", config)
    walks = [
        path
        for path in _logs_before(folder, number)
        if kinds.get(path.stem) == WALKING and read_log(path).seconds > _SHORTEST_WALK
    ]
    settings = replace(config.cotrain, seed=config.seed, engine=config.engine)
    return cotrain_if_possible(retrained, walks, own / "cotrained", settings) or retrained


def _retrain(run: str, world: Path | None, out: Path, config: LoopConfig) -> str:
    parent = open_quadruped_run(run)
    shared: dict[str, Any] = {"init_from": run, "seed": config.seed, "engine": config.engine}
    teacher = replace(
        parent.config,
        world=str(world or parent.path / "world.toml"),
        steps=config.teacher_steps,
        ppo=replace(parent.config.ppo, curriculum_steps=0),
        **shared,
    )
    train_planned(plan_run(out, teacher, parent.robot))
    train_student(out, replace(_distilled(parent), steps=config.student_steps, **shared))
    return str(out)


def _distilled(run: Run) -> StudentConfig:
    """A co-trained student's config holds co-training's settings in place of phase 2's."""
    before = run.path.resolve().parent / "retrained"
    if run.student().record.cotraining:
        usual = open_quadruped_run(before).student().config if is_run(before) else StudentConfig()
        return replace(run.student().config, distil=usual.distil)
    return run.student().config


def _record(run: str, world: str | Path, folder: Path, number: int, config: LoopConfig) -> None:
    """Every round has the same commands. The first also has the chirp."""
    if folder.exists():
        return
    opened = open_quadruped_run(run)
    hidden = opened.task.load_world(world)
    robot = opened.robot
    dt = opened.config.task.control_dt
    controller, params = loading.load_policy(opened, "student")
    walks = Walks(
        evaluation_environment(opened, hidden, config.engine),
        controller,
        params,
        config.trials_per_round,
    )
    commands = standin.scripts(config.trials_per_round, dt, config.seed)
    seed = 100 * config.seed + number
    like = Log("walk", {}, True, (robot.kp, robot.kd), _hash(run))
    logs = standin.walk_logs(walks, params, commands, seed, dt, like)
    if not number:
        targets = chirp.chirp(robot, **vars(ChirpConfig()))
        logs.append(standin.chirp_log(robot, hidden, targets, seed))
    _store(folder, logs)


def _gap(run: str, trials: Path, folder: Path, number: int, calibrated: bool) -> list[Point]:
    """None, if no log is of this policy."""
    policy = _hash(run)
    if not (own := [path for path in _logs_in(trials) if read_log(path).policy == policy]):
        return []
    informed = calibrated and number > 0
    world = folder / f"round-{number}" / "calibrated.fitted.toml" if informed else "nominal"
    gap = _once(
        trials.with_name("gap.json"),
        lambda: measure_gap(run, own, world=world, config=EvalConfig(episodes=_TWINS)),
    )
    minutes = sum(read_log(path).seconds for path in _logs_before(folder, number * informed)) / 60
    errors = (gap[side].get("tracking_error") for side in ("real", "simulation", "sim2real_gap"))
    success = gap["real"].get("success_rate")
    return [Point(folder.name, calibrated, number, minutes, gap["trials"], success, *errors)]


def _begin(out: Path, policy: str, config: LoopConfig) -> None:
    settings = to_dict(config) | {"rounds": 0, "control": True, "policy": policy}
    taken = "holds no loop; choose another --out"
    create_or_resume(out / "loop.toml", settings, LoopConfig(), "--out", taken)


def _logs_before(folder: Path, number: int) -> list[Path]:
    return [path for n in range(number) for path in _logs_in(folder / f"round-{n}" / "trials")]


def _logs_in(folder: Path) -> list[Path]:
    return sorted(folder.glob(f"[!.]*{rmalog.SUFFIX}"))


def _store(folder: Path, logs: Sequence[Log]) -> None:
    with staged(folder) as scratch:
        for key, log in {log.fingerprint: log for log in logs}.items():
            rmalog.write_log(scratch / f"{log.name}-{key}{rmalog.SUFFIX}", log)


def _once(file: Path, work: Callable[[], Any]) -> dict[str, Any]:
    if not file.exists():
        write_json(file, asdict(work()))
    return read_json(file)


def _hash(run: str) -> str:
    return loading.student_hash(open_quadruped_run(run))
