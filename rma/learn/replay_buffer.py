"""What a student learns from. Each frame is stored once, and windows are cut when asked for."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from flax import struct
from jax import Array


class ReplayBuffer(NamedTuple):
    """The student's own rollouts, in a ring over time. Half precision lets it hold more."""

    frames: Array
    """(steps, environments, frame size)."""
    labels: Array
    """(steps, environments, label size)."""
    age: Array
    """(steps, environments). The age of a frame's episode shows where a window meets its start."""
    written: Array
    """The number of steps appended so far."""

    @staticmethod
    def empty(steps: int, environments: int, frame_size: int, label_size: int) -> "ReplayBuffer":
        return ReplayBuffer(
            frames=jnp.zeros((steps, environments, frame_size), jnp.float16),
            labels=jnp.zeros((steps, environments, label_size), jnp.float16),
            age=jnp.zeros((steps, environments), int),
            written=jnp.int32(0),
        )

    def append(self, frames: Array, labels: Array, age: Array) -> "ReplayBuffer":
        """Add a rollout of (steps, environments, ...) arrays in place of the oldest steps."""
        rows = (self.written + jnp.arange(len(age))) % len(self.age)
        return ReplayBuffer(
            frames=self.frames.at[rows].set(frames.astype(jnp.float16)),
            labels=self.labels.at[rows].set(labels.astype(jnp.float16)),
            age=self.age.at[rows].set(age),
            written=self.written + len(age),
        )

    def pick(self, key: Array, count: int, length: int) -> tuple[Array, Array]:
        """Random steps and environments, each (count,), whose windows are not yet overwritten."""
        step_key, environment_key = jax.random.split(key)
        capacity, environments = self.age.shape
        oldest = jnp.maximum(self.written - (capacity - length + 1), 0)
        step = jax.random.randint(step_key, (count,), oldest, self.written)
        environment = jax.random.randint(environment_key, (count,), 0, environments)
        return step, environment

    def windows(self, step: Array, environment: Array, length: int) -> tuple[Array, Array, Array]:
        """The controller's histories (count, length, frame size), their labels and their ages."""
        steps_back = jnp.arange(length)[::-1]
        rows = (step[:, None] - steps_back) % len(self.age)
        newest = rows[:, -1]
        age = self.age[newest, environment]
        in_episode = steps_back <= age[:, None]
        history = jnp.where(in_episode[..., None], self.frames[rows, environment[:, None]], 0)
        return history.astype(float), self.labels[newest, environment].astype(float), age


@struct.dataclass
class Dataset:
    """A fixed set of labelled windows: of other gaits, or what co-training makes from logs."""

    frames: Any
    """(rows, frame size)."""
    labels: Any
    """(rows, label size), NaN where not known."""
    ends: Any
    """(windows,). The newest row of each whole window."""
    length: int = struct.field(pytree_node=False)
    """The frames in a window."""

    def windows(self, ends: Array) -> tuple[Array, Array]:
        """The histories (count, length, frame size) that end at these rows, and their labels."""
        rows = ends[:, None] - jnp.arange(self.length)[::-1]
        return self.frames[rows].astype(float), self.labels[ends].astype(float)

    def sample(self, key: Array, count: int) -> tuple[Array, Array]:
        """`count` random windows, and their labels."""
        return self.windows(jax.random.choice(key, self.ends, (count,)))
