"""Results as rows of text. The page and the terminal both show these."""

from collections.abc import Sequence
from typing import NamedTuple

from rma.calibrate.assess import Assessment
from rma.evaluate.score import Evaluation, Interval, Score
from rma.evaluate.sweep import Effect, Point


class Table(NamedTuple):
    title: str
    header: list[str]
    rows: list[list[str]]

    def __str__(self) -> str:
        lines = [self.header, *self.rows]
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        lines.insert(1, ["-" * width for width in widths])
        aligned = ("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)
        return "\n".join([self.title, *aligned])


def headline(evaluations: Sequence[Evaluation]) -> Table:
    """Policies side by side, with success and tracking always together."""
    policies = list(dict.fromkeys(e.policy for e in evaluations))
    rows = []
    for first in range(0, len(evaluations), len(policies)):
        group = evaluations[first : first + len(policies)]
        success, tracking = zip(*map(_success_and_tracking, group), strict=True)
        rows += [[f"{group[0].world}: success", *success]]
        rows += [[f"{group[0].world}: error, m/s", *tracking]]
    first_one = evaluations[0]
    title = f"In simulation ({first_one.engine}): {first_one.episodes:,} episodes, 95% intervals"
    if diverged := sum(e.diverged for e in evaluations):
        title += f"; {diverged} diverged, and count as falls"
    return Table(title, ["", *policies], rows)


def inside_and_outside(evaluations: Sequence[Evaluation]) -> Table:
    rows = [
        [e.policy, where, f"{part.episodes:,}", *_success_and_tracking(part)]
        for e in evaluations
        for where, part in (("inside", e.inside_training), ("outside", e.outside_training))
        if part
    ]
    title = f"Episodes of {evaluations[0].world} inside and outside the training ranges"
    return Table(title, ["policy", "ranges", "episodes", "success", "error, m/s"], rows)


def readouts(student: Evaluation) -> Table:
    rows = [
        [name, score.unit, figure(score.rmse, score.rmse_interval, ".3g"), figure(score.r2)]
        for name, score in student.readouts.items()
    ]
    title = f"The student's read-outs against the truth, in {student.world}"
    return Table(title, ["read-out", "unit", "RMSE", "R²"], rows)


def sweep(factor: str, unit: str, points: Sequence[Point], trained: Interval) -> Table:
    rows = [
        [
            f"{p.value:g}",
            "yes" if trained[0] <= p.value <= trained[1] else "no",
            *_success_and_tracking(p),
        ]
        for p in points
    ]
    title = f"In simulation: {points[0].episodes:,} episodes at each value, 95% intervals"
    header = [f"{factor}, {unit}".removesuffix(", "), "in training range", "success", "error, m/s"]
    return Table(title, header, rows)


def ranking(world: str, nominal: Score, effects: Sequence[Effect]) -> Table:
    rows = []
    for e in effects:
        low, high = e.reward_lost_interval or (0, 0)
        percent = (100 * low, 100 * high) if e.reward_lost_interval else None
        trained = "{:.3g} to {:.3g}".format(*e.training_range) if e.training_range else "no"
        drawn = f"{e.range[0]:.3g} to {e.range[1]:.3g} {e.unit}".strip()
        lost = figure(100 * e.reward_lost, percent, ".1f")
        rows.append([e.factor, drawn, trained, lost, *_success_and_tracking(e)])
    rows.append(["none", "", "", "", *_success_and_tracking(nominal)])
    title = f"Each effect of {world} alone, in simulation: {nominal.episodes:,} episodes"
    header = ["effect", "range", "trained on", "reward lost, %", "success", "error, m/s"]
    return Table(title, header, rows)


def record(score: Score) -> dict[str, object]:
    """The columns that every CSV file of scores has."""
    columns: dict[str, object] = {}
    for name in ("success_rate", "tracking_error"):
        low, high = getattr(score, f"{name}_interval") or (None, None)
        columns |= {name: getattr(score, name), f"{name}_low": low, f"{name}_high": high}
    return columns | {"episodes": score.episodes, "diverged": score.diverged}


def log_summary(log: Assessment) -> Table:
    shown = {
        "vx": "m/s",
        "vy": "m/s",
        "friction": "",
        "payload": "kg",
        "push_x": "N",
        "push_y": "N",
    }
    rows = [
        [
            name,
            unit,
            *(figure(column.get(name)) for column in (log.mean, log.rmse, log.rmse_of_zero)),
        ]
        for name, unit in shown.items()
    ]
    title = "On a SIMULATED recording" if log.simulated else f"On the real log {log.log}"
    return Table(title, ["read-out", "unit", "mean", "RMSE", "RMSE of always 0"], rows)


def log_verdict(log: Assessment) -> str:
    """Whether the student has seen anything like this log, and if not, what is new to it."""
    extent = (
        f"{log.ood_share:.0%} of its windows lie outside what the student has seen (median score "
        f"{log.ood_score:.1f}, where 2% of training windows score over 1)."
    )
    if log.ood_share < 0.2:
        return extent
    causes = ", ".join(f"{name} ({sigmas:+.1f} sd)" for name, sigmas in log.ood_causes.items())
    return f"{extent} Furthest from training: {causes}. Do not trust read-outs in those windows."


def _success_and_tracking(score: Score) -> tuple[str, str]:
    return (
        figure(score.success_rate, score.success_rate_interval),
        figure(score.tracking_error, score.tracking_error_interval),
    )


def figure(value: float | None, interval: Interval | None = None, style: str = ".2f") -> str:
    if value is None:
        return "n/a"
    spread = f" [{interval[0]:{style}}, {interval[1]:{style}}]" if interval else ""
    return f"{value:{style}}{spread}"
