"""The paper's AWR baseline: one z for a world, found by trying some out there."""

from collections.abc import Callable

import numpy as np

ROUNDS = 5
CANDIDATES = 8
SAMPLES = 40_000
"""Control steps in all, as in the paper."""


def search(
    gain: Callable[[np.ndarray, int], float], mean: np.ndarray, spread: np.ndarray, seed: int
) -> np.ndarray:
    """Advantage-weighted regression of a Gaussian over z, from the teacher's own mean and spread.

    `gain` is the return of a z in a round. A round's candidates must all meet the same episodes,
    and come in opposite pairs: with so few, luck would otherwise decide. It gives the last mean.
    """
    random = np.random.default_rng(seed)
    for number in range(ROUNDS):
        steps = spread * random.standard_normal((CANDIDATES // 2, len(mean)))
        tried = np.vstack([mean + steps, mean - steps]).astype(np.float32)
        gained = np.array([gain(z, number) for z in tried])
        weights = np.exp((gained - gained.mean()) / (gained.std() + 1e-8))
        mean = np.average(tried, axis=0, weights=weights)
        spread = np.sqrt(np.average((tried - mean) ** 2, axis=0, weights=weights))
    return mean.astype(np.float32)
