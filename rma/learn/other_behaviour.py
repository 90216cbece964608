"""Record how a misled teacher moves, so that a student's read-outs hold under other controllers."""

import math
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from envs.tasks.environment import OtherBehaviour, Signals
from envs.tasks.quantities import pack
from rma.learn.controller import Controller
from rma.learn.networks import Params
from rma.learn.replay_buffer import Dataset
from rma.learn.sources import EstimatedLatent


class Recordings(NamedTuple):
    """Every array is (episodes, steps, ...)."""

    sensors: Signals
    truth: Signals
    upright: Any
    """The episode has not failed up to this step."""


def record(
    behaviour: OtherBehaviour,
    teacher: Controller,
    params: Params,
    key: Array,
    steps: int,
    count: int,
) -> Recordings:
    """At least so many `steps`, in batches of `count` whole episodes."""
    batches = math.ceil(steps / (count * behaviour.episode_steps))

    @jax.jit
    def run_batch(params: Params, key: Array) -> Recordings:
        def step(carry: Any, key: Array) -> tuple[Any, Recordings]:
            state, before, failed = carry
            step_key, log_key = jax.random.split(key)
            control, after = teacher.step(params, before, *state.observation)
            phase = before.phase + teacher.spec.phase_step * behaviour.tempo(state)
            moved, outcome = behaviour.step(step_key, state, control.targets, 1.0)
            failed |= outcome.terminated | outcome.diverged
            state = behaviour.hold(failed, state, moved)
            row = Recordings(*behaviour.logged(log_key, state), ~failed)
            return (state, after._replace(phase=phase % 1), failed), row

        keys = jax.random.split(key, behaviour.episode_steps + 1)
        start = behaviour.reset(keys[0], count, 1.0), teacher.start(count), jnp.zeros(count, bool)
        return jax.lax.scan(step, start, keys[1:])[1]

    parts = [jax.device_get(run_batch(params, key)) for key in jax.random.split(key, batches)]
    return jax.tree.map(lambda *rows: np.concatenate(rows, axis=1).swapaxes(0, 1), *parts)


def as_dataset(recordings: Recordings, student: EstimatedLatent) -> Dataset:
    """The limb branch's windows before any fall, labelled with the read-outs that it gives."""
    length = student.limb_history
    frames = jax.jit(student.spec.frame)(recordings.sensors)
    labels = np.where(student.network.from_limbs, pack(student.readouts, recordings.truth), np.nan)
    whole = np.arange(frames.shape[1]) >= length - 1
    ends = np.flatnonzero(recordings.upright & whole)
    frames, labels = (np.asarray(x, np.float16).reshape(-1, x.shape[-1]) for x in (frames, labels))
    return Dataset(frames, labels, ends, length)
