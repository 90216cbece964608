"""Phase 2: the student learns z and the read-outs from history, with the teacher frozen.

Its own estimate drives the rollouts, so it learns on the states that its mistakes lead to.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from envs.tasks.environment import Environment, Metrics
from rma.learn.config import DistilConfig
from rma.learn.dataset import Dataset
from rma.learn.factory import NetworkFactory
from rma.learn.networks import Params
from rma.learn.regression import LatentLoss, Regression, RegressionState, Steps, squared_error
from rma.learn.rollout import Rollouts, RolloutState
from rma.learn.sources import EstimatedLatent

_REFIT_UPDATES = 32


class DistilState(NamedTuple):
    params: Params
    """The teacher's, and the student."""
    regression: RegressionState
    rollout: RolloutState
    key: Array


class Distillation:
    def __init__(
        self,
        environment: Environment,
        factory: NetworkFactory,
        source: EstimatedLatent,
        config: DistilConfig,
        latent_loss: LatentLoss | None = squared_error,
    ) -> None:
        self.student, self.config = factory.controller(source), config
        self.regression = Regression(factory, source, config, latent_loss)
        self.steps_per_update = config.environments * config.rollout_steps
        self._factory = factory
        self._rollouts = Rollouts(environment, self.student, explore=False)
        self._collect = jax.jit(self.collect)

    def init(self, key: Array, given: Params) -> DistilState:
        """`given` holds the teacher, and the student if it is not to start from nothing."""
        (key, start_key, network_key), config = jax.random.split(key, 3), self.config
        actors = self._rollouts.start(start_key, config.environments, 1.0)
        fresh = self._factory.initial_student(network_key, self.regression.source)
        regression = self.regression.init(fresh, config.environments, config.rollout_steps)
        return DistilState({"student": fresh} | given, regression, actors, key)

    def update(
        self, state: DistilState, progress: ArrayLike, lessons: dict[int, Dataset] | None = None
    ) -> tuple[DistilState, Metrics]:
        """One rollout and the learning after it. `progress` is the share of training done."""
        key, learn_key, actors, steps, task_metrics = self._collect(
            state.params, state.rollout, state.key
        )
        student, regression, metrics = self.regression.learn(
            state.params, state.regression, steps, learn_key, progress, lessons
        )
        params = state.params | {"student": student}
        return DistilState(params, regression, actors, key), task_metrics | metrics

    def weights(self, state: DistilState) -> Params:
        """The student, what is familiar to it, and the teacher whose policy it drives."""
        familiar = self.regression.familiar(state.regression.replay_buffer, state.key)
        return state.params | {"familiar": familiar}

    def collect(
        self, params: Params, actors: RolloutState, key: Array
    ) -> tuple[Array, Array, RolloutState, Steps, Metrics]:
        keys = jax.random.split(key, self.config.rollout_steps + 2)
        keep = self.regression.remembered
        return keys[0], keys[1], *self._rollouts.run(params, actors, keys[2:], 1.0, keep)


def refit_readouts(
    environment: Environment,
    factory: NetworkFactory,
    source: EstimatedLatent,
    params: Params,
    key: Array,
    robots: int,
) -> Params:
    """Fit the read-outs' last layer, and what is familiar, to the gait that PPO has left.

    PPO's own rollouts have noise and retried falls in them. Neither z nor the actions change.
    """
    robots = min(robots, DistilConfig.environments)
    config = DistilConfig(
        environments=robots,
        memory_steps=_REFIT_UPDATES * DistilConfig.rollout_steps,
        batch_size=2 * robots,
        gradient_steps=max(robots // 16, 1),
        learning_rate=4e-3,
    )
    probe = Distillation(environment, factory, source, config, latent_loss=None)
    progress = jnp.arange(_REFIT_UPDATES) / _REFIT_UPDATES
    return probe.weights(jax.lax.scan(probe.update, probe.init(key, params), progress)[0])
