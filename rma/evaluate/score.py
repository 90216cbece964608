"""From episodes to metrics, each with a 95% confidence interval over episodes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import jax
import numpy as np
from scipy import stats

from rma.evaluate.episodes import Episodes, ReadoutSums
from rma.report.tables import Interval


@dataclass(frozen=True)
class Score:
    """Errors and rewards are means over all steps before a fall, and None if there was none.

    The errors and the distance are None too for a task that does not measure them.
    """

    episodes: int
    success_rate: float
    success_rate_interval: Interval
    tracking_error: float | None
    tracking_error_interval: Interval | None
    yaw_rate_error: float | None
    distance: float | None
    """Metres walked in an episode."""
    reward: float | None
    diverged: int
    """Episodes whose simulation blew up. They count as failures."""
    short_of_goal: int
    """Episodes that failed only by not reaching their goal, such as by standing before stairs."""
    episode_return: float
    """An episode's mean sum of rewards."""
    episode_return_interval: Interval | None
    metrics: dict[str, float | None]
    """Every metric of the task, such as each reward term, as a mean over the same steps."""

    @property
    def headline(self) -> str:
        """The field to read beside success, as standing still survives well."""
        return "tracking_error" if "tracking_error" in self.metrics else "episode_return"


@dataclass(frozen=True)
class ReadoutScore:
    unit: str
    rmse: float
    rmse_interval: Interval | None
    r2: float | None
    """None where the truth does not vary."""
    coverage: float | None = None
    """The share of steps at which its 90% interval held the truth."""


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
    checkpoint_steps: int | None = None
    """Set if the run had not finished training."""


def score(episodes: Episodes, control_dt: float) -> Score:
    count = len(episodes.fell)
    successes = int(episodes.succeeded.sum())
    means = {name: per_step(episodes, name) for name in episodes.metrics if name != "action_error"}
    errors = episodes.metrics.get("tracking_error")
    speeds = episodes.metrics.get("speed")
    returns = episodes.metrics["reward"]
    return Score(
        episodes=count,
        success_rate=successes / count,
        success_rate_interval=wilson_interval(successes, count),
        tracking_error=means.get("tracking_error"),
        tracking_error_interval=None if errors is None else ratio_interval(errors, episodes.steps),
        yaw_rate_error=means.get("yaw_rate_error"),
        distance=None if speeds is None or errors is None else float(speeds.mean() * control_dt),
        reward=means.pop("reward"),
        diverged=int(episodes.diverged.sum()),
        short_of_goal=int(np.sum(~episodes.fell & ~episodes.diverged & ~episodes.at_goal)),
        episode_return=float(returns.mean()),
        episode_return_interval=ratio_interval(returns, np.ones(count)),
        metrics=means,
    )


def table_two(episodes: Episodes, control_dt: float, length: int) -> dict[str, float | None]:
    """The paper's metrics beside success, for episodes of `length` steps, and the mean speed."""
    names = ("paper_reward", "torque", "smoothness", "impact", "forward_speed")
    return {
        "time_to_fall": float(episodes.steps.mean() / length),
        "forward_distance": float(episodes.metrics["forward_speed"].mean() * control_dt),
    } | {name: per_step(episodes, name) for name in names}


def action_error(episodes: Episodes) -> float | None:
    """The root mean square, in the unit of the targets: radians for a quadruped."""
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
        if name == "velocity" and units[name] == "m/s":
            for axis, label in enumerate(("vx", "vy")):
                part = ReadoutSums(*(x[:, axis : axis + 1] for x in sums))
                scores[label] = _score_readout(part, steps, units[name])
        else:
            scores[name] = _score_readout(sums, steps, units[name])
    return scores


def _score_readout(sums: ReadoutSums, steps: np.ndarray, unit: str) -> ReadoutScore:
    mean, mean_square, error, covered = (x.sum(axis=0) / steps.sum() for x in sums)
    variance = np.mean(mean_square - mean**2)
    varies = variance > 1e-4 * mean_square.mean()  # Less is float32's rounding of a constant.
    return ReadoutScore(
        unit=unit,
        rmse=float(np.sqrt(error.mean())),
        rmse_interval=ratio_interval(sums.error_squared.mean(axis=1), steps, np.sqrt),
        r2=float(1 - error.mean() / variance) if varies else None,
        coverage=float(covered.mean()) if np.isfinite(covered).all() else None,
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
    low, high = bootstrap_interval((totals, steps), ratio)
    return float(transform(low)), float(transform(high))


def ratio(totals: np.ndarray, steps: np.ndarray, axis: int) -> np.ndarray:
    """0 for a resample in which every episode fell at once."""
    count = steps.sum(axis)
    return totals.sum(axis) / np.where(count > 0, count, 1)


def bootstrap_interval(samples: Sequence[np.typing.ArrayLike], statistic: Callable) -> Interval:
    """Each of the `samples` has an entry for each episode, and all are resampled together."""
    low, high = stats.bootstrap(
        samples,
        statistic,
        paired=True,
        n_resamples=2000,
        batch=200,
        method="percentile",
        rng=np.random.default_rng(0),
    ).confidence_interval
    return float(low), float(high)
