"""The ways to train a student. A method is a few choices, from which it builds the learners."""

from collections.abc import Callable
from dataclasses import dataclass

import flax.linen as nn

from envs.tasks.environment import Environment
from rma.learn.adaptation_module import Convolutions
from rma.learn.config import DistilConfig, PPOConfig, RegressionConfig, StudentNetwork
from rma.learn.distil import (
    Distillation,
    LatentLoss,
    Objective,
    Regression,
    StudentLoss,
    squared_error,
)
from rma.learn.factory import NetworkFactory
from rma.learn.joint import JointTraining, SharedLatent
from rma.learn.ppo import PPO
from rma.learn.replay_buffer import Dataset
from rma.learn.sources import EstimatedLatent, TrainableSource


@dataclass(frozen=True, kw_only=True)
class Method:
    """The defaults are RMA as published: a teacher by PPO, and then a student by regression."""

    backbone: Callable[[StudentNetwork], nn.Module] = Convolutions
    """Builds the adaptation module, which maps (..., steps, channels) to (..., features)."""
    latent_loss: LatentLoss | None = squared_error
    """From the estimated and the true z, each (batch, size), to a number. With None there is no
    teacher, and PPO trains the adaptation module together with the policy."""
    student_loss: StudentLoss | None = None
    """From the student's and the teacher's `Prediction`, each with a `latent` and an `action`, to
    a number. It is minimised in place of `latent_loss`, which is then only logged."""
    trains_policy: bool = False
    """`student_loss` also trains a policy of the student's own, which starts as the teacher's."""
    told: tuple[str, ...] = ()
    """Given to the policy beside z: the truth under the teacher, and the student's estimate."""
    encodes: bool = True
    """With False there is no z, and the policy is told all the privileged values as they are."""
    student_drives_one_in: int | None = None
    """Set it to train in one phase, in which the student drives one robot in so many."""
    tuning_share: float = 0.0
    """The share of the student's steps that go to a last phase of PPO, with z frozen."""

    def __post_init__(self) -> None:
        if not 0 <= self.tuning_share < 1 or (self.tuning_share and self.one_phase):
            raise ValueError("tuning_share must be in [0, 1), and 0 for a method of one phase")
        if self.student_drives_one_in is not None and self.student_drives_one_in < 2:
            raise ValueError("student_drives_one_in must be 2 or more, so that the teacher drives")
        if self.student_loss and not self.has_teacher:
            raise ValueError("student_loss needs a teacher, so latent_loss must not be None")
        if self.trains_policy and not self.student_loss:
            raise ValueError("trains_policy needs a student_loss that depends on the action")
        if self.trains_policy and (self.one_phase or self.tuning_share):
            raise ValueError(
                "trains_policy cannot go with student_drives_one_in or tuning_share, "
                "under which PPO trains the student's policy"
            )

    @property
    def has_teacher(self) -> bool:
        return self.latent_loss is not None

    @property
    def one_phase(self) -> bool:
        """The student is trained in phase 1, together with the policy."""
        return self.student_drives_one_in is not None or not self.has_teacher

    @property
    def changes_policy(self) -> bool:
        """The student has a policy of its own, and keeps the teacher's as `untuned_policy`."""
        return self.trains_policy or self.tuning_share > 0

    def first_phase(
        self,
        environment: Environment,
        factory: NetworkFactory,
        ppo: PPOConfig,
        student: EstimatedLatent,
        regression: RegressionConfig,
    ) -> PPO | JointTraining:
        """The learner of `rma teacher`. Only a method of one phase uses the last two arguments."""
        if not self.one_phase:
            return PPO(environment, factory, factory.teacher, ppo)
        source: TrainableSource = student
        if self.has_teacher and self.student_drives_one_in:
            source = SharedLatent(factory.teacher, student, self.student_drives_one_in)
        return JointTraining(
            PPO(environment, factory, source, ppo),
            Regression(factory, student, regression, self._objective),
        )

    def second_phase(
        self,
        environment: Environment,
        factory: NetworkFactory,
        student: EstimatedLatent,
        config: DistilConfig,
        other_gaits: Dataset | None = None,
    ) -> Distillation:
        """The learner of `rma student`."""
        return Distillation(environment, factory, student, config, self._objective, other_gaits)

    @property
    def _objective(self) -> Objective:
        return Objective(self.latent_loss, self.student_loss, self.trains_policy)


METHODS = {
    "rma": Method(),
    "a-rma": Method(tuning_share=0.5),
    "concurrent": Method(student_drives_one_in=2),
    "velocity": Method(told=("velocity",)),
    "no-encoder": Method(encodes=False),
    "robust-history": Method(latent_loss=None),
}
