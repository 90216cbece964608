"""Where balls and capsules are nearest to a surface.

The engines' own height-field colliders treat each triangle as a separate prism. Beside the ridges
of a steep field they report contacts, centimetres deep, with prisms' buried sides, and these trap
a foot. So contacts are found here, on the surface as a whole, and the engines solve for the forces.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from envs.ground.surfaces import Points, Surface

_SAME_CONTACT = 0.9
"""A further place is another contact only if it stands out of the last one's tangent plane: along
that normal, it is nearer than this share of that distance. Level ground then gives just one."""
_OUT_OF_REACH = 1.0
_POINTS_ALONG_A_CAPSULE = 8


class Nearest(NamedTuple):
    """A place on the ground, as seen from a point."""

    distance: Array
    """It is negative if the point is under the ground."""
    normal: Points
    """Out of the ground."""


def nearest(surface: Surface, points: Points, reach: float, count: int = 1) -> Nearest:
    """The nearest place, then the nearest in other directions: a foot in a crevice has several.

    The `count` places are a new first axis.
    """
    offsets = surface.offsets(points, reach)
    inside = points.z < surface.height(points.x, points.y)
    # Nudged out of the ground, so that a point on the very surface has a normal too.
    offsets = offsets._replace(z=offsets.z + jnp.where(inside, -1e-7, 1e-7))
    lengths = jnp.sqrt(_dot(offsets, offsets))
    sign = jnp.where(inside, -1, 1)

    def next_place(remaining: Array, _: None) -> tuple[Array, Nearest]:
        length, offset = _at_the_least(remaining, offsets)
        normal = Points(*(sign * part / jnp.sqrt(_dot(offset, offset)) for part in offset))
        distance = jnp.where(jnp.isinf(length), _OUT_OF_REACH, sign * length)
        same = _dot(offsets, normal) > _SAME_CONTACT * length
        return jnp.where(same | inside, jnp.inf, remaining), Nearest(distance, normal)

    return jax.lax.scan(next_place, lengths, length=count)[1]


def _at_the_least(keys: Array, values: Any) -> tuple[Array, Any]:
    """The least of `keys` along the first axis, and the `values` there. `argmin` is far slower."""
    least = keys.min(axis=0)
    rows = np.arange(len(keys)).reshape(-1, *[1] * least.ndim)
    chosen = rows == jnp.where(keys == least, rows, 0).max(axis=0)
    return least, jax.tree.map(lambda part: jnp.where(chosen, part, 0).sum(axis=0), values)


def along_capsules(start: Points, end: Points, share: Array | np.ndarray) -> Points:
    return Points(*(a + share * (b - a) for a, b in zip(start, end, strict=True)))


def spread_along_capsules(start: Points, end: Points) -> Points:
    """Evenly spaced points on their axes, as a new first axis."""
    return along_capsules(start, end, _shares(like=start.x))


def _shares(like: Array) -> np.ndarray:
    shares = np.linspace(0, 1, _POINTS_ALONG_A_CAPSULE, dtype=np.float32)
    return shares.reshape(-1, *[1] * like.ndim)


def nearest_to_capsule(
    surface: Surface, start: Points, end: Points, reach: float
) -> tuple[Points, Nearest]:
    """The point of each capsule's axis that is closest to the ground, and its nearest place."""
    gaps = surface.gap(spread_along_capsules(start, end), reach)
    _, share = _at_the_least(gaps, _shares(like=start.x))
    place = nearest(surface, along_capsules(start, end, share), reach)

    # An edge may lie between two of those points, so slide along the axis to just beside it.
    axis = Points(*(b - a for a, b in zip(start, end, strict=True)))
    slide = -place.distance * _dot(place.normal, axis) / _dot(axis, axis)
    slide = jnp.where(place.distance > 0, jnp.clip(slide, -share, 1 - share), 0)
    offset = jax.tree.map(lambda n, a: place.distance * n + slide * a, place.normal, axis)
    distance = jnp.sign(place.distance) * jnp.sqrt(_dot(offset, offset) + 1e-18)
    normal = Points(*(part / distance for part in offset))
    return along_capsules(start, end, share + slide), Nearest(distance, normal)


def _dot(a: Points, b: Points) -> Array:
    return a.x * b.x + a.y * b.y + a.z * b.z
