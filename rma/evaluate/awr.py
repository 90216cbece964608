"""The paper's AWR baseline: one z for a world, found by trying some out there."""

from collections.abc import Callable

import numpy as np

ROUNDS = 5
SAMPLES = 40_000
"""Control steps in all, as in the paper."""
_TEMPERATURE = 1.0  # Of returns that are scaled to unit spread.


def search(
    returns: Callable[[np.ndarray, int], np.ndarray],
    mean: np.ndarray,
    spread: np.ndarray,
    candidates: int,
    seed: int,
) -> np.ndarray:
    """Advantage-weighted regression of a Gaussian over z, from the teacher's own mean and spread.

    `returns` takes a row of z for each episode, and the round. The result is the last mean.
    """
    random = np.random.default_rng(seed)
    for number in range(ROUNDS):
        tried = mean + spread * random.standard_normal((candidates, len(mean)))
        gained = np.asarray(returns(tried.astype(np.float32), number), float)
        advantage = (gained - gained.mean()) / (gained.std() + 1e-8)
        weights = np.exp(advantage / _TEMPERATURE)
        mean = np.average(tried, axis=0, weights=weights)
        spread = np.sqrt(np.average((tried - mean) ** 2, axis=0, weights=weights))
    return mean.astype(np.float32)
