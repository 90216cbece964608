"""Factors of a depth camera. They do nothing to a robot that has none."""

import jax
import jax.numpy as jnp
from jax import Array

from envs import geometry
from envs.camera.model import Picture, Shot
from envs.factors.row import Factor

EDGE = 0.15
"""A pixel is at an edge if the second difference of depth there exceeds this share of it."""
PATCHES = (4, 6)  # Down the image, and across it.
DARK_TILE = 0.4  # Metres.
_TILES = 16  # Along each side, after which the pattern repeats.
BLACKOUT_SECONDS = 3.0


def _turn(shot: Shot, turn: Array) -> Shot:
    return shot.replace(quat=geometry.multiply(geometry.rotation_quat(turn), shot.quat))


def _without(picture: Picture, lost: Array) -> Picture:
    return picture.replace(depth=jnp.where(lost, 0, picture.depth))


def _lose_edges(picture: Picture, chance: Array) -> Picture:
    """A floor that only slopes away has a steady gradient, and so is no edge."""
    depth = picture.depth
    around = jnp.pad(depth, 1, mode="reflect", reflect_type="odd")
    down = jnp.abs(around[:-2, 1:-1] + around[2:, 1:-1] - 2 * depth)
    across = jnp.abs(around[1:-1, :-2] + around[1:-1, 2:] - 2 * depth)
    at_edge = jnp.maximum(down, across) > EDGE * depth
    return _without(picture, at_edge & jax.random.bernoulli(picture.key, chance[0], depth.shape))


def _add_noise(picture: Picture, spread: Array) -> Picture:
    """Stereo errs by a share of a pixel in disparity, which is depth squared in metres."""
    noise = spread * picture.depth**2 * jax.random.normal(picture.key, picture.depth.shape)
    return picture.replace(depth=jnp.maximum(picture.depth + noise, 0))


def _lose_patches(picture: Picture, share: Array) -> Picture:
    lost = jax.random.bernoulli(picture.key, share[0], PATCHES)
    return _without(picture, jax.image.resize(lost, picture.depth.shape, "nearest"))


def _lose_dark_ground(picture: Picture, share: Array) -> Picture:
    is_dark = jax.random.bernoulli(picture.episode_key, share[0], (_TILES, _TILES))
    tile = jnp.floor(picture.ground / DARK_TILE).astype(int) % _TILES
    return _without(picture, is_dark[tile[..., 0], tile[..., 1]])


def _drop_frame(picture: Picture, chance: Array) -> Picture:
    dropped = jax.random.bernoulli(picture.key, chance[0])
    return picture.replace(depth=jnp.where(dropped, picture.last_depth, picture.depth))


def _black_out(picture: Picture, share: Array) -> Picture:
    start_key, luck_key = jax.random.split(picture.episode_key)
    spell = (picture.time / BLACKOUT_SECONDS + jax.random.uniform(start_key)).astype(int)
    return _without(picture, jax.random.bernoulli(jax.random.fold_in(luck_key, spell), share[0]))


ROWS = [
    Factor(
        "camera_shift", "the error in the camera's position, along each axis",
        unit="m", nominal=0, limits=(-0.1, 0.1), scale=0.01, size=3, mirror=geometry.mirror_vector,
        aim=lambda shot, shift: shot.replace(position=shot.position + shift),
    ),
    Factor(
        "camera_turn", "the camera's turn on the trunk, about each axis",
        unit="rad", nominal=0, limits=(-0.5, 0.5), scale=0.02, size=3, mirror=geometry.mirror_rate,
        aim=_turn,
    ),
    Factor(
        "field_of_view", "the camera's true field of view, as a multiple",
        unit="", nominal=1, limits=(0.5, 1.5), centre=1, scale=0.03,
        aim=lambda shot, ratio: shot.replace(fov_y=shot.fov_y * ratio[0]),
    ),
    Factor(
        "camera_delay", "the age of a frame when it arrives",
        unit="s", nominal=0, limits=(0, 1), centre=0.04, scale=0.04,
        aim=lambda shot, age: shot.replace(delay=shot.delay + age[0]),
    ),
    Factor(
        "exposure", "the time over which motion blurs a frame",
        unit="s", nominal=0, limits=(0, 0.2), centre=0.015, scale=0.015,
        aim=lambda shot, seconds: shot.replace(exposure=seconds[0]),
    ),
    Factor(
        "edge_holes", "the chance that a pixel at an edge returns nothing",
        unit="", nominal=0, limits=(0, 1), centre=0.5, scale=0.3, see=_lose_edges,
    ),
    Factor(
        "depth_noise", "each pixel's noise at 1 m, which grows with the square of the depth",
        unit="m", nominal=0, limits=(0, 1), centre=0.02, scale=0.02, see=_add_noise,
    ),
    Factor(
        "patch_holes", "the share of each frame that is lost in patches",
        unit="", nominal=0, limits=(0, 1), centre=0.15, scale=0.15, see=_lose_patches,
    ),
    Factor(
        "dark_ground", "the share of the ground that returns nothing, as glass does",
        unit="", nominal=0, limits=(0, 1), centre=0.1, scale=0.1, see=_lose_dark_ground,
    ),
    Factor(
        "frame_drop", "the chance that a frame is lost, and the last one repeated",
        unit="", nominal=0, limits=(0, 1), centre=0.1, scale=0.1, see=_drop_frame,
    ),
    Factor(
        "blackout", "the share of the time for which the camera is covered, in spells of 3 s",
        unit="", nominal=0, limits=(0, 1), centre=0.5, scale=0.5, see=_black_out,
    ),
]  # fmt: skip
