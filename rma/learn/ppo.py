"""Phase 1: PPO trains the policy and its source of z together, against a privileged critic.

The class reads in the order in which an update runs: collect a rollout, estimate the advantages,
descend the losses on minibatches, and adapt the learning rate. Its formulas follow it.
"""

import contextlib
import io
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import Array
from jax.typing import ArrayLike

from envs.tasks.environment import Environment, Metrics, Signals
from envs.tasks.quantities import Quantity, pack
from rma.learn.belief import Belief
from rma.learn.config import PPOConfig
from rma.learn.factory import NetworkFactory
from rma.learn.networks import Params
from rma.learn.optimiser import Optimiser
from rma.learn.rollout import Rollouts, RolloutState, Situation, Transition
from rma.learn.sources import TrainableSource

with contextlib.redirect_stdout(io.StringIO()):  # brax prints that Warp is not installed.
    from brax.training.acme import running_statistics
    from brax.training.acme.running_statistics import RunningStatisticsState as Statistics

_DRAWS_FOR_MEAN_LATENT = 8192
_MOMENTUM = 0.95  # A policy gradient is mostly noise, so it is averaged over longer than usual.


class TrainState(NamedTuple):
    actor: Params
    """The policy, and the networks behind its z."""
    critic: Params
    actor_optimiser: optax.OptState
    critic_optimiser: optax.OptState
    learning_rate: Array
    """The actor's. The critic's is fixed."""
    statistics: Statistics
    """The running normaliser of the critic's extra inputs. The actor's scales are fixed."""


class PPOState(NamedTuple):
    train: TrainState
    rollout: RolloutState
    updates: Array
    key: Array


class CriticInput(NamedTuple):
    policy_input: Array
    privileged: Array
    extras: Array
    """All of the truth that the encoder does not see, normalised."""


class Batch(NamedTuple):
    """The leading axes are (steps, environments) for a rollout, and (samples,) for a minibatch."""

    inputs: CriticInput
    source_input: Any
    action: Array
    old_moments: tuple[Array, Array]
    """The mean and standard deviation that the action was drawn from."""
    advantage: Array
    value_target: Array
    valid: Array
    """False where the simulation diverged."""


