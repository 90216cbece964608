"""From a run's settings to the learner of each of its phases."""

from rma.config import StudentConfig
from rma.learn.distil import Distillation
from rma.learn.joint import JointTraining
from rma.learn.ppo import PPO
from rma.learn.tuning import Tuning
from rma.runs import loading
from rma.runs.run import DEFAULT_STUDENT, Run, Student, StudentRecord


def first_phase(run: Run) -> PPO | JointTraining:
    # Only a method of one phase trains this student, and needs the truth of its read-outs.
    student = joint_student(run)
    readouts = student.config.readouts if run.method.one_phase else ()
    return run.method.first_phase(
        loading.training_environment(run, run.config.engine, readouts),
        loading.network_factory(run),
        run.config.ppo,
        loading.estimated_latent(run, student),
        run.config.joint.regression,
    )


def distillation(run: Run, student: Student) -> Distillation:
    return run.method.second_phase(
        loading.training_environment(run, student.config.engine, student.config.readouts),
        loading.network_factory(run),
        loading.estimated_latent(run, student),
        student.config.distil,
    )


def tuning(run: Run, student: Student) -> Tuning:
    """It starts from the weights that phase 2 has left."""
    config = student.config
    return Tuning(
        loading.training_environment(run, config.engine),
        loading.network_factory(run),
        loading.estimated_latent(run, student),
        run.config.ppo,
        student.distilled.load_weights(loading.student_shapes(run, student)),
        loading.training_environment(run, config.engine, config.readouts),
    )


def joint_student(run: Run, teacher_hash: str = "") -> Student:
    """The one that a method of one phase trains with its policy."""
    config = StudentConfig(
        steps=run.config.steps,
        seed=run.config.seed,
        engine=run.config.engine,
        readouts=run.task.readouts,
        network=run.config.joint.network,
    )
    record = StudentRecord(teacher_hash, run.task.quantities("read-out", config.readouts))
    return Student(run.student_folder(DEFAULT_STUDENT), config, record)
