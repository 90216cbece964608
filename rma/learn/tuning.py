"""A-RMA's tuning: PPO goes on with the policy alone, under the frozen student's estimate."""

from dataclasses import replace

from jax import Array
from jax.typing import ArrayLike

from envs.tasks.environment import Environment, Metrics
from rma.learn.config import PPOConfig
from rma.learn.distil import refit_readouts
from rma.learn.factory import NetworkFactory
from rma.learn.networks import Params
from rma.learn.ppo import PPO, PPOState
from rma.learn.sources import EstimatedLatent, SharedLatent

_RATE_SHARE = 0.3  # Of phase 1's highest rate, which would undo the end of that phase.


class Tuning:
    def __init__(
        self,
        environment: Environment,
        factory: NetworkFactory,
        student: EstimatedLatent,
        config: PPOConfig,
        distilled: Params,
        with_readouts: Environment,
    ) -> None:
        """`with_readouts` also has the truth of every read-out, which the critic never saw."""
        rate = _RATE_SHARE * config.max_learning_rate
        config = replace(config, curriculum_steps=0, max_learning_rate=rate)
        self._ppo = PPO(environment, factory, SharedLatent(factory.teacher, student, 1), config)
        self._student, self._with_readouts = student, with_readouts
        self._distilled, self.steps_per_update = distilled, self._ppo.steps_per_update

    def init(self, key: Array, critic: Params) -> PPOState:
        return self._ppo.init(key, self._distilled | critic)

    def critic(self, state: PPOState) -> Params:
        """As phase 1's weights name it."""
        return {"critic": state.train.critic, "critic_statistics": state.train.statistics}

    def update(self, state: PPOState, progress: ArrayLike) -> tuple[PPOState, Metrics]:
        return self._ppo.update(state, progress)

    def weights(self, state: PPOState) -> Params:
        tuned, untuned = state.train.actor["policy"], self._distilled["policy"]
        weights, ppo = self._distilled | {"policy": tuned, "untuned_policy": untuned}, self._ppo
        robots = ppo.config.environments
        return refit_readouts(
            self._with_readouts, ppo.factory, self._student, weights, state.key, robots
        )
