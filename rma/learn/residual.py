"""A small correction on a frozen policy: it is asked for a little more, or less, than is wanted."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

FEATURES = 6
_STOPPED = 0.3  # m/s


class Residual(NamedTuple):
    gains: Array
    """(FEATURES, 3). With zeros the controller is exactly the frozen one."""
    command_bound: Array
    action_bound: Array

    def command(self, command: Array, velocity: Array) -> Array:
        """Linear in the command and in its estimated shortfall.

        A robot that is told to stand is left so, once it has slowed. It now reaches speeds from
        which it would topple if its feet stopped at once.
        """
        shortfall = command[..., :2] - velocity[..., :2]
        features = jnp.concatenate([jnp.ones_like(command[..., :1]), command, shortfall], axis=-1)
        change = self.command_bound * jnp.tanh(features @ self.gains / self.command_bound)
        told, speed = (jnp.linalg.norm(x, axis=-1, keepdims=True) for x in (command, shortfall))
        return command + change * ((told > 0.05) | (speed > _STOPPED))

    def action(self, frozen: Array, asked: Array) -> Array:
        return frozen + jnp.clip(asked - frozen, -self.action_bound, self.action_bound)
