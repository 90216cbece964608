"""PPO trains a policy and its source of z together, against a privileged critic."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import Array
from jax.typing import ArrayLike

from envs.tasks.environment import Environment, Metrics, Signals
from envs.tasks.quantities import Quantity, pack
from rma.learn import objective
from rma.learn.config import PPOConfig
from rma.learn.factory import NetworkFactory
from rma.learn.from_brax import Statistics, running_statistics
from rma.learn.networks import Params
from rma.learn.optimiser import Optimiser
from rma.learn.rollout import Rollouts, RolloutState, Situation, Transition
from rma.learn.sources import TrainableSource

_DRAWS_FOR_MEAN_LATENT = 8192


class TrainState(NamedTuple):
    actor: Params
    """The policy, and the networks behind its z."""
    critic: Params
    actor_optimiser: optax.OptState
    critic_optimiser: optax.OptState
    learning_rate: Array
    statistics: Statistics
    """Of the truth that only the critic sees. The actor's scales are fixed."""


class PPOState(NamedTuple):
    train: TrainState
    rollout: RolloutState
    updates: Array
    key: Array


class Inputs(NamedTuple):
    """The critic sees all three."""

    policy: Array
    privileged: Array
    extras: Array


class Sample(NamedTuple):
    inputs: Inputs
    evidence: Any
    action: Array
    moments: tuple[Array, Array]
    """The mean and standard deviation that the action was drawn from."""
    advantage: Array
    value_target: Array
    sound: Array
    """Its simulation did not diverge."""


