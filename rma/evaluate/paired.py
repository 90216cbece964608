"""Metrics of runs that met the same episodes, and their differences with paired 95% intervals."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import stats

from rma.evaluate.episodes import Episodes
from rma.evaluate.score import bootstrap_interval, ratio, ratio_interval, wilson_interval
from rma.report.tables import Interval


@dataclass(frozen=True)
class Estimate:
    value: float | None
    """None if no robot took a step before it fell."""
    interval: Interval | None


class Ratio(NamedTuple):
    """A metric that is one sum over another. Each array has an entry for each episode."""

    totals: np.ndarray
    weights: np.ndarray
    transform: Callable[[Any], Any] = np.asarray

    @property
    def value(self) -> float | None:
        total = self.weights.sum()
        return float(self.transform(self.totals.sum() / total)) if total else None


def estimates(episodes: Episodes, joints: int | None) -> dict[str, Estimate]:
    """`joints` is a quadruped's count of them, and None for any other task."""
    succeeded = episodes.succeeded
    interval = wilson_interval(int(succeeded.sum()), len(succeeded))
    found = {"success_rate": Estimate(float(succeeded.mean()), interval)}
    for name, metric in _ratios(episodes, joints).items():
        found[name] = Estimate(metric.value, ratio_interval(*metric))
    return found


def differences(episodes: Episodes, baseline: Episodes, joints: int | None) -> dict[str, Estimate]:
    """Each metric of `episodes`, less that of the `baseline`."""
    found = {"success_rate": success_difference(episodes.succeeded, baseline.succeeded)}
    theirs = _ratios(baseline, joints)
    for name, ours in _ratios(episodes, joints).items():
        found[name] = ratio_difference(ours, theirs[name])
    return found


def success_difference(ours: np.ndarray, theirs: np.ndarray) -> Estimate:
    """By Bonett and Price's interval, which adds one episode to each kind of disagreement.

    A bootstrap would claim to be certain wherever two runs happen to agree on every episode.
    """
    count = len(ours) + 2
    won = (np.sum(ours & ~theirs) + 1) / count
    lost = (np.sum(theirs & ~ours) + 1) / count
    centre = won - lost
    half = stats.norm.ppf(0.975) * np.sqrt((won + lost - centre**2) / count)
    low, high = np.clip([centre - half, centre + half], -1, 1)
    return Estimate(float(ours.mean() - theirs.mean()), (float(low), float(high)))


def ratio_difference(ours: Ratio, theirs: Ratio) -> Estimate:
    """Each resample takes the same episodes of both runs."""
    if ours.value is None or theirs.value is None:
        return Estimate(None, None)
    value = ours.value - theirs.value
    if min(np.count_nonzero(ours.weights), np.count_nonzero(theirs.weights)) < 2:
        return Estimate(value, None)

    def difference(*samples: np.ndarray, axis: int) -> np.ndarray:
        first = ratio(samples[0], samples[1], axis)
        second = ratio(samples[2], samples[3], axis)
        return ours.transform(first) - theirs.transform(second)

    samples = (ours.totals, ours.weights, theirs.totals, theirs.weights)
    return Estimate(value, bootstrap_interval(samples, difference))


def _ratios(episodes: Episodes, joints: int | None) -> dict[str, Ratio]:
    sums = {name: np.asarray(values, np.float64) for name, values in episodes.metrics.items()}
    steps = np.asarray(episodes.steps)
    # Quadrupeds are not compared by their returns, as each run has its own reward weights.
    if joints is None:
        return {"episode_return": Ratio(sums["reward"], np.ones(len(steps)))}
    return {
        "tracking_error": Ratio(sums["tracking_error"], steps),
        "yaw_rate_error": Ratio(sums["yaw_rate_error"], steps),
        "rms_torque": Ratio(sums["torque"], steps * joints, np.sqrt),
        "cost_of_transport": Ratio(sums["power"], sums["weight_times_speed"]),
    }
