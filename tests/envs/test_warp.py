"""MJX's Warp back end against C MuJoCo. `make test-warp` installs Warp and runs these."""

import copy
import sys
from importlib.util import find_spec

import jax
import numpy as np
import pytest

from envs.config import CORE_FACTORS
from envs.engines import make_engine
from envs.errors import InputError
from rma import TeacherConfig, train_teacher
from tests.envs.rigs import COUNT, GO2, Rig, stacked
from tests.envs.test_physics import VARIED

GROUNDS = {"level": {}, "uneven": {"terrain": 0.1, "slope": [[0.1, 0.05]] * COUNT}}


@pytest.fixture
def warp(monkeypatch):
    if not find_spec("warp"):
        pytest.skip("needs the extra warp, which make test-warp installs")
    monkeypatch.setattr("warp.config.optimization_level", 0)  # It compiles several times sooner.


def converged(engine, *factors):
    """Its solver runs to the end, so that the engines differ only if their physics does."""
    rig = Rig(*CORE_FACTORS, *factors)
    model = copy.copy(rig.simulator.model)
    model.opt.tolerance = 1e-10
    model.opt.iterations = 100
    rig.simulator.engine = make_engine(engine, model)
    return rig


def standing_and_fallen(rig, **drawn):
    """Robot 2 drops on its side and robot 3 on its back, so that more than feet touch."""
    qpos = np.tile(np.float32([0, 0, GO2.reach, 1, 0, 0, 0, *GO2.home]), (COUNT, 1))
    qpos[:, :2] = np.random.default_rng(0).uniform(-5, 5, (COUNT, 2))
    qpos = np.array(rig.set_down(qpos, **drawn))
    qpos[2:, 3:7] = [[0.5**0.5, 0.5**0.5, 0, 0], [0, 1, 0, 0]]
    return rig.hold(rig.start(qpos=qpos, **drawn), 30)


@pytest.mark.slow
@pytest.mark.usefixtures("warp")
@pytest.mark.parametrize("ground", GROUNDS)
def test_each_step_is_that_of_c_mujoco(ground, capfd):
    c = converged("mujoco", *GROUNDS[ground])
    other = converged("warp", *GROUNDS[ground])
    state = standing_and_fallen(c, **VARIED, **GROUNDS[ground])
    random = np.random.default_rng(2)
    wanted, found = [], []
    for _ in range(30):
        targets = GO2.home + 0.3 * random.uniform(-1, 1, (COUNT, 12))
        found.append(other.hold(state, 1, targets))
        state = c.hold(state, 1, targets)
        wanted.append(state)

    wanted, found = stacked(wanted), stacked(found)
    assert wanted.readings.foot_force.max() > 50 and wanted.readings.body_force.max() > 50
    assert not found.readings.diverged.any()
    np.testing.assert_allclose(found.physics.qvel, wanted.physics.qvel, atol=0.01)
    tolerances = {
        "foot_pos": 1e-5,
        "foot_vel": 1e-4,
        "accel": 0.1,
        "foot_force": 2,
        "body_force": 2,
    }
    for name, tolerance in tolerances.items():
        ours, reference = getattr(found.readings, name), getattr(wanted.readings, name)
        np.testing.assert_allclose(ours, reference, atol=tolerance, err_msg=name)

    physics = state.physics._replace(qvel=state.physics.qvel.at[2, 8].set(np.nan))
    broken = other.hold(state._replace(physics=physics), 1)
    assert broken.readings.diverged.tolist() == [False, False, True, False]
    assert all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(broken))
    assert capfd.readouterr().out == ""


@pytest.mark.slow
@pytest.mark.usefixtures("warp")
def test_a_robot_whose_contacts_find_no_room_counts_as_diverged():
    other = converged("warp")
    other.simulator.engine._contacts = 1
    state = standing_and_fallen(converged("mujoco"))
    assert other.hold(state, 1).readings.diverged.any()


def test_without_the_extra_a_run_is_refused_before_it_is_made(monkeypatch, tmp_path):
    monkeypatch.delitem(sys.modules, "warp", raising=False)
    monkeypatch.setattr(sys, "path", [])
    with pytest.raises(InputError, match=r"pip install 'rma-locomotion\[warp\]'"):
        train_teacher("run", TeacherConfig(engine="warp"))
    assert not any(tmp_path.iterdir())
