"""The paper's "RMA without adaptation": the student estimates z once, and that z is then kept."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array

from envs.tasks.environment import Signals
from rma.learn.controller import Control, Controller, ControllerState
from rma.learn.networks import Params
from rma.learn.sources import Estimates, MeanLatent


class FrozenState(NamedTuple):
    controller: ControllerState
    latent: Array
    """(batch, latent size). NaN until the first step."""


class _KeptLatent(MeanLatent):
    def __call__(self, params: Params, history: Array, truth: Signals) -> Estimates:
        return Estimates(params["kept_latent"], {})


@dataclass(frozen=True)
class FirstEstimate:
    student: Controller
    latent_size: int
    source = _KeptLatent()

    def start(self, count: int) -> FrozenState:
        return FrozenState(self._acting.start(count), jnp.full((count, self.latent_size), jnp.nan))

    def step(
        self,
        params: Params,
        state: FrozenState,
        sensors: Signals,
        command: Array,
        truth: Any = None,
    ) -> tuple[Control, FrozenState]:
        first, _ = self.student.step(params, self.student.start(len(command)), sensors, command)
        latent = jnp.where(jnp.isnan(state.latent), first.estimates.latent, state.latent)
        kept = params | {"kept_latent": latent}
        control, controller = self._acting.step(kept, state.controller, sensors, command)
        return control, FrozenState(controller, latent)

    @property
    def _acting(self) -> Controller:
        return replace(self.student, source=self.source)
