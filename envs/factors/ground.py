"""Factors of the ground."""

import jax.numpy as jnp
import numpy as np
from jax import Array

from envs.factors.row import Factor, Plant
from envs.geometry import mirror_vector
from envs.robot import FEET

BUMP_SPACING = 0.5
# Each node is a crest or a trough, so that every bump has the full height.
_LATTICE = np.random.RandomState(0).choice([-0.5, 0.5], (64, 64)).astype(np.float32)
TERRAIN_PERIOD = len(_LATTICE) * BUMP_SPACING


def _set_friction(plant: Plant, friction: Array) -> Plant:
    feet = np.array([plant.model.geom(foot).id for foot in FEET])
    return plant.set("geom_friction", (feet, 0), friction)


def _fractal(xy: Array, height: Array) -> Array:
    """The paper's fractal: two octaves, the second twice as fine and a quarter as high."""
    cell = xy / BUMP_SPACING
    return height[0] * (_smooth_noise(cell) + 0.25 * _smooth_noise(2 * cell + 17.5))


def _smooth_noise(cell: Array) -> Array:
    corner = jnp.floor(cell)
    rows, columns = (corner.astype(int)[:, None] + jnp.arange(2)) % len(_LATTICE)
    share = cell - corner
    blend = share**2 * (3 - 2 * share)
    weights = jnp.stack([1 - blend, blend], axis=1)
    corners = jnp.asarray(_LATTICE)[rows[:, None], columns]
    return jnp.sum(weights[0][:, None] * corners * weights[1])


def _incline(xy: Array, slope: Array) -> Array:
    angle = jnp.linalg.norm(slope)
    return jnp.sum(xy * slope) * jnp.sinc(angle / jnp.pi) / jnp.cos(angle)


ROWS = [
    Factor(
        "friction", "between the feet and the ground",
        unit="", nominal=0.8, limits=(0.001, 10), centre=0.4, scale=0.9, log=True,
        apply=_set_friction,
    ),
    Factor(
        "terrain", "the height of fractal bumps, trough to crest",
        unit="m", nominal=0, limits=(0, 0.4), centre=0.05, scale=0.05, ground=_fractal,
    ),
    Factor(
        "slope", "the floor's tilt, pointing uphill",
        unit="rad", nominal=0, limits=(0, 0.6), scale=0.1, size=2, planar=True,
        ground=_incline, mirror=mirror_vector,
    ),
]  # fmt: skip
