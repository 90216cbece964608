"""Differences between a study's methods, each with its 95% interval over seeds."""

from collections.abc import Iterator
from itertools import chain

from rma.report import seeds
from rma.report.seeds import Rows
from rma.report.tables import Table
from rma.studies.measured import Group, Measured
from rma.studies.plan import SIZE

_MAKE_A_BASELINE = ("method", "teacher.method", SIZE)


def differences(study: Measured) -> list[Table]:
    """Against the baselines, or against the best if there are none, and against the teachers."""
    return (against_baselines(study) or against_the_best(study)) + against_teachers(study)


def against_baselines(study: Measured) -> list[Table]:
    lines = []
    for (world,), rows in seeds.grouped(study.rows(), "scored_in").items():
        groups = seeds.grouped(rows, *study.varied)
        for group, student in seeds.grouped(
            seeds.where(rows, policy="student"), *study.varied
        ).items():
            for baseline in groups:
                if baseline in study.baselines and _is_fair(study, group, baseline):
                    cells = gaps(study, student, _as_deployed(groups[baseline]))
                    lines.append([world, study.name(group), study.name(baseline), *cells])
    columns = ["scored in", "student", "baseline"]
    return gap_table(study, "Each student minus each baseline", columns, lines)


def against_teachers(study: Measured) -> list[Table]:
    lines = []
    for (world, *group), rows in seeds.grouped(study.rows(), "scored_in", *study.varied).items():
        student, teacher = (seeds.where(rows, policy=name) for name in ("student", "teacher"))
        if student and teacher:
            lines.append([world, study.name(tuple(group)), *gaps(study, student, teacher)])
    return gap_table(study, "Each student minus its own teacher", ["scored in", "student"], lines)


def against_the_best(study: Measured) -> list[Table]:
    lines = []
    for (policy, world), rows in seeds.grouped(study.rows(), "policy", "scored_in").items():
        groups = seeds.grouped(rows, *study.varied)
        best, *others = sorted(groups, key=lambda group: _rank(groups[group]), reverse=True)
        for group in others:
            cells = gaps(study, groups[best], groups[group])
            lines.append([world, policy, study.name(best), study.name(group), *cells])
    title = "The best in success minus each other"
    return gap_table(study, title, ["scored in", "policy", "best", "against"], lines)


def _is_fair(study: Measured, group: Group, baseline: Group) -> bool:
    """They agree on whatever else is varied, such as the world that they trained in."""
    return group != baseline and all(
        ours == theirs or not (ours and theirs) or key in _MAKE_A_BASELINE
        for key, ours, theirs in zip(study.varied, group, baseline, strict=True)
    )


def _as_deployed(rows: Rows) -> Rows:
    """A baseline with a history is scored as a student, and one without as a teacher."""
    return seeds.where(rows, policy="student") or seeds.where(rows, policy="teacher")


def gaps(study: Measured, first: Rows, second: Rows) -> Iterator[str]:
    return chain(*(seeds.compared(first, second, metric) for metric in study.metrics))


def gap_table(
    study: Measured, title: str, columns: list[str], lines: list[list[str]]
) -> list[Table]:
    """Each line has a cell for each of `columns`, and then its `gaps`. No lines give no table."""
    header = [*columns, *chain(*((name, "told apart") for name in study.metrics.values()))]
    title = f"{title}, with 95% t-intervals over seeds ({study.label})"
    return [Table(title, header, lines)] if lines else []


def _rank(rows: Rows) -> tuple[float, float]:
    """By success. A task in which nothing can fail is told apart by its return."""
    returns = seeds.values(rows, "episode_return")
    return seeds.mean(rows), seeds.mean(rows, "episode_return") if returns else 0
