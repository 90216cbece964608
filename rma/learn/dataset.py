"""A fixed set of labelled windows, to learn from beside a student's own rollouts."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array


class Dataset(NamedTuple):
    frames: Any
    """(rows, channels). Each is stored once, and windows are cut when asked."""
    labels: Any
    """(rows, outputs), NaN where not known."""
    ends: Any
    """The newest row of each whole window."""

    def windows(self, ends: Array, length: int) -> tuple[Array, Array]:
        rows = ends[:, None] - jnp.arange(length)[::-1]
        return self.frames[rows].astype(float), self.labels[ends].astype(float)

    def sample(self, key: Array, count: int, length: int) -> tuple[Array, Array]:
        return self.windows(jax.random.choice(key, self.ends, (count,)), length)
