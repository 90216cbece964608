"""The course, the height scan, the student's memory, and the shipped go2-depth."""

import json
import re
import shutil
from dataclasses import replace
from functools import cache

import jax
import jax.numpy as jnp
import mujoco
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import rma
from envs.camera.model import Camera
from envs.ground import scan
from envs.ground.ground import Ground
from envs.joints import JOINTS
from envs.tasks.stairs.height_map import HeightMap
from envs.tasks.walk import course
from envs.worlds import load_world
from rma.cli import main
from rma.deploy.policy import open_session
from rma.evaluate.episodes import player
from rma.evaluate.sweep import sweep_factor
from rma.learn.belief import Belief
from rma.learn.joint import SharedLatent
from rma.runs import learners, loading
from rma.runs.run import open_run
from rma.studies.grid import read_study
from rma.train.plan import plan_run
from tests.conftest import ROOT
from tests.envs import depth_scenes, vendor
from tests.envs.rigs import GO2, KEY

CAMERA = Camera.on(GO2)
STAIRS = load_world("stairs").for_mass(GO2.mass)


@cache
def boxes():
    return mujoco.MjModel.from_xml_string(depth_scenes.stairs(0.15, 0.3))


def values(count=1, terrain=0.15, tread=0.3):
    drawn = {"terrain": jnp.full((count, 1), terrain), "tread": jnp.full((count, 1), tread)}
    return STAIRS.in_force(drawn, jnp.zeros(count), GO2)


def trunk(x, z, yaw=0.0, pitch=0.0):
    quat = Rotation.from_euler("ZY", [yaw, pitch]).as_quat(scalar_first=True)
    return np.array([x, 0, z, *quat])


def test_a_course_has_five_steps_each_way_and_each_robot_its_own_tread():
    treads = np.array([[0.26], [0.36]])
    x = treads * np.r_[-20, -0.5:13, 40]
    points = np.stack([x, 7 + x, 0 * x], axis=-1)
    heights = Ground(GO2, STAIRS).heights(points, values(2) | {"tread": treads})
    risers = [0, 0, 1, 2, 3, 4, 5, 5, 5, 5, 4, 3, 2, 1, 0, 0]
    np.testing.assert_allclose(heights, 0.15 * np.tile(risers, (2, 1)), atol=1e-6)


def test_a_foot_is_as_far_from_a_course_as_mujoco_finds_it_from_boxes():
    spec = mujoco.MjSpec.from_string(depth_scenes.stairs(0.15, 0.3))
    spec.worldbody.add_body(mocap=True).add_geom(size=[GO2.foot_radius, 0, 0])
    model = spec.compile()
    data = mujoco.MjData(model)
    random = np.random.default_rng(0)
    ground = Ground(GO2, STAIRS)
    feet = np.zeros((1, 300, 3))
    feet[..., 0] = 0.3 * random.integers(0, 13, 300) + random.uniform(-0.06, 0.06, 300)
    feet[..., 2] = ground.heights(feet, values()) + random.uniform(0.01, 0.17, 300)
    expected = []
    for data.mocap_pos[0] in feet[0]:
        mujoco.mj_kinematics(model, data)
        expected.append(min(mujoco.mj_geomDistance(model, data, 6, n, 1, None) for n in range(6)))
    np.testing.assert_allclose(ground.clearance(feet, values())[0], expected, atol=1e-5)


def test_the_scan_turns_with_the_trunk_and_has_its_mirror():
    ground = Ground(GO2, STAIRS)

    def scanned(*where):
        return scan.height_scan(ground, trunk(*where)[None], values()).reshape(13, 3)

    # The first riser lies between the rows at 0.15 and 0.225 m, and the second 0.3 m further.
    ahead = np.repeat([0, 0.15, 0.3], [7, 4, 2])[:, None] - 0.4
    np.testing.assert_allclose(scanned(-0.19, 0.4), np.tile(ahead, 3), atol=1e-6)
    facing_left = scanned(-0.1, 0.4, np.pi / 2)
    np.testing.assert_allclose(facing_left, np.tile([-0.25, -0.4, -0.4], (13, 1)), atol=1e-6)
    mirrored = scan.mirror_scan(scanned(0.2, 0.4, 0.5).ravel())
    np.testing.assert_allclose(mirrored, scanned(0.2, 0.4, -0.5).ravel(), atol=1e-6)


