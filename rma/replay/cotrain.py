"""Teach a student the gait of some logs. The result is a new run."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import jax

from envs.engines import resolve_engine
from envs.errors import InputError, StorageError
from envs.settings import override, to_dict
from envs.simulator import Simulator
from rma.config import CotrainConfig
from rma.files import is_free, staged
from rma.learn.cotraining import Cotraining
from rma.logs.inspect import remarks, require_outside
from rma.logs.log import Log
from rma.logs.read import read_log
from rma.replay import datasets
from rma.replay.resampling import resample
from rma.replay.same_robot import require_same_robot
from rma.replay.starts import pick_starts
from rma.runs import loading
from rma.runs.guards import require_same, require_writable
from rma.runs.learners import distillation, record_other_gaits
from rma.runs.phase import PhaseFolder
from rma.runs.run import (
    DEFAULT_STUDENT,
    CotrainRecord,
    Run,
    Student,
    create_student,
    is_run,
    open_quadruped_run,
)
from rma.runs.ship import copy_run
from rma.terminal import progress, say
from rma.train import devices
from rma.train.loop import Trained, train

_FEWEST_WINDOWS = 200


@loading.full_precision()
def cotrain(
    run: str | Path,
    logs: Sequence[str | Path],
    out: str | Path,
    layout: str | Path | None = None,
    rate: float | None = None,
    config: CotrainConfig = CotrainConfig(),
) -> Trained:
    """The same call again resumes."""
    config = override(config, {"engine": resolve_engine(config.engine)}, "cotrain")
    parent = open_quadruped_run(run)
    out = Path(out)
    require_writable(out)
    devices.require_fit(config.engine, config.distil.environments)
    loading.require_log_reader(parent)
    if not logs:
        raise InputError("co-training needs a log")
    if not parent.method.has_teacher:
        raise InputError(f"co-training needs a teacher's z, and {parent.config.method} has none")
    if parent.student().record.residual:
        raise InputError(f"{parent.name} is fine-tuned; co-train first, and fine-tune the result")
    for path in logs:
        require_outside(out, Path(path))
    weights = loading.student_weights(parent)
    recordings = [read_log(p, layout, rate) for p in logs]
    student = _student(parent, loading.policy_hash(weights), recordings, out, config)
    _require_free_or_same(out, student)
    done = student.folder.trained_steps
    if done >= config.steps:
        say(f"co-training: finished at {done:,} steps, engine {config.engine}")
        return Trained(str(out), done, done, config.engine, 0)

    if not student.config.network.limb_history:
        say(f"{parent.name} lacks the legs' physics, so a new student would read velocity better")
    robot = parent.robot
    dt = parent.config.task.control_dt
    names = student.config.readouts
    seen = [resample(log, dt, (robot.kp, robot.kd)) for log in recordings]
    seen = [require_same_robot(each, robot, parent.config.robot) for each in seen]
    for log in (each.log for each in seen):
        for remark in remarks(log.derived, log.assumed, log.warnings):
            say(f"{log.name}: {remark}")
    steps = student.config.network.history + config.replay.windows - 1
    count = -(-config.replay.steps // steps)
    starts = pick_starts(recordings, robot, dt, steps, count, config.replay, config.seed)
    world = datasets.replay_world(parent.world, robot.mass, config.replay)
    simulator = Simulator(robot, world, config.engine, dt, watched=(*parent.watched, *names))
    own = distillation(parent, student, record_other_gaits(parent, student))
    label = partial(own.regression.labels, weights)
    with progress("replaying the logs", 0, count * steps) as advance:
        replayed, upright = datasets.replayed(
            simulator, starts, own.student, label, config.seed, advance
        )
    if len(replayed.ends) < _FEWEST_WINDOWS:
        raise InputError(
            f"only {upright:.0%} of {count:,} replays stayed up, which leaves too few windows to "
            "learn from. Check the logs' leg order, gains and robot, or raise replay.steps"
        )
    say(f"{upright:.0%} of {count:,} replays stayed up: {len(replayed.ends) // 2:,} windows")
    real = seen if config.labels else []
    taught = parent.task.quantities("label", [*parent.watched, *names])
    labelled = datasets.labelled(real, own.student, label, {q.name: q.size for q in taught})
    if labelled is not None:
        say(f"the logs' own labels gave {len(labelled.ends) // 2:,} windows")

    if not is_run(out):
        with staged(out) as folder:
            copy_run(parent, [parent.teacher], folder)
            create_student(
                replace(student, folder=PhaseFolder(folder / "students" / DEFAULT_STUDENT))
            )
    learner = Cotraining(own, weights, replayed, labelled)
    phase = student.folder
    with phase.locked():
        _require_free_or_same(out, student)  # Another process may have made it meanwhile.
        begin = partial(learner.init, jax.random.PRNGKey(config.seed))
        done, start, diverged = train(
            "co-training", learner, begin, phase, student.config, phase.path / "config.toml"
        )
    return Trained(str(out), done, start, config.engine, diverged)


def cotrain_if_possible(
    run: str | Path, logs: Sequence[str | Path], out: Path, config: CotrainConfig
) -> str | None:
    """As one step of many: if the run or the logs do not suit, one line says why."""
    try:
        return cotrain(run, logs, out, config=config).run
    except StorageError:
        raise
    except InputError as error:
        say(f"no co-training: {error}")
        return None


def _student(
    parent: Run, parent_hash: str, logs: list[Log], out: Path, config: CotrainConfig
) -> Student:
    old = parent.student()
    names = {log.fingerprint: log.name for log in logs}
    inputs = hashlib.sha256()
    for log in logs:
        inputs.update(repr(log.gains).encode())
        for _, signal in sorted(log.signals.items()):
            inputs.update(signal.time.tobytes() + signal.values.tobytes())
    record = replace(
        old.record,
        cotraining=CotrainRecord(parent_hash, names, inputs.hexdigest()[:16], config),
        seen_logs=tuple(dict.fromkeys((*old.record.seen_logs, *names))),
    )
    settings = replace(
        old.config, steps=config.steps, seed=config.seed, engine=config.engine, distil=config.distil
    )
    return Student(PhaseFolder(out / "students" / DEFAULT_STUDENT), settings, record)


def _require_free_or_same(out: Path, student: Student) -> None:
    if is_free(out):
        return
    began = (student.folder.path / "student.toml").is_file() and open_quadruped_run(
        out
    ).student().record.cotraining
    if not began:
        raise InputError(f"{out} exists, and co-training writes a new run; choose another --out")
    require_same(out, to_dict(student.record.cotraining), to_dict(began), "--out")
