"""Starting a student's folder, or going on with what it already holds."""

import shutil
from dataclasses import replace

from envs.errors import InputError
from envs.settings import to_dict
from rma.config import StudentConfig
from rma.runs.guards import require_same
from rma.runs.hosts import leads
from rma.runs.migrations import as_it_began
from rma.runs.phase import PhaseFolder
from rma.runs.run import Student, create_student, read_student
from rma.terminal import say


def remove_unless_begun(student: Student) -> None:
    """A student that has learnt nothing must not tie its name to its settings."""
    has_begun = student.folder.has_begun or student.distilled.has_begun
    if leads() and not has_begun and not student.record.cotraining:
        shutil.rmtree(student.folder.path)


def create_or_resume(student: Student) -> Student:
    path = student.folder.path
    if path.exists():
        remove_unless_begun(read_student(student.folder))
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


def config_to_resume(
    config: StudentConfig, folder: PhaseFolder, teacher_hash: str
) -> StudentConfig:
    """A student of an earlier teacher is not resumed, but set aside."""
    is_resumed = read_student(folder).record.teacher_hash == teacher_hash
    return as_it_began(config, folder.path / "config.toml") if is_resumed else config
