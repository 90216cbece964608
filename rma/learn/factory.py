"""The networks of one run, sized and mirrored to fit each other and the task."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array

from envs.tasks.quantities import Quantity
from envs.tasks.spec import Spec
from rma.learn import intervals
from rma.learn.adaptation_module import Convolutions, Student
from rma.learn.config import StudentNetwork, TeacherNetworks
from rma.learn.controller import Controller
from rma.learn.limb_branch import LimbBranch
from rma.learn.networks import MLP, Encoder, Params, Policy
from rma.learn.odometer import Odometer
from rma.learn.sight_branch import SightBranch
from rma.learn.sources import EstimatedLatent, LatentSource, TrueLatent
from rma.learn.symmetry import Mirror, Mirrors


@dataclass(frozen=True)
class NetworkFactory:
    spec: Spec
    config: TeacherNetworks
    latent_dim: int
    privileged: tuple[Quantity, ...]
    """What the encoder makes z of."""
    told: tuple[Quantity, ...] = ()
    """Given to the policy beside z, without passing through the encoder."""
    backbone: Callable[[StudentNetwork], nn.Module] = Convolutions

    @property
    def latent_size(self) -> int:
        """The size of z and the told values together."""
        return self.latent_dim + _size(self.told)

    @property
    def teacher(self) -> TrueLatent:
        """The teacher's source of z."""
        mirrors = Mirrors()
        if self._symmetric:
            z_mirror = Mirror.of_latent(self.latent_dim)
            mirrors = Mirrors(self._truth_mirror(self.privileged), z_mirror)
        encoder = Encoder(self.config, self.latent_dim, mirrors)
        return TrueLatent(encoder, self.privileged, self.told)

    def student(
        self,
        config: StudentNetwork,
        readouts: tuple[Quantity, ...],
        odometer: Odometer | None = None,
    ) -> EstimatedLatent:
        """A student's source of z, around a new adaptation module."""
        through = self.teacher if config.predicts == "factors" else None
        factors = (*self.privileged, *self.told)
        mirrors = Mirrors()
        if self._symmetric:
            frame_mirror = Mirror.of(self.spec.mirror_frame, self.spec.frame_size)
            estimate_mirror = self._truth_mirror(factors) if through else self._latent_mirror()
            readout_mirror = self._truth_mirror(readouts)
            if config.intervals:
                readout_mirror += intervals.mirror(readout_mirror)
            mirrors = Mirrors(frame_mirror, estimate_mirror + readout_mirror)
        size = _size(factors) if through else self.latent_size
        hidden = [group for group in config.without if group != "camera" or not self.spec.sight]
        unseen = tuple(channel for group in hidden for channel in self.spec.channels(group))
        network = Student(
            self.backbone(config),
            size,
            _size(readouts),
            mirrors,
            unseen,
            intervals=config.intervals,
        )
        spec = self.spec
        limbs = spec.limbs
        if limbs and config.limb_history:
            branch = LimbBranch(limbs, self.backbone(config), config.limb_history, self._symmetric)
            from_limbs = tuple(q.name in limbs.readouts for q in readouts for _ in range(q.size))
            network = network.clone(limb_branch=branch, from_limbs=from_limbs)
            spec = spec.with_limbs(limbs, unseen)
        sight = spec.sight
        if sight and "camera" not in config.without:
            mirror = Mirror.of(sight.mirror, sight.size) if self._symmetric else None
            network = network.clone(sight=SightBranch(sight.size, mirror))
            spec = spec.with_sight(sight)
        return EstimatedLatent(
            network, spec, config.history, self.latent_dim, readouts, odometer, through
        )

    def controller(self, source: LatentSource) -> Controller:
        """The policy, with its z from this source."""
        mirrors = Mirrors()
        if self.config.symmetric and self.spec.mirror_action is not None:
            action_mirror = Mirror.of(self.spec.mirror_action, self.spec.action_size)
            mirrors = Mirrors(self._input_mirror() + self._latent_mirror(), action_mirror)
        policy = Policy(self.config, self.spec.action_size, mirrors)
        return Controller(source.spec or self.spec, policy, source)

    def critic(self, extras: Sequence[Quantity]) -> MLP:
        """It sees the policy's input, the privileged values and then `extras`."""
        mirrors = Mirrors()
        if self._symmetric:
            truth_mirror = self._truth_mirror((*self.privileged, *extras))
            mirrors = Mirrors(self._input_mirror() + truth_mirror, Mirror.of_latent(1))
        return MLP(self.config.critic, 1, mirrors=mirrors)

    def initial_teacher(self, key: Array) -> Params:
        """Random weights for the encoder and the policy."""
        encoder_key, policy_key = jax.random.split(key)
        teacher = self.teacher
        privileged = jnp.zeros((1, _size(self.privileged)))
        policy_input = jnp.zeros((1, self.spec.input_size))
        latent = jnp.zeros((1, self.latent_size))
        return {
            "encoder": teacher.encoder.init(encoder_key, privileged),
            "policy": self.controller(teacher).policy.init(policy_key, policy_input, latent),
        }

    def initial_student(self, key: Array, source: EstimatedLatent) -> Params:
        """Random weights for this student's adaptation module."""
        history = self.controller(source).start(1).history
        return dict(source.network.init(key, history))

    @property
    def _symmetric(self) -> bool:
        return self.config.symmetric and self.spec.has_mirror

    def _input_mirror(self) -> Mirror:
        return Mirror.of(self.spec.mirror_input, self.spec.input_size)

    def _latent_mirror(self) -> Mirror:
        return Mirror.of_latent(self.latent_dim) + self._truth_mirror(self.told)

    def _truth_mirror(self, quantities: Sequence[Quantity]) -> Mirror:
        return Mirror.of_truth(self.spec.mirror_truth, [(q.name, q.size) for q in quantities])


def _size(quantities: Sequence[Quantity]) -> int:
    return sum(quantity.size for quantity in quantities)