class PPO:
    def __init__(
        self,
        environment: Environment,
        factory: NetworkFactory,
        source: TrainableSource,
        config: PPOConfig,
    ) -> None:
        self.environment = environment
        self.factory = factory
        self.source = source
        self.config = config
        self.controller = factory.controller(source)
        self.steps_per_update = config.environments * config.rollout_steps
        belief = Belief.of(factory.privileged, config, factory.spec)
        self._rollouts = Rollouts(
            environment,
            self.controller,
            explore=True,
            retry_share=config.retry_share,
            belief=belief,
        )
        self._extras = unprivileged_truth(environment, factory)
        self._critic = factory.critic(self._extras)
        self._optimiser = Optimiser(config.max_gradient_norm, _MOMENTUM, bool(config.adam_rate))
        # These are compiled apart, so that the benchmark can time each.
        self.collect = jax.jit(self._collect)
        self.learn = jax.jit(self._learn)

    def init(self, key: Array, initial_weights: Params | None = None) -> PPOState:
        """Any `initial_weights`, named as in `weights`, take the place of random ones."""
        config = self.config
        given = initial_weights or {}
        key, start_key, actor_key, critic_key = jax.random.split(key, 4)
        difficulty = curriculum_difficulty(0, config)
        rollout_state = self._rollouts.start(start_key, config.environments, difficulty)

        actor = self.factory.initial_teacher(actor_key)
        actor |= {name: given[name] for name in (*actor, "student") if name in given}

        situation = rollout_state.situation
        extras = self._critic_extras(situation.observation.truth)
        statistics = running_statistics.init_state(extras[0])
        inputs = jnp.concatenate(self._critic_input(situation, statistics), axis=-1)
        critic = given.get("critic", dict(self._critic.init(critic_key, inputs)))

        train = TrainState(
            actor=actor,
            critic=critic,
            actor_optimiser=self._optimiser.init(self._trainable(actor)),
            critic_optimiser=self._optimiser.init(critic),
            learning_rate=jnp.float32(config.adam_rate or config.max_learning_rate / 3),
            statistics=given.get("critic_statistics", statistics),
        )
        return PPOState(train, rollout_state, updates=jnp.int32(0), key=key)

    def update(self, state: PPOState, progress: ArrayLike) -> tuple[PPOState, Metrics]:
        """Collect one rollout and learn from it. `progress` is the share of training done."""
        state, rollout, learn_key, task_metrics = self.collect(state)
        train, ppo_metrics = self.learn(state.train, rollout, learn_key, progress)
        return state._replace(train=train), task_metrics | ppo_metrics

    def _collect(self, state: PPOState) -> tuple[PPOState, Transition, Array, Metrics]:
        """Returns the new state, a rollout of (steps, environments), a key and the metrics."""

        def keep(step: Transition) -> Transition:
            history, told = step.source_input
            latent = step.control.estimates.latent
            return step._replace(source_input=self.source.inputs(history, told, latent))

        key, rollout_key, learn_key = jax.random.split(state.key, 3)
        steps_so_far = state.updates * float(self.steps_per_update)
        difficulty = curriculum_difficulty(steps_so_far, self.config)
        step_keys = jax.random.split(rollout_key, self.config.rollout_steps)
        rollout_state, rollout, metrics = self._rollouts.run(
            state.train.actor, state.rollout, step_keys, difficulty, keep
        )
        state = PPOState(state.train, rollout_state, state.updates + 1, key)
        return state, rollout, learn_key, metrics | {"task/difficulty": difficulty}

    def _learn(
        self, train: TrainState, rollout: Transition, key: Array, progress: ArrayLike
    ) -> tuple[TrainState, Metrics]:
        config = self.config

        # Advantages and value targets.
        inputs = self._critic_input(rollout.before, train.statistics)
        value = self._value(train.critic, inputs)
        next_value = self._value(train.critic, self._critic_input(rollout.after, train.statistics))
        reward = config.reward_scale * rollout.reward
        advantage = advantages(
            reward, value, next_value, rollout.terminated, rollout.done, rollout.diverged, config
        )
        value_target = value + advantage
        batch = Batch(
            inputs=inputs,
            source_input=rollout.source_input,
            action=rollout.control.action,
            old_moments=(rollout.control.mean, rollout.control.std),
            advantage=(advantage - advantage.mean()) / (advantage.std() + 1e-8),
            value_target=value_target,
            valid=~rollout.diverged,
        )
        explained_variance = 1 - advantage.var() / (value_target.var() + 1e-12)

        # Epochs of minibatch updates.
        def minibatch_update(train: TrainState, steps: Array) -> tuple[TrainState, Metrics]:
            minibatch = jax.tree.map(lambda x: _take_steps(x, steps), batch)
            return self._gradient_step(train, minibatch)

        train, per_minibatch = jax.lax.scan(minibatch_update, train, _minibatch_steps(key, config))
        metrics = {name: values.mean() for name, values in per_minibatch.items()}
        metrics["ratio_error"] = per_minibatch["ratio_error"][0]  # Zero before the first step.
        metrics["explained_variance"] = explained_variance
        metrics["learning_rate"] = train.learning_rate
        metrics["skipped_steps"] = Optimiser.skipped_steps(train.actor_optimiser)
        metrics["skipped_steps"] += Optimiser.skipped_steps(train.critic_optimiser)

        # The normaliser moves only now, so that the critic learnt on the inputs it was judged on.
        extras = self._critic_extras(rollout.before.observation.truth)
        statistics = running_statistics.update(train.statistics, extras, std_min_value=1e-3)
        learning_rate = adapt_learning_rate(train.learning_rate, metrics["kl"], progress, config)
        train = train._replace(statistics=statistics, learning_rate=learning_rate)
        return train, {f"ppo/{name}": value for name, value in metrics.items()}

    def _gradient_step(self, train: TrainState, minibatch: Batch) -> tuple[TrainState, Metrics]:
        actor = self._trainable(train.actor)
        gradients, metrics = jax.grad(self._actor_loss, has_aux=True)(actor, minibatch)
        actor, actor_optimiser = self._optimiser.step(
            actor, train.actor_optimiser, gradients, train.learning_rate
        )

        value_loss, gradients = jax.value_and_grad(self._critic_loss)(train.critic, minibatch)
        critic_rate = self.config.adam_rate or self.config.critic_learning_rate
        critic, critic_optimiser = self._optimiser.step(
            train.critic, train.critic_optimiser, gradients, critic_rate
        )

        train = train._replace(
            actor=train.actor | actor,
            critic=critic,
            actor_optimiser=actor_optimiser,
            critic_optimiser=critic_optimiser,
        )
        return train, metrics | {"value_loss": value_loss}

    def _actor_loss(self, actor: Params, minibatch: Batch) -> tuple[Array, Metrics]:
        config = self.config
        # z is computed again, so that the gradient reaches the network that made it.
        latent = self.source.forward(actor, minibatch.source_input)
        mean, std = self.controller.action_moments(actor, minibatch.inputs.policy_input, latent)
        new = self.controller.distribution.create_dist((mean, std))
        old = self.controller.distribution.create_dist(minibatch.old_moments)

        log_ratio = new.log_prob(minibatch.action) - old.log_prob(minibatch.action)
        ratio = jnp.exp(jnp.sum(log_ratio, axis=-1))
        surrogate = clipped_surrogate(ratio, minibatch.advantage, config.clip)
        policy_loss = -jnp.where(minibatch.valid, surrogate, 0).mean()
        entropy = new.entropy().sum(axis=-1).mean()
        loss = policy_loss - config.entropy * entropy
        return loss, {
            "policy_loss": policy_loss,
            "entropy": entropy,
            "action_std": std.mean(),
            "kl": new.kl_divergence(old).mean(),
            "clip_fraction": jnp.mean(jnp.abs(ratio - 1) > config.clip),
            "ratio_error": jnp.abs(ratio - 1).max(),
        }

    def _critic_loss(self, critic: Params, minibatch: Batch) -> Array:
        error = self._value(critic, minibatch.inputs) - minibatch.value_target
        return jnp.mean(jnp.where(minibatch.valid, error, 0) ** 2)

    def actor(self, state: PPOState) -> Params:
        """What a snapshot keeps: the policy and the networks behind its z."""
        return state.train.actor

    def weights(self, state: PPOState) -> Params:
        """What outlives training: the networks, and the mean z that no-adapt holds."""
        train = state.train
        episodes = self.environment.reset(state.key, _DRAWS_FOR_MEAN_LATENT, 1.0)
        latents = self.factory.teacher.latent(train.actor, episodes.observation.truth)
        return train.actor | {
            "latent_mean": latents.mean(axis=0),
            "critic": train.critic,
            "critic_statistics": train.statistics,
        }

    def _trainable(self, actor: Params) -> Params:
        return {name: actor[name] for name in ("policy", self.source.trained)}

    def _value(self, critic: Params, inputs: CriticInput) -> Array:
        value = self._critic.apply(critic, jnp.concatenate(inputs, axis=-1))
        return jnp.asarray(value)[..., 0]

    def _critic_input(self, situation: Situation, statistics: Statistics) -> CriticInput:
        truth = situation.observation.truth
        return CriticInput(
            policy_input=situation.policy_input(self.factory.spec),
            privileged=pack(self.factory.privileged, truth),
            extras=running_statistics.normalize(self._critic_extras(truth), statistics, 5.0),
        )

    def _critic_extras(self, truth: Signals) -> Array:
        empty = next(iter(truth.values()))[..., :0]  # A task may have no extras.
        return jnp.concatenate([empty, *(truth[q.name] for q in self._extras)], axis=-1)


