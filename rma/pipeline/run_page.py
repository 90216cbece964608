"""The page of a run, and its plots."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from rma.evaluate import scenario, score_tables
from rma.evaluate.score import Evaluation
from rma.replay.assess import Assessment
from rma.replay.pages import log_section
from rma.replay.readouts import columns
from rma.replay.trace import Trace
from rma.report import page
from rma.report.plots import ESTIMATE, LABELS, TRUTH, finish, new_axes
from rma.runs.phase import Row
from rma.runs.run import Run
from rma.train.status import word_for_falls

_TEACHER_CURVES = {
    "reward/total": "reward a step",
    "task/tracking_error": "tracking error, m/s",
    "task/falls_per_episode_length": "{falls} in an episode's length",
    "task/difficulty": "curriculum",
}
_STUDENT_CURVES = {
    "loss/latent": "squared error in z",
    "loss/friction": "friction: normalised squared error",
    "loss/payload": "payload: normalised squared error",
    "task/falls_per_episode_length": "{falls} in an episode's length",
}


def write_run_page(
    path: Path,
    run: Run,
    evaluations: list[list[Evaluation]],
    recording: scenario.Recording,
    on_log: Sequence[tuple[Trace, Assessment]],
    hardware: str,
) -> None:
    """`evaluations` are of any teacher, student and no-adapt, by world: training's, then any test.

    `on_log` is of the student, then of the co-trained one if there is any.
    """
    student = run.student()
    in_training = evaluations[0]
    in_test = evaluations[-1]
    walks = scenario.suits(run.task)
    page.write(
        path,
        "run.html",
        **(log_section(on_log) if on_log else {"log": None}),
        run=run,
        walks=walks,
        success_means=run.task.success_means,
        hardware=hardware,
        in_test=in_test,
        headline=score_tables.headline([each for in_world in evaluations for each in in_world]),
        split=score_tables.inside_and_outside(in_test),
        readouts=score_tables.readouts(in_training[-2]),
        phases={"teacher": run.teacher, "student": student.folder},
        teacher_curves=teacher_curves(run.teacher.curves()),
        student_curves=student_curves(student.curves()),
        scenario=scenario,
        scenario_plots=_scenario_plots(recording) if walks else _episode_plots(recording),
        upright=recording.upright[-1],
    )


def teacher_curves(rows: list[Row]) -> list[tuple[str, str]]:
    return _curves(rows, _TEACHER_CURVES)


def student_curves(rows: list[Row]) -> list[tuple[str, str]]:
    return _curves(rows, _STUDENT_CURVES)


def _scenario_plots(recording: scenario.Recording) -> list[tuple[str, str]]:
    """The median and the 10 to 90% band of the robots still upright."""
    shown = recording.upright.any(axis=1)
    time = recording.time[shown]

    def over_robots(values: np.ndarray) -> np.ndarray:
        upright = np.where(recording.upright, values, np.nan)[shown]
        return np.nanquantile(upright, [0.1, 0.5, 0.9], axis=1) if shown.any() else np.zeros((3, 0))

    readouts = {name: np.asarray(v) for name, v in recording.estimates.readouts.items()}
    estimates = columns(readouts)
    known = readouts.keys() & recording.truth.keys()
    truth = columns({name: np.asarray(recording.truth[name]) for name in known})
    figures = []
    for name in ("friction", "payload", "push_y", "vx"):
        axes = new_axes(LABELS[name], "time, s")
        low, median, high = over_robots(estimates[name])
        axes.fill_between(time, low, high, color=ESTIMATE, alpha=0.2, linewidth=0)
        axes.plot(time, median, color=ESTIMATE, label="student")
        axes.plot(time, over_robots(truth[name])[1], "--", color=TRUTH, linewidth=1, label="truth")
        for moment in scenario.EVENTS:
            axes.axvline(moment, color="#999999", linewidth=0.6)
        figures.append(finish(axes))
    return figures


def _episode_plots(recording: scenario.Recording) -> list[tuple[str, str]]:
    """For the first entry of each read-out, with a colour for each episode."""
    figures = []
    for name, estimate in recording.estimates.readouts.items():
        axes = new_axes(name if estimate.shape[-1] == 1 else f"{name}, first entry", "step")
        for values, style in ((estimate, "-"), (recording.truth[name], "--")):
            axes.set_prop_cycle(None)
            shown = np.where(recording.upright, values[..., 0], np.nan)
            axes.plot(recording.time, shown, style, linewidth=1)
        figures.append(finish(axes))
    return figures


def _curves(rows: list[Row], labels: dict[str, str]) -> list[tuple[str, str]]:
    figures = []
    for key, label in labels.items():
        points = [
            (row["steps"] / 1e6, row[key]) for row in rows if np.isfinite(row.get(key, np.nan))
        ]
        if not points:  # Not every method, or every phase of one, has every curve.
            continue
        axes = new_axes(label.format(falls=word_for_falls(rows)), "steps, millions")
        steps, values = np.array(points).T
        axes.plot(steps, values, color=ESTIMATE, linewidth=1)
        # The first few updates are wild, and would flatten the rest.
        settled = values[len(values) // 25 :]
        if settled.any():
            axes.set_ylim(1.15 * min(settled.min(), 0), 1.15 * max(settled.max(), 0))
        else:
            axes.set_ylim(0, 1)
        figures.append(finish(axes))
    return figures
