"""A trained student learns on, from its own rollouts and from datasets that were made of logs."""

import jax
from jax import Array

from envs.tasks.environment import Metrics
from rma.learn import ood
from rma.learn.distil import Distillation, DistilState
from rma.learn.networks import Params
from rma.learn.replay_buffer import Dataset

_REAL_SHARE = 8  # A log has few windows, which a larger share of a batch would learn by heart.


class Cotraining:
    def __init__(
        self,
        distillation: Distillation,
        parent: Params,
        replayed: Dataset,
        labelled: Dataset | None,
    ) -> None:
        """`replayed` comes from simulated replays of the logs, and `labelled` from the logs."""
        self.steps_per_update = distillation.steps_per_update
        self._distillation = distillation
        self._parent = parent
        batch_size = distillation.config.batch_size
        datasets = {("replayed", batch_size): replayed}
        if labelled is not None and batch_size >= _REAL_SHARE:
            datasets["labelled", batch_size // _REAL_SHARE] = labelled
        self._datasets = jax.device_put(datasets)
        gait = ood.parts(distillation.regression.source)[ood.OF_THE_GAIT]
        self._familiar_replays = jax.device_get(ood.fit_dataset(replayed, gait))

    def init(self, key: Array) -> DistilState:
        """Start from the parent's weights."""
        names = ["encoder", "policy", "student"]
        if self._distillation.regression.objective.trains_policy:
            names.append("untuned_policy")
        return self._distillation.init(key, {name: self._parent[name] for name in names})

    def update(self, state: DistilState, progress: float) -> tuple[DistilState, Metrics]:
        return self._distillation.update(state, progress, self._datasets)

    def weights(self, state: DistilState) -> Params:
        """The student's own gait stays in distribution, and the replayed one now is too."""
        trained = {name: state.params[name] for name in self._distillation.regression.trained}
        return self._parent | trained | {"familiar_replays": self._familiar_replays}
