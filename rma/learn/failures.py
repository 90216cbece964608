"""The conditions of recent falls, from which new episodes can start.

Few draws are hard, and those end early, so uniform draws spend most steps on what is learnt.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

_CAPACITY = 256
_KEPT = 0.85  # The chance, for each condition. The rest are new, or a few cases would be memorised.


class Failures(NamedTuple):
    conditions: Any
    """A ring, with a row for each fall."""
    falls: Array

    @staticmethod
    def empty(like: Any) -> "Failures":
        ring = jax.tree.map(lambda x: jnp.zeros((_CAPACITY, *x.shape[1:]), x.dtype), like)
        return Failures(ring, jnp.int32(0))

    def add(self, conditions: Any, fell: Array) -> "Failures":
        """From a batch of any shape. Past the ring's capacity, its later falls are left out."""
        order = jnp.cumsum(fell).reshape(fell.shape) - 1
        taken = fell & (order < _CAPACITY)
        rows = jnp.where(taken, (self.falls + order) % _CAPACITY, _CAPACITY)
        ring = jax.tree.map(
            lambda old, new: old.at[rows].set(new, mode="drop"), self.conditions, conditions
        )
        return Failures(ring, self.falls + taken.sum())

    def mix(self, key: Array, fresh: Any, share: float, count: int) -> Any:
        """`count` rows of `fresh` conditions, with about `share` of them made like a fall's."""
        leaves, structure = jax.tree.flatten(fresh)
        luck, pick, *keep = jax.random.uniform(key, (len(leaves) + 2, count))
        retried = (luck < share) & (self.falls > 0)
        rows = (pick * jnp.minimum(self.falls, _CAPACITY)).astype(int)
        mixed = [
            jnp.where(jnp.expand_dims(retried & (u < _KEPT), range(1, new.ndim)), old[rows], new)
            for old, new, u in zip(jax.tree.leaves(self.conditions), leaves, keep, strict=True)
        ]
        return jax.tree.unflatten(structure, mixed)
