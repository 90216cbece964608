"""One phase for both: each rollout trains the policy by PPO, and the student by regression."""

from dataclasses import dataclass
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from envs.tasks.environment import Environment, Metrics, Signals
from envs.tasks.spec import Spec
from rma.learn.config import DistilConfig
from rma.learn.distil import Distillation, Objective, Regression, RegressionState
from rma.learn.factory import NetworkFactory
from rma.learn.networks import Params
from rma.learn.ppo import PPO, PPOState
from rma.learn.sources import EstimatedLatent, Estimates, TrueLatent

_REFIT_UPDATES = 32


@dataclass(frozen=True)
class SharedLatent:
    """The student drives one robot in `every`, and the teacher drives the rest.

    The policy learns to live with the student's mistakes. No gradient reaches the student.
    """

    teacher: TrueLatent
    student: EstimatedLatent
    every: int
    trained = "encoder"

    @property
    def history_length(self) -> int:
        return self.student.history_length

    @property
    def spec(self) -> Spec:
        return self.student.spec

    def __call__(self, params: Params, history: Array, truth: Signals) -> Estimates:
        latent = self.teacher.latent(params, truth)
        if self.spec.memory:  # Every robot's map moves by the student's read-outs, whoever drives.
            estimate, readouts, _ = self.student(params, history, {})
            return Estimates(latent.at[:: self.every].set(estimate[:: self.every]), readouts)
        estimate = self.student(params, history[:: self.every], {}).latent
        return Estimates(latent.at[:: self.every].set(estimate), {})

    def inputs(self, history: Array, truth: Signals, latent: Array) -> tuple[Array, Array, Array]:
        student_drives = jnp.arange(len(latent)) % self.every == 0
        return self.teacher.packed(truth), latent, student_drives

    def forward(self, params: Params, inputs: tuple[Array, Array, Array]) -> Array:
        packed, latent, student_drives = inputs
        return jnp.where(student_drives[..., None], latent, self.teacher.forward(params, packed))


class JointState(NamedTuple):
    ppo: PPOState
    regression: RegressionState


class JointTraining:
    def __init__(self, ppo: PPO, regression: Regression) -> None:
        self.steps_per_update = ppo.steps_per_update
        self._ppo = ppo
        self._regression = regression
        self._to_store = jax.jit(jax.vmap(regression.to_store))

    def init(self, key: Array, initial_weights: Params | None = None) -> JointState:
        """Any `initial_weights`, named as in `weights`, take the place of random ones."""
        config = self._ppo.config
        ppo_key, student_key = jax.random.split(key)
        student = self._ppo.factory.initial_student(student_key, self._regression.source)
        params = {"student": student} | (initial_weights or {})
        return JointState(
            ppo=self._ppo.init(ppo_key, params),
            regression=self._regression.init(params, config.environments, config.rollout_steps),
        )

    def update(self, state: JointState, progress: ArrayLike) -> tuple[JointState, Metrics]:
        """Collect one rollout and learn from it twice. `progress` is the share of training done."""
        ppo_state, rollout, key, task_metrics = self._ppo.collect(state.ppo)
        train, ppo_metrics = self._ppo.learn(ppo_state.train, rollout, key, progress)

        regression = self._regression.store(state.regression, self._to_store(rollout))
        regression_key = jax.random.fold_in(key, 1)
        trained, regression, regression_metrics = self._regression.learn(
            train.actor, regression, regression_key, progress
        )
        train = train._replace(actor=train.actor | trained)
        state = JointState(ppo_state._replace(train=train), regression)
        return state, task_metrics | ppo_metrics | regression_metrics

    def actor(self, state: JointState) -> Params:
        """What a snapshot keeps: the policy, the encoder and the student."""
        return self._ppo.actor(state.ppo)

    def weights(self, state: JointState) -> Params:
        """What both phases of a method of two would leave."""
        ppo = self._ppo
        student = self._regression.source
        weights = ppo.weights(state.ppo)
        if ppo.source is student:  # There is no teacher to give a mean z.
            history = state.ppo.rollout.controller.history
            weights["latent_mean"] = jnp.mean(student(weights, history, {}).latent, axis=0)
        return refit_readouts(
            ppo.environment, ppo.factory, student, weights, state.ppo.key, ppo.config.environments
        )


def refit_readouts(
    environment: Environment,
    factory: NetworkFactory,
    student: EstimatedLatent,
    params: Params,
    key: Array,
    environments: int,
) -> Params:
    """Fit the read-outs' last layer and the OOD score to the gait that PPO has left.

    PPO's own rollouts have noise and retried falls in them. Neither z nor the actions change,
    except through the map of a student with a camera, which moves by the velocity's read-out.
    """
    environments = min(environments, DistilConfig.environments)
    config = DistilConfig(
        environments=environments,
        memory_steps=_REFIT_UPDATES * DistilConfig.rollout_steps,
        batch_size=2 * environments,
        gradient_steps=max(environments // 16, 1),
        learning_rate=4e-3,
    )
    probe = Distillation(environment, factory, student, config, Objective(latent_loss=None))
    progress = jnp.arange(_REFIT_UPDATES) / _REFIT_UPDATES
    state, _ = jax.lax.scan(probe.update_in_turn, probe.init(key, params), progress)
    return probe.weights(state)
