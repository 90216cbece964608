"""Phase 2."""

from dataclasses import replace
from pathlib import Path

import jax

from envs.engines import resolve_engine
from envs.errors import InputError
from envs.settings import override, to_dict
from rma.config import StudentConfig
from rma.learn.distil import Distillation
from rma.phases import controllers
from rma.phases.loop import Trained, train
from rma.runs import arrays
from rma.runs.run import (
    DEFAULT_STUDENT,
    Run,
    Student,
    StudentRecord,
    create_student,
    open_run,
    read_student,
    require_same,
    require_writable,
)
from rma.terminal import say

_ALWAYS_READ = ("friction", "payload", "push", "velocity")


@controllers.full_precision()
def train_student(
    run: str | Path, config: StudentConfig = StudentConfig(), name: str | None = None
) -> Trained:
    """Train a student of the run's teacher, or go on with the one of that name."""
    config = check_student(config)
    opened = open_run(run)
    require_writable(opened.path)
    if name and opened.student_name not in (None, name):
        raise InputError(f"{run} and --name {name} are two names for the student; give one")
    folder = opened.student_folder(name or opened.student_name or DEFAULT_STUDENT)
    teacher = controllers.teacher_weights(opened)
    readouts = controllers.quantities("read-out", config.readouts, opened.robot.mass)
    with folder.locked():
        record = StudentRecord(arrays.fingerprint(teacher), readouts)
        student = _create_or_resume(Student(folder, config, record))
        learner = distillation(opened, student)
        steps, start, diverged = train(
            "student",
            learner,
            lambda: learner.init(jax.random.PRNGKey(config.seed), teacher),
            folder,
            config,
            folder.path / "config.toml",
        )
    return Trained(f"{opened.path}:{folder.path.name}", steps, start, config.engine, diverged)


def distillation(run: Run, student: Student) -> Distillation:
    return Distillation(
        controllers.training_task(run, student.config.engine, student.config.readouts),
        controllers.controller(run, controllers.estimated_latent(run, student)),
        controllers.true_latent(run),
        student.config.distil,
    )


def check_student(config: StudentConfig) -> StudentConfig:
    config = override(config, {}, "student")
    controllers.quantities("read-out", config.readouts)
    if missing := [name for name in _ALWAYS_READ if name not in config.readouts]:
        raise InputError(
            f"readouts must include {', '.join(missing)}; to train on z alone, set "
            "distil.readout_weight to 0"
        )
    return replace(config, engine=resolve_engine(config.engine))  # type: ignore[arg-type]


def _create_or_resume(student: Student) -> Student:
    path = student.folder.path
    if path.exists():
        old = read_student(student.folder)
        if old.record.cotraining:
            raise InputError(f"{path} was co-trained; give a new student a --name")
        if old.record.teacher_hash == student.record.teacher_hash:
            require_same(path, to_dict(student.config), to_dict(old.config), "--name")
            return replace(student, record=old.record)
        # It holds a copy of its own teacher, so it goes on working under its new name.
        kept = path.rename(path.with_name(f"{path.name}-{old.record.teacher_hash[:8]}"))
        say(f"the teacher has trained on; its earlier student is kept as {kept.name}")
    create_student(student)
    return student
