"""The analyses of z, on latents whose answers are known."""

import numpy as np
import pytest

from rma.evaluate import adaptation, awr, latent


def test_meaning_finds_what_a_known_encoder_carries_though_the_world_couples_its_factors():
    a, c = np.random.default_rng(0).uniform(-1, 1, (2, 2000, 1))
    truth = {"a": a, "b": a, "c": c, "fixed": np.ones_like(a)}
    found = latent.meaning(lambda x: np.hstack([x["a"], -x["a"], x["b"] + 2 * x["c"]]), truth, 0)
    np.testing.assert_allclose(
        [found.shares[name] for name in "abc"], [[1, 1, 0], [0, 0, 0.2], [0, 0, 0.8]], atol=0.04
    )
    assert found.decoded == pytest.approx({"a": 1, "b": 0.2, "c": 0.8}, abs=0.04)
    np.testing.assert_allclose(found.variances, [5 / 7, 2 / 7, 0], atol=0.02)
    assert found.used == 2


def test_projections_hold_one_dimension_or_add_components_back_widest_first():
    t, s = np.random.default_rng(0).normal(size=(2, 5000, 1))
    found = latent.projections(7 + 3 * t * [0.6, 0.8] + s * [0.8, -0.6])
    np.testing.assert_array_equal(found["held", 0], [[0, 0], [0, 1]])
    assert not found["components", 0].any()
    np.testing.assert_allclose(found["components", 1], [[0.36, 0.48], [0.48, 0.64]], atol=0.02)
    np.testing.assert_allclose(found["components", 2], np.eye(2), atol=1e-6)


def test_awr_climbs_towards_the_best_z():
    best = np.array([0.5, -0.4])

    def gain(z, number):
        return 1000 * number - 100 * np.sum((z - best) ** 2)

    found = [awr.search(gain, np.zeros(2), np.full(2, 0.5), seed) for seed in range(20)]
    assert np.linalg.norm(found - best, axis=1).mean() < 0.15


def test_awr_stays_at_the_mean_where_z_makes_no_difference():
    found = awr.search(lambda z, number: number, np.full(8, 0.3), np.ones(8), 0)
    np.testing.assert_allclose(found, 0.3, atol=1e-6)


def test_the_time_to_adapt_of_an_exponential_is_its_constant_times_ln_10():
    time = np.arange(0, 6, 0.01)
    since = np.maximum(time - adaptation.AT, 0)[:, None]
    true = 0.3 + (time[:, None] >= adaptation.AT) * [0.6, -0.2]
    estimated = 0.1 + (1 - np.exp(-since / 0.25)) * (0.8 * np.array([0.6, -0.2]) + [0.1, 0.3])
    seconds, settled = adaptation.time_to_adapt(
        time, adaptation.share_followed(estimated, true, 200)
    )
    assert seconds == pytest.approx(0.25 * np.log(10), abs=0.011)
    assert settled == pytest.approx(0.8, abs=1e-3)
    assert adaptation.time_to_adapt(time, 0 * time) == (None, 0)
    assert adaptation.time_to_adapt(time[:240], time[:240]) == (None, None), "all fell too soon"
