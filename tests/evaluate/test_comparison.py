"""Paired differences on known answers, and the shipped Go2 against itself."""

import json
from types import SimpleNamespace

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import stats

from envs.world import Draw, World
from rma.cli import main
from rma.evaluate import paired
from rma.evaluate.paired import Ratio
from rma.runs.run import open_run


@pytest.mark.parametrize(
    ("won", "lost", "count"), [(0.1, 0.02, 200), (0.01, 0, 50), (0.3, 0.3, 20)]
)
def test_the_interval_of_a_difference_in_success_covers_the_truth(won, lost, count):
    kinds = np.random.default_rng(0).choice(3, (600, count), p=[won, lost, 1 - won - lost])
    intervals = [paired.success_difference(kind != 1, kind != 0).interval for kind in kinds]
    assert np.mean([low <= won - lost <= high for low, high in intervals]) > 0.93


def test_shared_falls_do_not_hide_a_difference_in_success():
    theirs = np.arange(400) < 200
    ours = np.arange(400) < 212
    gap = paired.success_difference(ours, theirs)
    assert gap.value == pytest.approx(0.03) and 0 < gap.interval[0] < gap.interval[1] < 0.05


def test_with_episodes_of_one_length_the_interval_is_that_of_a_paired_t_test():
    random = np.random.default_rng(0)
    theirs = random.normal(5, 1, 500)
    ours = theirs + random.normal(0.02, 0.05, 500)
    steps = np.full(500, 100)
    gap = paired.ratio_difference(Ratio(100 * ours, steps), Ratio(100 * theirs, steps))
    expected = stats.ttest_rel(ours, theirs).confidence_interval()
    np.testing.assert_allclose(gap.interval, expected, atol=5e-4)


def test_a_run_that_never_stood_has_no_difference():
    fallen = Ratio(np.zeros(3), np.zeros(3))
    assert paired.ratio_difference(fallen, Ratio(np.ones(3), np.ones(3))).value is None


def test_torque_and_cost_of_transport_of_a_known_motion():
    """Six joints drive with 3 N·m at 2 rad/s and six brake, at 0.5 m/s under a load of 5 kg."""
    run = open_run("go2")
    environment = run.task.evaluation_environment(World({"payload": Draw((5, 5))}), "mujoco")
    state = jax.jit(environment.reset, static_argnums=1)(jax.random.PRNGKey(0), 2)
    motion = environment.motion(state, state.sim)._replace(
        torque=jnp.full((2, 12), 3.0),
        joint_vel=jnp.tile(jnp.array([2.0, -2.0]), (2, 6)),
        velocity=jnp.tile(jnp.array([0.3, 0.4, 1.0]), (2, 1)),
    )
    steps = np.array([10, 40])
    sums = {name: steps * value for name, value in environment._measure(motion).items()}
    no = np.zeros(2, bool)
    found = paired.estimates(SimpleNamespace(succeeded=~no, steps=steps, metrics=sums), 12)
    assert found["rms_torque"].value == pytest.approx(3)
    weight = (run.robot.mass + 5) * 9.81
    assert found["cost_of_transport"].value == pytest.approx(36 / (weight * 0.5), rel=1e-3)


@pytest.mark.slow
def test_a_run_meets_the_same_episodes_as_itself_and_another_differs(capsys):
    main(["eval", "go2", "go2:default", "go1", "--episodes", "4", "--world", "train", "--json"])
    first, same, other = json.loads(capsys.readouterr().out)["runs"]
    assert same["scores"] == first["scores"] and not first["differences"]
    for name in ("tracking_error", "rms_torque", "cost_of_transport"):
        assert same["differences"][name] == {"value": 0, "interval": [0, 0]}
        gap = other["scores"][name]["value"] - first["scores"][name]["value"]
        assert other["differences"][name]["value"] == pytest.approx(gap) and gap != 0
    assert 0.1 < first["scores"]["cost_of_transport"]["value"] < 3
