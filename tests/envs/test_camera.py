"""The depth camera: against MuJoCo's rays and renderer, and each fault against its definition."""

import ctypes.util
import subprocess
import sys
from functools import cache

import jax
import jax.numpy as jnp
import mujoco
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from envs.camera.filming import Filming
from envs.camera.model import Camera
from envs.factors import FACTORS
from envs.ground.config import GroundConfig
from envs.ground.ground import Ground
from envs.simulator import Simulator
from envs.world import Draw, World
from envs.worlds import load_world
from tests.conftest import ROOT
from tests.envs import depth_scenes
from tests.envs.rigs import GO2, KEY

CAMERA = Camera.on(GO2)
FAULTS = [name for name, row in FACTORS.items() if row.of_camera]
STAIRS = {"terrain": 0.15, "tread": 0.28}


def world_of(kind="course", **values):
    draws = {name: Draw((np.min(value), np.max(value))) for name, value in values.items()}
    return World(draws, ground=GroundConfig(kind=kind))


def film(poses, kind="course", count=1, **values):
    """(steps, count, rows, columns), for a trunk that takes these poses in turn."""
    world = world_of(kind, **values)
    filming = Filming(CAMERA, Ground(GO2, world), world, 0.02)
    drawn = {n: jnp.full((count, FACTORS[n].size), jnp.array(v, float)) for n, v in values.items()}
    values = world.in_force(drawn, jnp.zeros(count), GO2)
    poses = np.repeat(np.float32(poses)[:, None], count, axis=1)

    def step(state, moment):
        state = filming.step(moment[0], state, moment[1], values)
        return state, state.image

    @jax.jit
    def run():
        start = filming.start(KEY, poses[0], values)
        later = jax.lax.scan(step, start, (jax.random.split(KEY, len(poses) - 1), poses[1:]))[1]
        return jnp.concatenate([start.image[None], later])

    return np.asarray(run()).reshape(len(poses), count, CAMERA.rows, CAMERA.columns)


def pose(x=-0.7, y=0.0, z=0.3, turn=(0, 0, 0)):
    return [x, y, z, *Rotation.from_euler("xyz", turn).as_quat(scalar_first=True)]


@cache
def clean():
    return film([pose()], **STAIRS)[0, 0]


def by_mujoco(model, where, **camera):
    return depth_scenes.by_rays(
        model, where[:3], where[3:], depth_scenes.as_exported(CAMERA) | camera
    )


def agree(ours, theirs):
    """A ray that grazes an edge may fall on either side of it."""
    theirs = np.where(theirs < CAMERA.far, theirs, 0)
    return np.mean(np.abs(ours - theirs) < 1e-3) > 0.995


def test_a_level_floor_has_the_depth_of_the_closed_form():
    image = film([pose()], "bumps")[0, 0]
    below_the_axis = (np.arange(24) - 11.5) / 12 * np.tan(CAMERA.fov_y / 2)
    depth = (0.3 + CAMERA.position[2]) / (np.sin(0.8) + below_the_axis * np.cos(0.8))
    np.testing.assert_allclose(image, np.tile(depth[:, None], 32), rtol=1e-4)
    assert np.tan(CAMERA.fov_x / 2) / np.tan(CAMERA.fov_y / 2) == pytest.approx(32 / 24)


POSES = [pose(), pose(0.3, 1, 0.6, (0.1, -0.5, 0.4)), pose(1.9, 0, 1.05, (0, 0.2, -2.9))]
POSES += [pose(2.2, 0, 0.95, (-0.1, 0.4, 0.2))]


def test_stairs_are_as_mujocos_rays_find_boxes():
    model = mujoco.MjModel.from_xml_string(depth_scenes.stairs(0.15, 0.28))
    images = film(np.repeat(POSES, 5, axis=0), **STAIRS)[::5, 0]
    assert all(agree(image, by_mujoco(model, at)) for image, at in zip(images, POSES, strict=True))
    assert not agree(images[0], by_mujoco(model, pose(-0.68)))


@pytest.mark.parametrize("kind", ["bumps", "steps", "fractal"])
def test_any_ground_is_as_mujocos_rays_find_its_mesh(kind):
    from rma.view.ground_mesh import ground_mesh

    world = world_of(kind, terrain=0.12)
    surface = Ground(GO2, world).surface(world.in_force(world.draw(KEY, 1), jnp.zeros(1), GO2))
    mesh = ground_mesh(surface, np.array([0.5, -1.2]), np.array([3.4, 2.6]))
    spec = mujoco.MjSpec()
    own = spec.add_mesh(name="ground", inertia=mujoco.mjtMeshInertia.mjMESH_INERTIA_SHELL)
    own.uservert, own.userface = mesh.vertices.ravel(), mesh.faces.ravel()
    geom = spec.worldbody.add_geom(type=mujoco.mjtGeom.mjGEOM_MESH, meshname="ground")
    geom.contype = geom.conaffinity = 0
    where = pose(0.4, 0.3, 0.45, (0.05, 0.1, 0.3))
    error = film([where], kind, terrain=0.12)[0, 0] - by_mujoco(spec.compile(), where)
    assert np.mean(np.abs(error) < 3e-3) > 0.99  # The mesh leans a box's sides by 1 mm.


