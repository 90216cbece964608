"""From episodes to metrics, each with a 95% confidence interval over episodes."""

from collections.abc import Callable
from dataclasses import dataclass

import jax
import numpy as np
from scipy import stats

from rma.evaluate.episodes import Episodes, ReadoutSums
from rma.report.tables import Interval


@dataclass(frozen=True)
class Score:
    """Errors and rewards are means over all steps before a fall, and None if there was none."""

    episodes: int
    success_rate: float
    success_rate_interval: Interval
    tracking_error: float | None
    tracking_error_interval: Interval | None
    yaw_rate_error: float | None
    distance: float
    """Metres walked in an episode."""
    reward: float | None
    diverged: int
    """Episodes whose simulation blew up. They count as failures."""


@dataclass(frozen=True)
class ReadoutScore:
    unit: str
    rmse: float
    rmse_interval: Interval | None
    r2: float | None
    """None where the truth does not vary."""


@dataclass(frozen=True)
class Evaluation(Score):
    run: str
    policy: str
    world: str
    engine: str
    seed: int
    ranges: dict[str, tuple[float, float]]
    inside_training: Score | None
    """The episodes whose factors never left the training ranges, if there were any."""
    outside_training: Score | None
    readouts: dict[str, ReadoutScore]


def score(episodes: Episodes, control_dt: float) -> Score:
    count = len(episodes.fell)
    successes = int(np.sum(~episodes.fell & ~episodes.diverged))
    return Score(
        episodes=count,
        success_rate=successes / count,
        success_rate_interval=wilson_interval(successes, count),
        tracking_error=per_step(episodes, "tracking_error"),
        tracking_error_interval=ratio_interval(episodes.metrics["tracking_error"], episodes.steps),
        yaw_rate_error=per_step(episodes, "yaw_rate_error"),
        distance=float(episodes.metrics["speed"].mean() * control_dt),
        reward=per_step(episodes, "reward"),
        diverged=int(episodes.diverged.sum()),
    )


def table_two(episodes: Episodes, control_dt: float, length: int) -> dict[str, float | None]:
    """The paper's metrics beside success, for episodes of `length` steps, and the mean speed."""
    names = ("paper_reward", "torque", "smoothness", "impact", "forward_speed")
    return {
        "time_to_fall": float(episodes.steps.mean() / length),
        "forward_distance": float(episodes.metrics["forward_speed"].mean() * control_dt),
    } | {name: per_step(episodes, name) for name in names}


def action_error(episodes: Episodes) -> float | None:
    """The root mean square, in radians."""
    squared = per_step(episodes, "action_error") if "action_error" in episodes.metrics else None
    return squared and squared**0.5


def per_step(episodes: Episodes, metric: str) -> float | None:
    steps = episodes.steps.sum()
    return float(episodes.metrics[metric].sum() / steps) if steps else None


def score_subset(episodes: Episodes, chosen: np.ndarray, control_dt: float) -> Score | None:
    return score(jax.tree.map(lambda x: x[chosen], episodes), control_dt) if chosen.any() else None


def score_readouts(episodes: Episodes, units: dict[str, str]) -> dict[str, ReadoutScore]:
    """A vector is scored as a whole, by the mean over its entries, except the base velocity."""
    steps = np.asarray(episodes.readout_steps)
    if not steps.any():
        return {}
    scores = {}
    for name in units:
        sums = jax.tree.map(lambda x: np.asarray(x, np.float64), episodes.readouts[name])
        if name == "velocity":
            for axis, label in enumerate(("vx", "vy")):
                part = ReadoutSums(*(x[:, axis : axis + 1] for x in sums))
                scores[label] = _score_readout(part, steps, units[name])
        else:
            scores[name] = _score_readout(sums, steps, units[name])
    return scores


def _score_readout(sums: ReadoutSums, steps: np.ndarray, unit: str) -> ReadoutScore:
    mean, mean_square, error = (x.sum(axis=0) / steps.sum() for x in sums)
    variance = np.mean(mean_square - mean**2)
    varies = variance > 1e-4 * mean_square.mean()  # Less is float32's rounding of a constant.
    return ReadoutScore(
        unit=unit,
        rmse=float(np.sqrt(error.mean())),
        rmse_interval=ratio_interval(sums.error_squared.mean(axis=1), steps, np.sqrt),
        r2=float(1 - error.mean() / variance) if varies else None,
    )


def wilson_interval(successes: int, count: int) -> Interval:
    low, high = stats.binomtest(successes, count).proportion_ci(method="wilson")
    return float(low), float(high)


def ratio_interval(
    totals: np.typing.ArrayLike,
    steps: np.typing.ArrayLike,
    transform: Callable[[float], float] = float,
) -> Interval | None:
    """Of a sum over a sum. Whole episodes are resampled, as their steps are not independent."""
    if np.count_nonzero(steps) < 2:
        return None
    low, high = stats.bootstrap(
        (totals, steps),
        lambda totals, steps, axis: totals.sum(axis) / np.maximum(steps.sum(axis), 1),
        paired=True,
        n_resamples=2000,
        batch=200,
        method="percentile",
        rng=np.random.default_rng(0),
    ).confidence_interval
    return float(transform(low)), float(transform(high))
