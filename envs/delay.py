"""What is in transit between a controller and its robot. Time is counted in physics steps."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array


class DelayBuffer(NamedTuple):
    """The latest joint targets, oldest first. The oldest has always arrived."""

    targets: Array
    wait: Array

    @staticmethod
    def holding(targets: Array, length: int) -> "DelayBuffer":
        waits = jnp.zeros((len(targets), length), int)
        return DelayBuffer(jnp.repeat(targets[:, None], length, axis=1), waits)

    @property
    def last_sent(self) -> Array:
        return self.targets[:, -1]

    def send(self, targets: Array, wait: Array) -> "DelayBuffer":
        return jax.tree.map(
            lambda queue, new: jnp.concatenate([queue[:, 1:], new[:, None]], axis=1),
            self,
            DelayBuffer(targets, wait),
        )

    def arrived(self) -> Array:
        """The newest message that is there. One that it has overtaken is never obeyed."""
        newest = self.targets[:, 0]
        for slot in range(1, self.wait.shape[1]):
            newest = jnp.where(self.wait[:, slot, None] <= 0, self.targets[:, slot], newest)
        return newest

    def tick(self) -> "DelayBuffer":
        return self._replace(wait=self.wait - 1)


def look_back(trail: Array, course: Array, age: Array) -> tuple[Array, Array]:
    """Extend each robot's `trail` by its `course`: the row of that age, and the trail to keep."""
    both = jnp.concatenate([trail, course], axis=1)
    row = both.shape[1] - 1 - jnp.clip(age, 0, trail.shape[1])
    return jnp.take_along_axis(both, row[:, None, None], axis=1)[:, 0], both[:, course.shape[1] :]
