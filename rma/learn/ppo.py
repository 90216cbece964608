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
from rma.learn.from_brax import Statistics, running_statistics
from rma.learn.networks import MLP
from rma.learn.optimiser import Optimiser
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
    statistics: Statistics
    """Of the truth that only the critic sees. The actor's scales are fixed."""


class PPOState(NamedTuple):
    learned: Learned
    actors: Actors
    updates: Array
    key: Array


class Inputs(NamedTuple):
    """The critic sees all three."""

    policy: Array
    privileged: Array
    extras: Array


class Sample(NamedTuple):
    inputs: Inputs
    action: Array
    moments: tuple[Array, Array]
    """The mean and standard deviation that the action was drawn from."""
    advantage: Array
    value_target: Array
    sound: Array
    """Its simulation did not diverge."""
    mirrored: Array
    symmetric_mean: Array
    """What a symmetric policy would do here, going by the step as it really happened."""


class PPO:
    def __init__(self, environment: Environment, teacher: Controller, config: PPOConfig) -> None:
        if not isinstance(teacher.source, TrueLatent):
            raise TypeError("PPO trains a controller whose source is TrueLatent")
        self.environment, self.teacher, self.config = environment, teacher, config
        self.steps_per_update = config.environments * config.rollout_steps
        self._source = teacher.source
        self._rollouts = Rollouts(environment, teacher, explore=True)
        self._critic = MLP(teacher.policy.config.critic, 1)
        self._optimiser = Optimiser(config.max_gradient_norm)
        # Compiled apart: a program that calls C MuJoCo cannot be cached or sharded.
        self._collect, self._learn = jax.jit(self.collect), jax.jit(self.learn)

    def init(self, key: Array) -> PPOState:
        key, start_key, encoder_key, policy_key, critic_key = jax.random.split(key, 5)
        easiest = objective.difficulty(0, self.config)
        actors = self._rollouts.start(start_key, self.config.environments, easiest)
        now = situation(actors)
        statistics = running_statistics.init_state(self._critic_extras(now.observation.truth)[0])
        inputs = self._inputs(now, statistics)
        latent, encoder = self._source.encoder.init_with_output(encoder_key, inputs.privileged)
        policy = self.teacher.policy.init(policy_key, inputs.policy, latent)
        actor = {"encoder": encoder, "policy": policy}
        critic = dict(self._critic.init(critic_key, jnp.concatenate(inputs, axis=-1)))
        rate = jnp.float32(self.config.max_learning_rate / 3)
        optimisers = self._optimiser.init(actor), self._optimiser.init(critic)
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
        keys = jax.random.split(key, config.epochs)
        orders = jax.vmap(lambda key: jax.random.permutation(key, count))(keys)
        minibatches = orders.reshape(-1, count // config.minibatches)
        if config.mirror:
            minibatches = minibatches.at[:, ::2].add(count)

        def descend(learned: Learned, rows: Array) -> tuple[Learned, Metrics]:
            return self._descend(learned, jax.tree.map(lambda x: x[rows], samples))

        learned, steps = jax.lax.scan(descend, learned, minibatches)
        networks = learned.actor_optimiser, learned.critic_optimiser
        metrics = {name: values.mean() for name, values in steps.items()} | {
            "ratio_error": steps["ratio_error"][0],  # Before any step, so it should be zero.
            "explained_variance": explained_variance,
            "learning_rate": learned.learning_rate,
            "skipped_steps": jnp.asarray(sum(map(Optimiser.skipped_steps, networks))),
        }
        # The statistics move only now, so that the critic learnt on the inputs it was judged on.
        extras = self._critic_extras(rollout.before.observation.truth)
        learned = learned._replace(
            statistics=running_statistics.update(learned.statistics, extras, std_min_value=1e-3),
            learning_rate=objective.adapt_rate(
                learned.learning_rate, metrics["kl"], progress, config
            ),
        )
        return learned, {f"ppo/{name}": value for name, value in metrics.items()}

    def _samples(self, learned: Learned, rollout: Transition) -> tuple[Sample, Array]:
        """A row for every step, then one for its mirror image; and the critic's R² on them."""
        config, control = self.config, rollout.control
        inputs = self._inputs(rollout.before, learned.statistics)
        value = self._value(learned.critic, inputs)
        next_value = self._value(learned.critic, self._inputs(rollout.after, learned.statistics))
        reward = config.reward_scale * rollout.reward
        advantage = objective.advantages(
            reward, value, next_value, rollout.terminated, rollout.ended, rollout.diverged, config
        )
        target = value + advantage
        samples = Sample(
            inputs,
            control.action,
            moments=(control.mean, control.std),
            advantage=(advantage - advantage.mean()) / (advantage.std() + 1e-8),
            value_target=target,
            sound=~rollout.diverged,
            mirrored=jnp.zeros_like(rollout.diverged),
            symmetric_mean=control.mean,
        )
        if config.mirror:
            images = self._mirror(learned, rollout.before, samples)
            samples = jax.tree.map(lambda a, b: jnp.concatenate([a, b]), samples, images)
        rows = jax.tree.map(lambda x: x.reshape(-1, *x.shape[2:]), samples)
        return rows, 1 - advantage.var() / (target.var() + 1e-12)

    def _mirror(self, learned: Learned, now: Situation, samples: Sample) -> Sample:
        """The mirror image explores with the mirrored noise, about the policy's own mean there.

        Mirroring the action itself gives wild ratios wherever the policy is still lopsided.
        """
        flip, (mean, std) = self.environment.mirror_action, samples.moments
        seen = self.environment.mirror(now.observation)
        image = Situation(seen, flip(now.previous_action), now.phase + 0.5)
        inputs = self._inputs(image, learned.statistics)
        moments = self._moments(learned.actor, inputs)
        return samples._replace(
            inputs=inputs,
            action=moments[0] + moments[1] * flip((samples.action - mean) / std),
            moments=moments,
            mirrored=~samples.mirrored,
            symmetric_mean=flip(mean),
        )

    def _descend(self, learned: Learned, batch: Sample) -> tuple[Learned, Metrics]:
        gradients, metrics = jax.grad(self._actor_loss, has_aux=True)(learned.actor, batch)
        actor, actor_optimiser = self._optimiser.step(
            learned.actor, learned.actor_optimiser, gradients, learned.learning_rate
        )
        value_loss, gradients = jax.value_and_grad(self._critic_loss)(learned.critic, batch)
        critic, critic_optimiser = self._optimiser.step(
            learned.critic, learned.critic_optimiser, gradients, self.config.critic_learning_rate
        )
        learned = learned._replace(
            actor=actor,
            critic=critic,
            actor_optimiser=actor_optimiser,
            critic_optimiser=critic_optimiser,
        )
        return learned, metrics | {"value_loss": value_loss}

    def _actor_loss(self, actor: Params, batch: Sample) -> tuple[Array, Metrics]:
        config, moments = self.config, self._moments(actor, batch.inputs)
        now, then = map(self.teacher.distribution.create_dist, (moments, batch.moments))
        ratio = jnp.exp(jnp.sum(now.log_prob(batch.action) - then.log_prob(batch.action), axis=-1))
        surrogate = objective.clipped_surrogate(ratio, batch.advantage, config.clip)
        policy_loss = -jnp.where(batch.sound, surrogate, 0).mean()
        entropy = now.entropy().sum(axis=-1).mean()
        lopsided = jnp.mean((moments[0] - batch.symmetric_mean) ** 2, axis=-1)
        asymmetry = jnp.sum(lopsided, where=batch.mirrored) / jnp.maximum(batch.mirrored.sum(), 1)
        return policy_loss - config.entropy * entropy + config.symmetry * asymmetry, {
            "policy_loss": policy_loss,
            "entropy": entropy,
            "asymmetry": asymmetry,
            "action_std": moments[1].mean(),
            "kl": now.kl_divergence(then).mean(),
            "clip_fraction": jnp.mean(jnp.abs(ratio - 1) > config.clip),
            "ratio_error": jnp.abs(ratio - 1).max(),
        }

    def _critic_loss(self, critic: Params, batch: Sample) -> Array:
        error = self._value(critic, batch.inputs) - batch.value_target
        return jnp.mean(jnp.where(batch.sound, error, 0) ** 2)

    def _moments(self, actor: Params, inputs: Inputs) -> tuple[Array, Array]:
        latent = jnp.asarray(self._source.encoder.apply(actor["encoder"], inputs.privileged))
        return self.teacher.action_moments(actor, inputs.policy, latent)

    def _value(self, critic: Params, inputs: Inputs) -> Array:
        return jnp.asarray(self._critic.apply(critic, jnp.concatenate(inputs, axis=-1)))[..., 0]

    def _inputs(self, now: Situation, statistics: Statistics) -> Inputs:
        seen, body = now.observation, self.teacher.embodiment
        extras = running_statistics.normalize(self._critic_extras(seen.truth), statistics, 5.0)
        return Inputs(
            body.policy_input(seen.sensors, seen.command, now.previous_action, now.phase),
            pack(self._source.privileged, seen.truth),
            extras,
        )

    def _critic_extras(self, truth: Signals) -> Array:
        privileged = [quantity.name for quantity in self._source.privileged]
        extras = [truth[name] for name in sorted(truth) if name not in privileged]
        return jnp.concatenate([truth[privileged[0]][..., :0], *extras], axis=-1)
