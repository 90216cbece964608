import numpy as np
import pytest

from rma.evaluate.episodes import Episodes, ReadoutSums
from rma.evaluate.score import score, score_readouts, score_subset


def episodes(steps, error, fell, readouts=None):
    steps, no = np.asarray(steps), np.zeros(len(steps), bool)
    metrics = dict.fromkeys(("tracking_error", "yaw_rate_error", "speed", "reward"), steps * error)
    return Episodes(np.asarray(fell), no, ~no, steps, metrics, steps, readouts or {}, ~no)


def test_tracking_is_averaged_over_steps_not_over_episodes():
    result = score(episodes([500, 100], np.array([0.1, 0.7]), [False, True]), 0.02)
    assert (result.success_rate, result.tracking_error) == (0.5, pytest.approx(0.2))
    assert result.distance == pytest.approx((1.0 + 1.4) / 2)


def test_the_success_interval_is_wilsons():
    result = score(episodes([1] * 100, 0.1, np.arange(100) >= 80), 0.02)
    assert result.success_rate_interval == pytest.approx((0.7112, 0.8666), abs=1e-4)


def test_the_tracking_interval_is_that_of_a_mean_over_episodes():
    error = np.random.default_rng(0).normal(0.3, 0.1, 400)
    interval = score(episodes([500] * 400, error, [False] * 400), 0.02).tracking_error_interval
    assert interval == pytest.approx(error.mean() + np.array([-1.96, 1.96]) * 0.005, abs=0.0015)


def test_a_diverged_episode_is_no_success():
    both = episodes([500, 10], 0.1, [False, False])._replace(diverged=np.array([False, True]))
    assert (score(both, 0.02).success_rate, score(both, 0.02).diverged) == (0.5, 1)


def test_figures_that_do_not_exist_are_none():
    fallen = episodes([0], 0.1, [True])
    assert score(fallen, 0.02).tracking_error is None
    assert score_subset(fallen, np.array([False]), 0.02) is None
    assert score_readouts(fallen, {"payload": "kg"}) == {}


def test_readouts_against_a_direct_computation():
    random = np.random.default_rng(0)
    truth = random.normal(5, [2, 1, 1], (30, 40, 3))
    error = random.normal(0, [0.5, 0.9, 1], truth.shape)
    covered = np.abs(error) < 1
    sums = ReadoutSums(truth.sum(1), (truth**2).sum(1), (error**2).sum(1), covered.sum(1))
    constant = ReadoutSums(*(np.full((30, 1), total) for total in (120.0, 360.0, 10.0, np.nan)))
    both = episodes([40] * 30, 0.1, [False] * 30, {"velocity": sums, "payload": constant})
    scores = score_readouts(both, {"velocity": "m/s", "payload": "kg"})
    for axis, name in enumerate(["vx", "vy"]):
        squared = np.mean(error[..., axis] ** 2)
        assert scores[name].rmse == pytest.approx(np.sqrt(squared))
        assert scores[name].r2 == pytest.approx(1 - squared / truth[..., axis].var())
        assert scores[name].coverage == pytest.approx(covered[..., axis].mean())
    payload = scores["payload"]
    assert (payload.rmse, payload.r2, payload.coverage) == (0.5, None, None)
