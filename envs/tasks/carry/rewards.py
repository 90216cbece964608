"""The carry's rules and rewards. Each stage pays more than the one before it."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from envs.tasks.environment import Metrics

CRUSHING_GRIP = 4.0
"""As a multiple of the box's weight. At the lowest friction, 0.5, a multiple of 1 holds it."""
CRUSHING_SECONDS = 0.4
"""That a box bears twice the crushing grip. Less of an excess takes longer, in proportion."""
LIFTED = 0.03
"""Metres between the table and the box. One that comes down again from there is dropped."""
AT_GOAL = 0.025
"""Metres from the box's centre."""
HOLDING_SECONDS = 0.5
"""A box is delivered if it has been at its goal for so long when the episode ends."""
_BETWEEN_THE_PADS = 0.025


class Handling(NamedTuple):
    """The true values at the end of a step. Each is (batch,), in SI units."""

    reach: Array
    """From the tool to the box's centre."""
    open_share: Array
    grip: Array
    weight: Array
    clearance: Array
    """Of the box over the table."""
    goal_error: Array
    motion: Array
    """The sum of squares of the speeds at which the joints' targets move."""

    @property
    def is_grasped(self) -> Array:
        return (self.grip > 0.1 * self.weight) & (self.reach < _BETWEEN_THE_PADS)

    @property
    def overload(self) -> Array:
        """The grip as a share of the crushing grip."""
        return self.grip / (CRUSHING_GRIP * self.weight)


def reward(now: Handling, difficulty: ArrayLike) -> tuple[Array, Metrics]:
    """As in the walk, costs shrink the bonuses, so that ending an episode never pays."""
    grasped = now.is_grasped
    bonuses = {
        "reach": _closeness(now.reach, 0.08) + _closeness(now.reach, 0.02),
        "open": 0.3 * jnp.where(now.reach < _BETWEEN_THE_PADS, 1, now.open_share),
        "grasp": 1.0 * grasped,
        "lift": grasped * jnp.clip(now.clearance / LIFTED, 0, 1),
        "carry": 2 * grasped * _closeness(now.goal_error, 0.12),
        "hold": 2 * grasped * _closeness(now.goal_error, 0.03),
    }
    costs = {
        "squeeze": 0.5 * jnp.log(jnp.maximum(now.overload / 0.7, 1)),
        "motion": 0.01 * now.motion,
    }
    total = sum(bonuses.values()) * jnp.exp(-jnp.asarray(difficulty) * sum(costs.values()))
    return total, bonuses | {name: -cost for name, cost in costs.items()}


def _closeness(distance: Array, scale: float) -> Array:
    return 1 - jnp.tanh(distance / scale)
