"""A trained student learns on, from its own rollouts and from datasets that were made of logs."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import Array
from jax.typing import ArrayLike

from envs.tasks.environment import Metrics
from rma.learn import ood
from rma.learn.distil import Datasets, Distillation, DistilState
from rma.learn.networks import Params
from rma.learn.optimiser import Optimiser
from rma.learn.replay_buffer import Dataset

_REAL_SHARE = 8  # A log has few windows, which a larger share of a batch would learn by heart.
_ODOMETER_RATE = 5e-3  # It starts from nothing.
_ODOMETER_OWN_SHARE = 4  # The student's own feet often slide, which teaches little of odometry.


class CotrainState(NamedTuple):
    distil: DistilState
    odometer: Params
    optimiser: optax.OptState
    """The odometer's."""


class Cotraining:
    def __init__(
        self,
        distillation: Distillation,
        parent: Params,
        replayed: Dataset,
        labelled: Dataset | None,
    ) -> None:
        """`replayed` comes from simulated replays of the logs, and `labelled` from the logs."""
        source = distillation.regression.source
        if source.odometer is None:
            raise TypeError("co-training needs a student with an odometer")
        self.steps_per_update = distillation.steps_per_update
        self._distillation = distillation
        self._parent = parent
        self._source = source
        self._odometer = source.odometer
        self._replayed = jax.device_put(replayed)
        batch_size = distillation.config.batch_size
        self._datasets = {batch_size: self._replayed}
        if labelled is not None and batch_size >= _REAL_SHARE:
            self._datasets[batch_size // _REAL_SHARE] = jax.device_put(labelled)
        self._optimiser = Optimiser(max_gradient_norm=1.0)
        self.learn_odometry = jax.jit(self._learn_odometry)

    def init(self, key: Array) -> CotrainState:
        """Start from the parent's weights, and a new odometer if it has none."""
        names = ["encoder", "policy", "student"]
        if self._distillation.regression.objective.trains_policy:
            names.append("untuned_policy")
        distil = self._distillation.init(key, {name: self._parent[name] for name in names})
        new_odometer = dict(self._odometer.init(key, distil.rollout.controller.history))
        odometer = self._parent.get("odometer", new_odometer)
        return CotrainState(distil, odometer, self._optimiser.init(odometer))

    def update(self, state: CotrainState, progress: ArrayLike) -> tuple[CotrainState, Metrics]:
        """One update of the student, and then one of the odometer."""
        distil, metrics = self._distillation.update(state.distil, progress, self._datasets)
        state = state._replace(distil=distil)
        odometer, optimiser, loss = self.learn_odometry(state, progress, self._datasets)
        return CotrainState(distil, odometer, optimiser), metrics | {"loss/odometer": loss}

    def _learn_odometry(
        self, state: CotrainState, progress: ArrayLike, datasets: Datasets
    ) -> tuple[Params, optax.OptState, Array]:
        config = self._distillation.config
        buffer = state.distil.regression.replay_buffer
        length = min(self._odometer.steps, self._source.history_length)
        own_count = config.batch_size // _ODOMETER_OWN_SHARE + 1
        rate = optax.cosine_decay_schedule(_ODOMETER_RATE, 1, alpha=0.01)(progress)

        def loss(odometer: Params, key: Array) -> Array:
            own_history, own_labels, _ = self._distillation.regression.sample(
                state.distil.params, buffer, key, own_count, length
            )
            batches = [(own_history, own_labels)]
            batches += [dataset.sample(key, count, length) for count, dataset in datasets.items()]
            history = jnp.vstack([history for history, _ in batches])
            labels = jnp.vstack([labels for _, labels in batches])
            readouts = labels[:, self._source.network.latent_size :]
            target = readouts[:, self._source.columns(self._odometer.readout)]
            error = jnp.asarray(self._odometer.apply(odometer, history)) - target
            return jnp.mean(jnp.where(jnp.isnan(target), 0, error) ** 2)

        def gradient_step(carry: Any, key: Array) -> tuple[Any, Array]:
            odometer, optimiser = carry
            value, gradients = jax.value_and_grad(loss)(odometer, key)
            return self._optimiser.step(odometer, optimiser, gradients, rate), value

        keys = jax.random.split(jax.random.fold_in(state.distil.key, 1), config.gradient_steps)
        start = (state.odometer, state.optimiser)
        (odometer, optimiser), losses = jax.lax.scan(gradient_step, start, keys)
        return odometer, optimiser, losses.mean()

    def weights(self, state: CotrainState) -> Params:
        """The student's own gait stays in distribution, and the replayed one now is too."""
        names = self._distillation.regression.trained
        trained = {name: state.distil.params[name] for name in names}
        familiar = ood.fit_dataset(self._replayed, self._source.history_length)
        return self._parent | trained | {"odometer": state.odometer, "familiar_replays": familiar}
