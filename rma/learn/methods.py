"""The ways to train a student. Each is a few choices, which the same learners carry out."""

from collections.abc import Callable
from dataclasses import dataclass

import flax.linen as nn

from envs.tasks.environment import Environment
from rma.learn.config import DistilConfig, PPOConfig, RegressionConfig, StudentNetwork
from rma.learn.distil import Distillation
from rma.learn.factory import NetworkFactory
from rma.learn.joint import JointTraining
from rma.learn.networks import Convolutions
from rma.learn.ppo import PPO
from rma.learn.regression import LatentLoss, Regression, squared_error
from rma.learn.sources import EstimatedLatent, SharedLatent


@dataclass(frozen=True, kw_only=True)
class Method:
    """The defaults are RMA as published: a teacher by PPO, and then a student by regression."""

    backbone: Callable[[StudentNetwork], nn.Module] = Convolutions
    """The student's network, from (..., steps, channels) to (..., features)."""
    latent_loss: LatentLoss | None = squared_error
    """With None there is no teacher, and PPO trains the student's network with the policy."""
    told: tuple[str, ...] = ()
    """Given to the policy beside z: the truth under the teacher, and the student's estimate."""
    encodes: bool = True
    """With False there is no z: the policy is told all the privileged values as they are."""
    student_drives_one_in: int | None = None
    """Set it to train in one phase, in which the student drives one robot in so many."""
    tuning_share: float = 0.0
    """Of the student's steps, those of a last phase: PPO under the frozen student."""

    def __post_init__(self) -> None:
        if not 0 <= self.tuning_share < 1 or (self.tuning_share and self.one_phase):
            raise ValueError("tuning_share must be in [0, 1), and 0 for a method of one phase")
        if self.student_drives_one_in is not None and self.student_drives_one_in < 2:
            raise ValueError("student_drives_one_in must be 2 or more, so that the teacher drives")

    @property
    def has_teacher(self) -> bool:
        return self.latent_loss is not None

    @property
    def one_phase(self) -> bool:
        return self.student_drives_one_in is not None or not self.has_teacher

    @property
    def changes_policy(self) -> bool:
        """The student has a policy of its own, and keeps the teacher's as `untuned_policy`."""
        return self.tuning_share > 0

    def first_phase(
        self,
        environment: Environment,
        factory: NetworkFactory,
        ppo: PPOConfig,
        student: EstimatedLatent,
        regression: RegressionConfig,
    ) -> PPO | JointTraining:
        if not self.one_phase:
            return PPO(environment, factory, factory.teacher, ppo)
        shared = SharedLatent(factory.teacher, student, self.student_drives_one_in or 1)
        return JointTraining(
            PPO(environment, factory, shared if self.has_teacher else student, ppo),
            Regression(factory, student, regression, self.latent_loss),
        )

    def second_phase(
        self,
        environment: Environment,
        factory: NetworkFactory,
        student: EstimatedLatent,
        config: DistilConfig,
    ) -> Distillation:
        return Distillation(environment, factory, student, config, self.latent_loss)


METHODS = {
    "rma": Method(),
    "a-rma": Method(tuning_share=0.5),
    "concurrent": Method(student_drives_one_in=2),
    "velocity": Method(told=("velocity",)),
    "no-encoder": Method(encodes=False),
    "robust-history": Method(latent_loss=None),
}
