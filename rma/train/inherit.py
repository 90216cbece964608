"""The settings that a new teacher or student takes over from the run that it starts from.

No task is set up here. That may start JAX's devices, which must wait until hosts have joined.
"""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from envs.config import RobotOverrides
from rma.config import StudentConfig, TeacherConfig
from rma.recipes import recipe
from rma.runs.migrations import read_stored
from rma.runs.phase import PhaseFolder
from rma.runs.run import (
    DEFAULT_STUDENT,
    has_begun,
    locate_run,
    open_run,
    read_config,
    read_record,
    read_student,
)


def teacher_config_from(run: str | Path) -> TeacherConfig:
    """The settings of this run's teacher, for a new one that starts from its weights."""
    return teacher_defaults(str(run))


def student_config_from(run: str | Path) -> StudentConfig:
    """The settings of this run's student, for a new one that starts from its weights."""
    path, name = locate_run(str(run))
    folder = PhaseFolder(path / "students" / (name or DEFAULT_STUDENT))
    # An open run can say which students there are.
    student = read_student(folder) if folder.path.is_dir() else open_run(run).student()
    config = replace(student.config, init_from=str(run), engine="auto")
    if student.record.cotraining:  # These two are then co-training's, and not phase 2's.
        return replace(config, steps=StudentConfig.steps, distil=StudentConfig.distil)
    return config


def student_recipe(run: str | Path) -> StudentConfig:
    """The settings that suit a student of this run's task."""
    path, _ = locate_run(str(run))
    read_record(path)  # Refuses a newer version's run, whose settings could mislead.
    return recipe(read_stored(TeacherConfig, path / "config.toml").task.name).student


def teacher_defaults(
    source: str, out: Path | None = None, offered: Sequence[str] = ()
) -> TeacherConfig:
    """Once training has begun in `out`, it keeps what it took over, whatever becomes of `source`.

    The `offered` files are the user's own, and one may be the task or the method.
    """
    if out and has_begun(out):
        own = _portable(out, offered)
        if own.init_from == source:
            return own
    path, _ = locate_run(source)
    # Without a list, the teacher is told what the source was, and what its own world adds.
    return replace(_portable(path, offered), init_from=source, privileged=None)


def _portable(run: Path, offered: Sequence[str]) -> TeacherConfig:
    """Its settings, less what held only on the machine and in the folder where it was started."""
    config = replace(read_config(run, offered), engine="auto")
    world = run / "world.toml"
    if config.world.endswith(".toml") and world.is_file():  # The original may have been edited.
        config = replace(config, world=str(world))
    robot = run / "robot.xml"
    is_gone = Path(config.robot).suffix and not Path(config.robot).is_file()
    if is_gone and robot.is_file():  # The copy has the overrides in it already.
        config = replace(config, robot=str(robot), overrides=RobotOverrides())
    return config
