"""A trained student learns on, from its own rollouts and from lessons that logs gave."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import Array
from jax.typing import ArrayLike

from envs.tasks.environment import Metrics
from rma.learn import ood
from rma.learn.dataset import Dataset
from rma.learn.distil import Distillation, DistilState
from rma.learn.networks import Params
from rma.learn.optimiser import Optimiser

_REAL_SHARE = 8  # A log has few windows, which a larger share of a batch would learn by heart.
_ODOMETER_RATE = 5e-3  # It starts from nothing.
_ODOMETER_OWN_SHARE = 4  # The student's own feet often slide, which teaches little of odometry.


class CotrainState(NamedTuple):
    distil: DistilState
    odometer: Params
    optimiser: optax.OptState


class Cotraining:
    def __init__(
        self, own: Distillation, parent: Params, replayed: Dataset, labelled: Dataset | None
    ) -> None:
        source, size = own.regression.source, own.config.batch_size
        if source.odometer is None:
            raise TypeError("co-training needs a student with an odometer")
        self.steps_per_update = own.steps_per_update
        self._own, self._parent, self._source, self._odometer = own, parent, source, source.odometer
        self._replayed = jax.device_put(replayed)
        self._lessons = {size: self._replayed}
        if labelled is not None and size >= _REAL_SHARE:
            self._lessons[size // _REAL_SHARE] = jax.device_put(labelled)
        self._optimiser = Optimiser(max_gradient_norm=1.0)
        self._learn_odometry = jax.jit(self.learn_odometry)

    def init(self, key: Array) -> CotrainState:
        distil = self._own.init(key, {n: self._parent[n] for n in ("encoder", "policy", "student")})
        fresh = dict(self._odometer.init(key, distil.rollout.controller.history))
        odometer = self._parent.get("odometer", fresh)
        return CotrainState(distil, odometer, self._optimiser.init(odometer))

    def update(self, state: CotrainState, progress: ArrayLike) -> tuple[CotrainState, Metrics]:
        distil, metrics = self._own.update(state.distil, progress, self._lessons)
        *learnt, loss = self._learn_odometry(state._replace(distil=distil), progress, self._lessons)
        return CotrainState(distil, *learnt), metrics | {"loss/odometer": loss}

    def learn_odometry(
        self, state: CotrainState, progress: ArrayLike, lessons: dict[int, Dataset]
    ) -> tuple[Params, optax.OptState, Array]:
        source, config, own = self._source, self._own.config, state.distil
        length = min(self._odometer.steps, source.history_length)
        own_count = config.batch_size // _ODOMETER_OWN_SHARE + 1
        rate = optax.cosine_decay_schedule(_ODOMETER_RATE, 1, alpha=0.01)(progress)

        def loss(params: Params, key: Array) -> Array:
            batches = [
                self._own.regression.sample(
                    own.params, own.regression.replay_buffer, key, own_count, length
                ),
                *(each.sample(key, count, length) for count, each in lessons.items()),
            ]
            history, labels = map(jnp.vstack, zip(*batches, strict=True))
            wanted = labels[:, source.network.latent_size :][
                :, source.columns(self._odometer.readout)
            ]
            error = jnp.asarray(self._odometer.apply(params, history)) - wanted
            return jnp.mean(jnp.where(jnp.isnan(wanted), 0, error) ** 2)

        def descend(carry: Any, key: Array) -> tuple[Any, Array]:
            value, gradients = jax.value_and_grad(loss)(carry[0], key)
            return self._optimiser.step(carry[0], carry[1], gradients, rate), value

        keys = jax.random.split(jax.random.fold_in(state.distil.key, 1), config.gradient_steps)
        (params, optimiser), losses = jax.lax.scan(descend, (state.odometer, state.optimiser), keys)
        return params, optimiser, losses.mean()

    def weights(self, state: CotrainState) -> Params:
        """Its own gait is as familiar as before, and the replayed one now is too."""
        lessons, length = self._replayed, self._source.history_length
        ends = lessons.ends[:: len(lessons.ends) // ood.WINDOWS + 1]
        summaries = jax.lax.map(
            lambda end: ood.summarise(lessons.windows(end[None], length)[0][0]),
            ends,
            batch_size=1024,
        )
        # In one piece, as neighbouring windows share most of their frames.
        held_out = jnp.arange(len(ends)) >= 0.75 * len(ends)
        return self._parent | {
            "student": state.distil.params["student"],
            "odometer": state.odometer,
            "familiar_replays": ood.fit(summaries, ~held_out, held_out),
        }
