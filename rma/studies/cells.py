"""The cells on disk, which all studies share: their runs, scores, and the code that made them."""

import ast
import json
import uuid
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jax

from envs.errors import InputError
from envs.settings import to_dict
from rma.evaluate.score import score
from rma.files import write_json, write_text
from rma.phases.controllers import full_precision
from rma.phases.evaluation import play
from rma.phases.student import train_student
from rma.phases.teacher import plan_run, train_teacher
from rma.report import tables
from rma.runs.run import open_run
from rma.studies.grid import Cell, Study, digest, teacher_key
from rma.terminal import say

Outcome = dict[str, Any] | str
"""A score, or why a cell failed."""
_DECIDES_RESULTS = ("envs", "rma/learn", "rma/evaluate", "rma/phases")


def code_fingerprint() -> str:
    """Of the code that trains and scores. Comments and formatting do not count."""
    root = Path(__file__).parents[2]
    files = sorted(file for folder in _DECIDES_RESULTS for file in (root / folder).rglob("*.py"))
    return digest([ast.dump(ast.parse(file.read_bytes())) for file in files])


@dataclass(frozen=True)
class Shelf:
    folder: Path
    code: str

    def is_stale(self, cell: Cell) -> bool:
        return (self.folder / cell.key).exists() and self._makers(cell) != {self.code}

    def set_aside(self, cell: Cell) -> None:
        kept = self.folder / f"{cell.key}-stale-{uuid.uuid4().hex[:6]}"
        (self.folder / cell.key).rename(kept)
        say(f"the earlier run is kept as {kept}")

    def outcomes(self, cell: Cell, study: Study) -> Iterator[Outcome]:
        try:
            with full_precision():
                yield from self._scores(cell, study)
        except Exception as error:  # Hours of other cells must not be lost to one.
            yield f"{type(error).__name__}: {error}"
        jax.clear_caches()  # Or every cell's compiled programs stay in memory.

    def _scores(self, cell: Cell, study: Study) -> Iterator[dict[str, Any]]:
        """Train what is not yet trained, and yield each score as it is read or measured."""
        path, settings = self.folder / cell.key, cell.settings
        makers = self._makers(cell) if path.exists() else set()
        for policy in cell.policies:
            run = f"{path}:{cell.student}" if policy == "student" else str(path)
            for name, world in study.worlds.items():
                student = cell.student if policy == "student" else None
                key = digest(policy, student, to_dict(world), to_dict(settings.eval))
                file = path / "scores" / f"{key}.json"
                if not file.exists():
                    write_text(self._makers_file(cell), "\n".join(sorted({*makers, self.code})))
                    self._train(cell, policy)
                    say(f"{policy} in {name}: {settings.eval.episodes:,} episodes")
                    opened = open_run(run)
                    episodes = play(opened, policy, world, settings.eval)
                    record = tables.record(score(episodes, settings.teacher.task.control_dt))
                    commit = opened.teacher.provenance()[-1]["commit"]
                    write_json(file, record | {"commit": commit})
                record = json.loads(file.read_text(encoding="utf-8"))
                names = {"policy": policy, "scored_in": name}
                yield names | record | {"recipe": study.recipe(cell, name), "run": run}

    def _train(self, cell: Cell, policy: str) -> None:
        path = self.folder / cell.key
        if not (path.exists() and open_run(path).teacher.trained_steps):
            if teacher_key(plan_run(None, cell.settings.teacher)[0]) != cell.key:
                raise InputError("its world, robot or init_from was edited while the study ran")
            train_teacher(path, cell.settings.teacher)
        if policy == "student" and not open_run(path).student_folder(cell.student).trained_steps:
            train_student(path, cell.settings.student, cell.student)

    def _makers_file(self, cell: Cell) -> Path:
        return self.folder / f"{cell.key}.code"

    def _makers(self, cell: Cell) -> set[str]:
        file = self._makers_file(cell)
        return set(file.read_text(encoding="utf-8").split()) if file.exists() else set()
