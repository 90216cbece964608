"""Delay buffers for joint targets and sensor readings. Time is counted in physics steps."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array


class DelayBuffer(NamedTuple):
    """The latest messages of joint targets, oldest first. The oldest has always arrived."""

    targets: Array
    """(batch, messages, joints)."""
    wait: Array
    """(batch, messages). The steps until each message arrives."""

    @staticmethod
    def holding(targets: Array, length: int) -> "DelayBuffer":
        """A buffer in which `targets`, of shape (batch, joints), arrived long ago."""
        return DelayBuffer(
            targets=jnp.repeat(targets[:, None], length, axis=1),
            wait=jnp.zeros((len(targets), length), int),
        )

    @property
    def last_sent(self) -> Array:
        return self.targets[:, -1]

    def send(self, targets: Array, wait: Array) -> "DelayBuffer":
        return DelayBuffer(_push(self.targets, targets), _push(self.wait, wait))

    def arrived(self) -> Array:
        """The newest message that has arrived. One that it has overtaken is never obeyed."""
        newest = self.targets[:, 0]
        for slot in range(1, self.wait.shape[1]):
            newest = jnp.where(self.wait[:, slot, None] <= 0, self.targets[:, slot], newest)
        return newest

    def tick(self) -> "DelayBuffer":
        return self._replace(wait=self.wait - 1)


def look_back(buffer: Array, new_rows: Array, age: Array) -> tuple[Array, Array]:
    """Append `new_rows` to `buffer`. Returns each robot's row of that `age`, and the new buffer.

    Both are (batch, steps, channels), oldest first, and `age` is (batch,).
    """
    rows = jnp.concatenate([buffer, new_rows], axis=1)
    index = rows.shape[1] - 1 - jnp.clip(age, 0, buffer.shape[1])
    delayed = jnp.take_along_axis(rows, index[:, None, None], axis=1)[:, 0]
    return delayed, rows[:, new_rows.shape[1] :]


def _push(queue: Array, newest: Array) -> Array:
    return jnp.concatenate([queue[:, 1:], newest[:, None]], axis=1)
