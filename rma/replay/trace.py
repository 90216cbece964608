"""Run a student's controller over a log, to see what it would have believed."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from rma.learn import ood
from rma.learn.controller import Control, Controller, ControllerState
from rma.learn.networks import Params
from rma.learn.sources import EstimatedLatent
from rma.replay.resampling import SENSORS, Resampled

_BATCH = 512

Vectors = dict[str, np.ndarray]


class Novelty(NamedTuple):
    score: np.ndarray
    """Above 1, a window is out of distribution."""
    deviations: np.ndarray
    """Of each channel's mean, then of its spread, from those in training."""


class Trace(NamedTuple):
    """One row for each full window of history, at the time of its newest frame."""

    time: np.ndarray
    latent: np.ndarray
    readouts: Vectors
    intervals: tuple[Vectors, Vectors] | None
    """The low and the high ends of the read-outs' 90% intervals."""
    gait: Novelty
    """Of the joints and the IMU, which z depends on."""
    limbs: Novelty | None
    """Of the legs' physics, if the student reads that."""
    from_limbs: tuple[str, ...]
    """The read-outs that depend on nothing else."""
    truth: Vectors
    """Those read-outs that the log has a reference for. NaN where it has a gap."""
    baselines: Vectors
    """The velocity by other means."""
    start: float
    """The time of the log's first row."""

    def trusted(self, readout: str) -> np.ndarray:
        """(windows,). Whether what this read-out depends on is like the student's training."""
        novelty = self.limbs if self.limbs and readout in self.from_limbs else self.gait
        return novelty.score <= 1

    def tared(self, kilograms: float) -> "Trace":
        """With so much taken off the payload."""

        def less(values: Vectors) -> Vectors:
            return values | {"payload": values["payload"] - kilograms}

        intervals = self.intervals and (less(self.intervals[0]), less(self.intervals[1]))
        return self._replace(readouts=less(self.readouts), intervals=intervals)


def replay(
    controller: Controller, params: Params, log: Resampled, baselines: Mapping[str, np.ndarray]
) -> Trace:
    student = controller.source
    assert isinstance(student, EstimatedLatent)
    ends = log.ends(student.history_length)

    @jax.jit
    def over_windows(params: Params, history: Array) -> Any:
        novelties = {
            names: ood.nearest(
                [params[n] for n in names if n in params], ood.summarise(part(history))
            )
            for names, part in ood.parts(student).items()
        }
        return student(params, history, {}), novelties

    frames = frames_of(controller, log)
    back = np.arange(student.history_length)[::-1]
    rows = np.resize(ends, (-(-len(ends) // _BATCH), _BATCH))  # A short batch would compile anew.
    batches = [jax.device_get(over_windows(params, frames[r[:, None] - back])) for r in rows]
    estimates, novelties = jax.tree.map(lambda *x: np.concatenate(x)[: len(ends)], *batches)

    branch = student.network.limb_branch
    return Trace(
        time=log.time[ends],
        latent=estimates.latent[:, : student.latent_dim],  # Values told beside z are read-outs too.
        readouts=estimates.readouts,
        intervals=estimates.intervals,
        gait=Novelty(*novelties[ood.OF_THE_GAIT]),
        limbs=Novelty(*novelties[ood.OF_THE_LIMBS]) if branch else None,
        from_limbs=branch.limbs.readouts if branch else (),
        truth={name: log.signals[name][ends] for name in estimates.readouts if name in log.signals},
        baselines={name: velocity[ends] for name, velocity in baselines.items()},
        start=log.log.start,
    )


def frames_of(controller: Controller, log: Resampled) -> np.ndarray:
    """(rows, frame size). What the controller would have put into its history at each row."""
    count = len(log.time)
    rows = np.resize(np.arange(count), (-(-count // _BATCH), _BATCH))
    frame = jax.jit(controller.spec.frame)
    sensors = {name: np.nan_to_num(log.signals[name]) for name in SENSORS}
    return np.vstack([frame({n: x[r] for n, x in sensors.items()}) for r in rows])[:count]


def sensors_of(log: Resampled) -> dict[str, Array]:
    return {name: jnp.asarray(np.nan_to_num(log.signals[name]), jnp.float32) for name in SENSORS}


def step_at(
    controller: Controller,
    params: Params,
    sensors: dict[str, Array],
    row: Array,
    command: Array,
    **state: Array,
) -> tuple[Control, ControllerState]:
    """The controller's step at one row, given the history that the rows before it would leave."""
    back = row - jnp.arange(controller.source.history_length, 0, -1)
    history = controller.spec.frame({name: x[back] for name, x in sensors.items()})
    before = controller.start(1)._replace(history=history[None], **state)
    now = {name: x[row][None] for name, x in sensors.items()}
    return controller.step(params, before, now, command[None])
