"""From a run's settings to the learner of each of its phases."""

import math
from dataclasses import replace

import jax

from rma.config import StudentConfig
from rma.learn.distil import Distillation
from rma.learn.joint import JointTraining
from rma.learn.other_behaviour import as_dataset, record
from rma.learn.ppo import PPO
from rma.learn.replay_buffer import Dataset
from rma.learn.tuning import Tuning
from rma.runs import loading
from rma.runs.run import DEFAULT_STUDENT, Run, Student, StudentRecord
from rma.terminal import say


def first_phase(run: Run) -> PPO | JointTraining:
    # Only a method of one phase trains this student, and needs the truth of its read-outs.
    student = joint_student(run)
    readouts = student.config.readouts if run.method.one_phase else ()
    if not run.method.one_phase:
        run = replace(run, task=run.task.with_camera("off"))
    return run.method.first_phase(
        loading.training_environment(run, run.config.engine, readouts),
        loading.network_factory(run),
        run.config.ppo,
        loading.estimated_latent(run, student),
        run.config.joint.regression,
    )


def distillation(run: Run, student: Student, other_gaits: Dataset | None = None) -> Distillation:
    run = _as_met_by(run, student)
    return run.method.second_phase(
        loading.training_environment(run, student.config.engine, student.config.readouts),
        loading.network_factory(run),
        loading.estimated_latent(run, student),
        student.config.distil,
        other_gaits,
    )


def other_gait_steps(run: Run, config: StudentConfig) -> int:
    """How many the phase 2 of this config records, on top of its own steps."""
    has_branch = run.reads_logs and config.network.limb_history
    return min(config.other_gait_steps, config.steps // 2) if has_branch else 0


def distillation_share(run: Run, config: StudentConfig) -> StudentConfig:
    """With only the steps that go to phase 2, where a method goes on to tune the policy."""
    return replace(config, steps=math.ceil((1 - run.method.tuning_share) * config.steps))


def record_other_gaits(run: Run, student: Student) -> Dataset | None:
    """None if this student does not learn from any, or if no robot stayed up for a window."""
    config = student.config
    source = loading.estimated_latent(run, student)
    steps = other_gait_steps(run, config)
    if not steps:
        return None
    behaviour = run.task.other_behaviour(config.engine, (*run.watched, *config.readouts))
    if behaviour is None:
        return None
    say(f"recording {steps:,} steps of other gaits")
    factory = loading.network_factory(run)
    teacher = factory.controller(factory.teacher)
    key = jax.random.fold_in(jax.random.PRNGKey(config.seed), steps)
    weights = loading.teacher_weights(run)
    count = min(config.distil.environments, math.ceil(steps / behaviour.episode_steps))
    recordings = record(behaviour, teacher, weights, key, steps, count)
    dataset = as_dataset(recordings, source)
    return dataset if len(dataset.ends) else None


def tuning(run: Run, student: Student) -> Tuning:
    """It starts from the weights that phase 2 has left."""
    run = _as_met_by(run, student)
    config = student.config
    return Tuning(
        loading.training_environment(run, config.engine),
        loading.network_factory(run),
        loading.estimated_latent(run, student),
        run.config.ppo,
        loading.load_student(run, student, student.distilled),
        loading.training_environment(run, config.engine, config.readouts),
    )


def joint_student(run: Run, teacher_hash: str = "") -> Student:
    """The one that a method of one phase trains with its policy."""
    config = StudentConfig(
        steps=run.config.steps,
        seed=run.config.seed,
        engine=run.config.engine,
        readouts=run.task.readouts,
        other_gait_steps=0,
        network=run.config.joint.network,
    )
    readouts = run.task.quantities("read-out", config.readouts)
    folder = run.student_folder(DEFAULT_STUDENT)
    return Student(folder, config, StudentRecord(teacher_hash, readouts))


def _as_met_by(run: Run, student: Student) -> Run:
    if "camera" in student.config.network.without:
        return replace(run, task=run.task.with_camera("off"))
    return replace(run, task=run.task.with_camera("clean")) if student.config.clean_camera else run
