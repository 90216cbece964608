"""The height scan: the ground's heights on a level grid that goes and turns with the trunk."""

from typing import TYPE_CHECKING

import jax.numpy as jnp
import numpy as np
from jax import Array

from envs import geometry
from envs.factors.row import Values

if TYPE_CHECKING:
    from envs.ground.ground import Ground

FORWARD = np.linspace(-0.3, 0.6, 13, dtype=np.float32)
LEFT = np.linspace(-0.15, 0.15, 3, dtype=np.float32)
"""In metres. A scan goes from the rear row to the front one, and each from right to left."""
SCAN_SIZE = len(FORWARD) * len(LEFT)
SCAN_SCALE = 0.12
"""Metres that a network sees as 1."""
_ALONG_A_CELL = np.array([-0.025, 0, 0.025], np.float32)
"""Each height is the mean of these places, so it also says where in its cell an edge lies."""


def height_scan(ground: "Ground", qpos: Array, values: Values) -> Array:
    """(batch, SCAN_SIZE). Of the ground over the trunk's origin, and so negative on the level."""
    forward, left, along = np.meshgrid(FORWARD, LEFT, _ALONG_A_CELL, indexing="ij")
    points = around(qpos[:, None, :3], qpos, (forward + along).ravel(), left.ravel())
    heights = ground.heights(points, values).reshape(len(qpos), SCAN_SIZE, -1)
    return heights.mean(axis=-1) - qpos[:, 2:3]


def around(centres: Array, qpos: Array, forward: np.ndarray, left: np.ndarray) -> Array:
    """(batch, centres * places, 3), from `centres` of (batch, n, 3) and places in the heading."""
    yaw = geometry.heading(qpos[:, 3:7])[:, None]
    x = jnp.cos(yaw) * forward - jnp.sin(yaw) * left
    y = jnp.sin(yaw) * forward + jnp.cos(yaw) * left
    offsets = jnp.stack([x, y, jnp.zeros_like(x)], axis=-1)
    return (centres[:, :, None] + offsets[:, None]).reshape(len(qpos), -1, 3)


def mirror_scan(scan: Array) -> Array:
    """Of (..., size), which may hold several scans one after the other."""
    return scan.reshape(*scan.shape[:-1], -1, len(LEFT))[..., ::-1].reshape(scan.shape)
