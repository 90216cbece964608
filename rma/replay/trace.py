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


class Trace(NamedTuple):
    """One row for each full window of history, at the time of its newest frame."""

    time: np.ndarray
    latent: np.ndarray
    readouts: dict[str, np.ndarray]
    novelty: np.ndarray
    deviations: np.ndarray
    """Of each channel's mean, then of its spread, from those in training."""
    truth: dict[str, np.ndarray]
    """Those read-outs that the log has a reference for. NaN where it has a gap."""
    baselines: dict[str, np.ndarray]
    """The velocity by other means."""
    start: float
    """The time of the log's first row."""


def replay(
    controller: Controller, params: Params, log: Resampled, baselines: Mapping[str, np.ndarray]
) -> Trace:
    ends = log.ends(controller.source.history_length)
    familiar = [params[name] for name in ood.GAITS if name in params]

    def at(sensors: dict[str, Array], row: Array) -> Any:
        # Estimates do not depend on the command, so the log need not have one.
        control, state = step_at(controller, params, sensors, row, jnp.zeros(3))
        strangeness = ood.nearest(familiar, ood.summarise(state.history))
        return jax.tree.map(lambda x: x[0], (*control.estimates, *strangeness))

    @jax.jit
    def over_windows(sensors: dict[str, Array], rows: Array) -> Any:
        return jax.lax.map(lambda row: at(sensors, row), rows, batch_size=_BATCH)

    rows = np.resize(ends, -(-len(ends) // _BATCH) * _BATCH)  # A short batch would compile anew.
    outputs = over_windows(sensors_of(log), rows)
    latent, readouts, score, deviations = jax.tree.map(
        lambda x: np.asarray(x)[: len(ends)], outputs
    )
    truth = {name: log.signals[name][ends] for name in readouts if name in log.signals}
    others = {name: velocity[ends] for name, velocity in baselines.items()}
    assert isinstance(controller.source, EstimatedLatent)
    z = latent[:, : controller.source.latent_dim]  # Values told beside it are read-outs too.
    return Trace(log.time[ends], z, readouts, score, deviations, truth, others, log.log.start)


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
