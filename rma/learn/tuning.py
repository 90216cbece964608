"""A-RMA's third phase: PPO goes on with the policy alone, under the frozen student's estimate."""

from dataclasses import replace

from jax import Array
from jax.typing import ArrayLike

from envs.tasks.environment import Environment, Metrics
from rma.learn.config import PPOConfig
from rma.learn.factory import NetworkFactory
from rma.learn.joint import SharedLatent, refit_readouts
from rma.learn.networks import Params
from rma.learn.ppo import PPO, PPOState
from rma.learn.sources import EstimatedLatent

_RATE_SHARE = 0.3  # Of phase 1's highest learning rate, which would undo the end of that phase.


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
        config = replace(
            config,
            curriculum_steps=0,
            privileged_lag=0,
            privileged_noise=0,
            max_learning_rate=_RATE_SHARE * config.max_learning_rate,
            adam_rate=_RATE_SHARE * config.adam_rate if config.adam_rate else None,
        )
        student_drives_all = SharedLatent(factory.teacher, student, every=1)
        self._ppo = PPO(environment, factory, student_drives_all, config)
        self._student = student
        self._distilled = distilled
        self._with_readouts = with_readouts
        self.steps_per_update = self._ppo.steps_per_update

    def init(self, key: Array, critic: Params) -> PPOState:
        """Start from the distilled weights and phase 1's `critic`."""
        return self._ppo.init(key, self._distilled | critic)

    def critic(self, state: PPOState) -> Params:
        """The critic and its normaliser, under the names that phase 1's weights have for them."""
        return {"critic": state.train.critic, "critic_statistics": state.train.statistics}

    def update(self, state: PPOState, progress: ArrayLike) -> tuple[PPOState, Metrics]:
        """One update of PPO. `progress` is the share of tuning done."""
        return self._ppo.update(state, progress)

    def weights(self, state: PPOState) -> Params:
        """The student with its tuned policy. The teacher's is kept as `untuned_policy`."""
        weights = self._distilled | {
            "policy": state.train.actor["policy"],
            "untuned_policy": self._distilled["policy"],
        }
        environments = self._ppo.config.environments
        refitted = refit_readouts(
            self._with_readouts, self._ppo.factory, self._student, weights, state.key, environments
        )
        # The limbs' read-outs hold for any gait, and a refit to this one would undo that.
        layers = self._distilled["student"]["params"]
        of_limbs = {name: layer for name, layer in layers.items() if name.startswith("limb_")}
        return refitted | {"student": {"params": refitted["student"]["params"] | of_limbs}}
