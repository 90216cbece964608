"""The ground's geometry, against trimesh's, and robots on it, against the laws of statics."""

import jax
import jax.numpy as jnp
import mujoco
import numpy as np
import pytest
import trimesh
from scipy.spatial.transform import Rotation

from envs.colliders import CAPSULES, fit_colliders
from envs.config import TaskConfig
from envs.ground import contacts
from envs.ground.config import GroundConfig
from envs.ground.patterns import make_pattern
from envs.ground.surfaces import Boxes, Points, Triangles
from envs.robot import FEET
from envs.scene import build_model
from envs.tasks.walk.environment import WalkEnvironment
from envs.world import Draw, World
from envs.worlds import load_world
from rma.view.ground_mesh import ground_mesh
from tests.envs.rigs import GO2, KEY, QUIET, STIFF, Rig

FRACTAL = GroundConfig(kind="fractal")
STAIRS = GroundConfig(kind="stairs")
STEPS = GroundConfig(kind="steps")
FIRST_RISER = 1.2
ENGINES = ["mujoco", pytest.param("mjx", marks=pytest.mark.slow)]


def surface(config, level, incline=(0.0, 0.0)):
    return (Boxes if config.has_boxes else Triangles)(make_pattern(config), level, incline)


def true_distance(config, level, point, incline=(0.0, 0.0)):
    """To a mesh of the grid around the point, which is built from its heights alone."""
    heights, cell = make_pattern(config)
    i, j = np.floor(point[:2] / cell).astype(int)[:, None] + np.arange(-4, 6)
    x, y = np.meshgrid(cell * i, cell * j, indexing="ij")
    z = level * heights[np.ix_(i % heights.shape[0], j % heights.shape[1])]
    nodes = np.stack([x, y, z + incline[0] * x + incline[1] * y], axis=-1)
    if config.has_boxes:
        bounds = [[(a, b, -9), (a + cell, b + cell, top)] for a, b, top in nodes.reshape(-1, 3)]
        triangles = np.concatenate([trimesh.creation.box(bounds=box).triangles for box in bounds])
    else:
        near = np.stack([nodes[:-1, :-1], nodes[1:, :-1], nodes[:-1, 1:]], axis=2)
        far = np.stack([nodes[1:, 1:], nodes[1:, :-1], nodes[:-1, 1:]], axis=2)
        triangles = np.concatenate([near, far]).reshape(-1, 3, 3)
    # In millimetres, as trimesh's tolerances are absolute.
    closest = trimesh.triangles.closest_point(1e3 * (triangles - point), 0 * triangles[:, 0])
    return np.linalg.norm(closest, axis=1).min() / 1e3


def standing(rig, places, **factors):
    """Level, and with the lowest foot 2 cm above the ground."""
    qpos = np.tile(np.float32([0, 0, GO2.reach + 0.02, 1, 0, 0, 0, *GO2.home]), (rig.count, 1))
    qpos[:, :2] = places
    return rig.set_down(qpos, **factors)


def test_the_fractal_has_the_height_and_the_slope_of_the_papers():
    heights, cell = make_pattern(FRACTAL)
    heights = 0.27 * heights
    gradient = np.hypot(np.diff(heights, axis=0)[:, :-1], np.diff(heights, axis=1)[:-1]) / cell
    assert heights.std() == pytest.approx(0.027, rel=0.1)
    assert np.degrees(np.arctan(np.median(gradient))) == pytest.approx(57, rel=0.1)


def test_the_ground_under_a_robot_in_rough_usually_spans_eight_centimetres():
    lowest, _ = load_world("rough").bounds["terrain"]
    square = np.stack(np.meshgrid(*[np.linspace(-0.5, 0.5, 20)] * 2)).reshape(2, 1, -1)
    x, y = np.random.default_rng(0).uniform(-16, 16, (2, 100, 1)) + square
    spans = np.ptp(surface(GroundConfig(), lowest).height(x, y), axis=1)
    assert np.mean(spans >= 0.08) > 0.75 and spans.max() <= 1.25 * lowest + 1e-6


def test_stairs_go_five_steps_up_and_five_down_along_x():
    x = 0.15 + 0.3 * np.arange(-1, 17)
    expected = 0.1 * np.array([1, 0, 0, 0, 0, 1, 2, 3, 4, 5, 5, 5, 5, 4, 3, 2, 1, 0])
    np.testing.assert_allclose(surface(STAIRS, 0.1).height(x, 7 * x), expected, atol=1e-6)


