"""A source of z for ablations, with some of its directions knocked out."""

from dataclasses import dataclass

from jax import Array

from envs.tasks.environment import Signals
from envs.tasks.spec import Spec
from rma.learn.networks import Params
from rma.learn.sources import Estimates, LatentSource


@dataclass(frozen=True)
class ProjectedLatent:
    """z is held at its mean, except for what `params["projection"]` lets through."""

    source: LatentSource

    @property
    def history_length(self) -> int:
        return self.source.history_length

    @property
    def spec(self) -> Spec | None:
        return self.source.spec

    def __call__(self, params: Params, history: Array, truth: Signals) -> Estimates:
        latent, readouts, _ = self.source(params, history, truth)
        mean = params["latent_mean"]
        projected = mean + (latent - mean) @ params["projection"]
        acts_on_velocity = "residual" in params or (self.spec and self.spec.memory)
        if acts_on_velocity and "velocity" in readouts:
            return Estimates(projected, {"velocity": readouts["velocity"]})
        return Estimates(projected, {})
