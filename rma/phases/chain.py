"""All three phases, one after the other."""

from pathlib import Path

from envs.settings import override
from rma.config import Preset
from rma.phases.report import Report, write_report
from rma.phases.student import check_student, train_student
from rma.phases.teacher import train_teacher


def run_all(out: str | Path, preset: Preset = Preset()) -> Report:
    """Teacher, student, evaluation, a log and the report. Finished training is not redone."""
    # Now, so that a mistake in a later phase's settings does not wait for the teacher.
    preset = override(preset, {}, "run")
    check_student(preset.student)

    train_teacher(out, preset.teacher)
    train_student(out, preset.student)
    return write_report(out, "public" if preset.real_log else None, "orl", preset.eval)
