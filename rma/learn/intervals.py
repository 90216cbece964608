"""A 90% interval around each read-out, by quantile regression.

Beside the read-outs, the student's network gives two *margins* for each: the logarithms of how far
the truth may lie below it, and above it. All are in normalised units.
"""

from statistics import NormalDist

import jax
import jax.numpy as jnp
from jax import Array

from rma.learn.symmetry import Mirror

COVERAGE = 0.9
_MISSES_A_SIDE = (1 - COVERAGE) / 2
_SIGMAS = NormalDist().inv_cdf(1 - _MISSES_A_SIDE)
_WIDENING = 1.25
"""Margins are learnt on windows that the read-outs have been fitted to, inside the training ranges.
With this factor they also hold in the world `validation`, where it was chosen."""


def ends(readouts: Array, margins: Array) -> tuple[Array, Array]:
    """The low and the high ends, each (..., size), from margins of (..., 2 * size)."""
    below, above = jnp.split(_WIDENING * jnp.exp(margins), 2, axis=-1)
    return readouts - below, readouts + above


def spread(margins: Array) -> Array:
    """The standard deviation of a Gaussian that has these margins."""
    below, above = jnp.split(jnp.exp(margins), 2, axis=-1)
    return (below + above) / (2 * _SIGMAS)


def loss(readouts: Array, margins: Array, truth: Array) -> Array:
    """The pinball loss, in units of each margin. It moves only the margins, and skips NaN."""
    error = jax.lax.stop_gradient(truth - readouts)
    error = jnp.concatenate([-error, error], axis=-1)
    known = jnp.isfinite(error)
    width = jnp.exp(margins)
    excess = jnp.where(known, error, 0) - width
    pinball = jnp.maximum((1 - _MISSES_A_SIDE) * excess, -_MISSES_A_SIDE * excess)
    return jnp.mean(jnp.where(known, pinball / jax.lax.stop_gradient(width), 0))


def mirror(readouts: Mirror) -> Mirror:
    """The margins' mirror. Where a read-out changes sign, below and above change places."""
    size = len(readouts.source)
    pairs = list(zip(readouts.source, readouts.sign, strict=True))
    below = [source + size * (sign < 0) for source, sign in pairs]
    above = [source + size * (sign > 0) for source, sign in pairs]
    return Mirror((*below, *above), sign=(1.0,) * 2 * size)
