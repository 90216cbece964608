"""A small correction on a frozen policy: it is asked for a little more, or less, than is wanted."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

FEATURES = 6


class Residual(NamedTuple):
    gains: Array
    """(FEATURES, 3). With zeros the controller is exactly the frozen one."""
    command_bound: Array
    action_bound: Array

    def command(self, command: Array, velocity: Array) -> Array:
        """Linear in the command and its estimated shortfall. A robot told to stand is left so."""
        shortfall = command[..., :2] - velocity[..., :2]
        features = jnp.concatenate([jnp.ones_like(command[..., :1]), command, shortfall], axis=-1)
        change = self.command_bound * jnp.tanh(features @ self.gains / self.command_bound)
        return command + change * (jnp.linalg.norm(command, axis=-1, keepdims=True) > 0.05)

    def action(self, frozen: Array, asked: Array) -> Array:
        return frozen + jnp.clip(asked - frozen, -self.action_bound, self.action_bound)