def curriculum_difficulty(steps: ArrayLike, config: PPOConfig) -> Array:
    """It rises to 1, slowly at first, as the robot must walk before it can cope."""
    if config.curriculum_steps == 0:
        return jnp.ones(())
    progress = jnp.asarray(steps) / config.curriculum_steps
    if config.linear_curriculum:
        return jnp.minimum(progress, 1)
    return jnp.minimum(0.1 + 0.9 * progress**2, 1)


def advantages(
    reward: Array,
    value: Array,
    next_value: Array,
    terminated: Array,
    done: Array,
    diverged: Array,
    config: PPOConfig,
) -> Array:
    """Generalised advantage estimates (GAE). Every array is (steps, environments).

    A fall is followed by nothing, and a time-out bootstraps from its last observation. A step
    that diverged has no advantage, and no advantage crosses the end of an episode.
    """
    td_error = reward + config.discount * jnp.where(terminated, 0, next_value) - value
    td_error = jnp.where(diverged, 0, td_error)

    def accumulate(following: Array, step: tuple[Array, Array]) -> tuple[Array, Array]:
        td_error, done = step
        advantage = td_error + config.discount * config.gae_lambda * jnp.where(done, 0, following)
        return advantage, advantage

    _, advantage = jax.lax.scan(
        accumulate, jnp.zeros_like(value[0]), (td_error, done), reverse=True
    )
    return advantage


