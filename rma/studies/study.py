"""Run a study: every cell, with its results written as they arrive."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from envs.errors import InputError, unknown
from envs.settings import override
from rma.config import STALE_CHOICES, Jobs
from rma.files import write_records
from rma.report import page, studies
from rma.studies import results
from rma.studies.cells import Outcome, Shelf, code_fingerprint
from rma.studies.grid import DEFAULT_SCALE, Cell, Study, read_study
from rma.studies.jobs import as_jobs
from rma.terminal import say


@dataclass(frozen=True)
class StudyResult:
    study: str
    scale: str
    varied: list[str]
    """The grid's keys, but for the seed."""
    rows: list[results.Row]
    reference: list[results.Row]
    """The published rows of this scale and these settings."""
    failed: dict[str, str]
    """The reason, by cell."""
    table: str
    report: str

    def __str__(self) -> str:
        summary = studies.table(self.study, self.scale, self.varied, self.rows, self.reference)
        failures = "".join(f"failed: {cell}: {why}\n" for cell, why in self.failed.items())
        return f"{summary}\n\n{failures}{self.table}\n{self.report}"


def run_study(
    file: str | Path,
    scale: str = DEFAULT_SCALE,
    *,
    missing: bool = False,
    stale: str = "refuse",
    out: str | Path = "runs/studies",
    jobs: Jobs = Jobs(),
) -> StudyResult:
    """Finished cells are skipped and cut ones resume. With `missing`, so are published ones.

    `stale` says what to do with cells made by code that has since been edited.
    """
    if stale not in STALE_CHOICES:
        raise unknown("choice for stale", stale, STALE_CHOICES)
    jobs = override(jobs, {}, "jobs")
    study, shelf = (
        read_study(Path(file), scale, jobs.engine),
        Shelf(Path(out) / "cells", code_fingerprint()),
    )
    published = results.read_rows(results.reference_file(study.file))
    recipes = {study.recipe(cell, world) for cell in study.cells for world in study.worlds}
    published = [row for row in published if row["scale"] == scale and row["recipe"] in recipes]
    cells = [
        cell for cell in study.cells if not (missing and _is_published(study, cell, published))
    ]
    _settle_stale(cells, shelf, stale)

    folder = results.output_folder(out, study.file, scale)
    table, report = folder / "results.csv", folder / "report.html"
    rows: list[results.Row] = []
    by_cell: dict[str, list[results.Row]] = {str(cell): [] for cell in cells}
    failed: dict[str, str] = {}
    say(f"{study.file.stem}: {len(cells)} of {len(study.cells)} cells, at scale {scale}")
    if jobs.on == "here":
        outcomes = _in_turn(cells, study, shelf)
    else:
        outcomes = as_jobs(cells, study, shelf, jobs, folder / "jobs")
    for cell, outcome in outcomes:
        if isinstance(outcome, str):
            failed[str(cell)] = outcome
            say(f"failed: {cell}: {outcome}")
        else:
            by_cell[str(cell)].append(results.describe(study, cell) | outcome)
            rows = [row for each in by_cell.values() for row in each]
            write_records(table, rows)
    write_records(table, rows)
    varied = list(study.cells[0].labels)
    result = StudyResult(
        study.file.stem, scale, varied, rows, published, failed, str(table), str(report)
    )
    page.write_study_page(report, result.study, scale, varied, rows, published, failed)
    return result


def _in_turn(cells: list[Cell], study: Study, shelf: Shelf) -> Iterator[tuple[Cell, Outcome]]:
    for number, cell in enumerate(cells, start=1):
        say(f"cell {number} of {len(cells)}: {cell}")
        yield from ((cell, outcome) for outcome in shelf.outcomes(cell, study))


def _is_published(study: Study, cell: Cell, published: list[results.Row]) -> bool:
    keys, ours = [*cell.labels, "seed"], results.describe(study, cell)
    same = [row for row in published if results.identity(row, keys) == results.identity(ours, keys)]
    there = {(row["policy"], row["recipe"]) for row in same}
    return all((p, study.recipe(cell, w)) in there for p in cell.policies for w in study.worlds)


def _settle_stale(cells: list[Cell], shelf: Shelf, choice: str) -> None:
    stale = list({cell.key: cell for cell in cells if shelf.is_stale(cell)}.values())
    if stale and choice == "refuse":
        raise InputError(
            f"the code has been edited since it made {len(stale)} of these runs, such as "
            f"{stale[0]}; choose --stale retrain, or --stale reuse if the edit cannot matter"
        )
    for cell in stale:
        if choice == "retrain":
            shelf.set_aside(cell)
        else:
            say(f"reusing a run made by other code: {cell}")
