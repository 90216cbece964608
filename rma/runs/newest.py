"""A run as it stands now, with a phase that is still training taken from its newest checkpoint.

Only the commands that show a policy open a run in this way. Whatever builds on a run, or files
results under it, uses `open_run` and so reads finished weights alone.
"""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field, fields, replace
from functools import partial
from typing import Any

import jax

from envs.errors import InputError
from rma.learn.networks import Params
from rma.learn.rollout import RolloutState
from rma.runs import arrays, learners, loading
from rma.runs.phase import PhaseFolder
from rma.runs.run import DEFAULT_STUDENT, Run, Student
from rma.terminal import say


@dataclass(frozen=True)
class _Unfinished(PhaseFolder):
    """Its weights are read once, so that they stay the same while training moves on."""

    steps: int
    weights: Params = field(repr=False)

    def load_weights(self, like: Any, optional: Collection[str] = ()) -> Any:
        return arrays.select(self.weights, like, self.path, optional)


@dataclass(frozen=True, kw_only=True)
class NewestRun(Run):
    newest_teacher: PhaseFolder
    newest_student: Student | None = None
    """None if it has no student to show, or if none was asked for."""

    @property
    def teacher(self) -> PhaseFolder:
        return self.newest_teacher

    @property
    def has_student(self) -> bool:
        return self.newest_student is not None

    def student(self) -> Student:
        return self.newest_student or super().student()

    @property
    def checkpoint_steps(self) -> int | None:
        """Of the phase that is unfinished, if there is one."""
        phase = self.newest_student.folder if self.newest_student else self.teacher
        return phase.steps if isinstance(phase, _Unfinished) else None


def default_policy(run: Run) -> str:
    """The student, or the teacher while no student has stored anything."""
    if run.method.one_phase or run.student_name or _has_student_to_show(run):
        return "student"
    say(f"{run.path} has no student to score yet; taking its teacher")
    return "teacher"


@loading.full_precision()
def at_newest(run: Run, policy: str | None = None) -> NewestRun:
    """Ready to load this `policy`, or with None all that it has. It says if it is unfinished."""
    values = {each.name: getattr(run, each.name) for each in fields(Run)}
    newest = NewestRun(**values, newest_teacher=run.teacher)
    if run.method.one_phase and run.student_name in (None, DEFAULT_STUDENT):
        newest = replace(newest, newest_teacher=_first_phase(run))
        teacher_hash = arrays.fingerprint(loading.teacher_weights(newest))
        student = replace(learners.joint_student(run, teacher_hash), folder=newest.teacher)
        # What was made of the finished student, such as by fine-tuning, is in its own folder.
        if not run.teacher.is_under_way and _has_finished_student(run, teacher_hash):
            student = run.student()
        return replace(newest, newest_student=student)

    if policy == "student" and not run.teacher.trained_steps:
        raise InputError(
            f"{run.path} has no student yet, as its teacher has not finished training; "
            f"rma eval {run.path} scores the teacher so far"
        )
    # A named student brings its own teacher, for all three policies.
    if policy == "student" or run.student_name:
        return replace(newest, newest_student=_second_phase(run))
    # A teacher that trains on has left its student behind.
    if policy or run.teacher.is_under_way or not _has_student_to_show(run):
        return replace(newest, newest_teacher=_first_phase(run))
    return replace(newest, newest_student=_second_phase(run))


def _has_finished_student(run: Run, teacher_hash: str) -> bool:
    if DEFAULT_STUDENT not in run.student_names:
        return False
    student = run.student()
    return student.folder.trained_steps > 0 and student.record.teacher_hash == teacher_hash


def _has_student_to_show(run: Run) -> bool:
    if not run.has_student:
        return False
    student = run.student()
    phases = (student.folder, student.distilled)
    return any(phase.trained_steps or phase.checkpoint_steps for phase in phases)


def _first_phase(run: Run) -> PhaseFolder:
    if not run.teacher.is_under_way:
        return run.teacher
    learner = learners.first_phase(replace(run, config=replace(run.config, engine="auto")))
    steps, weights = _from_checkpoint(run.teacher, learner, learner.init)
    return _unfinished(run.teacher, steps, weights)


def _second_phase(run: Run) -> Student:
    student = run.student()
    if student.record.cotraining:  # Its learner cannot be built without the logs.
        return student
    # It may have been trained on another kind of machine.
    here = replace(student, config=replace(student.config, engine="auto"))
    regression = student.distilled if run.method.tuning_share else student.folder

    if run.method.tuning_share and student.folder.is_under_way:
        tuning = learners.tuning(run, here)
        steps, weights = _from_checkpoint(student.folder, tuning, partial(tuning.init, critic={}))
    elif regression.is_under_way:
        learner = learners.distillation(run, here)
        init = partial(learner.init, initial_weights=loading.teacher_weights(run))
        steps, weights = _from_checkpoint(regression, learner, init)
    elif regression.trained_steps and not student.folder.trained_steps:  # Tuning is starting.
        steps = regression.trained_steps
        weights = loading.load_student(run, student, regression)
    else:
        return student
    if run.method.changes_policy:
        weights = {"untuned_policy": weights["policy"]} | weights
    return replace(student, folder=_unfinished(student.folder, steps, weights))


def _from_checkpoint(
    folder: PhaseFolder, learner: Any, init: Callable[[jax.Array], Any]
) -> tuple[int, Params]:
    """The steps of the newest checkpoint, and the weights that training would leave there."""
    state = jax.eval_shape(init, jax.random.PRNGKey(0))
    needed = jax.tree.map(_without_simulations, state, is_leaf=_is_rollout)
    steps, state = folder.load_checkpoint(needed)
    return steps, jax.jit(learner.weights)(state)


def _is_rollout(part: Any) -> bool:
    return isinstance(part, RolloutState)


def _without_simulations(part: Any) -> Any:
    """Of the robots in training, only their controllers' histories go into any weights."""
    if not _is_rollout(part):
        return part
    return part._replace(**{name: None for name in part._fields if name != "controller"})


def _unfinished(folder: PhaseFolder, steps: int, weights: Params) -> _Unfinished:
    say(f"{folder.path} has not finished training; taking its checkpoint at {steps:,} steps")
    return _Unfinished(folder.path, steps, weights)