@pytest.mark.parametrize(
    ("config", "level", "incline"),
    [(FRACTAL, 0.27, (0, 0)), (GroundConfig(), 0.2, (0.3, -0.1)), (STEPS, 0.2, (0, 0))],
    ids=["fractal", "sloping bumps", "steps"],
)
def test_the_nearest_ground_is_where_trimesh_finds_it(config, level, incline):
    ground = surface(config, level, incline)
    random = np.random.default_rng(0)
    x, y = random.uniform(-20, 20, (2, 24))
    if config.has_boxes:  # Beside a wall or an edge.
        x = 0.4 * np.round(x / 0.4) + random.uniform(-0.02, 0.02, 24)
    points = Points(x, y, ground.height(x, y) + random.uniform(0.001, 0.02, 24))
    place = jax.jit(lambda points: contacts.nearest(ground, points, 0.02))(points)

    centres = np.array(points).T
    expected = [true_distance(config, level, centre, incline) for centre in centres]
    np.testing.assert_allclose(place.distance[0], expected, atol=1e-4)
    touched = centres - (place.distance * np.array(place.normal))[:, 0].T
    assert max(true_distance(config, level, point, incline) for point in touched) < 1e-4


def test_a_corner_gives_two_contacts_and_a_point_inside_the_shortest_way_out():
    points = Points(
        *jnp.array([[FIRST_RISER - 0.02, 0.15, 0.01], [FIRST_RISER + 0.005, 0.15, 0.05]]).T
    )
    place = contacts.nearest(surface(STAIRS, 0.1), points, 0.02, count=2)
    normals = np.moveaxis(place.normal, 0, -1)
    np.testing.assert_allclose(place.distance, [[0.01, -0.005], [0.02, 1]], atol=1e-5)
    np.testing.assert_allclose(normals[:, 0], [[0, 0, 1], [-1, 0, 0]], atol=1e-4)
    np.testing.assert_allclose(normals[0, 1], [-1, 0, 0], atol=1e-4)


def test_a_foot_that_is_pressed_into_level_triangles_has_only_one_contact():
    x, y = np.random.default_rng(0).uniform(-1, 1, (2, 50))
    place = contacts.nearest(surface(FRACTAL, 0.0), Points(x, y, 0 * x + 0.01), 0.02, count=2)
    np.testing.assert_allclose(place.distance.T, [[0.01, 1]] * 50, atol=1e-5)


def test_a_shin_meets_a_stairs_edge_anywhere_along_its_length():
    """It passes the edge at 45°, at a distance of 1 cm."""
    along = np.array([1, 0, 1]) / 2**0.5
    out = np.array([-1, 0, 1]) / 2**0.5
    beside_edge = np.array([FIRST_RISER, 0.15, 0.15]) + 0.01 * out
    start = beside_edge - np.linspace(0.02, 0.16, 9)[:, None] * along
    ends = (Points(*jnp.array(each).T) for each in (start, start + 0.18 * along))
    point, place = contacts.nearest_to_capsule(surface(STAIRS, 0.15), *ends, 0.01)
    np.testing.assert_allclose(place.distance, 0.01, atol=0.002)
    np.testing.assert_allclose(np.array(point)[:, 0].T, [beside_edge] * 9, atol=0.002)
    np.testing.assert_allclose(np.array(place.normal)[:, 0].T, [out] * 9, atol=1e-2)


def test_the_colliders_are_placed_where_mujoco_has_them():
    random = np.random.default_rng(0)
    data = mujoco.MjData(model := build_model(GO2, 0.01))
    quat = Rotation.random(rng=random).as_quat(scalar_first=True)
    data.qpos = [1, -2, 3, *quat, *random.uniform(-2, 2, 12)]
    mujoco.mj_kinematics(model, data)
    feet, ends = jax.jit(fit_colliders(GO2).placed)(data.qpos[None])
    np.testing.assert_allclose(feet[0], [data.geom(foot).xpos for foot in FEET], atol=1e-5)
    for name, (start, end) in zip(CAPSULES, ends[0], strict=True):
        np.testing.assert_allclose((start + end) / 2, data.geom(name).xpos, atol=1e-5)
        half_length = abs(data.geom(name).xmat[2::3] @ (end - start)) / 2
        assert half_length == pytest.approx(model.geom(name).size[1], abs=1e-5)


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("config", [FRACTAL, STAIRS], ids=["fractal and slope", "edge"])
def test_dropped_feet_come_to_rest_on_the_surface(engine, config):
    names = ("terrain", "friction") if config.has_boxes else ("terrain", "friction", "slope")
    rig = Rig(*names, engine=engine, dt=0.005, period=0.05, robot=STIFF, ground=config)
    if config.has_boxes:  # The front feet's centres are 1 to 3 mm short of the first step's top.
        factors = {"terrain": [0.03, 0.03, 0.06, 0.06], "friction": 3}
        front = FIRST_RISER - GO2.stance[0, 0] - np.array([0.001, 0.003, 0.001, 0.003])
        places = np.c_[front, np.zeros(4)]
        inclines = np.zeros((4, 2))
    else:  # The last robot is on a bare slope.
        slopes = np.outer([0, 0, 0, 0.25], [0.8, 0.6])
        factors = {"terrain": [0.27, 0.27, 0.27, 0], "slope": slopes, "friction": 1}
        places = [(1, 2), (3.3, -7.1), (-12, 5.2), (4, 4)]
        inclines = slopes / 0.25 * np.tan(0.25)
    state = rig.hold(rig.start(qpos=standing(rig, places, **factors), **factors), 50)

    feet = np.array(state.readings.foot_pos, float)
    loaded = np.array(state.readings.foot_force > 1)
    gaps = [
        true_distance(config, factors["terrain"][robot], feet[robot, leg], inclines[robot])
        for robot, leg in np.argwhere(loaded)
    ]
    assert (loaded.sum(axis=1) >= 2).all() and loaded.sum() >= 12
    np.testing.assert_allclose(gaps, GO2.foot_radius, atol=0.005)
    assert np.abs(state.readings.foot_vel)[loaded].max() < 0.05
    if config.has_boxes:
        assert (feet[:, :2, 2] > 0.04).all(), "they are still up on the step"


