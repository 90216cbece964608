"""The exact geometry of a grid of heights: as triangles, or as boxes.

Coordinates come as three separate arrays, of any one shape, because XLA vectorises those far
better than a last axis of 3. `level` and `incline` broadcast against them.
"""

import math
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from envs.ground.patterns import COURSE_TREADS, STEPS_IN_A_FLIGHT, Pattern


class Points(NamedTuple):
    x: Array
    y: Array
    z: Array


@dataclass(frozen=True)
class Surface:
    pattern: Pattern
    level: Array
    """What the pattern's heights are multiplied by."""
    incline: tuple[Array, Array]
    """The rise that is added for each metre along x, and along y."""
    creases: ClassVar[tuple[tuple[int, int], ...]] = ((1, 0), (0, 1))
    """It is flat, except where a * x + b * y is a whole number of cells, for each (a, b) here."""

    def height(self, x: Any, y: Any) -> Array:
        raise NotImplementedError

    def gap(self, points: Points, reach: float) -> Array:
        """A cheap measure of distance, which says which of several points is the closest."""
        raise NotImplementedError

    def offsets(self, points: Points, reach: float) -> Points:
        """To each point from the nearest point of each piece of ground within `reach` of it.

        The pieces are a new first axis.
        """
        raise NotImplementedError

    def node(self, i: Array, j: Array) -> Array:
        """The height of the grid's node (i, j), which lies at `cell` times that."""
        heights, cell = self.pattern
        rows, columns = heights.shape
        index = i % rows * columns + j % columns
        own = jnp.asarray(heights.ravel()).at[index].get(mode="promise_in_bounds")
        return self.level * own + cell * (self.incline[0] * i + self.incline[1] * j)

    def _first_cells(self, points: Points, reach: float) -> tuple[Array, Array, int]:
        """The corner of the square of cells that covers `reach` around each point, and its side."""
        cell = self.pattern.cell
        side = math.ceil(2 * reach / cell) + 1
        i, j = (jnp.round(along / cell - side / 2).astype(int) for along in points[:2])
        return i, j, side


class Triangles(Surface):
    """Each cell is cut along the diagonal that runs from (i + 1, j) to (i, j + 1)."""

    creases = ((1, 0), (0, 1), (1, 1))

    def height(self, x: Array, y: Array) -> Array:
        u = x / self.pattern.cell
        v = y / self.pattern.cell
        i = jnp.floor(u).astype(int)
        j = jnp.floor(v).astype(int)
        far = (u - i + v - j > 1).astype(int)
        corner = self.node(i + far, j + far)
        along_x = self.node(i + 1 - far, j + far) - corner
        along_y = self.node(i + far, j + 1 - far) - corner
        return corner + jnp.abs(u - i - far) * along_x + jnp.abs(v - j - far) * along_y

    def gap(self, points: Points, reach: float) -> Array:
        return points.z - self.height(points.x, points.y)

    def offsets(self, points: Points, reach: float) -> Points:
        cell = self.pattern.cell
        i, j, side = self._first_cells(points, reach)
        rows, columns = _indices(side + 1, like=i)
        nodes = self.node(i + rows, j + columns).reshape(side + 1, side + 1, *i.shape)

        def both_halves(near: Array, far: Array) -> Array:
            return jnp.stack([near, far]).reshape(2 * side**2, *i.shape)

        # A triangle is its right-angled corner, and the two edges that leave it along x and y.
        corner = both_halves(nodes[:-1, :-1], nodes[1:, 1:])
        rise_x = both_halves(nodes[1:, :-1], nodes[:-1, 1:]) - corner
        rise_y = both_halves(nodes[:-1, 1:], nodes[1:, :-1]) - corner
        rows, columns = _indices(side, like=i)
        run = np.concatenate([0 * rows + cell, 0 * rows - cell])
        x = points.x - cell * i - cell * np.concatenate([rows, rows + 1])
        y = points.y - cell * j - cell * np.concatenate([columns, columns + 1])
        z = points.z - corner
        u, v = _nearest_in_triangle(
            a=cell**2 + rise_x**2,
            b=rise_x * rise_y,
            c=cell**2 + rise_y**2,
            p=run * x + rise_x * z,
            q=run * y + rise_y * z,
        )
        return Points(x - u * run, y - v * run, z - u * rise_x - v * rise_y)