def clipped_surrogate(ratio: Array, advantage: Array, clip: float) -> Array:
    """PPO's objective for each sample, to be maximised."""
    return jnp.minimum(ratio * advantage, jnp.clip(ratio, 1 - clip, 1 + clip) * advantage)


def adapt_learning_rate(rate: Array, kl: Array, progress: ArrayLike, config: PPOConfig) -> Array:
    """Keep the KL divergence near `target_kl`, under a cap that falls in the second half."""
    if config.adam_rate:
        return rate
    rate = jnp.where(kl > 2 * config.target_kl, rate / 1.5, rate)
    rate = jnp.where(kl < config.target_kl / 2, rate * 1.1, rate)
    caps = jnp.array([config.max_learning_rate, config.final_learning_rate])
    cap = jnp.interp(progress, jnp.array([0.5, 1.0]), caps)
    return jnp.clip(rate, 1e-5, cap)


def _minibatch_steps(key: Array, config: PPOConfig) -> Array:
    """Indices of steps, as (epochs * minibatches, steps in a minibatch, environments).

    Each minibatch takes a few steps of every environment, so no sample leaves its device.
    """
    shape = (config.epochs, config.rollout_steps, config.environments)
    shuffled = jax.random.uniform(key, shape).argsort(axis=1)
    return shuffled.reshape(config.epochs * config.minibatch_count, -1, config.environments)


def _take_steps(array: Array, steps: Array) -> Array:
    """From (steps, environments, ...) to (samples, ...), with each environment's own `steps`."""
    taken = jax.vmap(lambda column, rows: column[rows], in_axes=1)(array, steps)
    return taken.reshape(steps.size, *array.shape[2:])


def unprivileged_truth(environment: Environment, factory: NetworkFactory) -> list[Quantity]:
    """The critic's extra inputs, in the order in which it sees them."""
    start = jax.eval_shape(lambda: environment.reset(jax.random.PRNGKey(0), 1, 1.0))
    truth = start.observation.truth
    privileged = {quantity.name for quantity in factory.privileged}
    return [Quantity(name, truth[name].shape[1]) for name in sorted(truth.keys() - privileged)]
