"""The out-of-distribution (OOD) score: how unlike a window of history is to those in training.

A window is summarised by each channel's mean and log spread. Its score is that summary's
Mahalanobis distance from those in training, scaled so that 3.5% of held-out windows exceed 1.
A measure of roughness would flag more, but flags every real log for lacking simulated noise.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from rma.learn.networks import Params
from rma.learn.replay_buffer import Dataset, ReplayBuffer
from rma.learn.sources import EstimatedLatent

OF_THE_GAIT = ("familiar", "familiar_replays")
"""Among a student's weights: a fit to its own gait, and after co-training one to the logs'."""
OF_THE_LIMBS = ("familiar_limbs", "familiar_other_gaits")
"""Fits to just the body's part of the limbs' physics, in its own gait and in the others."""
_WINDOWS = 16_384  # Enough for a fit.
_STILL = 0.01  # Channels are scaled to about one, and less spread than this is all alike.
_SHRINKAGE = 0.01  # Keeps the correlation matrix invertible when channels move as one.

Part = Callable[[Any], Any]
"""From a history to the steps and the channels that one fit is of."""


class TrainingDistribution(NamedTuple):
    """A Gaussian over the summaries of windows."""

    mean: Array
    std: Array
    precision: Array
    """The inverse of the correlation matrix."""
    threshold: Array
    """The distance that scores 1."""


def gait_of(student: EstimatedLatent, history: Array) -> Array:
    """The part of a history that the fits `OF_THE_GAIT` are of."""
    branch = student.network.limb_branch
    return history[..., : -branch.limbs.size] if branch else history


def limbs_of(student: EstimatedLatent, history: Array) -> Array:
    """The part that the fits `OF_THE_LIMBS` are of."""
    assert student.network.limb_branch
    body_size = len(student.network.limb_branch.limbs.body_mirror)
    return history[..., -student.limb_history :, -body_size:]


def parts(student: EstimatedLatent) -> dict[tuple[str, str], Part]:
    """For the names of each pair of fits that this student can have, its part of a history."""
    found: dict[tuple[str, str], Part] = {OF_THE_GAIT: partial(gait_of, student)}
    if student.network.limb_branch:
        found[OF_THE_LIMBS] = partial(limbs_of, student)
    return found


def shapes(student: EstimatedLatent) -> Params:
    """Of every fit that this student can have."""
    found: Params = {}
    for names, part in parts(student).items():
        history = np.zeros((student.history_length, student.spec.frame_size), np.float32)
        summary: Any = np.zeros(2 * part(history).shape[-1], np.float32)
        like = TrainingDistribution(summary, summary, summary[:, None] * summary, summary[0])
        found |= dict.fromkeys(names, like)
    return found


def summarise(history: Array) -> Array:
    """(..., steps, channels) to (..., 2 * channels): the means, then the log spreads.

    On a linear scale the spreads of a few stumbles would set the threshold for all.
    """
    spread = jnp.log(history.std(axis=-2) + _STILL)
    return jnp.concatenate([history.mean(axis=-2), spread], axis=-1)


def fit(summaries: Array, fitted: Array, held_out: Array) -> TrainingDistribution:
    """Fit to the rows of (windows, size) marked `fitted`, and set the threshold on `held_out`."""
    mean = summaries.mean(axis=0, where=fitted[:, None])
    std = summaries.std(axis=0, where=fitted[:, None]) + 1e-4
    standard = jnp.where(fitted[:, None], (summaries - mean) / std, 0)
    correlation = standard.T @ standard / fitted.sum()
    precision = jnp.linalg.inv(correlation + _SHRINKAGE * jnp.eye(len(mean)))
    unscaled = TrainingDistribution(mean, std, precision, threshold=jnp.ones(()))
    distances = jnp.where(held_out, score(unscaled, summaries), jnp.nan)
    return unscaled._replace(threshold=jnp.nanquantile(distances, 0.965))


def fit_replay_buffer(
    buffer: ReplayBuffer, length: int, part: Part, key: Array
) -> TrainingDistribution:
    """Fit to random windows of `length` steps. One environment in four is held out."""

    def summary(pick: tuple[Array, Array]) -> tuple[Array, Array]:
        step, environment = pick
        history, _, age = buffer.windows(step[None], environment[None], length)
        return summarise(part(history[0])), age[0] >= length - 1

    steps, environments = buffer.pick(key, _WINDOWS, length)
    summaries, full = jax.lax.map(summary, (steps, environments), batch_size=1024)
    # A student that never stayed up for a whole window has only the shorter ones.
    usable = full | (full.mean() < 0.1)
    held_out = environments % 4 == 1
    return fit(summaries, usable & ~held_out, usable & held_out)


@partial(jax.jit, static_argnums=1)
def fit_dataset(dataset: Dataset, part: Part) -> TrainingDistribution:
    """Fit to evenly spaced windows."""

    def summary(end: Array) -> Array:
        history, _ = dataset.windows(end[None])
        return summarise(part(history[0]))

    ends = dataset.ends[:: len(dataset.ends) // _WINDOWS + 1]
    summaries = jax.lax.map(summary, ends, batch_size=1024)
    # A quarter is held out in one piece, as neighbouring windows share most of their frames.
    held_out = jnp.arange(len(ends)) >= 0.75 * len(ends)
    return fit(summaries, ~held_out, held_out)


def deviations(distribution: TrainingDistribution, summaries: Array) -> Array:
    """Each entry's distance from its training mean, in standard deviations, as (..., size)."""
    return (summaries - distribution.mean) / distribution.std


def score(distribution: TrainingDistribution, summaries: Array) -> Array:
    """(..., size) to (...). A window that scores above 1 is out of distribution."""
    standard = deviations(distribution, summaries)
    squared = jnp.sum((standard @ distribution.precision) * standard, axis=-1)
    return jnp.sqrt(squared) / distribution.threshold


def nearest(gaits: Sequence[TrainingDistribution], summaries: Array) -> tuple[Array, Array]:
    """The scores (windows,) and the deviations (windows, size), each from the nearest gait."""
    scores = jnp.stack([score(gait, summaries) for gait in gaits])
    all_deviations = jnp.stack([deviations(gait, summaries) for gait in gaits])
    nearest_gait = scores.argmin(axis=0)
    return scores.min(axis=0), all_deviations[nearest_gait, jnp.arange(len(summaries))]