class Boxes(Surface):
    """Node (i, j) is the level top of the cell that lies between it and node (i + 1, j + 1)."""

    def height(self, x: Array, y: Array) -> Array:
        i, j = (jnp.floor(along / self.pattern.cell).astype(int) for along in (x, y))
        return self.node(i, j)

    def gap(self, points: Points, reach: float) -> Array:
        distance = jnp.sqrt(sum(part**2 for part in self.offsets(points, reach))).min(axis=0)
        return jnp.where(points.z < self.height(points.x, points.y), -distance, distance)

    def offsets(self, points: Points, reach: float) -> Points:
        cell = self.pattern.cell
        i, j, side = self._first_cells(points, reach)
        rows, columns = _indices(side, like=i)
        x = points.x - cell * (i + rows)
        y = points.y - cell * (j + columns)
        z = points.z - self.node(i + rows, j + columns)
        return Points(x - jnp.clip(x, 0, cell), y - jnp.clip(y, 0, cell), self._rise(points, z))

    def _rise(self, points: Points, over_tops: Array) -> Array:
        # From inside the ground, the nearest way out is into the air above one of the boxes.
        inside = points.z < self.height(points.x, points.y)
        return jnp.where(inside, jnp.minimum(over_tops, 0), jnp.maximum(over_tops, 0))


class Course(Boxes):
    """A level floor, with one flight up from x = 0, a landing, and one flight down.

    Its pattern's `cell` is each robot's own tread, and so broadcasts as `level` does.
    """

    creases = ((1, 0),)

    def height(self, x: Array, y: Array) -> Array:
        return self._top(jnp.floor(x / self.pattern.cell))

    def offsets(self, points: Points, reach: float) -> Points:
        tread = self.pattern.cell
        edge = jnp.round(points.x / tread)
        stairs = jnp.stack([edge - 1, edge])
        x = points.x - tread * stairs
        z = self._rise(points, points.z - self._top(stairs))
        return Points(x - jnp.clip(x, 0, tread), jnp.zeros_like(x), z)

    def _top(self, stair: Array) -> Array:
        risers = jnp.minimum(stair + 1, COURSE_TREADS - stair)
        return self.level * jnp.clip(risers, 0, STEPS_IN_A_FLIGHT)


class Level(Surface):
    creases = ()

    def height(self, x: Array, y: Array) -> Array:
        return jnp.zeros_like(x)


def _indices(side: int, like: Array) -> np.ndarray:
    """The rows and the columns of a square, each (side * side, 1, ...) to go before `like`."""
    return np.indices((side, side)).reshape(2, -1, *[1] * like.ndim)


def _nearest_in_triangle(a: Array, b: Array, c: Array, p: Array, q: Array) -> tuple[Array, Array]:
    """The u, v >= 0 with u + v <= 1 that minimise a u² + 2 b u v + c v² - 2 p u - 2 q v."""

    def cost(u: Array | float, v: Array | float) -> Array:
        return u * (a * u + 2 * b * v - 2 * p) + v * (c * v - 2 * q)

    on_first = jnp.clip(p / a, 0, 1)
    on_second = jnp.clip(q / c, 0, 1)
    on_third = jnp.clip((p - q - b + c) / (a - 2 * b + c), 0, 1)
    first = cost(on_first, 0) < cost(0, on_second)
    u = jnp.where(first, on_first, 0)
    v = jnp.where(first, 0, on_second)
    third = cost(on_third, 1 - on_third) < cost(u, v)
    u = jnp.where(third, on_third, u)
    v = jnp.where(third, 1 - on_third, v)

    free_u = (c * p - b * q) / (a * c - b**2)
    free_v = (a * q - b * p) / (a * c - b**2)
    within = (free_u >= 0) & (free_v >= 0) & (free_u + free_v <= 1)
    return jnp.where(within, free_u, u), jnp.where(within, free_v, v)
