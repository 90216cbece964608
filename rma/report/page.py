"""Self-contained HTML: no script, and nothing to fetch."""

from pathlib import Path
from typing import Any

import jinja2

from rma.calibrate.assess import Assessment
from rma.calibrate.replay import Trace
from rma.evaluate import scenario
from rma.evaluate.score import Evaluation, Interval, Score
from rma.evaluate.sweep import Effect, Point
from rma.files import write_text
from rma.report import plots, studies, tables
from rma.runs.run import Run


def write_run_page(
    path: Path,
    run: Run,
    evaluations: list[Evaluation],
    recording: scenario.Recording,
    trace: Trace,
    log: Assessment,
) -> None:
    """`evaluations` are of teacher, student and no-adapt in the training world, then in test."""
    in_training, in_test, student = evaluations[:3], evaluations[3:], run.student()
    _write(
        path,
        "run.html",
        **_log_section(run, trace, log),
        in_test=in_test,
        headline=tables.headline(evaluations),
        split=tables.inside_and_outside(in_test),
        readouts=tables.readouts(in_training[1]),
        phases={"teacher": run.teacher, "student": student.folder},
        teacher_curves=plots.teacher_curves(run.teacher.curves()),
        student_curves=plots.student_curves(student.folder.curves()),
        scenario=scenario,
        scenario_plots=plots.scenario(recording),
        upright=recording.upright[-1],
    )


def write_log_page(path: Path, run: Run, trace: Trace, log: Assessment) -> None:
    _write(path, "log.html", **_log_section(run, trace, log))


def write_sweep_page(
    path: Path,
    factor: str,
    unit: str,
    points: list[Point],
    training_range: Interval,
    log: bool,
    **words: Any,
) -> None:
    summary = tables.sweep(factor, unit, points, training_range)
    figures = plots.sweep(summary.header[0], points, training_range, log)
    _write(path, "sweep.html", **words, factor=factor, summary=summary, figures=figures)


def write_ranking_page(
    path: Path, world: str, nominal: Score, effects: list[Effect], **words: Any
) -> None:
    summary, figure = tables.ranking(world, nominal, effects), plots.ranking(effects)
    _write(
        path, "ranking.html", **words, world=world, effects=effects, summary=summary, figure=figure
    )


def write_study_page(
    path: Path,
    name: str,
    scale: str,
    varied: list[str],
    rows: studies.Rows,
    reference: studies.Rows,
    failed: dict[str, str],
) -> None:
    summary = studies.table(name, scale, varied, rows, reference)
    figures = plots.study(studies.over_seeds(varied, rows))
    _write(
        path, "study.html", name=name, scale=scale, failed=failed, summary=summary, figures=figures
    )


def _log_section(run: Run, trace: Trace, log: Assessment) -> dict[str, Any]:
    return {
        "run": run,
        "log": log,
        "log_table": tables.log_summary(log),
        "log_verdict": tables.log_verdict(log),
        "log_plots": plots.log_trace(trace, log.simulated),
    }


def _write(path: Path, template: str, **values: Any) -> None:
    pages = jinja2.Environment(
        loader=jinja2.PackageLoader("rma.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
    )
    write_text(path, pages.get_template(template).render(values))
