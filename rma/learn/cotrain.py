"""A trained student learns on, from its own rollouts and from lessons that logs gave."""

import jax
import jax.numpy as jnp
from jax import Array

from rma.learn import novelty
from rma.learn.distil import Distillation, DistilState
from rma.learn.lessons import Lessons
from rma.learn.protocol import Metrics, Params

_WINDOWS_FOR_NOVELTY = 16_384
_REAL_SHARE = (
    8  # A log has few windows, and a larger share of each batch would learn them by heart.
)


class Cotraining:
    def __init__(
        self, own: Distillation, parent: Params, replayed: Lessons, labelled: Lessons | None
    ) -> None:
        self.steps_per_update = own.steps_per_update
        self._own, self._parent, size = own, parent, own.config.batch_size
        self._replayed = jax.device_put(replayed)
        self._lessons = {size: self._replayed}
        if labelled is not None and size >= _REAL_SHARE:
            self._lessons[size // _REAL_SHARE] = jax.device_put(labelled)

    def init(self, key: Array) -> DistilState:
        teacher = {n: w for n, w in self._parent.items() if n not in ("student", *novelty.GAITS)}
        return self._own.init(key, teacher)._replace(student=self._parent["student"])

    def update(
        self, state: DistilState, progress: jax.typing.ArrayLike
    ) -> tuple[DistilState, Metrics]:
        return self._own.update(state, progress, self._lessons)

    def weights(self, state: DistilState) -> Params:
        """Its own gait is as familiar as before, and the replayed one now is too."""
        lessons, length = self._replayed, self._own.student.source.history_length
        ends = lessons.ends[:: len(lessons.ends) // _WINDOWS_FOR_NOVELTY + 1]
        summaries = jax.lax.map(
            lambda end: novelty.summarise(lessons.windows(end[None], length)[0][0]),
            ends,
            batch_size=1024,
        )
        # In one piece, as neighbouring windows share most of their frames.
        held_out = jnp.arange(len(ends)) >= 0.75 * len(ends)
        replayed = novelty.fit(summaries, ~held_out, held_out)
        return self._parent | {"student": state.student, "familiar_replays": replayed}