@pytest.mark.skipif(not ctypes.util.find_library("OSMesa"), reason="needs libosmesa6")
def test_stairs_are_as_mujocos_renderer_draws_them():
    """In a process of its own, as the choice of OpenGL cannot change once MuJoCo is loaded."""
    program = (
        "import os, sys; os.environ['MUJOCO_GL'] = 'osmesa'; sys.path.insert(0, sys.argv[1]);"
        "import numpy as np; from tests.envs.depth_scenes import rendered, stairs;"
        f"np.save('drawn', rendered(stairs(0.15, 0.28), {np.array(POSES).tolist()}, "
        f"{depth_scenes.as_exported(CAMERA)}))"
    )
    subprocess.run([sys.executable, "-c", program, ROOT], check=True)
    images = film(np.repeat(POSES, 5, axis=0), **STAIRS)[::5, 0]
    assert agree(images, np.load("drawn.npy"))


def test_a_frame_comes_ten_times_a_second_and_shows_where_the_trunk_was():
    walk = [pose(-1 + 0.01 * step) for step in range(16)]
    prompt = film(walk, **STAIRS)[:, 0]
    changed = np.flatnonzero((prompt[1:] != prompt[:-1]).any(axis=(1, 2))) + 1
    assert changed.tolist() == [5, 10, 15]
    late = film(walk, camera_delay=0.07, **STAIRS)[15, 0]
    assert agree(late, film([pose(-0.85 - 0.035)], **STAIRS)[0, 0])


def test_motion_blurs_a_frame_and_rest_does_not():
    walk = [pose(-0.8 + 0.02 * step) for step in range(6)]
    blurred = film(walk, exposure=0.04, **STAIRS)[:, 0]
    ends = [film([walk[step]], **STAIRS)[0, 0] for step in (0, 3, 5)]
    assert agree(blurred[0], ends[0]) and agree(blurred[5], (ends[1] + ends[2]) / 2)


def test_errors_of_mounting_are_another_camera():
    model = mujoco.MjModel.from_xml_string(depth_scenes.stairs(0.15, 0.28))
    faults = {"camera_shift": [0.02, 0, -0.03], "camera_turn": [0, 0.1, 0], "field_of_view": 1.1}
    other = {
        "position": np.add(CAMERA.position, faults["camera_shift"]),
        "pitch": 0.9,
        "fov_y": 1.1,
        "fov_x": 2 * np.arctan(np.tan(0.55) * 4 / 3),
    }
    assert agree(film([pose()], **STAIRS, **faults)[0, 0], by_mujoco(model, pose(), **other))


def test_noise_grows_with_the_square_of_the_depth():
    floor = film([pose()], "bumps")[0, 0]
    noisy = film([pose()], "bumps", count=400, depth_noise=0.03)[0]
    spread = (noisy - floor).std(axis=0) / floor**2
    assert floor.max() > 2 * floor.min()
    assert spread.mean() == pytest.approx(0.03, rel=0.02) and np.ptp(spread) < 0.01


def test_edges_are_lost_where_the_ground_falls_away_and_not_on_a_floor():
    assert film([pose()], "bumps", edge_holes=1).all()
    # From the landing, down steps of 20 cm.
    over_a_drop = pose(1.7, 0, 1.3)
    steep = {"terrain": 0.2, "tread": 0.3}
    sharp = film([over_a_drop], **steep)[0, 0, :, 16]
    holes = film([over_a_drop], edge_holes=1, **steep)[0, 0, :, 16] == 0
    on_the_landing = np.flatnonzero((sharp > 0) & (sharp < 0.5))
    edge = on_the_landing[0]
    assert edge > 0 and len(on_the_landing) > 10
    assert holes[edge - 1 : edge + 1].all() and not holes[edge + 1 :].any()


@pytest.mark.parametrize("name", ["patch_holes", "dark_ground", "blackout"])
def test_holes_take_their_share_and_leave_the_rest(name):
    images = film([pose()] * 6, count=600, **STAIRS, **{name: 0.3})
    assert np.mean(images[0] == 0) == pytest.approx(0.3, abs=0.05)
    assert np.where(images == 0, 0, np.abs(images - clean())).max() < 1e-4
    stays = np.mean((images[0] == 0) == (images[5] == 0))
    assert stays < 0.7 if name == "patch_holes" else stays > 0.95


def test_a_dropped_frame_repeats_the_last():
    images = film([pose(-1 + 0.01 * n) for n in range(11)], count=600, frame_drop=0.3, **STAIRS)
    assert (images[10] == images[5]).all(axis=(1, 2)).mean() == pytest.approx(0.3, abs=0.05)


def test_the_world_stairs_has_every_fault_and_the_manual_describes_each():
    assert set(FAULTS) <= set(load_world("stairs").active)
    assert not set(FAULTS) & set(load_world("stairs-clean").active)
    page = (ROOT / "docs" / "perception.md").read_text("utf-8")
    assert not [name for name in FAULTS if f"`{name}`" not in page]


@pytest.mark.slow
def test_both_engines_see_the_same_as_a_robot_sinks_onto_the_stairs():
    world = world_of(**STAIRS)
    qpos = np.float32([[*pose(-0.25, z=0.34), *GO2.home]])

    def last_image(engine):
        simulator = Simulator(GO2, world, engine, 0.02, camera=CAMERA)
        state = simulator.start(KEY, qpos, np.zeros((1, 18)), qpos[:, 7:], world.draw(KEY, 1))
        first = state.sensors["depth"]
        step = jax.jit(simulator.step)
        for _ in range(15):
            state = step(KEY, state, qpos[:, 7:])
        assert np.abs(state.sensors["depth"] - first).mean() > 0.02
        return state.sensors["depth"]

    assert np.mean(np.abs(last_image("mujoco") - last_image("mjx")) < 2e-3) > 0.97
