"""All three phases, one after the other."""

from pathlib import Path

from envs.settings import override
from rma.config import Preset
from rma.pipeline.run_report import Report, public_walk, write_report
from rma.replay.cotrain import cotrain_if_possible
from rma.runs import loading
from rma.runs.run import open_run
from rma.train.joint_student import sharing_network
from rma.train.plan import plan_run
from rma.train.student import resolve_student, train_student
from rma.train.teacher import train_planned


def run_all(out: str | Path, preset: Preset = Preset()) -> Report:
    """Teacher, student, any co-training, and the report. Finished work is not redone."""
    # Now, so that a mistake in a later phase's settings does not wait for the teacher.
    preset = override(preset, {}, "run")
    planned = plan_run(Path(out), sharing_network(preset.teacher, preset.student))
    resolve_student(preset.student, planned.task)

    train_planned(planned)
    train_student(out, preset.student)
    run = open_run(out)
    if not (preset.real_log and preset.with_cotraining and run.reads_logs):
        return write_report(out, "public" if preset.real_log else None, config=preset.eval)
    seen = public_walk(run, "walk-a")
    if seen is None:
        return write_report(out, config=preset.eval)
    # Named for its parent, so that a student that has trained on is co-trained anew.
    parent = loading.student_hash(run)
    after = cotrain_if_possible(out, [seen], run.path / "cotrained" / parent[:8], preset.cotrain)
    return write_report(out, "public", config=preset.eval, cotrained=after)
