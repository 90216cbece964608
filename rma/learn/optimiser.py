"""Adam whose rate is given at each step, and which skips a step with a non-finite gradient."""

from dataclasses import dataclass

import jax
import optax
from jax import Array
from jax.typing import ArrayLike

from rma.learn.protocol import Params


@dataclass(frozen=True)
class Adam:
    max_gradient_norm: float

    def init(self, params: Params) -> optax.OptState:
        return self._transform.init(params)

    def step(
        self, params: Params, state: optax.OptState, gradients: Params, rate: ArrayLike
    ) -> tuple[Params, optax.OptState]:
        direction, state = self._transform.update(gradients, state, params)
        return jax.tree.map(lambda p, d: p - rate * d, params, direction), state

    @staticmethod
    def skipped_steps(state: optax.OptState) -> Array:
        return optax.tree.get(state, "total_notfinite")

    @property
    def _transform(self) -> optax.GradientTransformation:
        clip = optax.clip_by_global_norm(self.max_gradient_norm)
        # As one flat vector, a step is a few large operations instead of hundreds of small ones.
        return optax.flatten(
            optax.apply_if_finite(optax.chain(clip, optax.scale_by_adam()), 2**31 - 1)
        )
