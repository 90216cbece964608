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
        """The corrected command (..., 3), from the command and the estimated velocity (..., 3).

        The change is linear in the command and its shortfall. A robot told to stand is left so.
        """
        shortfall = command[..., :2] - velocity[..., :2]
        features = jnp.concatenate([jnp.ones_like(command[..., :1]), command, shortfall], axis=-1)
        change = self.command_bound * jnp.tanh(features @ self.gains / self.command_bound)
        moving = jnp.linalg.norm(command, axis=-1, keepdims=True) > 0.05
        return command + change * moving

    def action(self, frozen: Array, corrected: Array) -> Array:
        """The action for the corrected command, held within a bound of the frozen policy's."""
        return frozen + jnp.clip(corrected - frozen, -self.action_bound, self.action_bound)
