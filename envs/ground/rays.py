"""Where rays meet a surface, exactly."""

import jax
import jax.numpy as jnp
from jax import Array

from envs.ground.surfaces import Points, Surface

_MARGIN = 1e-3
"""Heights are read this far inside each flat piece, to be sure of which piece it is."""
_SLIVER = 2e-5
"""A shorter piece, between creases that meet, is lost in rounding and is skipped."""


def cast(surface: Surface, origin: Points, direction: Points, far: float) -> Array:
    """The least t at which `origin + t * direction` is in the ground, or inf if not by `far`.

    Each ray goes from one crease of the surface to the next. Between two, its height over the
    ground is linear in t.
    """
    cell = surface.pattern.cell
    crossings = []
    spacings = []
    for a, b in surface.creases:
        start = (a * origin.x + b * origin.y) / cell
        rate = (a * direction.x + b * direction.y) / cell
        spacings.append(1 / jnp.maximum(jnp.abs(rate), 1e-9))
        crossings.append(spacings[-1] * (jnp.where(rate > 0, -start, start) % 1))

    def clearance(t: Array) -> Array:
        x, y, z = (start + t * rate for start, rate in zip(origin, direction, strict=True))
        return z - surface.height(x, y)

    def is_open(t: Array, hit: Array) -> Array:
        return jnp.isinf(hit) & (t < far)

    def next_piece(state: tuple[Array, Array, list[Array]]) -> tuple[Array, Array, list[Array]]:
        t, hit, crossings = state
        end = jnp.full_like(t, far)
        for crossing in crossings:
            end = jnp.minimum(end, crossing)
        # A quarter of a short piece, so that the two readings never change places.
        margin = jnp.minimum(_MARGIN, (end - t) / 4)
        first = clearance(t + margin)
        last = clearance(end - margin)
        fall = (first - last) / jnp.maximum(end - t - 2 * margin, 1e-9)
        at_entry = first + fall * margin
        at_exit = last - fall * margin
        found = jnp.where(at_entry <= 0, t, t + at_entry / jnp.maximum(fall, 1e-9))
        meets = (jnp.minimum(at_entry, at_exit) <= 0) & (end - t > _SLIVER)
        hit = jnp.where(is_open(t, hit) & meets, found, hit)
        crossings = [
            jnp.where(crossing <= end, crossing + spacing, crossing)
            for crossing, spacing in zip(crossings, spacings, strict=True)
        ]
        return end, hit, crossings

    start = (jnp.zeros_like(direction.x), jnp.full_like(direction.x, jnp.inf), crossings)
    return jax.lax.while_loop(lambda state: is_open(*state[:2]).any(), next_piece, start)[1]
