"""The folder of one training phase: a teacher's, or a student's."""

import contextlib
import csv
import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import filelock

from envs.errors import InputError
from rma.files import write_csv, write_json
from rma.runs import arrays
from rma.runs.hosts import leader_first, leads
from rma.terminal import say

Row = dict[str, float]


@dataclass(frozen=True)
class PhaseFolder:
    path: Path

    @property
    def trained_steps(self) -> int:
        """The steps behind its weights: 0 until training has first finished."""
        return max(arrays.saved_steps(self.path / "weights"), default=0)

    @property
    def weights_path(self) -> Path:
        return self.path / "weights" / str(self.trained_steps)

    @property
    def checkpoint_steps(self) -> list[int]:
        return arrays.saved_steps(self.path / "checkpoints")

    def save_weights(self, steps: int, weights: Any) -> None:
        arrays.save(self.path / "weights", steps, weights, keep=1)

    @property
    def snapshots(self) -> dict[int, Path]:
        folder = self.path / "snapshots"
        return {steps: folder / str(steps) for steps in arrays.saved_steps(folder)}

    def save_snapshot(self, steps: int, actor: Any) -> None:
        arrays.save(self.path / "snapshots", steps, actor, keep=steps)

    def save_checkpoint(self, steps: int, state: Any, curves: list[Row]) -> None:
        # Curves first: rows ahead of the checkpoint are dropped on resuming, but none can be made.
        self.write_curves(curves)
        arrays.save(self.path / "checkpoints", steps, state, keep=2)

    def load_checkpoint(self, like: Any) -> tuple[int, Any]:
        """The newest checkpoint that can be read, and its steps."""
        oldest, *newer = self.checkpoint_steps
        for steps in reversed(newer):
            try:
                return steps, arrays.load(self.path / "checkpoints" / str(steps), like)
            except InputError as error:
                say(f"{error}; trying the checkpoint before it")
        return oldest, arrays.load(self.path / "checkpoints" / str(oldest), like)

    def curves(self) -> list[Row]:
        """A row of metrics for each update."""
        path = self.path / "metrics.csv"
        if not path.exists():
            return []
        with path.open(encoding="utf-8-sig", newline="") as file:
            try:
                return [{k: float(v) for k, v in row.items()} for row in csv.DictReader(file)]
            except (TypeError, ValueError) as error:
                raise InputError(f"{path} is damaged ({error}); move it away to go on") from error

    def write_curves(self, curves: list[Row]) -> None:
        header = list(dict.fromkeys(key for row in curves for key in row))
        rows = (
            [f"{row.get(key, float('nan')):{'.0f' if key == 'steps' else '.5g'}}" for key in header]
            for row in curves
        )
        write_csv(self.path / "metrics.csv", header, rows)

    def provenance(self) -> list[dict[str, Any]]:
        """An entry for each time that training started or resumed."""
        path = self.path / "provenance.json"
        return json.loads(path.read_text(encoding="utf-8")) if path.exists() else []

    def add_provenance(self, entry: dict[str, Any]) -> None:
        write_json(self.path / "provenance.json", [*self.provenance(), entry])

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        lock = filelock.FileLock(self.path.with_name(f".{self.path.name}.lock"))
        with leader_first():
            try:
                if leads():
                    lock.acquire(blocking=False)
            except filelock.Timeout:
                raise InputError(f"another process is training {self.path}") from None
        try:
            yield
        finally:
            lock.release()