def recalled_after(path, covered_from=np.inf, yaw_rate=0.0):
    """With MuJoCo's rays for a camera, and the true motion for the student's estimate."""
    sight = HeightMap(CAMERA, GO2.height, 0.02)
    recall, move = jax.jit(sight.recall), jax.jit(sight.move)
    memory = sight.start(1)
    for step, (here, there) in enumerate(zip(path, [*path[1:], path[-1]], strict=True)):
        if step % 5 == 0:
            depth = depth_scenes.by_rays(
                boxes(), here[:3], here[3:], depth_scenes.as_exported(CAMERA)
            )
            depth = depth if step < covered_from else depth * np.nan
        turn = Rotation.from_quat(here[3:], scalar_first=True)
        level = Rotation.from_euler("z", turn.as_euler("ZYX")[0])
        sensors = {"depth": depth.reshape(1, -1), "quat": here[None, 3:]}
        sensors["gyro"] = turn.inv().apply([[0, 0, yaw_rate]])
        recalled, memory = recall(memory, sensors)
        velocity = level.inv().apply([there[:3] - here[:3]]) / 0.02
        memory = move(memory, sensors, {"velocity": velocity})
    heights, known = np.reshape(recalled, (2, -1))
    true = scan.height_scan(Ground(GO2, STAIRS), path[-1][None], values())[0] + GO2.height
    return scan.SCAN_SCALE * heights, known, np.asarray(true)


def climb(yaw_rate=0.0):
    xs = np.arange(-1, 0.5, 0.01)
    yaws = 0.02 * yaw_rate * np.arange(len(xs))
    return [
        trunk(x, 0.32 + 0.5 * max(x + 0.2, 0), yaw, -0.2) for x, yaw in zip(xs, yaws, strict=True)
    ]


@pytest.mark.parametrize("yaw_rate", [0, 0.1])
def test_the_memory_holds_the_steps_under_the_hind_feet(yaw_rate):
    heights, known, true = recalled_after(climb(yaw_rate), yaw_rate=yaw_rate)
    under_the_body = slice(3, 27)
    assert known[under_the_body].min() > 0.4 and np.ptp(true[under_the_body]) > 0.25
    sure = known > 0.4
    assert np.abs(heights[sure] / known[sure] - true[sure]).mean() < 0.025


def test_a_covered_camera_leaves_what_was_seen_and_says_that_the_rest_is_unknown():
    heights, known, _ = recalled_after(climb(), covered_from=0)
    assert not heights.any() and not known.any()
    _, known, _ = recalled_after(climb(), covered_from=60)
    assert known[:9].min() > 0.3 and not known[-6:].any()


def test_the_teacher_is_told_the_scan_at_once_and_the_load_late():
    run = plan_run(None, rma.recipe("stairs").teacher)
    belief = replace(Belief.of(run.record.privileged, run.config.ppo, run.task.spec), noise=0)
    truth = {q.name: jnp.full((1, q.size), q.centre + 0.1) for q in run.record.privileged}
    _, told = belief.step(KEY, belief.start(1), truth)
    np.testing.assert_allclose(told["height_scan"], 0.1, rtol=1e-6)
    assert told["payload"] == pytest.approx(6 + 0.1 / 13)


