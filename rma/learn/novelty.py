"""How far a window of history lies outside those that the student learnt from.

A window is summarised by each channel's mean and log spread. Its score is that summary's
Mahalanobis distance from those in training, scaled so that 3.5% of held-out windows exceed 1.
A measure of roughness would flag more, but flags every real log for lacking simulated noise.
"""

from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from rma.learn.controller import Controller
from rma.learn.protocol import Environment, Params
from rma.learn.rollout import Actors, Rollouts

GAITS = ("familiar", "familiar_replays")
"""Among a student's weights: a fit to its own gait, and after co-training one to the logs'."""
WINDOWS = 16_384
"""That are enough for a fit."""
_STILL = 0.01  # Channels are scaled to about one, and less spread than this is all alike.
_SHRINKAGE = 0.01  # Keeps the correlation matrix invertible when channels move as one.


class Familiar(NamedTuple):
    mean: Array
    std: Array
    precision: Array
    threshold: Array


def summarise(history: Array) -> Array:
    """(..., steps, channels) to (..., 2 * channels): the means, then the spreads.

    On a linear scale the spreads of a few stumbles would set the threshold for all.
    """
    spread = jnp.log(history.std(axis=-2) + _STILL)
    return jnp.concatenate([history.mean(axis=-2), spread], axis=-1)


def fit(summaries: Array, fitted: Array, held_out: Array) -> Familiar:
    """Fit on the rows marked `fitted`, and set the threshold on those marked `held_out`."""
    mean = summaries.mean(axis=0, where=fitted[:, None])
    std = summaries.std(axis=0, where=fitted[:, None]) + 1e-4
    standard = jnp.where(fitted[:, None], (summaries - mean) / std, 0)
    correlation = standard.T @ standard / fitted.sum()
    precision = jnp.linalg.inv(correlation + _SHRINKAGE * jnp.eye(len(mean)))
    unscaled = Familiar(mean, std, precision, jnp.ones(()))
    distances = jnp.where(held_out, score(unscaled, summaries), jnp.nan)
    return unscaled._replace(threshold=jnp.nanquantile(distances, 0.965))


def fit_gait(summaries: Array, full: Array, robot: Array) -> Familiar:
    """Each row has its robot's number, and whether its window is `full` of one episode."""
    # A student that never stayed up for a whole window has only the shorter ones.
    usable, held_out = full | (full.mean() < 0.1), robot % 4 == 1
    return fit(summaries, usable & ~held_out, usable & held_out)


def fit_afresh(
    environment: Environment, student: Controller, params: Params, key: Array, robots: int
) -> Familiar:
    """For a student trained by PPO, whose rollouts had noise and retried falls in them."""
    rollouts, robots = Rollouts(environment, student, explore=False), min(robots, 256)
    start_key, steps_key = jax.random.split(key)

    def walk(actors: Actors, keys: Array) -> tuple[Actors, tuple[Array, ...]]:
        actors = rollouts.run(params, actors, keys, 1.0, lambda _: None)[0]
        full = actors.age >= student.source.history_length
        return actors, (summarise(actors.controller.history), full, jnp.arange(robots))

    keys = jax.random.split(steps_key, (WINDOWS // 256, 8))
    _, seen = jax.lax.scan(walk, rollouts.start(start_key, robots, 1.0), keys)
    return fit_gait(*map(jnp.concatenate, seen))


def deviations(familiar: Familiar, summaries: Array) -> Array:
    """Each entry's distance from its training mean, in standard deviations."""
    return (summaries - familiar.mean) / familiar.std


def score(familiar: Familiar, summaries: Array) -> Array:
    standard = deviations(familiar, summaries)
    squared = jnp.sum((standard @ familiar.precision) * standard, axis=-1)
    return jnp.sqrt(squared) / familiar.threshold


def nearest(gaits: Sequence[Familiar], summaries: Array) -> tuple[Array, Array]:
    """The score and the deviations, from whichever gait each window is most like."""
    scores = jnp.stack([score(gait, summaries) for gait in gaits])
    apart = jnp.stack([deviations(gait, summaries) for gait in gaits])
    return scores.min(axis=0), apart[scores.argmin(axis=0), jnp.arange(len(summaries))]
