"""Run a study: every cell, with its results written as they arrive."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from envs.errors import InputError, unknown
from envs.settings import override
from rma.config import STALE_CHOICES, Jobs, Selection
from rma.files import exclusive, write_records
from rma.logs.read import read_log
from rma.report import findings
from rma.report.findings import Caution, Findings
from rma.report.seeds import Row
from rma.studies import results
from rma.studies.cells import CellCache, RowsOrFailure
from rma.studies.estimate import forecast
from rma.studies.grid import Cell, Study, read_study
from rma.studies.jobs import as_jobs
from rma.studies.keys import code_fingerprint
from rma.studies.measures import TABLES
from rma.studies.plan import DEFAULT_SCALE
from rma.studies.published import OTHER_SETTINGS, read_published
from rma.terminal import say


@dataclass(frozen=True)
class StudyResult:
    study: str
    scale: str
    rows: list[Row]
    reference: list[Row]
    """The published rows of this scale and these settings."""
    failed: dict[str, str]
    """The reason, by cell."""
    summary: str
    table: str
    """The file of `rows`. Each extra has its own beside it."""
    report: str

    def __str__(self) -> str:
        return f"{self.summary}\n\n{self.table}\n{self.report}"


def run_study(
    file: str | Path,
    scale: str = DEFAULT_SCALE,
    *,
    missing: bool = False,
    stale: str = "refuse",
    out: str | Path = "runs/studies",
    jobs: Jobs = Jobs(),
    only: Selection = Selection(),
    logs: Sequence[str | Path] = (),
    layout: str | Path | None = None,
) -> StudyResult:
    """Finished cells are skipped and cut ones resume. With `missing`, so are published ones.

    `stale` says what to do with cells made by code that has since been edited. Every student is
    also replayed over `logs`.
    """
    if stale not in STALE_CHOICES:
        raise unknown("choice for stale", stale, STALE_CHOICES)
    jobs = override(jobs, {}, "jobs")
    only = override(only, {}, "study")
    read = [read_log(path, layout) for path in logs]
    if len({log.name for log in read}) < len(read):
        raise InputError("two of the logs have one name, which their rows would share; rename one")
    study = read_study(Path(file), scale, jobs.engine, only, read)
    with exclusive(results.output_file(out, study.file, scale, "scores").parent):
        return _run(study, Path(out), jobs, missing, stale)


def _run(study: Study, out: Path, jobs: Jobs, missing: bool, stale: str) -> StudyResult:
    scale = study.scale
    cache = CellCache(out / "cells", code_fingerprint())
    reference = read_published(study)
    published = reference.current
    cells = [cell for cell in study.cells if not (missing and reference.has(study, cell))]
    _settle_stale(cells, cache, stale)
    cautions = results.cautions(study, published)
    for reason in reference.reasons:
        if reason != OTHER_SETTINGS:  # As are the rows of any cell that was not selected.
            say(f"some published rows are stale, and are left out: {reason}")
    say(f"{study.file.stem}: {len(cells)} of {len(study.cells)} cells, at scale {scale}")
    say("\n".join([*cautions, forecast(cells, cache, jobs)]))

    files = {table: results.output_file(out, study.file, scale, table) for table in TABLES}
    for path in files.values():
        path.unlink(missing_ok=True)  # The cells hold their rows, and may have been set aside.
    folder = files["scores"].parent
    by_cell: dict[str, dict[str, list[Row]]] = {t: {str(c): [] for c in cells} for t in TABLES}
    tables: dict[str, list[Row]] = {}
    failed: dict[str, str] = {}
    here = jobs.on == "here"
    for cell, outcome in (
        _in_turn(cells, cache) if here else as_jobs(cells, cache, jobs, folder / "jobs")
    ):
        if isinstance(outcome, str):
            failed[str(cell)] = outcome
            say(f"failed: {cell}: {outcome}")
            continue
        (table, *_), rows = outcome
        by_cell[table][str(cell)] += [results.describe(study, cell) | row for row in rows]
        tables[table] = [row for each in by_cell[table].values() for row in each]
        write_records(files[table], tables[table])
    write_records(files["scores"], tables.get("scores", []))

    cautions += [Caution(f"Failed: {cell}: {why}") for cell, why in failed.items()]
    found = Findings(tuple(cautions)) + results.findings(study, tables, published, missing)
    report = findings.write(folder, f"Study: {study.file.stem}", found)
    own = tables.get("scores", [])
    theirs = list(published.get("scores", []))
    return StudyResult(
        study.file.stem, scale, own, theirs, failed, str(found), str(files["scores"]), str(report)
    )


def _in_turn(cells: list[Cell], cache: CellCache) -> Iterator[tuple[Cell, RowsOrFailure]]:
    for number, cell in enumerate(cells, start=1):
        say(f"cell {number} of {len(cells)}: {cell}")
        yield from ((cell, outcome) for outcome in cache.outcomes(cell))


def _settle_stale(cells: list[Cell], cache: CellCache, choice: str) -> None:
    stale = list({cell.key: cell for cell in cells if cache.is_stale(cell)}.values())
    if stale and choice == "refuse":
        raise InputError(
            f"the code has been edited since it made {len(stale)} of these runs, such as "
            f"{stale[0]}; choose --stale retrain, or --stale reuse if the edit cannot matter"
        )
    for cell in stale:
        if choice == "retrain":
            cache.set_aside(cell)
        else:
            say(f"reusing a run made by other code: {cell}")
