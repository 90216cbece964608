"""Each kind of ground as a grid of heights that repeats without end, for a `terrain` of 1."""

from functools import cache
from typing import Any, NamedTuple

import numpy as np

from envs.ground.config import GroundConfig

BUMP_SPACING = 0.5
STEPS_IN_A_FLIGHT = 5
_LANDING_TREADS = 4
COURSE_TREADS = 2 * (STEPS_IN_A_FLIGHT - 1) + _LANDING_TREADS
"""From a course's first riser to its last."""
_GRADIENTS = np.array(
    [(1, 1), (-1, 1), (1, -1), (-1, -1), *2 * [(1, 0), (-1, 0), (0, 1), (0, -1)]], float
)
"""Perlin's twelve, which point to the edges of a cube, as a level slice sees them."""


class Pattern(NamedTuple):
    heights: np.ndarray
    """(cells along x, cells along y)."""
    cell: Any
    """In metres."""


def make_pattern(config: GroundConfig) -> Pattern:
    match config.kind:
        case "bumps":
            heights, cell = _bumps()
        case "fractal":
            heights, cell = _fractal()
        case "steps":
            heights = np.random.RandomState(0).uniform(size=(64, 64))
            cell = config.cell or 0.4
        case "stairs" | "course":
            heights = _stairs()
            cell = config.cell or 0.3
        case "map":
            heights = _mirrored((config.map - config.map.min()) / config.relief)
            cell = config.cell or 0.0
    return Pattern(heights.astype(np.float32), cell)


@cache
def _bumps() -> Pattern:
    """Two smooth octaves, the second twice as fine and a quarter as high."""
    # Each node is a crest or a trough, so that every bump has the full height.
    lattice = np.random.RandomState(0).choice([-0.5, 0.5], (64, 64))
    samples_a_bump = 8
    along = np.arange(len(lattice) * samples_a_bump) / samples_a_bump

    def octave(along: np.ndarray) -> np.ndarray:
        node = along.astype(int)
        share = along - node
        blend = share**2 * (3 - 2 * share)
        nodes = np.eye(len(lattice))
        weights = (1 - blend) * nodes[:, node % 64] + blend * nodes[:, (node + 1) % 64]
        return weights.T @ lattice @ weights

    return Pattern(octave(along) + 0.25 * octave(2 * along + 17.5), BUMP_SPACING / samples_a_bump)


@cache
def _fractal() -> Pattern:
    """RaiSim's, as the paper's authors set it: 15 m of Perlin noise with 20 nodes a metre."""
    side = 15.0
    nodes = round(20 * side)
    cells = 599  # Between RaiSim's 600 samples.
    along = np.arange(cells) * nodes / cells
    noise = _perlin(along, nodes, seed=0) + 0.25 * _perlin(2 * along, 2 * nodes, seed=1)
    return Pattern(0.4 * noise, side / cells)


def _perlin(along: np.ndarray, nodes: int, seed: int) -> np.ndarray:
    """Gradient noise at every pair of the coordinates `along`, repeating after `nodes`."""
    gradients = _GRADIENTS[np.random.RandomState(seed).randint(12, size=(nodes, nodes))]
    node = along.astype(int)
    share = along - node
    fade = share**3 * (10 - 15 * share + 6 * share**2)
    weight = (1 - fade, fade)
    noise = np.zeros((len(along), len(along)))
    for i, j in np.ndindex(2, 2):
        corner = gradients[np.ix_((node + i) % nodes, (node + j) % nodes)]
        ramp = corner[..., 0] * (share - i)[:, None] + corner[..., 1] * (share - j)
        noise += np.outer(weight[i], weight[j]) * ramp
    return noise


def _stairs() -> np.ndarray:
    """Along x: a floor, a flight up, a landing, and a flight down."""
    flight = np.arange(1, STEPS_IN_A_FLIGHT)
    landing = np.ones(_LANDING_TREADS)
    return np.r_[0 * landing, flight, STEPS_IN_A_FLIGHT * landing, flight[::-1]][:, None]


def _mirrored(heights: np.ndarray) -> np.ndarray:
    """Beside its mirror images, so that it repeats with no cliff at its edges."""
    heights = np.vstack([heights, heights[-2:0:-1]])
    return np.hstack([heights, heights[:, -2:0:-1]])
