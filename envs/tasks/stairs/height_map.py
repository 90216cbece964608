"""The student's memory of the ground, which its hind feet meet long after its camera saw it.

Each frame becomes a small patch of points ahead of the robot. The points are then carried along by
the student's own estimate of its velocity, and are read where the teacher has its height scan.
This trusts the camera's data sheet and has no weights. The network learns how far to believe it.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from envs import geometry
from envs.camera.model import Camera
from envs.ground import scan
from envs.tasks.environment import Signals, select

_PATCH_AHEAD = np.linspace(0.05, 0.6, 12, dtype=np.float32)  # Of the camera.
_PATCH_LEFT = np.linspace(-0.3, 0.3, 5, dtype=np.float32)
_REACH = 0.05
"""A point counts for the rows of a grid that are within this, and for its two nearest columns."""
_PATCHES = 9
_POINTS_A_PATCH = len(_PATCH_AHEAD) * len(_PATCH_LEFT)
_PATCH_SPACING = 0.09
"""Metres walked before the newest patch is kept. Until then, each frame takes its place."""
_TRUST = np.repeat(0.6 ** np.arange(_PATCHES, dtype=np.float32), _POINTS_A_PATCH)
"""In each point. A newer patch saw the same ground from nearer, and has drifted less since."""
_FADING_SECONDS = 4.0


class MapPoints(NamedTuple):
    """Each is (batch, points), newest first, in the level frame that turns with the trunk."""

    forward: Array
    left: Array
    up: Array
    known: Array
    """From 0 for a place that no pixel saw, to 1."""


class Memory(NamedTuple):
    points: MapPoints
    last_image: Array
    """(batch, pixels). A frame is given again until the next arrives, and is taken in only once."""
    walked: Array
    """(batch,). Metres since a patch was last kept."""


@dataclass(frozen=True)
class HeightMap:
    """It recalls a scan of heights, and a second of how well each is known."""

    camera: Camera
    standing_height: float
    dt: float
    shows = "height_scan"
    size = 2 * scan.SCAN_SIZE

    def start(self, count: int) -> Memory:
        points = MapPoints(*jnp.zeros((4, count, len(_TRUST))))
        return Memory(points, jnp.zeros((count, self.camera.pixels)), jnp.zeros(count))

    def recall(self, memory: Memory, sensors: Signals) -> tuple[Array, Memory]:
        # Drivers also mark a hole with NaN or infinity.
        depth = sensors["depth"]
        depth = jnp.where((depth > 0) & (depth < self.camera.far), depth, 0)
        is_new = jnp.abs(depth - memory.last_image).max(axis=1) > 0
        keeps = memory.walked > _PATCH_SPACING

        def taken_in(new: Array, old: Array) -> Array:
            size = new.shape[1]
            without_oldest = old[:, :-size]
            without_newest = old[:, size:]
            return jnp.hstack([new, select(keeps, without_oldest, without_newest)])

        patch = self._patch(depth, geometry.gravity_direction(sensors["quat"]))
        points = select(is_new, MapPoints(*map(taken_in, patch, memory.points)), memory.points)
        walked = jnp.where(is_new & keeps, 0, memory.walked)
        return self._read(points), Memory(points, depth, walked)

    def move(self, memory: Memory, sensors: Signals, readouts: Signals) -> Memory:
        step = self.dt * readouts["velocity"]
        down = geometry.gravity_direction(sensors["quat"])
        turn = -self.dt * jnp.sum(sensors["gyro"] * down, axis=1, keepdims=True)
        forward = memory.points.forward - step[:, :1]
        left = memory.points.left - step[:, 1:2]
        points = MapPoints(
            forward=jnp.cos(turn) * forward + jnp.sin(turn) * left,
            left=jnp.cos(turn) * left - jnp.sin(turn) * forward,
            up=memory.points.up - step[:, 2:],
            known=memory.points.known * math.exp(-self.dt / _FADING_SECONDS),
        )
        walked = memory.walked + jnp.sqrt(step[:, 0] ** 2 + step[:, 1] ** 2)
        return Memory(points, memory.last_image, walked)

    def mirror(self, recalled: Array) -> Array:
        return scan.mirror_scan(recalled)

    def _patch(self, depth: Array, down: Array) -> MapPoints:
        """The mean height of the pixels near each node of a level grid."""
        camera = self.camera
        rays = camera.rays_in_trunk.T
        x, y, z = (at + depth * along for at, along in zip(camera.position, rays, strict=True))
        forward, left, up = (
            axis[:, :1] * x + axis[:, 1:2] * y + axis[:, 2:] * z for axis in _level_axes(down)
        )
        ahead = camera.position[0] + _PATCH_AHEAD
        seen = (depth > 0).astype(float)
        heights, pixels = _on_grid(forward, left, [seen * up, seen], ahead, _PATCH_LEFT)
        nodes = np.meshgrid(ahead, _PATCH_LEFT, indexing="ij")
        forward, left = (jnp.broadcast_to(node.ravel(), heights.shape) for node in nodes)
        return MapPoints(forward, left, up=heights / (pixels + 1e-6), known=jnp.minimum(pixels, 1))

    def _read(self, points: MapPoints) -> Array:
        weight = points.known * _TRUST
        values = [weight * (points.up + self.standing_height), weight, points.known]
        heights, weights, known = _on_grid(*points[:2], values, scan.FORWARD, scan.LEFT)
        known = jnp.minimum(known, 1)
        return jnp.hstack([known * heights / (weights + 1e-6) / scan.SCAN_SCALE, known])


def _level_axes(down: Array) -> tuple[Array, Array, Array]:
    """Forward, left and up of the level frame, each (batch, 3) in the trunk's."""
    x, y, z = jnp.unstack(down, axis=1)
    length = jnp.sqrt(jnp.maximum(1 - x**2, 1e-6))[:, None]
    forward = jnp.stack([1 - x**2, -x * y, -x * z], axis=1) / length
    left = jnp.stack([jnp.zeros_like(x), -z, y], axis=1) / length
    return forward, left, -down


def _on_grid(
    forward: Array, left: Array, values: list[Array], rows: np.ndarray, columns: np.ndarray
) -> list[Array]:
    """Each of the `values` (batch, points), summed bilinearly onto (batch, rows * columns)."""
    by_row = jnp.maximum(1 - jnp.abs(forward[:, None] - rows[:, None]) / _REACH, 0)
    spacing = columns[1] - columns[0]
    by_column = jnp.maximum(1 - jnp.abs(left[:, None] - columns[:, None]) / spacing, 0)
    weighted = jnp.concatenate([by_column * value[:, None] for value in values], axis=1)
    sums = jnp.split(by_row @ weighted.swapaxes(1, 2), len(values), axis=2)
    return [each.reshape(len(each), -1) for each in sums]
