"""The student of a method with one phase, which has trained together with its policy."""

from dataclasses import replace

from envs.errors import InputError
from rma.config import StudentConfig, TeacherConfig
from rma.learn.config import StudentNetwork
from rma.runs import arrays, loading
from rma.runs.hosts import leader_first
from rma.runs.learners import joint_student
from rma.runs.phase import PhaseFolder
from rma.runs.run import DEFAULT_STUDENT, Run
from rma.runs.students import create_or_resume
from rma.runs.user_files import METHOD, load_method
from rma.terminal import say
from rma.train.loop import Trained


def sharing_network(teacher: TeacherConfig, student: StudentConfig) -> TeacherConfig:
    """Where both are set together, the student's network also holds for a method of one phase."""
    if student.network == StudentNetwork():
        return teacher
    if not load_method(METHOD.locate(teacher.method)).one_phase:
        return teacher
    if teacher.joint.network not in (StudentNetwork(), student.network):
        raise InputError("student.network and teacher.joint.network differ; set only the first")
    return replace(teacher, joint=replace(teacher.joint, network=student.network))


@leader_first()
def store_joint_student(run: Run) -> None:
    """Copy it to where every other method keeps its student."""
    teacher_hash = arrays.fingerprint(loading.teacher_weights(run))
    student = create_or_resume(joint_student(run, teacher_hash))
    if not student.folder.trained_steps:
        student.folder.write_curves(run.teacher.curves())
        student.folder.add_provenance(run.teacher.provenance()[-1])
        weights = loading.load_student(run, student, run.teacher)
        student.folder.save_weights(run.teacher.trained_steps, weights)


def already_trained(run: Run, folder: PhaseFolder) -> Trained:
    why = f"{run.config.method} trains its one student with its policy, in rma teacher"
    if folder.path.name != DEFAULT_STUDENT:
        raise InputError(why)
    say(f"student: nothing to do, as {why}")
    store_joint_student(run)
    steps = folder.trained_steps
    engine = run.task.engine(run.config.engine)
    return Trained(f"{run.path}:{DEFAULT_STUDENT}", steps, steps, engine, diverged=0)
