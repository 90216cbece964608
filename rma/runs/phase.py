"""The folder of one training phase: a teacher's, or a student's."""

import contextlib
import csv
import shutil
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from envs.errors import InputError, StorageError
from rma.files import exclusive, read_json, write_csv, write_json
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

    @property
    def is_under_way(self) -> bool:
        """Whether it has a checkpoint that is newer than its weights, or has no weights yet."""
        return max(self.checkpoint_steps, default=0) > self.trained_steps

    @property
    def has_begun(self) -> bool:
        """Whether training has stored anything that it learnt."""
        kept = ("weights", "checkpoints", "snapshots", "metrics.csv")
        return any((self.path / name).exists() for name in kept)

    def clear(self) -> None:
        """Remove the traces of a start that ended before it had begun to learn."""
        (self.path / "provenance.json").unlink(missing_ok=True)
        for name in ("tensorboard", "wandb"):
            shutil.rmtree(self.path / name, ignore_errors=True)

    def save_weights(self, steps: int, weights: Any) -> None:
        arrays.save(self.path / "weights", steps, weights, keep=1)

    def load_weights(self, like: Any, optional: Collection[str] = ()) -> Any:
        if not self.trained_steps:
            nothing = "" if self.checkpoint_steps else ", and has no checkpoint yet"
            raise InputError(
                f"{self.path} has not finished training{nothing}; wait for it, or resume it with "
                "the same command"
            )
        path = self.weights_path
        try:
            return arrays.load(path, like, optional)
        except arrays.DamagedError as error:
            if not path.exists():  # A longer training has just replaced them.
                return self.load_weights(like, optional)
            if not self.checkpoint_steps:
                raise
            raise StorageError(
                f"{error}; move it away, and the training command makes it again from a checkpoint"
            ) from error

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
        folder = self.path / "checkpoints"
        for steps in reversed(self.checkpoint_steps):
            try:
                return steps, arrays.load(folder / str(steps), like)
            except arrays.DamagedError as error:
                if not (folder / str(steps)).exists():  # Training has pruned it for a newer one.
                    return self.load_checkpoint(like)
                say(f"{error}, and is passed over")
        raise StorageError(f"every checkpoint in {folder} is damaged; move it away to start again")

    def curves(self) -> list[Row]:
        """A row of metrics for each update."""
        path = self.path / "metrics.csv"
        if not path.exists():
            return []
        with path.open(encoding="utf-8-sig", newline="") as file:
            try:
                return [{k: float(v) for k, v in row.items()} for row in csv.DictReader(file)]
            except (TypeError, ValueError) as error:
                raise StorageError(f"{path} is damaged ({error}); move it away to go on") from error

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
        return read_json(path) if path.exists() else []

    def add_provenance(self, entry: dict[str, Any]) -> None:
        write_json(self.path / "provenance.json", [*self.provenance(), entry])

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        with contextlib.ExitStack() as held:
            with leader_first():
                if leads():
                    held.enter_context(exclusive(self.path))
            yield
