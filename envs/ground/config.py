"""A world's `[ground]` table, and users' height maps."""

import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal

import numpy as np

from envs.errors import InputError
from envs.settings import Positive
from envs.text_files import MAX_BYTES, read_text

FINEST_CELL = 0.02
"""Metres. A foot is tested against every cell that it spans, so finer ones would be slow."""
MOST_CELLS = 1000
"""Along each side of a height map."""
HIGHEST_TERRAIN = 10.0


@dataclass(frozen=True, kw_only=True)
class GroundConfig:
    """The ground's pattern. The factor `terrain` says how high it is for each robot."""

    kind: Literal["bumps", "fractal", "steps", "stairs", "course", "map"] = "bumps"
    cell: Positive | None = None
    """In metres: the side of a step, the tread of a stair, or the spacing of a map's heights."""
    heights: str | None = None
    """A map's heights in metres, as lines of numbers. Each line is one cell further along x."""
    boxes: bool = False
    """Each of a map's heights is the level top of a box, and not a corner of triangles."""

    def __post_init__(self) -> None:
        if self.kind != "map" and (self.heights is not None or self.boxes):
            raise ValueError('only kind = "map" takes a file, heights or boxes')
        if self.kind in ("bumps", "fractal", "course") and self.cell:
            raise ValueError(f"the kind {self.kind} takes no cell")
        if self.kind == "map" and (self.heights is None or self.cell is None):
            raise ValueError("a map needs a file of heights, and the cell, their spacing in metres")
        if self.cell and not FINEST_CELL <= self.cell <= 5:
            raise ValueError(f"cell is in metres, from {FINEST_CELL:g} to 5, not {self.cell:g}")
        if self.kind == "map" and not 0 < self.relief <= HIGHEST_TERRAIN:
            raise ValueError(
                f"the map's heights span {self.relief:g} m; they must differ, by at most "
                f"{HIGHEST_TERRAIN:g} m"
            )

    @property
    def has_boxes(self) -> bool:
        return self.boxes or self.kind in ("steps", "stairs", "course")

    @cached_property
    def map(self) -> np.ndarray:
        """(cells along x, cells along y)."""
        return _parse_heights(self.heights or "")

    @property
    def relief(self) -> float:
        """From a map's lowest point to its highest."""
        return round(float(np.ptp(self.map)), 6)


def read_height_map(path: Path) -> str:
    """A .npy or a text file, as the lines that `GroundConfig.heights` holds."""
    try:
        if path.stat().st_size > MAX_BYTES:
            raise ValueError(f"it is too large for a map of {MOST_CELLS} cells a side")
        if path.suffix.lower() == ".npy":
            heights = _checked(np.load(path).astype(float))
        else:
            heights = _parse_heights(read_text(path))
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    except (ValueError, EOFError) as error:
        raise InputError(f"{path} is not a height map: {error}") from error
    return "\n".join(" ".join(f"{height:.7g}" for height in row) for row in heights)


def _parse_heights(text: str) -> np.ndarray:
    if ";" in text or "\t" in text:  # As spreadsheets save it where the decimal mark is a comma.
        text = text.replace(",", ".")
    rows: list[list[float]] = []
    for number, line in enumerate(text.splitlines(), start=1):
        line = re.sub(r"#(\s.*|$)", "", line)  # A comment, unlike a spreadsheet's #N/A.
        line = line.replace('"', "").strip().rstrip(",;")
        if not line:
            continue
        try:
            rows.append([float(word) for word in re.split(r"\s*[,;\t]\s*|\s+", line)])
        except ValueError as error:
            raise ValueError(f"line {number}: {error}") from error
        if len(rows[-1]) != len(rows[0]):
            raise ValueError(f"line {number} has {len(rows[-1])} heights, not {len(rows[0])}")
    return _checked(np.array(rows))


def _checked(heights: np.ndarray) -> np.ndarray:
    if heights.ndim != 2 or not heights.size or max(heights.shape) > MOST_CELLS:
        raise ValueError(
            f"it must be a table of 1 to {MOST_CELLS} rows and columns, not {heights.shape}"
        )
    if not np.isfinite(heights).all():
        row, column = np.argwhere(~np.isfinite(heights))[0] + 1
        raise ValueError(f"the height in row {row}, column {column} is not a finite number")
    return heights
