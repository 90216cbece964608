"""The pages of logs: one log, a comparison of several, and the gap."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from rma.replay import log_plots, log_tables, trace_plots
from rma.replay.assess import Assessment
from rma.replay.trace import Trace
from rma.replay.twins import Comparison, Twinned
from rma.report import page


def write_log_page(path: Path, trace: Trace, log: Assessment, hardware: str) -> None:
    page.write(path, "log.html", **log_section([(trace, log)]), hardware=hardware)


def write_comparison_page(
    path: Path, results: Sequence[Assessment], failed: list[str], hardware: Mapping[str, str]
) -> None:
    summary = log_tables.comparison(results)
    figures = log_plots.comparison(results)
    page.write(
        path, "comparison.html", summary=summary, figures=figures, failed=failed, hardware=hardware
    )


def write_gap_page(
    path: Path, gap: Any, history: Mapping[str, Comparison], trials: Sequence[Twinned]
) -> None:
    page.write(
        path,
        "gap.html",
        gap=gap,
        trials=trials,
        summary=log_tables.gap(gap, gap.world, gap.simulated),
        history=log_tables.versions(history),
        figures=log_plots.versions(history, gap.simulated),
    )


def log_section(on_log: Sequence[tuple[Trace, Assessment]]) -> dict[str, Any]:
    log = on_log[0][1]
    after = on_log[1][1] if len(on_log) > 1 else None
    return {
        "log": log,
        "after": after,
        "log_summary": [*log_tables.summary(log, after), *log_tables.changes(after or log)],
        "log_verdicts": [log_tables.verdict(assessment) for _, assessment in on_log],
        "log_plots": trace_plots.over_time(on_log),
    }
