"""Phase 1: PPO trains the encoder and the policy together, against a privileged critic."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import Array
from jax.typing import ArrayLike

from rma.learn import objective
from rma.learn.config import PPOConfig
from rma.learn.controller import Controller, TrueLatent
from rma.learn.from_brax import running_statistics
from rma.learn.networks import MLP
from rma.learn.optimiser import Adam
from rma.learn.protocol import Environment, Metrics, Params, Signals
from rma.learn.quantities import pack
from rma.learn.rollout import Actors, Rollouts, Situation, Transition, situation

_DRAWS_FOR_MEAN_LATENT = 8192


class Learned(NamedTuple):
    actor: Params
    """The encoder and the policy."""
    critic: Params
    actor_optimiser: optax.OptState
    critic_optimiser: optax.OptState
    learning_rate: Array
    statistics: running_statistics.RunningStatisticsState
    """Of the truth that only the critic sees. The actor's scales are fixed."""


class PPOState(NamedTuple):
    learned: Learned
    actors: Actors
    updates: Array
    key: Array


class Sample(NamedTuple):
    policy_input: Array
    privileged: Array
    critic_input: Array
    action: Array
    log_prob: Array
    mean: Array
    std: Array
    advantage: Array
    value_target: Array
    sound: Array


class PPO:
    def __init__(self, environment: Environment, teacher: Controller, config: PPOConfig) -> None:
        if not isinstance(teacher.source, TrueLatent):
            raise TypeError("PPO trains a controller whose source is TrueLatent")
        self.environment, self.teacher, self.config = environment, teacher, config
        self.steps_per_update = config.environments * config.rollout_steps
        self._source = teacher.source
        self._rollouts = Rollouts(environment, teacher, explore=True)
        self._critic = MLP(teacher.policy.config.critic, 1)
        self._adam = Adam(config.max_gradient_norm)
        # Compiled apart: a program that calls C MuJoCo cannot be cached or sharded.
        self._collect, self._learn = jax.jit(self.collect), jax.jit(self.learn)

    def init(self, key: Array) -> PPOState:
        key, start_key, encoder_key, policy_key, critic_key = jax.random.split(key, 5)
        easiest = objective.difficulty(0, self.config)
        actors = self._rollouts.start(start_key, self.config.environments, easiest)
        now = situation(actors)
        extras = self._critic_extras(now.observation.truth)
        statistics = running_statistics.init_state(jax.tree.map(lambda x: x[0], extras))
        policy_input, privileged, critic_input = self._inputs(now, statistics)
        latent, encoder = self._source.encoder.init_with_output(encoder_key, privileged)
        policy = self.teacher.policy.init(policy_key, policy_input, latent)
        actor = {"encoder": encoder, "policy": policy}
        critic = dict(self._critic.init(critic_key, critic_input))
        rate = jnp.float32(self.config.max_learning_rate / 3)
        optimisers = self._adam.init(actor), self._adam.init(critic)
        return PPOState(
            Learned(actor, critic, *optimisers, rate, statistics), actors, jnp.int32(0), key
        )

    def update(self, state: PPOState, progress: ArrayLike) -> tuple[PPOState, Metrics]:
        """One rollout and the learning from it. `progress` is the share of training done."""
        state, rollout, learn_key, task_metrics = self._collect(state)
        learned, metrics = self._learn(state.learned, rollout, learn_key, progress)
        return state._replace(learned=learned), task_metrics | metrics

    def weights(self, state: PPOState) -> Params:
        """What outlives training: the networks, and the mean z that no-adapt holds."""
        learned = state.learned
        truth = self.environment.reset(state.key, _DRAWS_FOR_MEAN_LATENT, 1.0).observation.truth
        return learned.actor | {
            "latent_mean": self._source.latent(learned.actor, truth).mean(axis=0),
            "critic": learned.critic,
            "critic_statistics": learned.statistics,
        }

    def starting_from(self, state: PPOState, weights: Params) -> PPOState:
        actor = {name: weights[name] for name in state.learned.actor}
        learned = state.learned._replace(
            actor=actor, critic=weights["critic"], statistics=weights["critic_statistics"]
        )
        return state._replace(learned=learned)

    def collect(self, state: PPOState) -> tuple[PPOState, Transition, Array, Metrics]:
        key, rollout_key, learn_key = jax.random.split(state.key, 3)
        steps = state.updates * float(self.steps_per_update)
        difficulty = objective.difficulty(steps, self.config)
        keys = jax.random.split(rollout_key, self.config.rollout_steps)
        actors, rollout, metrics = self._rollouts.run(
            state.learned.actor, state.actors, keys, difficulty, keep=lambda step: step
        )
        state = PPOState(state.learned, actors, state.updates + 1, key)
        return state, rollout, learn_key, metrics | {"task/difficulty": difficulty}

    def learn(
        self, learned: Learned, rollout: Transition, key: Array, progress: ArrayLike
    ) -> tuple[Learned, Metrics]:
        config, count = self.config, self.steps_per_update
        samples, explained_variance = self._samples(learned, rollout)
        size = count // config.minibatches
        # Rows past `count` are mirrored. Only the rows as acted measure how far the policy moved.
        as_acted = jnp.arange(size) < (size // 2 if config.mirror else size)
        orders = jax.vmap(lambda k: jax.random.permutation(k, count))(
            jax.random.split(key, config.epochs)
        )
        minibatches = orders.reshape(-1, size) + jnp.where(as_acted, 0, count)

        def descend(learned: Learned, rows: Array) -> tuple[Learned, Metrics]:
            return self._descend(
                learned, jax.tree.map(lambda x: x[rows], samples), as_acted, progress
            )

        learned, steps = jax.lax.scan(descend, learned, minibatches)
        # Only now, so that the critic learnt on the inputs that it had been judged on.
        extras = self._critic_extras(rollout.before.observation.truth)
        statistics = running_statistics.update(learned.statistics, extras, std_min_value=1e-3)
        skipped = map(Adam.skipped_steps, (learned.actor_optimiser, learned.critic_optimiser))
        metrics = {name: values.mean() for name, values in steps.items()} | {
            "ratio_error": steps["ratio_error"][0],  # Before any step, so it should be zero.
            "explained_variance": explained_variance,
            "learning_rate": learned.learning_rate,
            "skipped_steps": jnp.asarray(sum(skipped)),
        }
        return learned._replace(statistics=statistics), {f"ppo/{k}": v for k, v in metrics.items()}

    def _samples(self, learned: Learned, rollout: Transition) -> tuple[Sample, Array]:
        """A row for every step, followed by its mirror image; and the critic's R² on them."""
        config, control, sound = self.config, rollout.control, ~rollout.diverged
        inputs = self._inputs(rollout.before, learned.statistics)
        value = self._value(learned.critic, inputs[2])
        next_value = self._value(learned.critic, self._inputs(rollout.after, learned.statistics)[2])
        reward = config.reward_scale * rollout.reward
        advantage = objective.advantages(
            reward, value, next_value, rollout.terminated, rollout.ended, rollout.diverged, config
        )
        target = value + advantage
        samples = Sample(
            *inputs,
            action=control.action,
            log_prob=self.teacher.distribution.log_prob(
                (control.mean, control.std), control.action
            ),
            mean=control.mean,
            std=control.std,
            advantage=(advantage - advantage.mean()) / (advantage.std() + 1e-8),
            value_target=target,
            sound=sound,
        )
        if config.mirror:
            # The mirror image explores with the mirrored noise about the policy's own mean there.
            # Mirroring the action instead gives wild ratios while the policy is still lopsided.
            mirrored = self._inputs(self._mirror(rollout.before), learned.statistics)
            mean, std = self._moments(learned.actor, *mirrored[:2])
            action = mean + std * self.environment.mirror_action(
                (control.action - control.mean) / control.std
            )
            log_prob = self.teacher.distribution.log_prob((mean, std), action)
            image = Sample(*mirrored, action, log_prob, mean, std, *samples[7:])
            samples = jax.tree.map(lambda a, b: jnp.concatenate([a, b]), samples, image)
        rows = jax.tree.map(lambda x: x.reshape(-1, *x.shape[2:]), samples)
        return rows, 1 - advantage.var() / (target.var() + 1e-12)

    def _descend(
        self, learned: Learned, batch: Sample, as_acted: Array, progress: ArrayLike
    ) -> tuple[Learned, Metrics]:
        actor_gradients, metrics = jax.grad(self._actor_loss, has_aux=True)(
            learned.actor, batch, as_acted
        )
        value_loss, critic_gradients = jax.value_and_grad(self._critic_loss)(learned.critic, batch)
        rate = objective.adapt_rate(learned.learning_rate, metrics["kl"], progress, self.config)
        actor, actor_optimiser = self._adam.step(
            learned.actor, learned.actor_optimiser, actor_gradients, rate
        )
        critic, critic_optimiser = self._adam.step(
            learned.critic,
            learned.critic_optimiser,
            critic_gradients,
            self.config.critic_learning_rate,
        )
        learned = Learned(
            actor, critic, actor_optimiser, critic_optimiser, rate, learned.statistics
        )
        return learned, metrics | {"value_loss": value_loss}

    def _actor_loss(self, actor: Params, batch: Sample, as_acted: Array) -> tuple[Array, Metrics]:
        distribution = self.teacher.distribution
        moments = self._moments(actor, batch.policy_input, batch.privileged)
        # A mirrored action can be all but impossible at first, and its ratio must not overflow.
        log_ratio = jnp.minimum(distribution.log_prob(moments, batch.action) - batch.log_prob, 10)
        ratio = jnp.exp(log_ratio)
        surrogate = objective.clipped_surrogate(ratio, batch.advantage, self.config.clip)
        policy_loss = -jnp.where(batch.sound, surrogate, 0).mean()
        now, then = (
            distribution.create_dist(moments),
            distribution.create_dist((batch.mean, batch.std)),
        )
        entropy = now.entropy().sum(axis=-1).mean()
        return policy_loss - self.config.entropy * entropy, {
            "policy_loss": policy_loss,
            "entropy": entropy,
            "action_std": moments[1].mean(),
            "kl": now.kl_divergence(then).mean(where=as_acted),
            "clip_fraction": jnp.mean(jnp.abs(ratio - 1) > self.config.clip, where=as_acted),
            "ratio_error": jnp.max(jnp.abs(ratio - 1), where=as_acted, initial=0),
        }

    def _moments(
        self, actor: Params, policy_input: Array, privileged: Array
    ) -> tuple[Array, Array]:
        latent = jnp.asarray(self._source.encoder.apply(actor["encoder"], privileged))
        return self.teacher.action_moments(actor, policy_input, latent)

    def _critic_loss(self, critic: Params, batch: Sample) -> Array:
        error = self._value(critic, batch.critic_input) - batch.value_target
        return jnp.mean(jnp.where(batch.sound, error, 0) ** 2)

    def _value(self, critic: Params, critic_input: Array) -> Array:
        return jnp.asarray(self._critic.apply(critic, critic_input))[..., 0]

    def _inputs(
        self, now: Situation, statistics: running_statistics.RunningStatisticsState
    ) -> tuple[Array, Array, Array]:
        """For the policy, the encoder and the critic."""
        seen = now.observation
        policy_input = self.teacher.embodiment.policy_input(
            seen.sensors, seen.command, now.previous_action, now.phase
        )
        privileged = pack(self._source.privileged, seen.truth)
        extras = running_statistics.normalize(self._critic_extras(seen.truth), statistics, 5.0)
        critic_input = jnp.concatenate([policy_input, privileged, *jax.tree.leaves(extras)], -1)
        return policy_input, privileged, critic_input

    def _critic_extras(self, truth: Signals) -> dict[str, Array]:
        privileged = {quantity.name for quantity in self._source.privileged}
        return {name: value for name, value in truth.items() if name not in privileged}

    def _mirror(self, now: Situation) -> Situation:
        observation = self.environment.mirror(now.observation)
        previous_action = self.environment.mirror_action(now.previous_action)
        return Situation(observation, previous_action, now.phase + 0.5)
