"""The cells on disk, which all studies share: their runs, scores, and the code that made them."""

import shutil
import uuid
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import jax

from envs.errors import InputError
from rma.files import read_json, staged, write_json, write_text
from rma.report.seeds import Row
from rma.runs.loading import full_precision
from rma.runs.phase import PhaseFolder
from rma.runs.run import create_run, open_run
from rma.studies.grid import Cell, Measure, teacher_key
from rma.studies.keys import digest, keyed
from rma.studies.measures import take
from rma.studies.origin import origin_of
from rma.terminal import say
from rma.train.plan import plan_run
from rma.train.student import train_student
from rma.train.teacher import train_teacher

RowsOrFailure = tuple[Measure, list[Row]] | str
"""A measure with its rows, or the reason why it failed."""


def origin_file(cells: Path, name: str) -> Path:
    return cells / "origins" / f"{name}.json"


@dataclass(frozen=True)
class CellCache:
    folder: Path
    code: str
    """The fingerprint of the code that is running."""

    def is_stale(self, cell: Cell) -> bool:
        return (self.folder / cell.key).exists() and self._fingerprints(cell.key) != {self.code}

    def set_aside(self, cell: Cell) -> None:
        kept = self.folder / f"{cell.key}-stale-{uuid.uuid4().hex[:6]}"
        with PhaseFolder(self.folder / cell.key / "teacher").locked():
            (self.folder / cell.key).rename(kept)
        say(f"the earlier run is kept as {kept}")

    def outcomes(self, cell: Cell) -> Iterator[RowsOrFailure]:
        """Train what is not yet trained, and yield each measure as it is read or taken."""
        for measure in cell.measures:
            try:
                with full_precision():
                    yield measure, self._rows(cell, measure)
            except OSError:  # A full disk would fail every cell, after its hours of training.
                raise
            except Exception as error:  # Hours of other work must not be lost to one fault.
                yield f"{type(error).__name__}: {error}"
                if not self.is_trained(cell, measure):
                    break
        jax.clear_caches()  # Or every cell's compiled programs stay in memory.

    def has_teacher(self, cell: Cell) -> bool:
        return PhaseFolder(self.folder / cell.key / "teacher").trained_steps > 0

    def is_trained(self, cell: Cell, measure: Measure) -> bool:
        student = PhaseFolder(self.folder / cell.key / "students" / cell.student)
        return self.has_teacher(cell) and (not measure.needs_student or student.trained_steps > 0)

    def rows_file(self, cell: Cell, measure: Measure) -> Path:
        student = cell.student if measure.needs_student else None
        key = digest(measure.policy, student, measure.details, keyed(cell.settings.eval))
        return self.folder / cell.key / "scores" / f"{key}.json"

    def _rows(self, cell: Cell, measure: Measure) -> list[Row]:
        path = self.folder / cell.key
        file = self.rows_file(cell, measure)
        run = f"{path}:{cell.student}" if measure.needs_student else str(path)
        if not file.exists():
            earlier = self._fingerprints(cell.key) if path.exists() else set()
            write_text(self._fingerprints_file(cell.key), "\n".join(sorted({*earlier, self.code})))
            self._train(cell, measure)
            say(f"{measure.table}: {measure.policy} in {measure.scored_in}")
            opened = open_run(run)
            rows = take(measure, cell, opened)
            origin = origin_of(cell, measure)
            write_json(origin_file(self.folder, digest(origin)), origin)
            made_by = {
                "commit": opened.teacher.provenance()[-1]["commit"],
                "origin": digest(origin),
            }
            write_json(file, [row | made_by for row in rows])
        names = {"policy": measure.policy, "scored_in": measure.scored_in}
        source = {"teacher": cell.twin, "recipe": cell.recipe_of(measure), "run": run}
        return [names | row | source for row in read_json(file)]

    def _train(self, cell: Cell, measure: Measure) -> None:
        path = self.folder / cell.key
        if not self.has_teacher(cell):
            run = plan_run(None, cell.settings.teacher)
            if teacher_key(run) != cell.key:
                raise InputError(
                    "its task, world, robot or init_from was edited while the study ran"
                )
            twin = PhaseFolder(self.folder / cell.twin / "teacher")
            if (
                twin.trained_steps
                and self._fingerprints(cell.twin) == {self.code}
                and not path.exists()
            ):
                with staged(path) as scratch:
                    create_run(replace(run, path=scratch))
                    shutil.copytree(twin.path, scratch / "teacher")
            else:
                train_teacher(path, cell.settings.teacher)
        if not self.is_trained(cell, measure):
            train_student(path, cell.settings.student, cell.student)

    def _fingerprints_file(self, key: str) -> Path:
        return self.folder / f"{key}.code"

    def _fingerprints(self, key: str) -> set[str]:
        """Those of every version of the code that has trained or scored this run."""
        file = self._fingerprints_file(key)
        return set(file.read_text(encoding="utf-8").split()) if file.exists() else set()
