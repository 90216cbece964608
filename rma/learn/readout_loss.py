"""What the student's read-outs and their intervals learn from. A label of NaN is not known."""

import jax
import jax.numpy as jnp
from jax import Array

from envs.tasks.environment import Metrics
from rma.learn import intervals
from rma.learn.sources import EstimatedLatent

_LEAST_SPREAD = 0.03


def readout_loss(
    source: EstimatedLatent, readouts: Array, margins: Array, labels: Array, weight: float
) -> tuple[Array, Metrics]:
    """The total and its parts, from (batch, size) arrays. Each read-out counts once."""

    def by_readout(values: Array) -> Metrics:
        return {q.name: values[:, source.columns(q.name)].mean() for q in source.readouts}

    squared = (readouts - or_estimate(labels, readouts)) ** 2
    losses = by_readout(squared)
    if source.network.intervals:
        # Otherwise the windows that tell little, such as those on ice, would drown the rest.
        squared /= jax.lax.stop_gradient(intervals.spread(margins)) + _LEAST_SPREAD
        losses["intervals"] = intervals.loss(readouts, margins, labels)
    total = weight * jnp.stack(list(by_readout(squared).values())).mean()
    return total + losses.get("intervals", 0), losses


def or_estimate(labels: Array, estimate: Array) -> Array:
    """A label that is not known becomes the estimate itself, and so gives no gradient."""
    return jnp.where(jnp.isnan(labels), jax.lax.stop_gradient(estimate), labels)
