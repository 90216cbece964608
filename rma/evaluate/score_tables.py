"""Scores as rows of text, for the terminal, the pages and CSV files."""

from collections.abc import Sequence

from rma.evaluate.score import Evaluation, Score
from rma.report.tables import METRICS, Table, figure


def headline(evaluations: Sequence[Evaluation]) -> Table:
    """Policies side by side, with success and the headline metric always together."""
    policies = list(dict.fromkeys(e.policy for e in evaluations))
    rows = []
    for first in range(0, len(evaluations), len(policies)):
        group = evaluations[first : first + len(policies)]
        success, headlines = zip(*map(success_and_headline, group), strict=True)
        rows += [[f"{group[0].world}: success", *success]]
        rows += [[f"{group[0].world}: {METRICS[group[0].headline]}", *headlines]]
    first_one = evaluations[0]
    title = f"In simulation ({first_one.engine}): {first_one.episodes:,} episodes, 95% intervals"
    if first_one.checkpoint_steps:
        title += f"; unfinished, at {first_one.checkpoint_steps:,} steps"
    if short := sum(e.short_of_goal for e in evaluations):
        title += f"; {short} missed their goal"
    if diverged := sum(e.diverged for e in evaluations):
        title += f"; {diverged} diverged, and count as failures"
    return Table(title, ["", *policies], rows)


def inside_and_outside(evaluations: Sequence[Evaluation]) -> Table:
    rows = [
        [e.policy, where, f"{part.episodes:,}", *success_and_headline(part)]
        for e in evaluations
        for where, part in (("inside", e.inside_training), ("outside", e.outside_training))
        if part
    ]
    title = f"Episodes of {evaluations[0].world} inside and outside the training ranges"
    second = METRICS[evaluations[0].headline]
    return Table(title, ["policy", "ranges", "episodes", "success", second], rows)


def readouts(student: Evaluation) -> Table:
    rows = [
        [
            name,
            score.unit,
            figure(score.rmse, score.rmse_interval, ".3g"),
            figure(score.r2),
            figure(score.coverage),
        ]
        for name, score in student.readouts.items()
    ]
    title = f"The student's read-outs against the truth, in {student.world}"
    return Table(title, ["read-out", "unit", "RMSE", "R²", "within its 90% interval"], rows)


def record(score: Score) -> dict[str, object]:
    """The columns that every CSV file of scores has."""
    columns: dict[str, object] = {}
    for name in dict.fromkeys(("success_rate", "tracking_error", score.headline)):
        low, high = getattr(score, f"{name}_interval") or (None, None)
        columns |= {name: getattr(score, name), f"{name}_low": low, f"{name}_high": high}
    return columns | {"episodes": score.episodes, "diverged": score.diverged}


def success_and_headline(score: Score) -> tuple[str, str]:
    return (
        figure(score.success_rate, score.success_rate_interval),
        figure(getattr(score, score.headline), getattr(score, f"{score.headline}_interval")),
    )
