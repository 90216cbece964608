"""The conditions of recent falls, from which new episodes can start.

Few draws are hard, and those end early, so uniform draws spend most steps on what is learnt.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

_CAPACITY = 256
# The chance that a retry keeps each condition. The rest are new, or a few cases would be memorised.
_KEEP_CHANCE = 0.85


class Failures(NamedTuple):
    conditions: Any
    """A ring buffer: a pytree of (capacity, ...) arrays, with a row for each fall."""
    falls: Array
    """The number of rows written so far."""

    @staticmethod
    def empty(like: Any) -> "Failures":
        """`like` is a batch of conditions, which gives the shapes."""
        ring = jax.tree.map(lambda x: jnp.zeros((_CAPACITY, *x.shape[1:]), x.dtype), like)
        return Failures(ring, falls=jnp.int32(0))

    def add(self, conditions: Any, fell: Array) -> "Failures":
        """Store the conditions where `fell`, of any shape, up to the ring's capacity."""
        order = jnp.cumsum(fell).reshape(fell.shape) - 1
        taken = fell & (order < _CAPACITY)
        rows = jnp.where(taken, (self.falls + order) % _CAPACITY, _CAPACITY)

        def write(ring: Array, new: Array) -> Array:
            return ring.at[rows].set(new, mode="drop")  # Rows past the end are not written.

        return Failures(jax.tree.map(write, self.conditions, conditions), self.falls + taken.sum())

    def mix(self, key: Array, fresh: Any, share: float, count: int) -> Any:
        """The `count` rows of `fresh` conditions, with about `share` of them made like a fall's."""
        leaves, structure = jax.tree.flatten(fresh)
        retry_draw, row_draw, *keep_draws = jax.random.uniform(key, (len(leaves) + 2, count))
        retried = (retry_draw < share) & (self.falls > 0)
        rows = (row_draw * jnp.minimum(self.falls, _CAPACITY)).astype(int)
        stored = jax.tree.leaves(self.conditions)
        mixed = []
        for old, new, draw in zip(stored, leaves, keep_draws, strict=True):
            kept = jnp.expand_dims(retried & (draw < _KEEP_CHANCE), range(1, new.ndim))
            mixed.append(jnp.where(kept, old[rows], new))
        return jax.tree.unflatten(structure, mixed)
