"""Phase 2: the student learns z and the read-outs from history, with the teacher frozen.

Its own estimate drives the rollouts, so it learns on the states that its mistakes lead to.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array
from jax.typing import ArrayLike

from rma.learn import novelty
from rma.learn.config import DistilConfig
from rma.learn.controller import Controller, EstimatedLatent, TrueLatent
from rma.learn.lessons import Lessons
from rma.learn.memory import Memory
from rma.learn.optimiser import Optimiser
from rma.learn.protocol import Environment, Metrics, Params, Signals
from rma.learn.quantities import pack
from rma.learn.rollout import Actors, Rollouts, Transition

_WINDOWS_FOR_NOVELTY = 16_384


class DistilState(NamedTuple):
    teacher: Params
    student: Params
    optimiser: optax.OptState
    memory: Memory
    actors: Actors
    key: Array


class Distillation:
    def __init__(
        self,
        environment: Environment,
        student: Controller,
        target: TrueLatent,
        config: DistilConfig,
    ) -> None:
        if not isinstance(student.source, EstimatedLatent):
            raise TypeError("distillation trains a controller whose source is EstimatedLatent")
        self.student, self.target, self.config = student, target, config
        self.steps_per_update = config.environments * config.rollout_steps
        self._source = student.source
        self._rollouts = Rollouts(environment, student, explore=False)
        self._optimiser = Optimiser(max_gradient_norm=1.0)
        self._collect, self._learn = jax.jit(self.collect), jax.jit(self.learn)

    def init(self, key: Array, teacher: Params) -> DistilState:
        key, start_key, network_key = jax.random.split(key, 3)
        config, network = self.config, self._source.network
        actors = self._rollouts.start(start_key, config.environments, 1.0)
        student = dict(network.init(network_key, actors.controller.history))
        steps = max(config.memory_steps, config.rollout_steps) + self._source.history_length
        frame_size = self.student.embodiment.frame_size
        memory = Memory.empty(
            steps, config.environments * (1 + config.mirror), frame_size, network.outputs
        )
        return DistilState(teacher, student, self._optimiser.init(student), memory, actors, key)

    def update(
        self, state: DistilState, progress: ArrayLike, lessons: dict[int, Lessons] | None = None
    ) -> tuple[DistilState, Metrics]:
        """One rollout and the learning after it. `progress` is the share of training done.

        Each of `lessons` adds as many windows to every batch as its key says.
        """
        key, actors, steps, task_metrics = self._collect(
            state.teacher | {"student": state.student}, state.actors, state.key
        )
        state = state._replace(actors=actors, key=key)
        state, metrics = self._learn(state, steps, progress, lessons)
        return state, task_metrics | metrics

    def weights(self, state: DistilState) -> Params:
        """The student, what is familiar to it, and the teacher whose policy it drives."""
        length = self._source.history_length
        step, environment = state.memory.pick(state.key, _WINDOWS_FOR_NOVELTY, length)

        def summary(pick: tuple[Array, Array]) -> tuple[Array, Array]:
            history, _, age = state.memory.windows(pick[0][None], pick[1][None], length)
            return novelty.summarise(history[0]), age[0] >= length - 1

        summaries, full = jax.lax.map(summary, (step, environment), batch_size=1024)
        # A student that never stayed up for a whole window has only the shorter ones.
        usable = full | (full.mean() < 0.1)
        held_out = environment // 2 % 4 == 1
        familiar = novelty.fit(summaries, usable & ~held_out, usable & held_out)
        return state.teacher | {"student": state.student, "familiar": familiar}

    def collect(
        self, params: Params, actors: Actors, key: Array
    ) -> tuple[Array, Actors, tuple[Array, Array, Array], Metrics]:
        def labelled(step: Transition) -> tuple[Array, Array, Array]:
            seen, age = step.before.observation, step.age
            if self.config.mirror:
                image = self._rollouts.environment.mirror(seen)
                seen, age = jax.tree.map(
                    lambda a, b: jnp.stack([a, b], 1).reshape(-1, *a.shape[1:]),
                    (seen, age),
                    (image, age),
                )
            return self.student.embodiment.frame(seen.sensors), self.labels(params, seen.truth), age

        keys = jax.random.split(key, self.config.rollout_steps + 1)
        return keys[0], *self._rollouts.run(params, actors, keys[1:], 1.0, keep=labelled)

    def labels(self, teacher: Params, truth: Signals) -> Array:
        return jnp.hstack([self.target.latent(teacher, truth), pack(self._source.readouts, truth)])

    def learn(
        self,
        state: DistilState,
        steps: tuple[Array, Array, Array],
        progress: ArrayLike,
        lessons: dict[int, Lessons] | None = None,
    ) -> tuple[DistilState, Metrics]:
        config, length = self.config, self._source.history_length
        memory = state.memory.append(*steps)
        rate = optax.cosine_decay_schedule(config.learning_rate, 1, alpha=0.01)(progress)

        def descend(
            carry: tuple[Params, optax.OptState], key: Array
        ) -> tuple[tuple[Params, optax.OptState], Metrics]:
            history, labels, _ = memory.windows(
                *memory.pick(key, config.batch_size, length), length
            )
            for count, source in (lessons or {}).items():
                more = source.sample(jax.random.fold_in(key, count), count, length)
                history, labels = jnp.vstack([history, more[0]]), jnp.vstack([labels, more[1]])
            gradients, losses = jax.grad(self._loss, has_aux=True)(carry[0], history, labels)
            return self._optimiser.step(*carry, gradients, rate), losses

        keys = jax.random.split(state.key, config.gradient_steps + 1)
        (student, optimiser), losses = jax.lax.scan(
            descend, (state.student, state.optimiser), keys[1:]
        )
        metrics = {f"loss/{name}": loss.mean() for name, loss in losses.items()} | {
            "distil/learning_rate": jnp.asarray(rate),
            "distil/skipped_steps": Optimiser.skipped_steps(optimiser),
        }
        return DistilState(
            state.teacher, student, optimiser, memory, state.actors, keys[0]
        ), metrics

    def _loss(self, student: Params, history: Array, labels: Array) -> tuple[Array, Metrics]:
        source = self._source
        output = jnp.asarray(source.network.apply(student, history))
        squared = jnp.mean(jnp.where(jnp.isnan(labels), 0, output - labels) ** 2, axis=0)
        sizes = [source.latent_dim, *(quantity.size for quantity in source.readouts)]
        latent, *readouts = jnp.split(squared, np.cumsum(sizes)[:-1])
        # Each read-out counts once, whatever its size.
        losses = {q.name: part.mean() for q, part in zip(source.readouts, readouts, strict=True)}
        readout_loss = sum(losses.values()) / len(losses)
        latent_loss = latent.sum() / max(source.latent_dim, 1)
        total = latent_loss + self.config.readout_weight * readout_loss
        return total, losses | {"latent": latent_loss}
