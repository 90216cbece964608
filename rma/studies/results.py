"""A study's rows: one for each cell, policy and world. The published ones are the reference."""

import csv
import json
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from envs.errors import InputError
from rma.files import as_cell, write_records
from rma.studies.grid import DEFAULT_SCALE, Cell, Study

Row = dict[str, Any]
_SETTINGS = ("method", "latent_dim", "steps", "engine")
_NEEDED = ("scale", "seed", "policy", "scored_in", "success_rate", "tracking_error", "recipe")


def describe(study: Study, cell: Cell) -> Row:
    """The columns that say which cell a row is of."""
    teacher = cell.settings.teacher
    labels = {
        k: v if isinstance(v, str | int | float) else json.dumps(v) for k, v in cell.labels.items()
    }
    settings = {name: getattr(teacher, name) for name in _SETTINGS}
    return {"scale": study.scale, **labels, "seed": teacher.seed, **settings}


def identity(row: Mapping[str, Any], keys: Iterable[str]) -> tuple[str, ...]:
    """The same for a row in memory and for that row read from a file."""
    return tuple(as_cell(row.get(key)) for key in keys)


def reference_file(study: Path) -> Path:
    return study.parent / "results" / f"{study.stem}.csv"


def output_folder(out: str | Path, study: Path, scale: str) -> Path:
    return Path(out) / study.stem / scale


def read_rows(path: Path) -> list[Row]:
    if not path.exists():
        return []
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            rows = list(csv.DictReader(file))
        for row in rows:
            if missing := [key for key in _NEEDED if row.get(key) is None]:
                raise ValueError(f"a row has no {missing[0]}")
            float(row["success_rate"]), float(row["tracking_error"] or 0)
    except ValueError as error:
        raise InputError(f"{path} is not a results file in UTF-8 with commas: {error}") from error
    return rows


def publish_results(
    study: str | Path, scale: str = DEFAULT_SCALE, out: str | Path = "runs/studies"
) -> Path:
    """Merge the rows that a study has so far into its reference. Nothing else changes that."""
    if scale == "smoke":
        raise InputError("smoke results are no evidence, and are not published")
    source = output_folder(out, Path(study), scale) / "results.csv"
    if not (new := read_rows(source)):
        raise InputError(f"{source} has no rows yet; run the study first")
    reference = reference_file(Path(study))
    keys = _naming_columns([*new[0]])
    replaced = {identity(row, keys) for row in new}
    kept = [row for row in read_rows(reference) if identity(row, keys) not in replaced]
    write_records(reference, [{k: v for k, v in r.items() if k != "run"} for r in (*kept, *new)])
    return reference


def _naming_columns(header: Sequence[str]) -> list[str]:
    return [*header[: header.index("seed") + 1], "policy", "scored_in"]
