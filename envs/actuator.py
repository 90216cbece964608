"""A learnt motor, in place of the PD law: recent position errors and speeds to torque."""

from dataclasses import dataclass

import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike
from pydantic import FiniteFloat

from envs.settings import NonNegative, Positive

SAMPLES = 3
SAME_GAINS = 0.15
"""The share by which a robot's kp may differ from the one that a network was trained at."""
_INPUT_SCALE = np.array([5.0, 0.3], np.float32)  # Brings a walk's errors and speeds to about one.

Matrix = tuple[tuple[FiniteFloat, ...], ...]


@dataclass(frozen=True)
class ActuatorNetwork:
    """It learns what the PD law leaves over, so far from its logs it stays near that law."""

    kp: Positive
    kd: NonNegative
    spacing: Positive
    """Seconds between the samples that it sees."""
    layers: tuple[Matrix, ...]
    """The last has a column each for hips, thighs and calves."""

    def __post_init__(self) -> None:
        size = 2 * SAMPLES
        for layer in self.layers:
            if len(layer) != size or len({len(row) for row in layer}) != 1:
                raise ValueError(f"a layer must have {size} rows of equal length")
            size = len(layer[0])
        if size != 3:
            raise ValueError("the last layer must have 3 columns")

    def beyond_pd(self, recent: ArrayLike) -> Array:
        return beyond_pd([jnp.array(layer) for layer in self.layers], recent)


def beyond_pd(layers: list[Array], recent: ArrayLike) -> Array:
    """(..., 12, SAMPLES, 2) errors and speeds, newest first, to (..., 12) torques.

    Without biases it is an odd function, so the left and right hips mirror each other.
    """
    x = jnp.asarray(recent) * _INPUT_SCALE
    x = x.reshape(*x.shape[:-2], -1)
    for layer in layers[:-1]:
        x = jnp.tanh(x @ layer)
    return jnp.sum(x * jnp.tile(layers[-1].T, (4, 1)), axis=-1)
