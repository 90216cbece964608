"""Factors of the ground."""

import numpy as np
from jax import Array

from envs.colliders import COLLIDERS
from envs.factors.row import Factor, Plant
from envs.geometry import mirror_vector
from envs.ground.config import HIGHEST_TERRAIN


def _set_friction(plant: Plant, friction: Array) -> Plant:
    geoms = np.array([plant.model.geom(name).id for name in COLLIDERS])
    return plant.set("geom_friction", (geoms, 0), friction)


ROWS = [
    Factor(
        "friction", "between the robot and the ground",
        unit="", nominal=0.8, limits=(0.001, 10), centre=0.4, scale=0.9, log=True,
        apply=_set_friction,
    ),
    Factor(
        "terrain", "the height of the ground's bumps, steps or stairs",
        unit="m", nominal=0, limits=(0, HIGHEST_TERRAIN), centre=0.05, scale=0.05, ground=True,
    ),
    Factor(
        "tread", "the depth of each stair of a course",
        unit="m", nominal=0.3, limits=(0.15, 2), centre=0.3, scale=0.05, ground=True,
    ),
    Factor(
        "slope", "the floor's tilt, pointing uphill",
        unit="rad", nominal=0, limits=(0, 0.6), scale=0.1, size=2, planar=True,
        ground=True, mirror=mirror_vector,
    ),
]  # fmt: skip
