"""One phase for both: each rollout trains the policy by PPO, and the student by regression."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from envs.tasks.environment import Metrics
from rma.learn.distil import refit_readouts
from rma.learn.networks import Params
from rma.learn.ppo import PPO, PPOState
from rma.learn.regression import Regression, RegressionState


class JointState(NamedTuple):
    ppo: PPOState
    regression: RegressionState


class JointTraining:
    def __init__(self, ppo: PPO, regression: Regression) -> None:
        self._ppo, self._regression = ppo, regression
        self.steps_per_update = ppo.steps_per_update
        self._remembered = jax.jit(jax.vmap(regression.remembered))

    def init(self, key: Array, given: Params | None = None) -> JointState:
        (ppo_key, student_key), config = jax.random.split(key), self._ppo.config
        student = self._ppo.factory.initial_student(student_key, self._regression.source)
        return JointState(
            self._ppo.init(ppo_key, {"student": student} | (given or {})),
            self._regression.init(student, config.environments, config.rollout_steps),
        )

    def update(self, state: JointState, progress: ArrayLike) -> tuple[JointState, Metrics]:
        ppo, rollout, key, task_metrics = self._ppo.collect(state.ppo)
        learned, ppo_metrics = self._ppo.learn(ppo.train, rollout, key, progress)
        steps, key = self._remembered(rollout), jax.random.fold_in(key, 1)
        student, regression, metrics = self._regression.learn(
            learned.actor, state.regression, steps, key, progress
        )
        learned = learned._replace(actor=learned.actor | {"student": student})
        state = JointState(ppo._replace(train=learned), regression)
        return state, task_metrics | ppo_metrics | metrics

    def actor(self, state: JointState) -> Params:
        return self._ppo.actor(state.ppo)

    def weights(self, state: JointState) -> Params:
        weights = self._ppo.weights(state.ppo)
        if self._ppo.controller.source is self._regression.source:  # No teacher gives a mean z.
            history = state.ppo.rollout.controller.history
            latent = self._regression.source(weights, history, {}).latent
            weights["latent_mean"] = jnp.mean(latent, axis=0)
        ppo, source, key = self._ppo, self._regression.source, state.ppo.key
        robots = ppo.config.environments
        return refit_readouts(ppo.environment, ppo.factory, source, weights, key, robots)
