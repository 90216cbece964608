"""Train an actuator network on the torque that a robot's motors report."""

from itertools import pairwise
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array

from envs.actuator import SAMPLES, ActuatorNetwork, beyond_pd
from rma.replay.resampling import Gains, Resampled

SPACING = 0.02
_HIDDEN = (16, 16)
_UPDATES = 3000
_BATCH = 64


class Samples(NamedTuple):
    """A row for each moment."""

    recent: np.ndarray
    torque: np.ndarray
    held_out: np.ndarray

    def pd(self, gains: Gains) -> np.ndarray:
        return gains[0] * self.recent[:, :, 0, 0] - gains[1] * self.recent[:, :, 0, 1]


def samples(log: Resampled, held_out: float) -> Samples:
    signals = log.signals
    rows = log.ends(SAMPLES)
    rows = rows[np.isfinite(signals["torque"][rows]).all(axis=1)]
    now = np.stack([signals["applied_target"] - signals["joint_pos"], signals["joint_vel"]], -1)
    recent = now[rows[:, None] - np.arange(SAMPLES)].swapaxes(1, 2)
    return Samples(recent, signals["torque"][rows], rows >= (1 - held_out) * len(log.time))


def fitted_gains(found: Samples) -> Gains:
    now = found.recent[~found.held_out, :, 0]
    torque = found.torque[~found.held_out]
    kp, kd = np.linalg.lstsq(now.reshape(-1, 2) * [1, -1], torque.ravel())[0]
    return float(kp), float(kd)


def train_network(found: Samples, gains: Gains, seed: int) -> ActuatorNetwork:
    recent = jnp.asarray(found.recent[~found.held_out])
    wanted = jnp.asarray((found.torque - found.pd(gains))[~found.held_out])
    optimiser = optax.adamw(optax.cosine_decay_schedule(1e-2, _UPDATES), weight_decay=0.05)

    def update(state: tuple[list[Array], optax.OptState], key: Array) -> tuple[object, None]:
        layers, moments = state
        rows = jax.random.randint(key, (_BATCH,), 0, len(recent))
        gradient = jax.grad(
            lambda own: optax.huber_loss(beyond_pd(own, recent[rows]), wanted[rows]).mean()
        )(layers)
        changes, moments = optimiser.update(gradient, moments, layers)
        return (optax.apply_updates(layers, changes), moments), None

    random = np.random.default_rng(seed)
    hidden = [random.normal(0, a**-0.5, (a, b)) for a, b in pairwise((2 * SAMPLES, *_HIDDEN))]
    layers = [jnp.asarray(layer) for layer in (*hidden, np.zeros((_HIDDEN[-1], 3)))]
    keys = jax.random.split(jax.random.PRNGKey(seed), _UPDATES)
    (layers, _), _ = jax.lax.scan(update, (layers, optimiser.init(layers)), keys)  # type: ignore[arg-type]
    rounded = (np.array(layer, float).round(5).tolist() for layer in layers)
    return ActuatorNetwork(*gains, SPACING, tuple(tuple(map(tuple, rows)) for rows in rounded))
