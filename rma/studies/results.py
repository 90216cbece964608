"""A study's rows: their files, and the findings that are drawn from them."""

import csv
import json
from collections.abc import Iterable
from pathlib import Path

from envs.errors import InputError
from rma.files import as_cell
from rma.report.findings import Caution, Findings
from rma.report.seeds import Row
from rma.studies import latent, overview, paper
from rma.studies.grid import Cell, Study
from rma.studies.measured import Measured, Tables

_NEEDED = ("scale", "seed", "policy", "scored_in", "recipe")
_REPORTS = {"overview": overview.overview, "paper": paper.reproduction, "latent": latent.ablation}


def describe(study: Study, cell: Cell) -> Row:
    """The columns that say which cell a row is of. An arm's name stands for its method."""
    teacher = cell.settings.teacher
    labels = {
        k: v if isinstance(v, str | int | float) else json.dumps(v) for k, v in cell.labels.items()
    }
    told = 0 if cell.run.method.encodes else sum(q.size for q in cell.run.record.told)
    return {"scale": study.scale, **labels, "seed": teacher.seed} | {
        "method": labels.get("method", Path(teacher.method).name),
        "latent_dim": teacher.latent_dim + told,
        "steps": teacher.steps,
        "engine": cell.run.task.engine(teacher.engine),
    }


def identity(row: Row, keys: Iterable[str]) -> tuple[str, ...]:
    """The same for a row in memory and for that row read from a file."""
    return tuple(as_cell(row.get(key)) for key in keys)


def output_file(out: str | Path, study: Path, scale: str, table: str) -> Path:
    return Path(out) / study.stem / scale / f"{'results' if table == 'scores' else table}.csv"


def read_rows(path: Path, table: str) -> list[Row]:
    if not path.exists():
        return []
    figures = ("success_rate", "tracking_error") if table == "scores" else ()
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            rows = list(csv.DictReader(file))
        for row in rows:
            if missing := [key for key in (*_NEEDED, *figures) if row.get(key) is None]:
                raise ValueError(f"a row has no {missing[0]}")
            for key in ("seed", *figures):
                float(row[key] or (0 if key == "tracking_error" else ""))
    except ValueError as error:
        raise InputError(f"{path} is not a results file in UTF-8 with commas: {error}") from error
    return rows


def cautions(study: Study, published: Tables) -> list[Caution]:
    if study.scale == "smoke":
        return [Caution("NO EVIDENCE: these runs are too short to learn. They prove that it runs.")]
    said = []
    if study.scale == "full" and not published:
        said.append("UNTRIED: no run at this scale has been published.")
    teachers = [cell.settings.teacher for cell in study.cells]
    if any(teacher.steps < teacher.ppo.curriculum_steps for teacher in teachers):
        said.append("TOO SHORT: at this scale, training ends before its curriculum does.")
    return [Caution(each) for each in said]


def findings(
    study: Study, own: Tables | None, published: Tables, missing: bool = False
) -> Findings:
    """Of the reference alone if `own` is None. With `missing`, it fills in what `own` lacks."""
    worth = "smoke: NO EVIDENCE" if study.scale == "smoke" else study.scale
    notes = [study.label, f"scale {worth}"]
    shown = dict(published if own is None else own)
    if any(row.get("stale") for rows in shown.values() for row in rows):
        notes.append("STALE")
    if missing and published:
        notes.append("with published rows")
        keys = [*study.varied, "seed", "policy", "scored_in"]
        for table, rows in published.items():
            taken = {identity(row, keys) for row in shown.get(table, [])}
            shown[table] = [
                *(r for r in rows if identity(r, keys) not in taken),
                *shown.get(table, []),
            ]
    label = ", ".join(filter(None, notes))
    baselines = {identity(describe(study, c), study.varied) for c in study.cells if c.is_baseline}
    measured = Measured(label, study.varied, shown, own or {}, published, baselines)
    found = _REPORTS[study.report](measured)
    for plot in found.plots:  # A figure travels without its page.
        plot.figure.supxlabel(f"simulated; {label}", x=0.99, ha="right", size=6, parse_math=False)
    return found
