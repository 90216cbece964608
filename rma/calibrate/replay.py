"""Run a student's controller over a log, to see what it would have believed."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from envs.errors import InputError
from rma.learn import novelty
from rma.learn.controller import Controller, ControllerState
from rma.learn.protocol import Params, Signals
from rma.logs.log import Log, on_clock

SENSORS = ("joint_pos", "joint_vel", "applied_target", "gyro", "quat")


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


def replay(controller: Controller, params: Params, log: Log, control_dt: float) -> Trace:
    time, signals = on_clock(log, SENSORS, control_dt)
    length = controller.source.history_length
    whole = np.isfinite(np.hstack([signals[name] for name in SENSORS])).all(axis=1)
    rows = np.arange(len(time))
    full = rows - np.maximum.accumulate(np.where(whole, -1, rows)) >= length
    if not full.any():
        raise InputError(
            f"{log.name} has no stretch of {length * control_dt:g} s at {1 / control_dt:g} Hz or "
            "more without a gap, which is what this student looks back over"
        )

    def step(state: ControllerState, sensors: Signals) -> tuple[ControllerState, Any]:
        # Estimates do not depend on the command, so the log need not have one.
        control, state = controller.step(params, state, sensors, command=jnp.zeros((1, 3)))
        summary, familiar = novelty.summarise(state.history), params["familiar"]
        strangeness = novelty.score(familiar, summary), novelty.deviations(familiar, summary)
        return state, (*control.estimates, *strangeness)

    sensors = {name: np.nan_to_num(signals[name][:, None]).astype(np.float32) for name in SENSORS}
    outputs = jax.lax.scan(step, controller.start(1), sensors)[1]
    latent, readouts, score, deviations = jax.tree.map(lambda x: np.asarray(x)[full, 0], outputs)
    truth = {name: signals[name][full] for name in readouts if name in signals}
    return Trace(time[full], latent, readouts, score, deviations, truth)
