"""The student's replay buffer. It stores each frame once, and cuts windows when asked."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array


class ReplayBuffer(NamedTuple):
    """A ring over time of (steps, environments, ...) arrays, in half precision to hold more."""

    frames: Array
    labels: Array
    age: Array
    """Of each frame's episode, which tells where a window meets the episode's start."""
    written: Array

    @staticmethod
    def empty(steps: int, environments: int, frame_size: int, label_size: int) -> "ReplayBuffer":
        shape = (steps, environments)
        frames, labels = (jnp.zeros((*shape, n), jnp.float16) for n in (frame_size, label_size))
        return ReplayBuffer(frames, labels, jnp.zeros(shape, int), jnp.int32(0))

    def append(self, frames: Array, labels: Array, age: Array) -> "ReplayBuffer":
        rows = (self.written + jnp.arange(len(age))) % len(self.age)
        return ReplayBuffer(
            self.frames.at[rows].set(frames.astype(jnp.float16)),
            self.labels.at[rows].set(labels.astype(jnp.float16)),
            self.age.at[rows].set(age),
            self.written + len(age),
        )

    def windows(self, step: Array, environment: Array, length: int) -> tuple[Array, Array, Array]:
        """The histories that the controller had at these steps, their labels and their ages."""
        back = jnp.arange(length)[::-1]
        rows = (step[:, None] - back) % len(self.age)
        age = self.age[rows[:, -1], environment]
        frames = self.frames[rows, environment[:, None]]
        history = jnp.where((back <= age[:, None])[..., None], frames, 0)
        return history.astype(float), self.labels[rows[:, -1], environment].astype(float), age

    def pick(self, key: Array, count: int, length: int) -> tuple[Array, Array]:
        """Random steps and environments whose windows have not been partly overwritten."""
        step_key, environment_key = jax.random.split(key)
        capacity, environments = self.age.shape
        oldest = jnp.maximum(self.written - (capacity - length + 1), 0)
        return (
            jax.random.randint(step_key, (count,), oldest, self.written),
            jax.random.randint(environment_key, (count,), 0, environments),
        )
