"""Which candidate is best on the robot, from simulation and a few trials: a Gaussian process.

A candidate's log cost on the robot is its simulated one plus a disparity. Disparities share an
offset, go together as the candidates' costs do from one simulated robot to the next, and each has
a part of its own.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import stats

FALLEN = 1.0
"""The tracking error, in m/s, that each step after a fall counts as."""
_SHARED, _OWN, _NOISE = 0.3, 0.1, 0.1  # Standard deviations of log cost, before any trial.
_NOISE_TRIALS = 2  # What that guess of the noise is worth, beside repeated trials.


class Belief(NamedTuple):
    """Of each candidate's log cost."""

    mean: np.ndarray
    covariance: np.ndarray
    noise: float
    """The variance of one trial."""

    @property
    def best(self) -> int:
        return int(self.mean.argmin())

    def chances(self) -> np.ndarray:
        """That each is the best."""
        drawn = np.random.default_rng(0).multivariate_normal(self.mean, self.covariance, 4000)
        return np.bincount(drawn.argmin(axis=1), minlength=len(self.mean)) / len(drawn)

    def next_trial(self) -> int:
        """The one that should lower the best expected cost most: the knowledge gradient."""
        moves = self.covariance / np.sqrt(np.diag(self.covariance) + self.noise)[:, None]
        surprises = stats.norm.ppf((np.arange(2000) + 0.5) / 2000)[:, None, None]
        gains = self.mean.min() - (self.mean + surprises * moves).min(axis=2).mean(axis=0)
        return int(gains.argmax()) if gains.max() > 1e-9 else self.best


def trial_cost(error: np.ndarray, steps: int) -> np.ndarray:
    """From (steps, ...) tracking errors, which are NaN or absent after a fall."""
    return FALLEN + np.nansum(error[:steps] - FALLEN, axis=0) / steps


def believe(simulated: np.ndarray, trials: Sequence[tuple[int, float]]) -> Belief:
    """`simulated` is (candidates, robots) costs, and each trial a candidate and its cost."""
    logs = np.log(simulated)
    count = len(simulated)
    mean = logs.mean(axis=1)
    covariance = np.cov(logs) + _SHARED**2 + _OWN**2 * np.eye(count)
    if not trials:
        return Belief(mean, covariance, _NOISE**2)
    tried = np.array([t[0] for t in trials])
    seen = np.log([t[1] for t in trials])
    repeats = [seen[tried == each] for each in np.unique(tried)]
    scatter = sum(len(own) * own.var() for own in repeats) + _NOISE_TRIALS * _NOISE**2
    noise = scatter / (len(seen) - len(repeats) + _NOISE_TRIALS)
    among = covariance[np.ix_(tried, tried)] + noise * np.eye(len(tried))
    gain = np.linalg.solve(among, covariance[tried]).T
    return Belief(mean + gain @ (seen - mean[tried]), covariance - gain @ covariance[tried], noise)
