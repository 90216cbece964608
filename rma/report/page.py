"""Self-contained HTML: no script, and nothing to fetch."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import jinja2

from rma.calibrate.assess import Assessment
from rma.calibrate.gap import Comparison, Twinned
from rma.calibrate.replay import Trace
from rma.evaluate import scenario
from rma.evaluate.score import Evaluation, Interval, Score
from rma.evaluate.sweep import Effect, Point
from rma.files import write_text
from rma.report import log_plots, log_tables, plots, tables
from rma.runs.run import Run


def write_run_page(
    path: Path,
    run: Run,
    evaluations: list[Evaluation],
    recording: scenario.Recording,
    on_log: Sequence[tuple[Trace, Assessment]],
    hardware: str,
) -> None:
    """`evaluations` are of any teacher, student and no-adapt in the training world, then test.

    `on_log` is of the student, then of the co-trained one if there is any.
    """
    half, student = len(evaluations) // 2, run.student()
    in_training, in_test = evaluations[:half], evaluations[half:]
    write(
        path,
        "run.html",
        **_log_section(on_log),
        run=run,
        hardware=hardware,
        in_test=in_test,
        headline=tables.headline(evaluations),
        split=tables.inside_and_outside(in_test),
        readouts=tables.readouts(in_training[-2]),
        phases={"teacher": run.teacher, "student": student.folder},
        teacher_curves=plots.teacher_curves(run.teacher.curves()),
        student_curves=plots.student_curves(student.curves()),
        scenario=scenario,
        scenario_plots=plots.scenario(recording),
        upright=recording.upright[-1],
    )


def write_log_page(path: Path, trace: Trace, log: Assessment, hardware: str) -> None:
    write(path, "log.html", **_log_section([(trace, log)]), hardware=hardware)


def write_comparison_page(
    path: Path, results: Sequence[Assessment], failed: list[str], hardware: Mapping[str, str]
) -> None:
    summary, figures = log_tables.comparison(results), log_plots.comparison(results)
    write(
        path, "comparison.html", summary=summary, figures=figures, failed=failed, hardware=hardware
    )


def write_gap_page(
    path: Path, gap: Any, history: Mapping[str, Comparison], trials: Sequence[Twinned]
) -> None:
    write(
        path,
        "gap.html",
        gap=gap,
        trials=trials,
        summary=log_tables.gap(gap, gap.world, gap.simulated),
        history=log_tables.versions(history),
        figures=log_plots.versions(history, gap.simulated),
    )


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
    write(path, "sweep.html", **words, factor=factor, summary=summary, figures=figures)


def write_ranking_page(
    path: Path, world: str, nominal: Score, effects: list[Effect], **words: Any
) -> None:
    summary, figure = tables.ranking(world, nominal, effects), plots.ranking(effects)
    write(
        path, "ranking.html", **words, world=world, effects=effects, summary=summary, figure=figure
    )


def _log_section(on_log: Sequence[tuple[Trace, Assessment]]) -> dict[str, Any]:
    (trace, log), (later_trace, after) = on_log[0], on_log[1] if len(on_log) > 1 else (None, None)
    return {
        "log": log,
        "after": after,
        "log_summary": log_tables.summary(log, after),
        "log_verdicts": [log_tables.verdict(assessment) for _, assessment in on_log],
        "log_plots": log_plots.over_time(trace, log, later_trace),
    }


def write(path: Path, template: str, **values: Any) -> None:
    pages = jinja2.Environment(
        loader=jinja2.PackageLoader("rma.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
    )
    write_text(path, pages.get_template(template).render(values))