def test_a_robot_slides_down_a_slope_only_if_it_is_steeper_than_its_grip():
    rig, angle, friction = Rig("slope", "friction", robot=STIFF), 0.2, np.array([0.05, 0.1, 0.5, 1])
    uphill = np.array([0.6, -0.8])
    factors = {"slope": angle * uphill[None], "friction": friction}
    qpos = rig.set_down(
        np.tile(np.float32([0, 0, GO2.reach, 1, 0, 0, 0, *GO2.home]), (4, 1)), lean=True, **factors
    )
    normal = Rotation.from_quat(qpos[0, 3:7], scalar_first=True).apply([0, 0, 1])
    np.testing.assert_allclose(normal, [*-np.sin(angle) * uphill, np.cos(angle)], atol=1e-4)
    early = rig.hold(rig.start(qpos=qpos, **factors), 100)
    # Over seconds, as sliding feet hop in MuJoCo.
    gained = (rig.hold(early, 400).physics.qvel - early.physics.qvel)[:, :2] @ -uphill / 4
    expected = 9.81 * np.maximum(np.sin(angle) - friction * np.cos(angle), 0) * np.cos(angle)
    np.testing.assert_allclose(gained, expected, atol=0.12)


def test_robots_start_just_clear_of_any_ground_and_height_is_over_it():
    world = World({"terrain": Draw((0.08, 0.12)), "slope": Draw((0, 0.15))}, QUIET)
    task = WalkEnvironment(STIFF, world, "mujoco", TaskConfig())
    state, step = jax.jit(task.reset, static_argnums=1)(KEY, 100), jax.jit(task.step)
    assert np.ptp(state.sim.physics.qpos[:, 2]) > 1
    lowest = state.observation.truth["foot_height"].min(axis=1)
    assert lowest.min() > 0 and lowest.max() < 0.02
    for key in jax.random.split(KEY, 10):  # Left alone for longer, some topple off the bumps.
        state, outcome = step(key, state, np.tile(GO2.home, (100, 1)))
    assert not outcome.terminated.any()
    assert np.median(state.observation.truth["height"]) == pytest.approx(GO2.reach, abs=0.02)


def test_a_batch_meets_different_stairs_which_the_curriculum_raises():
    world = World({"terrain": Draw((0.02, 0.18))}, ground=STAIRS)
    ground = WalkEnvironment(GO2, world, "mujoco", TaskConfig()).simulator.ground
    on_the_landing = np.tile(np.float32([[3, 0, 0]]), (500, 1, 1))
    for difficulty in (0.25, 1):
        values = world.in_force(world.draw(KEY, 500, difficulty), jnp.zeros(500), GO2)
        risers = ground.heights(on_the_landing, values) / 5
        ends = difficulty * np.array([0.02, 0.18])
        np.testing.assert_allclose([risers.min(), risers.max()], ends, atol=0.002)


@pytest.mark.parametrize(
    ("config", "level"), [(FRACTAL, 0.27), (STEPS, 0.2)], ids=["fractal", "steps"]
)
def test_what_is_drawn_is_what_is_walked_on(config, level):
    ground = surface(config, level)
    mesh = trimesh.Trimesh(*ground_mesh(ground, np.array([-0.5, 3]), np.array([0.5, 4])))
    tops = mesh.face_normals[:, 2] > (0.9999 if config.has_boxes else 0)
    x, y, z = mesh.triangles_center[tops].T
    assert mesh.area_faces[tops] @ mesh.face_normals[tops, 2] > 1
    np.testing.assert_allclose(z, ground.height(x, y), atol=1e-4)
