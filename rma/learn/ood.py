"""How far a window of history lies outside those that the student learnt from.

A window is summarised by each channel's mean and log spread. Its score is that summary's
Mahalanobis distance from those in training, scaled so that 3.5% of held-out windows exceed 1.
A measure of roughness would flag more, but flags every real log for lacking simulated noise.
"""

from collections.abc import Sequence
from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

GAITS = ("familiar", "familiar_replays")
"""Among a student's weights: a fit to its own gait, and after co-training one to the logs'."""
WINDOWS = 16_384
"""That are enough for a fit."""
_STILL = 0.01  # Channels are scaled to about one, and less spread than this is all alike.
_SHRINKAGE = 0.01  # Keeps the correlation matrix invertible when channels move as one.


class TrainingDistribution(NamedTuple):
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


def fit(summaries: Array, fitted: Array, held_out: Array) -> TrainingDistribution:
    """Fit on the rows marked `fitted`, and set the threshold on those marked `held_out`."""
    mean = summaries.mean(axis=0, where=fitted[:, None])
    std = summaries.std(axis=0, where=fitted[:, None]) + 1e-4
    standard = jnp.where(fitted[:, None], (summaries - mean) / std, 0)
    correlation = standard.T @ standard / fitted.sum()
    precision = jnp.linalg.inv(correlation + _SHRINKAGE * jnp.eye(len(mean)))
    unscaled = TrainingDistribution(mean, std, precision, jnp.ones(()))
    distances = jnp.where(held_out, score(unscaled, summaries), jnp.nan)
    return unscaled._replace(threshold=jnp.nanquantile(distances, 0.965))


def deviations(familiar: TrainingDistribution, summaries: Array) -> Array:
    """Each entry's distance from its training mean, in standard deviations."""
    return (summaries - familiar.mean) / familiar.std


def score(familiar: TrainingDistribution, summaries: Array) -> Array:
    standard = deviations(familiar, summaries)
    squared = jnp.sum((standard @ familiar.precision) * standard, axis=-1)
    return jnp.sqrt(squared) / familiar.threshold


def nearest(gaits: Sequence[TrainingDistribution], summaries: Array) -> tuple[Array, Array]:
    """The score and the deviations, from whichever gait each window is most like."""
    scores = jnp.stack([score(gait, summaries) for gait in gaits])
    apart = jnp.stack([deviations(gait, summaries) for gait in gaits])
    return scores.min(axis=0), apart[scores.argmin(axis=0), jnp.arange(len(summaries))]
