"""The gait clock: when each foot should be in the air, and what the policy is told of that."""

import math
from dataclasses import dataclass

import jax.numpy as jnp
import numpy as np
from jax import Array

from envs.geometry import swap_sides


@dataclass(frozen=True)
class Gait:
    """By default a trot. Its frequency and swing height are settings of the task."""

    offsets: tuple[float, float, float, float] = (0.0, 0.5, 0.5, 0.0)
    """Each leg's place in the cycle, for FR, FL, RR and RL. Legs with equal offsets pair up."""
    duty: float = 0.5
    """The share of the cycle that a foot spends on the ground."""

    def __post_init__(self) -> None:
        if np.shape(self.offsets) != (4,) or not np.isfinite(self.offsets).all():
            raise ValueError("a gait has four offsets, for FR, FL, RR and RL")
        if not 0 < self.duty < 1:
            raise ValueError(f"a gait's duty must lie between 0 and 1, not {self.duty}")

    def swing(self, phase: Array) -> Array:
        """(batch, 1) cycles to (batch, 4): 0 for a foot that is down, and 1 at the swing's top."""
        wave = jnp.sin(2 * jnp.pi * (phase + np.array(self.offsets, np.float32)))
        ground = math.sin(math.pi * (self.duty - 0.5))  # The wave is below this for `duty` of it.
        return jnp.maximum(wave - ground, 0) / (1 - ground)

    @property
    def mirror_sign(self) -> int | None:
        """What a left-right mirror does to the clock's sine and cosine.

        A mirrored bound is the same bound (1), and a mirrored trot or pace is half a cycle on
        (-1). A gait that leads with one side, such as a gallop, has no mirror.
        """
        offsets = np.array(self.offsets)
        shift = np.cos(2 * np.pi * (swap_sides(offsets) - offsets))  # type: ignore[arg-type]
        for sign in (1, -1):
            if np.allclose(shift, sign):
                return sign
        return None


def is_moving(command: Array) -> Array:
    """(..., 3) to (..., 1). A command this near zero means stand still, with all four feet down."""
    return jnp.linalg.norm(command, axis=-1, keepdims=True) > 0.05


def clock_input(phase: Array, command: Array) -> Array:
    """(..., 2): the sine and cosine of the `phase`, in cycles, or zeros when standing."""
    angle = 2 * jnp.pi * phase
    return jnp.stack([jnp.sin(angle), jnp.cos(angle)], axis=-1) * is_moving(command)
