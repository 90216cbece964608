"""The student's supervised learning: z and the read-outs, from windows in a replay buffer."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array
from jax.typing import ArrayLike

from envs.tasks.environment import Metrics, Signals
from envs.tasks.quantities import pack
from rma.learn import ood
from rma.learn.config import RegressionConfig
from rma.learn.dataset import Dataset
from rma.learn.factory import NetworkFactory
from rma.learn.networks import Params
from rma.learn.optimiser import Optimiser
from rma.learn.replay_buffer import ReplayBuffer
from rma.learn.rollout import Transition
from rma.learn.sources import EstimatedLatent

Steps = tuple[Array, Array, Array]
"""Frames, the truth as it is stored, and each episode's age."""
LatentLoss = Callable[[Array, Array], Array]
"""From a batch's estimated and true latents to a number."""


def squared_error(estimate: Array, wanted: Array) -> Array:
    return jnp.sum((estimate - wanted) ** 2) / max(estimate.size, 1)


class RegressionState(NamedTuple):
    optimiser: optax.OptState
    replay_buffer: ReplayBuffer


class Regression:
    """Its `params` hold the student, and the encoder that gives its targets."""

    def __init__(
        self,
        factory: NetworkFactory,
        source: EstimatedLatent,
        config: RegressionConfig,
        latent_loss: LatentLoss | None = squared_error,
    ) -> None:
        """Without a `latent_loss`, only the read-outs' last layer learns."""
        self.source, self.config = source, config
        self._body, self._teacher = factory.spec, factory.teacher
        self._latent_loss = latent_loss
        self._optimiser = Optimiser(max_gradient_norm=1.0)
        self.learn = jax.jit(self._learn)

    def init(self, student: Params, environments: int, rollout_steps: int) -> RegressionState:
        source, teacher = self.source, self._teacher
        steps = max(self.config.memory_steps, rollout_steps) + source.history_length
        stored = sum(q.size for q in (*teacher.privileged, *teacher.told, *source.readouts))
        memory = ReplayBuffer.empty(steps, environments, self._body.frame_size, stored)
        return RegressionState(self._optimiser.init(student), memory)

    def remembered(self, step: Transition) -> Steps:
        """The truth is stored, not z, as the encoder may still be learning."""
        seen = step.before.observation
        return self._body.frame(seen.sensors), self._stored(seen.truth), step.age

    def labels(self, params: Params, truth: Signals) -> Array:
        """What the student's network should answer."""
        return self._encoded(params, self._stored(truth))

    def sample(
        self, params: Params, memory: ReplayBuffer, key: Array, count: int, length: int
    ) -> tuple[Array, Array]:
        """Windows and their labels."""
        history, stored, _ = memory.windows(*memory.pick(key, count, length), length)
        return history, self._encoded(params, stored)

    def familiar(self, memory: ReplayBuffer, key: Array) -> ood.TrainingDistribution:
        length = self.source.history_length
        picks = memory.pick(key, ood.WINDOWS, length)

        def summary(pick: tuple[Array, Array]) -> tuple[Array, Array]:
            history, _, age = memory.windows(pick[0][None], pick[1][None], length)
            return ood.summarise(history[0]), age[0] >= length - 1

        summaries, full = jax.lax.map(summary, picks, batch_size=1024)
        # A student that never stayed up for a whole window has only the shorter ones.
        usable, held_out = full | (full.mean() < 0.1), picks[1] % 4 == 1
        return ood.fit(summaries, usable & ~held_out, usable & held_out)

    def _learn(
        self,
        params: Params,
        state: RegressionState,
        steps: Steps,
        key: Array,
        progress: ArrayLike,
        lessons: dict[int, Dataset] | None = None,
    ) -> tuple[Params, RegressionState, Metrics]:
        """The student after learning. Each of `lessons` adds its key's windows to every batch."""
        config, length = self.config, self.source.history_length
        memory = state.replay_buffer.append(*steps)
        rate = optax.cosine_decay_schedule(config.learning_rate, 1, alpha=0.01)(progress)

        def descend(
            carry: tuple[Params, optax.OptState], key: Array
        ) -> tuple[tuple[Params, optax.OptState], Metrics]:
            history, labels = self.sample(params, memory, key, config.batch_size, length)
            for count, source in (lessons or {}).items():
                more = source.sample(jax.random.fold_in(key, count), count, length)
                history, labels = jnp.vstack([history, more[0]]), jnp.vstack([labels, more[1]])
            gradients, losses = jax.grad(self._loss, has_aux=True)(carry[0], history, labels)
            return self._optimiser.step(*carry, gradients, rate), losses

        keys = jax.random.split(key, config.gradient_steps)
        (student, optimiser), losses = jax.lax.scan(
            descend, (params["student"], state.optimiser), keys
        )
        metrics = {f"loss/{name}": loss.mean() for name, loss in losses.items()} | {
            "distil/learning_rate": jnp.asarray(rate),
            "distil/skipped_steps": Optimiser.skipped_steps(optimiser),
        }
        return student, RegressionState(optimiser, memory), metrics

    def _loss(self, student: Params, history: Array, labels: Array) -> tuple[Array, Metrics]:
        source, weight = self.source, self.config.readout_weight if self._latent_loss else 0
        output = jnp.asarray(source.network.apply(student, history, probe=not weight))
        labels = jnp.where(jnp.isnan(labels), jax.lax.stop_gradient(output), labels)
        ends = np.cumsum([source.network.latent_size, *(q.size for q in source.readouts)])[:-1]
        latent, *readouts = zip(
            *(jnp.split(x, ends, axis=1) for x in (output, labels)), strict=True
        )
        # Each read-out counts once, whatever its size.
        losses = {q.name: squared_error(*p) for q, p in zip(source.readouts, readouts, strict=True)}
        total = (weight or 1) * jnp.stack([*losses.values()]).mean()
        if self._latent_loss:
            losses["latent"] = self._latent_loss(*latent)
        return total + losses.get("latent", 0), losses

    def _stored(self, truth: Signals) -> Array:
        packed = self._teacher.packed(truth), pack(self.source.readouts, truth)
        return jnp.concatenate(packed, axis=-1)

    def _encoded(self, params: Params, stored: Array) -> Array:
        boundary = stored.shape[1] - self.source.network.readout_size
        packed, readouts = jnp.split(stored, [boundary], axis=1)
        if self.source.through:
            return stored
        return jnp.hstack([self._teacher.forward(params, packed), readouts])
