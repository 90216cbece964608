"""An optimiser whose learning rate is given at each step, and which skips non-finite gradients."""

from dataclasses import dataclass

import jax
import optax
from jax import Array
from jax.typing import ArrayLike

from rma.learn.networks import Params


@dataclass(frozen=True)
class Optimiser:
    """Muon for weight matrices and Adam for the rest, both scaled to take an Adam-like rate."""

    max_gradient_norm: float
    momentum: float = 0.9
    """Muon's."""
    only_adam: bool = False

    def init(self, params: Params) -> optax.OptState:
        return self._transform.init(params)

    def step(
        self, params: Params, state: optax.OptState, gradients: Params, rate: ArrayLike
    ) -> tuple[Params, optax.OptState]:
        """One step of gradient descent at this learning rate."""
        updates, state = self._transform.update(gradients, state, params)
        return jax.tree.map(lambda weight, update: weight + rate * update, params, updates), state

    @staticmethod
    def skipped_steps(state: optax.OptState) -> Array:
        """How many steps so far had a gradient that was not finite."""
        return optax.tree.get(state, "total_notfinite")

    @property
    def _transform(self) -> optax.GradientTransformation:
        clip = optax.clip_by_global_norm(self.max_gradient_norm)
        muon = optax.contrib.muon(learning_rate=1.0, beta=self.momentum, consistent_rms=0.2)
        rule = optax.adam(learning_rate=1.0) if self.only_adam else muon
        return optax.apply_if_finite(optax.chain(clip, rule), max_consecutive_errors=2**31 - 1)
