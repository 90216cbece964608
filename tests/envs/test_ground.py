"""Bumps and slopes, against MuJoCo's own height field and the laws of friction."""

import jax
import mujoco
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from envs.config import TaskConfig
from envs.robot import FEET
from envs.tasks.walk.environment import WalkEnvironment
from envs.world import Draw, World
from envs.worlds import load_world
from tests.envs.rigs import GO2, KEY, QUIET, STIFF, Rig


def heights(rig, points, **factors):
    points = np.float32(np.c_[points, np.zeros(len(points))])[None]
    return np.array(rig.simulator.ground.under(points, rig.values(**factors))[0][0])


def grid(half, count):
    return np.stack(np.meshgrid(*[np.linspace(-half, half, count)] * 2), axis=-1).reshape(-1, 2)


def test_the_ground_under_a_robot_in_rough_usually_spans_eight_centimetres():
    rig, (lowest, _) = Rig("terrain", count=1), load_world("rough").bounds["terrain"]
    centres = np.random.default_rng(0).uniform(-16, 16, (100, 1, 2))
    squares = heights(rig, (centres + grid(0.5, 20)).reshape(-1, 2), terrain=lowest)
    spans = np.ptp(squares.reshape(100, -1), axis=1)
    assert np.mean(spans >= 0.08) > 0.75 and spans.max() <= 1.25 * lowest + 1e-6


@pytest.fixture(scope="module")
def rig():
    return Rig("terrain", "friction", dt=0.005, count=1, robot=STIFF)


@pytest.mark.parametrize("centre", [(1, 2), (3.3, -7.1), (-12, 5.2)])
def test_a_robot_rests_on_bumps_where_mujocos_height_field_would_touch_it(rig, centre):
    level = np.float32([[*centre, GO2.reach, 1, 0, 0, 0, *GO2.home]])
    start = jax.jit(rig.simulator.ground.set_down)(level, rig.values(terrain=0.1))[0]
    state = rig.hold(rig.start(qpos=start, terrain=0.1, friction=0.8), 300)

    field = heights(rig, centre + grid(0.6, 101), terrain=0.1)
    spec = mujoco.MjSpec.from_string(GO2.mjcf)
    size = [0.6, 0.6, np.ptp(field), 0.1]
    spec.add_hfield(name="h", size=size, nrow=101, ncol=101, userdata=field)
    kind, pos = mujoco.mjtGeom.mjGEOM_HFIELD, [*centre, field.min()]
    spec.worldbody.add_geom(type=kind, hfieldname="h", pos=pos, conaffinity=1)
    data = mujoco.MjData(model := spec.compile())
    data.qpos = state.physics.qpos[0]
    mujoco.mj_forward(model, data)
    theirs = [
        data.contact.dist[data.contact.geom2 == model.geom(f).id].min(initial=0) for f in FEET
    ]

    ours = np.minimum(rig.simulator.truth(state)["foot_height"][0], 0)
    assert np.ptp(state.readings.foot_pos[0, :, 2]) > 0.015 and (ours < 0).sum() >= 3
    np.testing.assert_allclose(ours, theirs, atol=0.002)


def test_a_robot_slides_down_a_slope_only_if_it_is_steeper_than_its_grip():
    rig, angle, friction = Rig("slope", "friction", robot=STIFF), 0.2, np.array([0.05, 0.1, 0.5, 1])
    uphill = np.array([0, -1.0])  # MuJoCo's friction pyramid has its full grip along an axis.
    drawn = rig.values(slope=angle * uphill[None], friction=friction)
    level = np.tile(np.float32([0, 0, GO2.reach, 1, 0, 0, 0, *GO2.home]), (4, 1))
    qpos = rig.simulator.ground.set_down(jax.numpy.asarray(level), drawn)
    normal = Rotation.from_quat(qpos[0, 3:7], scalar_first=True).apply([0, 0, 1])
    np.testing.assert_allclose(normal, [*-np.sin(angle) * uphill, np.cos(angle)], atol=1e-4)
    early = rig.hold(rig.start(qpos=qpos, **drawn), 100)
    # Over seconds, as sliding feet hop in MuJoCo.
    gained = (rig.hold(early, 400).physics.qvel - early.physics.qvel)[:, :2] @ -uphill / 4
    expected = 9.81 * np.maximum(np.sin(angle) - friction * np.cos(angle), 0) * np.cos(angle)
    np.testing.assert_allclose(gained, expected, atol=0.12)


def test_robots_start_just_clear_of_any_ground_and_height_is_over_it():
    world = World({"terrain": Draw((0.08, 0.12)), "slope": Draw((0, 0.15))}, QUIET)
    task = WalkEnvironment(STIFF, world, "mujoco", TaskConfig())
    state, step = jax.jit(task.reset, static_argnums=1)(KEY, 100), jax.jit(task.step)
    assert np.ptp(state.sim.physics.qpos[:, 2]) > 1
    np.testing.assert_allclose(state.observation.truth["foot_height"].min(axis=1), 0.01, atol=2e-3)
    for key in jax.random.split(KEY, 10):  # Left alone for longer, some topple off the bumps.
        state, outcome = step(key, state, np.tile(GO2.home, (100, 1)))
    assert not outcome.terminated.any()
    assert np.median(state.observation.truth["height"]) == pytest.approx(GO2.reach, abs=0.02)