def test_only_a_student_that_sees_pays_for_a_camera():
    def sensors(environment):
        return jax.eval_shape(lambda: environment.reset(KEY, 1, 1.0)).observation.sensors

    run = plan_run(None, rma.recipe("stairs").teacher)
    assert "depth" in sensors(run.task.environment("mujoco"))
    assert "depth" not in sensors(learners.first_phase(run).environment)
    assert "depth" not in sensors(open_run("go2").task.evaluation_environment(STAIRS, "mujoco"))
    assert "blackout" not in run.task.with_camera("clean").environment("mujoco").world.active


def test_standing_before_the_stairs_is_no_success():
    run = open_run("go2")
    environment = run.task.evaluation_environment(load_world("stairs"), "mujoco")
    controller, params = loading.load_policy(run, "teacher")

    class Standing:
        source, start = controller.source, controller.start

        def step(self, params, state, sensors, command, truth):
            return controller.step(params, state, sensors, 0 * command, truth)

    episodes = player(environment, Standing(), run.world, 3)(params, 0)
    assert not episodes.fell.any() and not episodes.succeeded.any()
    feet = np.zeros((2, 4, 3)) + 3.61
    feet[1, 3, 0] = 3.59
    assert course.is_crossed(feet, values(2)).tolist() == [True, False]


def test_mistakes_about_a_course_or_a_camera_are_named(tmp_path):
    (tmp_path / "w.toml").write_text('extends = "train"\nfactors.tread = 0.3')
    with pytest.raises(rma.InputError, match="only a ground of kind"):
        load_world(tmp_path / "w.toml")
    with pytest.raises(rma.InputError, match="go forward"):
        course.trial_seconds(replace(STAIRS, command=(0, 0.3, 0)))
    with pytest.raises(rma.InputError, match="depth_noise"):
        sweep_factor("go2", "depth_noise")


@pytest.fixture(scope="module")
def exported(once):
    return once("depth", lambda folder: rma.export_policy("go2-depth", folder / "d.onnx").file)[1]


@pytest.mark.slow
@pytest.mark.parametrize("command", ["deploy", "preflight"])
def test_the_runner_refuses_a_file_that_needs_a_camera(exported, command, capsys):
    with pytest.raises(SystemExit):
        main([command, exported])
    (line,) = capsys.readouterr().err.strip().splitlines()
    assert "needs a depth camera" in line


def test_a_log_is_refused_because_it_has_no_depth():
    with pytest.raises(rma.InputError, match="needs depth images that logs lack"):
        loading.require_log_reader(open_run("go2-depth"))


def crosses_in_the_vendors_model(file, seed, rise=0.13, covered=False):
    """Plain MuJoCo at 2 ms with torque motors, a head, and the file's own account of its camera."""
    session = open_session(file)
    info = {k: json.loads(v) for k, v in session.get_modelmeta().custom_metadata_map.items()}
    shapes = {each.name: each.shape for each in session.get_inputs()}
    assert shapes["depth"] == [24, 32] and info["camera"]["period"] == 0.1
    random = np.random.default_rng(seed)
    start, tread = random.uniform(1, 1.3), random.uniform(0.27, 0.34)
    text = re.sub(r'<asset>.*</asset>|<geom class="visual"[^>]*>', "", vendor.mjcf(), flags=re.S)
    head = '<geom class="collision" size="0.047" pos="0.293 0 -0.06"/>'
    text = text.replace("<freejoint/>", f"<freejoint/>{head}")
    text = text.replace("<worldbody>", "<worldbody>" + depth_scenes.stair_geoms(rise, tread, start))
    model = mujoco.MjModel.from_xml_string(text)
    model.geom_friction[model.geom_priority == 1, 0] = random.uniform(0.4, 1)
    data = mujoco.MjData(model)
    mujoco.mj_resetDataKeyframe(model, data, 0)
    mujoco.mj_forward(model, data)
    dofs = np.array([model.joint(f"{name}_joint").dofadr[0] for name in JOINTS])
    feed = {"state": np.zeros(shapes["state"]), "applied_target": info["home"]}
    for step in range(750):
        if step % 5 == 0:
            depth = depth_scenes.by_rays(model, data.qpos[:3], data.qpos[3:7], info["camera"], data)
            feed["depth"] = depth * (not covered)
        feed |= {"joint_pos": data.qpos[dofs + 1], "joint_vel": data.qvel[dofs]}
        feed |= {"gyro": data.qvel[3:6], "quat": data.qpos[3:7], "command": [0.5, 0, 0]}
        outputs = ["joint_target", "next_state"]
        target, state = session.run(outputs, {k: np.float32(v) for k, v in feed.items()})
        feed |= {"state": state, "applied_target": target}
        for _ in range(10):
            data.ctrl = info["kp"] * (target - data.qpos[dofs + 1]) - info["kd"] * data.qvel[dofs]
            mujoco.mj_step(model, data)
        if data.body("base_link").xmat[8] < np.cos(np.radians(50)):
            return False
        if data.qpos[0] > start + 12 * tread + 0.5:
            return True
    return False


