"""Phase 2: the student learns z from its history. A method may then tune the policy under it."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import jax

from envs.engines import resolve_engine
from envs.errors import InputError
from envs.settings import override, to_dict
from envs.tasks.task import Task
from rma.config import StudentConfig, TeacherConfig
from rma.files import write_toml
from rma.learn.networks import Params
from rma.recipes import recipe
from rma.runs import arrays, loading
from rma.runs.guards import require_writable
from rma.runs.hosts import leader_first, leads
from rma.runs.learners import distillation, distillation_share, record_other_gaits, tuning
from rma.runs.run import DEFAULT_STUDENT, Run, Student, StudentRecord, open_run
from rma.runs.ship import copy_teacher
from rma.runs.students import config_to_resume, create_or_resume, remove_unless_begun
from rma.train import devices
from rma.train.joint_student import already_trained
from rma.train.loop import Budget, Trained, divergences, train


@loading.full_precision()
def train_student(
    run: str | Path,
    config: StudentConfig | None = None,
    name: str | None = None,
    out: str | Path | None = None,
) -> Trained:
    """Train a student of the run's teacher, or go on with the one of that name.

    The default config is the task's recipe. With `out`, the student goes into a new run there,
    which gets a copy of the teacher.
    """
    opened = open_run(run)
    config = resolve_student(config or recipe(opened.config.task.name).student, opened.task)
    if name and opened.student_name not in (None, name):
        raise InputError(f"{run} and --name {name} are two names for the student; give one")
    if out:
        opened = copy_teacher(opened, Path(out))
    require_writable(opened.path, "give --out FOLDER for a new run with a copy of its teacher")
    folder = opened.student_folder(name or opened.student_name or DEFAULT_STUDENT)
    weights = loading.teacher_weights(opened)
    if opened.method.one_phase:
        return already_trained(opened, folder)

    if folder.has_begun or (folder.path / "distilled").exists():
        config = config_to_resume(config, folder, arrays.fingerprint(weights))
    engine = opened.task.engine(config.engine)
    devices.require_fit(engine, config.distil.environments)
    if opened.method.tuning_share:
        devices.require_fit(engine, opened.config.ppo.environments)
    readouts = opened.task.quantities("read-out", config.readouts)
    record = StudentRecord(teacher_hash=arrays.fingerprint(weights), readouts=readouts)
    shapes = loading.student_shapes(opened, Student(folder, config, record))
    if config.init_from and not folder.trained_steps:
        source = open_run(config.init_from).student()
        weights |= source.folder.load_weights({"student": shapes["student"]})
        record = replace(record, seen_logs=source.record.seen_logs)

    phases = _distil_and_tune if opened.method.tuning_share else _distil
    with folder.locked():
        with leader_first():
            student = create_or_resume(Student(folder, config, record))
        try:
            steps, start, diverged = phases(opened, student, weights)
        except InputError:
            remove_unless_begun(student)
            raise
    return Trained(f"{opened.path}:{folder.path.name}", steps, start, engine, diverged)


def resolve_student(config: StudentConfig, task: Task) -> StudentConfig:
    """Checked, and with its engine and its read-outs as they are for this task."""
    config = override(config, {}, "student")
    if config.readouts == StudentConfig.readouts:
        config = replace(config, readouts=task.readouts)
    task.quantities("read-out", config.readouts)
    missing = [name for name in task.required_readouts if name not in config.readouts]
    if missing:
        raise InputError(
            f"readouts must include {', '.join(missing)}; to train on z alone, set "
            "distil.readout_weight to 0"
        )
    if config.clean_camera and not task.spec.sight:
        raise InputError("clean_camera: this task has no depth camera")
    return override(config, {"engine": resolve_engine(config.engine)}, "student")


def budget_of(run: Run, config: TeacherConfig | StudentConfig) -> Budget:
    return Budget(config.steps, config.seed, run.task.engine(config.engine))


def _distil(run: Run, student: Student, weights: Params) -> tuple[int, int, int]:
    is_finished = student.folder.trained_steps >= student.config.steps
    learner = distillation(run, student, None if is_finished else record_other_gaits(run, student))
    initial_state = partial(learner.init, jax.random.PRNGKey(student.config.seed), weights)
    budget = budget_of(run, student.config)
    config_file = student.folder.path / "config.toml"
    return train("student", learner, initial_state, student.folder, budget, config_file)


def _distil_and_tune(run: Run, student: Student, weights: Params) -> tuple[int, int, int]:
    """Once phase 2 has ended it stays as it is, and any further steps go to tuning."""
    config = student.config
    distilled = student.distilled
    distilled_from = None
    if not distilled.trained_steps:
        share = distillation_share(run, config)
        if leads() and not (distilled.path / "config.toml").exists():
            write_toml(distilled.path / "config.toml", to_dict(share))
        _, distilled_from, _ = _distil(run, Student(distilled, share, student.record), weights)

    learner = tuning(run, student)
    key = jax.random.PRNGKey(config.seed)
    critic_shapes = jax.eval_shape(lambda: learner.critic(learner.init(key, {})))
    steps, tuned_from, diverged = train(
        "tuning",
        learner,
        partial(learner.init, key, run.teacher.load_weights(critic_shapes)),
        student.folder,
        budget_of(run, config),
        student.folder.path / "config.toml",
        distilled.trained_steps,
    )
    start = tuned_from if distilled_from is None else distilled_from
    return steps, start, diverged + divergences(distilled.curves())