class PPO:
    def __init__(
        self,
        environment: Environment,
        factory: NetworkFactory,
        source: TrainableSource,
        config: PPOConfig,
    ) -> None:
        self.environment, self.factory, self.config = environment, factory, config
        self.controller, self._source = factory.controller(source), source
        self.steps_per_update = config.environments * config.rollout_steps
        self._rollouts = Rollouts(environment, self.controller, True, config.retry_share)
        start = jax.eval_shape(lambda: environment.reset(jax.random.PRNGKey(0), 1, 1.0))
        truth, privileged = start.observation.truth, [q.name for q in factory.privileged]
        self._extras = [
            Quantity(n, truth[n].shape[1]) for n in sorted(truth) if n not in privileged
        ]
        self._critic = factory.critic(self._extras)
        self._optimiser = Optimiser(config.max_gradient_norm, bool(config.adam_rate))
        # Compiled apart: a program that calls C MuJoCo cannot be cached.
        self.collect, self.learn = jax.jit(self._collect), jax.jit(self._learn)

    def init(self, key: Array, given: Params | None = None) -> PPOState:
        """Weights that are `given`, as `weights` names them, take the place of random ones."""
        key, start_key, actor_key, critic_key = jax.random.split(key, 4)
        given, easiest = given or {}, objective.difficulty(0, self.config)
        actors = self._rollouts.start(start_key, self.config.environments, easiest)
        actor = self.factory.initial_teacher(actor_key)
        actor |= {name: given[name] for name in (*actor, "student") if name in given}
        now = actors.situation
        statistics = running_statistics.init_state(self._critic_extras(now.observation.truth)[0])
        inputs = jnp.concatenate(self._inputs(now, statistics), axis=-1)
        critic = given.get("critic", dict(self._critic.init(critic_key, inputs)))
        optimisers = self._optimiser.init(self._trained(actor)), self._optimiser.init(critic)
        rate = jnp.float32(self.config.adam_rate or self.config.max_learning_rate / 3)
        statistics = given.get("critic_statistics", statistics)
        return PPOState(
            TrainState(actor, critic, *optimisers, rate, statistics), actors, jnp.int32(0), key
        )

    def update(self, state: PPOState, progress: ArrayLike) -> tuple[PPOState, Metrics]:
        """One rollout and the learning from it. `progress` is the share of training done."""
        state, rollout, learn_key, task_metrics = self.collect(state)
        learned, metrics = self.learn(state.train, rollout, learn_key, progress)
        return state._replace(train=learned), task_metrics | metrics

    def actor(self, state: PPOState) -> Params:
        return state.train.actor

    def weights(self, state: PPOState) -> Params:
        """What outlives training: the networks, and the mean z that no-adapt holds."""
        learned = state.train
        truth = self.environment.reset(state.key, _DRAWS_FOR_MEAN_LATENT, 1.0).observation.truth
        return learned.actor | {
            "latent_mean": self.factory.teacher.latent(learned.actor, truth).mean(axis=0),
            "critic": learned.critic,
            "critic_statistics": learned.statistics,
        }

    def _collect(self, state: PPOState) -> tuple[PPOState, Transition, Array, Metrics]:
        def keep(step: Transition) -> Transition:
            truth, latent = step.before.observation.truth, step.control.estimates.latent
            return step._replace(evidence=self._source.evidence(step.evidence, truth, latent))

        key, rollout_key, learn_key = jax.random.split(state.key, 3)
        steps = state.updates * float(self.steps_per_update)
        difficulty = objective.difficulty(steps, self.config)
        keys = jax.random.split(rollout_key, self.config.rollout_steps)
        actors, rollout, metrics = self._rollouts.run(
            state.train.actor, state.rollout, keys, difficulty, keep
        )
        state = PPOState(state.train, actors, state.updates + 1, key)
        return state, rollout, learn_key, metrics | {"task/difficulty": difficulty}

    def _learn(
        self, learned: TrainState, rollout: Transition, key: Array, progress: ArrayLike
    ) -> tuple[TrainState, Metrics]:
        config = self.config
        samples, explained_variance = self._samples(learned, rollout)
        # Each minibatch takes a few steps of every robot, so no sample leaves its device.
        shape = (config.epochs, config.rollout_steps, config.environments)
        orders = jax.random.uniform(key, shape).argsort(axis=1)
        minibatches = orders.reshape(config.epochs * config.minibatches, -1, config.environments)

        def descend(learned: TrainState, steps: Array) -> tuple[TrainState, Metrics]:
            take: Callable[..., Array] = jax.vmap(lambda x, rows: x[rows], in_axes=1)
            batch = jax.tree.map(
                lambda x: take(x, steps).reshape(steps.size, *x.shape[2:]), samples
            )
            return self._descend(learned, batch)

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

    def _samples(self, learned: TrainState, rollout: Transition) -> tuple[Sample, Array]:
        """One for every step and robot, and the critic's R² on them."""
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
            rollout.evidence,
            control.action,
            moments=(control.mean, control.std),
            advantage=(advantage - advantage.mean()) / (advantage.std() + 1e-8),
            value_target=target,
            sound=~rollout.diverged,
        )
        return samples, 1 - advantage.var() / (target.var() + 1e-12)

    def _descend(self, learned: TrainState, batch: Sample) -> tuple[TrainState, Metrics]:
        trained = self._trained(learned.actor)
        gradients, metrics = jax.grad(self._actor_loss, has_aux=True)(trained, batch)
        trained, actor_optimiser = self._optimiser.step(
            trained, learned.actor_optimiser, gradients, learned.learning_rate
        )
        value_loss, gradients = jax.value_and_grad(self._critic_loss)(learned.critic, batch)
        rate = self.config.adam_rate or self.config.critic_learning_rate
        critic, critic_optimiser = self._optimiser.step(
            learned.critic, learned.critic_optimiser, gradients, rate
        )
        learned = learned._replace(
            actor=learned.actor | trained,
            critic=critic,
            actor_optimiser=actor_optimiser,
            critic_optimiser=critic_optimiser,
        )
        return learned, metrics | {"value_loss": value_loss}

    def _actor_loss(self, actor: Params, batch: Sample) -> tuple[Array, Metrics]:
        config, latent = self.config, self._source.forward(actor, batch.evidence)
        moments = self.controller.action_moments(actor, batch.inputs.policy, latent)
        now, then = map(self.controller.distribution.create_dist, (moments, batch.moments))
        ratio = jnp.exp(jnp.sum(now.log_prob(batch.action) - then.log_prob(batch.action), axis=-1))
        surrogate = objective.clipped_surrogate(ratio, batch.advantage, config.clip)
        policy_loss = -jnp.where(batch.sound, surrogate, 0).mean()
        entropy = now.entropy().sum(axis=-1).mean()
        return policy_loss - config.entropy * entropy, {
            "policy_loss": policy_loss,
            "entropy": entropy,
            "action_std": moments[1].mean(),
            "kl": now.kl_divergence(then).mean(),
            "clip_fraction": jnp.mean(jnp.abs(ratio - 1) > config.clip),
            "ratio_error": jnp.abs(ratio - 1).max(),
        }

    def _critic_loss(self, critic: Params, batch: Sample) -> Array:
        error = self._value(critic, batch.inputs) - batch.value_target
        return jnp.mean(jnp.where(batch.sound, error, 0) ** 2)

    def _trained(self, actor: Params) -> Params:
        return {name: actor[name] for name in ("policy", self._source.trained)}

    def _value(self, critic: Params, inputs: Inputs) -> Array:
        return jnp.asarray(self._critic.apply(critic, jnp.concatenate(inputs, axis=-1)))[..., 0]

    def _inputs(self, now: Situation, statistics: Statistics) -> Inputs:
        seen, body = now.observation, self.factory.spec
        return Inputs(
            body.policy_input(seen.sensors, seen.command, now.previous_action, now.phase),
            pack(self.factory.privileged, seen.truth),
            running_statistics.normalize(self._critic_extras(seen.truth), statistics, 5.0),
        )

    def _critic_extras(self, truth: Signals) -> Array:
        nothing = next(iter(truth.values()))[..., :0]
        return jnp.concatenate([nothing, *(truth[q.name] for q in self._extras)], axis=-1)
