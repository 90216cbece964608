"""A study's published rows, sorted into those that still hold and those that are stale."""

from pathlib import Path
from typing import NamedTuple

from rma.files import read_json
from rma.report.seeds import Row
from rma.studies.grid import Cell, Study
from rma.studies.measures import TABLES
from rma.studies.origin import Origin, why_stale
from rma.studies.results import describe, identity, read_rows

OTHER_SETTINGS = "the study's settings or worlds have changed"
_NO_ORIGIN = "the physics has changed"  # Rows have had origins since it was corrected.


class Published(NamedTuple):
    """The rows of one scale, by table."""

    current: dict[str, list[Row]]
    stale: dict[str, list[Row]]
    """Their column `stale` says why."""

    def has(self, study: Study, cell: Cell) -> bool:
        """Whether all of this cell's rows are current."""
        keys = [*study.varied, "seed", "policy", "recipe"]
        ours = describe(study, cell)
        return all(
            identity(ours | {"policy": measure.policy, "recipe": cell.recipe_of(measure)}, keys)
            in {identity(row, keys) for row in self.current.get(measure.table, [])}
            for measure in cell.measures
        )

    @property
    def reasons(self) -> list[str]:
        return sorted({row["stale"] for rows in self.stale.values() for row in rows})


def read_published(study: Study) -> Published:
    origins = read_origins(study.file)
    asked = {
        (cell.recipe_of(measure), measure.policy): (cell, measure)
        for cell in study.cells
        for measure in cell.measures
    }

    def reason(row: Row) -> str:
        if (row["recipe"], row["policy"]) not in asked:
            return OTHER_SETTINGS
        if row.get("origin") not in origins:
            return _NO_ORIGIN
        return why_stale(origins[row["origin"]], *asked[row["recipe"], row["policy"]])

    published = Published({}, {})
    for table in TABLES:
        for row in read_rows(rows_file(study.file, table), table):
            if row["scale"] != study.scale:
                continue
            if why := row.get("stale") or reason(row):
                published.stale.setdefault(table, []).append(row | {"stale": why})
            else:
                published.current.setdefault(table, []).append(row)
    return published


def rows_file(study: Path, table: str) -> Path:
    name = study.stem if table == "scores" else f"{study.stem}-{table}"
    return study.parent / "results" / f"{name}.csv"


def origins_file(study: Path) -> Path:
    return study.parent / "results" / f"{study.stem}-origins.json"


def read_origins(study: Path) -> dict[str, Origin]:
    """By the name in the rows' column `origin`."""
    return read_json(origins_file(study)) if origins_file(study).exists() else {}
