"""What the encoder is told in phase 1: the privileged values, late and with noise.

A student needs some steps to feel a change, and is never exact. A teacher that knew everything at
once would learn to rely on that, and its policy would then fall under any student.
"""

import math
from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from envs.tasks.environment import Signals
from envs.tasks.quantities import Quantity, pack, unpack
from envs.tasks.spec import Spec
from rma.learn.config import PPOConfig

_NOISE_IF_SEEN = 0.5


@dataclass(frozen=True)
class Belief:
    """Its state is the normalised values, (batch, size), which start from their ranges' middles."""

    privileged: tuple[Quantity, ...]
    lag: int
    """The time constant, in control steps, of following the truth and of the noise."""
    noise: float
    """The standard deviation that the noise settles at."""
    seen: str | None = None
    """The value that a student sees with a camera. It is told at once, and with less noise."""

    @staticmethod
    def of(privileged: tuple[Quantity, ...], config: PPOConfig, spec: Spec) -> "Belief | None":
        """None if the encoder is to be told the plain truth."""
        seen = spec.sight.shows if spec.sight else None
        noise = config.privileged_noise or 0.0
        belief = Belief(privileged, config.privileged_lag or 0, noise, seen)
        return belief if belief.lag or belief.noise else None

    def start(self, count: int) -> Array:
        return jnp.zeros((count, sum(quantity.size for quantity in self.privileged)))

    def step(self, key: Array, believed: Array, truth: Signals) -> tuple[Array, Signals]:
        """The next state, and the truth with its values in place of the privileged ones."""
        kept = self.lag / (self.lag + 1)
        noise = self.noise * math.sqrt(1 - kept**2) * jax.random.normal(key, believed.shape)
        true = pack(self.privileged, truth)
        is_seen = np.concatenate([np.full(q.size, q.name == self.seen) for q in self.privileged])
        # For what is seen, the state holds only the noise.
        believed = kept * believed + (1 - kept) * jnp.where(is_seen, 0, true) + noise
        told = jnp.where(is_seen, true + _NOISE_IF_SEEN * believed, believed)
        return believed, {**truth, **unpack(self.privileged, told)}
