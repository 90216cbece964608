"""Phase 2, and tuning for a method that has one."""

import math
from dataclasses import replace
from functools import partial
from pathlib import Path

import jax

from envs.engines import resolve_engine
from envs.errors import InputError
from envs.settings import override, to_dict
from rma.config import StudentConfig
from rma.files import write_toml
from rma.learn.distil import Distillation
from rma.learn.networks import Params
from rma.learn.tuning import Tuning
from rma.runs import arrays, loading
from rma.runs.hosts import leader_first, leads
from rma.runs.phase import PhaseFolder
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
from rma.train import devices
from rma.train.loop import Trained, divergences, train

_ALWAYS_READ = ("friction", "payload", "push", "velocity")


@loading.full_precision()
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
    teacher = loading.teacher_weights(opened)
    if opened.method.one_phase:
        return _already_trained(opened, folder)
    devices.require_fit(config.engine, config.distil.environments)
    if opened.method.tuning_share:
        devices.require_fit(config.engine, opened.config.ppo.environments)
    readouts = loading.quantities("read-out", config.readouts, opened.robot.mass)
    record = StudentRecord(arrays.fingerprint(teacher), readouts)
    if config.init_from and not folder.trained_steps:
        source = open_run(config.init_from).student()
        like = loading.student_shapes(opened, Student(folder, config, record))
        teacher |= source.folder.load_weights({"student": like["student"]})
        record = replace(record, seen_logs=source.record.seen_logs)
    with folder.locked():
        with leader_first():
            student = _create_or_resume(Student(folder, config, record))
        if opened.method.tuning_share:
            steps, start, diverged = _distil_and_tune(opened, student, teacher)
        else:
            steps, start, diverged = _distil(opened, student, teacher)
    return Trained(f"{opened.path}:{folder.path.name}", steps, start, config.engine, diverged)


def distillation(run: Run, student: Student) -> Distillation:
    return run.method.second_phase(
        loading.training_task(run, student.config.engine, student.config.readouts),
        loading.network_factory(run),
        loading.estimated_latent(run, student),
        student.config.distil,
    )


def joint_student(run: Run, teacher_hash: str = "") -> Student:
    """The one that a method of one phase trains with its policy."""
    teacher = run.config
    config = StudentConfig(
        steps=teacher.steps, seed=teacher.seed, engine=teacher.engine, network=teacher.joint.network
    )
    readouts = loading.quantities("read-out", config.readouts, run.robot.mass)
    record = StudentRecord(teacher_hash, readouts)
    return Student(run.student_folder(DEFAULT_STUDENT), config, record)


@leader_first()
def store_joint_student(run: Run) -> None:
    """Where every other method keeps its student."""
    teacher_hash = arrays.fingerprint(loading.teacher_weights(run))
    student = _create_or_resume(joint_student(run, teacher_hash))
    if not student.folder.trained_steps:
        student.folder.write_curves(run.teacher.curves())
        student.folder.add_provenance(run.teacher.provenance()[-1])
        weights = run.teacher.load_weights(loading.student_shapes(run, student))
        student.folder.save_weights(run.teacher.trained_steps, weights)


def check_student(config: StudentConfig) -> StudentConfig:
    config = override(config, {}, "student")
    loading.quantities("read-out", config.readouts)
    if missing := [name for name in _ALWAYS_READ if name not in config.readouts]:
        raise InputError(
            f"readouts must include {', '.join(missing)}; to train on z alone, set "
            "distil.readout_weight to 0"
        )
    return replace(config, engine=resolve_engine(config.engine))  # type: ignore[arg-type]


def _already_trained(run: Run, folder: PhaseFolder) -> Trained:
    why = f"{run.config.method} trains its one student with its policy, in rma teacher"
    if folder.path.name != DEFAULT_STUDENT:
        raise InputError(why)
    say(f"student: nothing to do, as {why}")
    store_joint_student(run)
    steps = folder.trained_steps
    return Trained(f"{run.path}:{DEFAULT_STUDENT}", steps, steps, run.config.engine, 0)


def _distil(run: Run, student: Student, teacher: Params) -> tuple[int, int, int]:
    learner, (folder, config) = distillation(run, student), (student.folder, student.config)
    begin = partial(learner.init, jax.random.PRNGKey(config.seed), teacher)
    return train("student", learner, begin, folder, config, folder.path / "config.toml")


def _distil_and_tune(run: Run, student: Student, teacher: Params) -> tuple[int, int, int]:
    """Once phase 2 has ended it stays as it is, and any further steps go to tuning."""
    folder, config, distilled = student.folder, student.config, student.distilled
    resumed = None
    if not distilled.trained_steps:
        share = replace(config, steps=math.ceil((1 - run.method.tuning_share) * config.steps))
        if leads() and not (distilled.path / "config.toml").exists():
            write_toml(distilled.path / "config.toml", to_dict(share))
        resumed = _distil(run, Student(distilled, share, student.record), teacher)[1]
    learner = Tuning(
        loading.training_task(run, config.engine),
        loading.network_factory(run),
        loading.estimated_latent(run, student),
        run.config.ppo,
        distilled.load_weights(loading.student_shapes(run, student)),
        loading.training_task(run, config.engine, config.readouts),
    )
    key = jax.random.PRNGKey(config.seed)
    like = jax.eval_shape(lambda: learner.critic(learner.init(key, {})))
    begin = partial(learner.init, key, run.teacher.load_weights(like))
    steps, start, diverged = train(
        "tuning",
        learner,
        begin,
        folder,
        config,
        folder.path / "config.toml",
        distilled.trained_steps,
    )
    return steps, start if resumed is None else resumed, diverged + divergences(distilled.curves())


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
