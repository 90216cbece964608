"""The networks of one run, sized and mirrored to fit each other."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array

from envs.tasks.quantities import Quantity
from envs.tasks.spec import Spec
from rma.learn.config import StudentNetwork, TeacherNetworks
from rma.learn.controller import Controller
from rma.learn.networks import (
    MLP,
    Convolutions,
    Encoder,
    Mirrors,
    Odometer,
    Params,
    Policy,
    Student,
)
from rma.learn.sources import EstimatedLatent, LatentSource, TrueLatent
from rma.learn.symmetry import Mirror


@dataclass(frozen=True)
class NetworkFactory:
    spec: Spec
    config: TeacherNetworks
    latent_dim: int
    privileged: tuple[Quantity, ...]
    told: tuple[Quantity, ...] = ()
    """Given to the policy beside z, without passing through the encoder."""
    backbone: Callable[[StudentNetwork], nn.Module] = Convolutions

    @property
    def latent_size(self) -> int:
        return self.latent_dim + _size(self.told)

    @property
    def teacher(self) -> TrueLatent:
        mirrors = self._mirrors(
            lambda: Mirrors(self._of_truth(self.privileged), Mirror.of_latent(self.latent_dim))
        )
        return TrueLatent(
            Encoder(self.config, self.latent_dim, mirrors), self.privileged, self.told
        )

    def student(
        self,
        config: StudentNetwork,
        readouts: tuple[Quantity, ...],
        odometer: Odometer | None = None,
    ) -> EstimatedLatent:
        through = self.teacher if config.predicts == "factors" else None
        factors = (*self.privileged, *self.told)
        mirrors = self._mirrors(
            lambda: Mirrors(
                Mirror.of(self.spec.mirror_frame, self.spec.frame_size),
                (self._of_truth(factors) if through else self._of_latent)
                + self._of_truth(readouts),
            )
        )
        size = _size(factors) if through else self.latent_size
        unseen = tuple(channel for group in config.without for channel in self.spec.channels(group))
        network = Student(self.backbone(config), size, _size(readouts), mirrors, unseen)
        return EstimatedLatent(
            network, config.history, self.latent_dim, readouts, odometer, through
        )

    def controller(self, source: LatentSource) -> Controller:
        size = self.spec.action_size
        mirrors = self._mirrors(
            lambda: Mirrors(
                self._of_input + self._of_latent, Mirror.of(self.spec.mirror_action, size)
            )
        )
        return Controller(self.spec, Policy(self.config, size, mirrors), source)

    def critic(self, extras: Sequence[Quantity]) -> MLP:
        """It sees the policy's input, the privileged values and then `extras`."""
        mirrors = self._mirrors(
            lambda: Mirrors(
                self._of_input + self._of_truth((*self.privileged, *extras)), Mirror.of_latent(1)
            )
        )
        return MLP(self.config.critic, 1, mirrors=mirrors)

    def initial_teacher(self, key: Array) -> Params:
        """The weights of the encoder and of the policy."""
        (encoder_key, policy_key), teacher = jax.random.split(key), self.teacher
        inputs = jnp.zeros((1, self.spec.input_size)), jnp.zeros((1, self.latent_size))
        return {
            "encoder": teacher.encoder.init(encoder_key, jnp.zeros((1, _size(self.privileged)))),
            "policy": self.controller(teacher).policy.init(policy_key, *inputs),
        }

    def initial_student(self, key: Array, source: EstimatedLatent) -> Params:
        return dict(source.network.init(key, self.controller(source).start(1).history))

    def _mirrors(self, build: Callable[[], Mirrors]) -> Mirrors:
        """Only a symmetric run asks its embodiment for mirrors."""
        return build() if self.config.symmetric else Mirrors()

    @property
    def _of_input(self) -> Mirror:
        return Mirror.of(self.spec.mirror_input, self.spec.input_size)

    @property
    def _of_latent(self) -> Mirror:
        return Mirror.of_latent(self.latent_dim) + self._of_truth(self.told)

    def _of_truth(self, quantities: Sequence[Quantity]) -> Mirror:
        return Mirror.of_truth(self.spec.mirror_truth, [(q.name, q.size) for q in quantities])


def _size(quantities: Sequence[Quantity]) -> int:
    return sum(quantity.size for quantity in quantities)
