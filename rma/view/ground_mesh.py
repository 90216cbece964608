"""A piece of the ground, as triangles to draw."""

from typing import NamedTuple

import numpy as np

from envs.ground.surfaces import Boxes, Surface

_WALL_LEAN = 1e-3
"""Metres. A box's top is drawn this much smaller, so that its sides are triangles of the grid."""


class Mesh(NamedTuple):
    vertices: np.ndarray
    """(n, 3)."""
    faces: np.ndarray
    """(m, 3). Rows of `vertices`, anticlockwise from above."""


def ground_mesh(surface: Surface, low: np.ndarray, high: np.ndarray) -> Mesh:
    """Of one robot's `surface`, over the rectangle between the (x, y) corners `low` and `high`."""
    cell = float(np.squeeze(surface.pattern.cell))
    lines = []
    for start, end in zip(low, high, strict=True):
        line = cell * np.arange(np.floor(start / cell), np.ceil(end / cell) + 1)
        if isinstance(surface, Boxes):
            line = np.add.outer(line, [-_WALL_LEAN, _WALL_LEAN]).ravel()
        lines.append(line)
    x, y = np.meshgrid(*lines, indexing="ij")
    vertices = np.stack([x, y, surface.height(x, y)], axis=-1).reshape(-1, 3)

    node = np.arange(x.size).reshape(x.shape)
    near = np.stack([node[:-1, :-1], node[1:, :-1], node[:-1, 1:]], axis=-1)
    far = np.stack([node[1:, 1:], node[:-1, 1:], node[1:, :-1]], axis=-1)
    return Mesh(vertices.astype(np.float32), np.concatenate([near, far]).reshape(-1, 3))