@pytest.mark.slow
def test_the_exported_file_crosses_stairs_in_the_vendors_model(exported):
    assert sum(crosses_in_the_vendors_model(exported, seed) for seed in range(10)) >= 8
    assert crosses_in_the_vendors_model(exported, 0, rise=1e-4, covered=True)


@pytest.mark.slow
@pytest.mark.usefixtures("optimised")
def test_the_shipped_student_crosses_and_needs_its_camera_for_that():
    few = rma.EvalConfig(episodes=40)
    sweep = sweep_factor("go2-depth", "blackout", [0, 1], config=few)
    seeing, covered = (point.success_rate for point in sweep.points)
    assert sweep.world == "stairs-validation" and seeing >= 0.8 and covered < seeing


@pytest.mark.slow
@pytest.mark.usefixtures("optimised")
def test_with_its_camera_covered_it_walks_on_the_level():
    few = rma.EvalConfig(episodes=20)
    sweep = sweep_factor("go2-depth", "terrain", [0], world="stairs-covered", config=few)
    assert sweep.points[0].success_rate >= 0.9


def test_the_map_moves_when_ppo_trains_the_policy_under_the_student():
    run = open_run("go2-depth")
    student, params = loading.load_policy(run, "student")
    shared = SharedLatent(loading.network_factory(run).teacher, student.source, every=2)
    seen = jax.jit(run.task.environment("mujoco").reset, static_argnums=1)(KEY, 2).observation

    def walked(source):
        step = jax.jit(replace(student, source=source).step)
        return step(params, student.start(2), *seen)[1].memory.walked

    assert walked(shared).all()
    np.testing.assert_allclose(walked(shared), walked(student.source), rtol=1e-4)


def test_runs_to_which_test_means_different_worlds_are_not_compared_in_it():
    with pytest.raises(rma.InputError, match="stairs-test"):
        rma.compare_runs(["go2", "go2-depth"])


def test_the_study_gives_the_blind_student_its_own_teacher_and_the_same_budget():
    study = read_study(ROOT / "experiments" / "perception.toml", "cpu", only=rma.Selection(seeds=1))
    faulty, clean, blind = study.cells
    assert faulty.key == clean.key != blind.key and "height_scan" not in blind.run.privileged
    budgets = {(cell.settings.teacher.steps, cell.settings.student.steps) for cell in study.cells}
    assert budgets == {(6_000_000, 1_000_000)}


def test_a_student_of_a_clean_camera_was_not_trained_on_its_faults(tmp_path):
    shutil.copytree(open_run("go2-depth").path, tmp_path / "clean")
    config = tmp_path / "clean/students/default/config.toml"
    config.write_text(config.read_text().replace("clean_camera = false", "clean_camera = true"))
    run = open_run(tmp_path / "clean")
    assert loading.training_world(run, "student").extent["depth_noise"] == (0, 0)
    assert loading.training_world(run, "student").extent["payload"] == (0, 6)
    assert loading.training_world(open_run("go2-depth"), "student").extent["depth_noise"][1] > 0
