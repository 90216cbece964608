"""The arm: its kinematics and grasp against closed forms, its rules, and the shipped run."""

import json
import re
from dataclasses import replace
from functools import cache
from pathlib import Path

import jax
import jax.numpy as jnp
import mujoco
import numpy as np
import pytest

import rma
from envs.tasks.carry.arm import LEAST_PLACE, MOST_PLACE
from envs.tasks.carry.simulator import ARM, BOX
from envs.world import Draw, Noise
from rma.cli import main
from rma.deploy.policy import open_session
from rma.evaluate.ablate import ablate_latent
from rma.evaluate.sweep import rank_effects, sweep_factor
from rma.runs import loading
from rma.train.plan import plan_run
from rma.train.student import resolve_student
from tests.conftest import ROOT

KEY = jax.random.PRNGKey(0)
TASK = plan_run(None, rma.recipe("carry").teacher).task
IN_THE_AIR = np.float32([0.26, 0.2, 0.11])
DT = 0.04


def test_the_kinematics_are_mujocos_and_the_whole_workspace_is_within_the_joints_limits():
    arm = TASK.arm
    model = mujoco.MjModel.from_xml_string(arm.mjcf)
    data = mujoco.MjData(model)
    corners = np.where(np.indices((2, 2, 2)).reshape(3, -1).T, MOST_PLACE, LEAST_PLACE)
    places = np.vstack(
        [corners, np.random.default_rng(0).uniform(LEAST_PLACE, MOST_PLACE, (20, 3))]
    )
    angles = np.asarray(arm.angles(places))
    np.testing.assert_allclose(arm.place(angles), places, atol=1e-5)
    for data.qpos[ARM], point in zip(angles, arm.point(places), strict=True):
        mujoco.mj_kinematics(model, data)
        np.testing.assert_allclose(data.site("tool").xpos, point, atol=1e-5)
        assert data.site("tool").xmat[6] == pytest.approx(-np.sqrt(0.5), abs=1e-5)
    assert (np.abs(angles) < model.jnt_range[ARM, 1]).all()
    # Where its makers' model has the gripper's frame with every joint at zero.
    assert arm.point(arm.place(np.zeros(5)))[0] == pytest.approx(0.391, abs=1e-3)
    assert not model.neq or model.eq_type[0] == mujoco.mjtEq.mjEQ_JOINT, "there is no weld"


@cache
def environment(engine):
    drawn = {"payload": Draw((0.04, 0.4)), "friction": Draw((0.5, 1.2))}
    world = replace(TASK.world, factors=drawn, noise=Noise(0, 0))
    return TASK.evaluation_environment(world, engine)


def held(engine, mass, friction, grip_over_weight, seconds):
    """A box that is settled in a firm grip in the air, and is then held with this one."""
    world = environment(engine)
    mass, friction, ratio = (
        x[:, None] for x in np.broadcast_arrays(mass, friction, grip_over_weight)
    )
    count = len(mass)
    angles = TASK.arm.angles(np.tile(IN_THE_AIR, (count, 1)))
    quat = [np.cos(0.1), 0, 0, np.sin(0.1)]
    rest = np.tile([0.025, 0.025, *TASK.arm.point(IN_THE_AIR), *quat], (count, 1))
    firm, asked = (jnp.hstack([angles, 9.81 * mass * each]) for each in (3, ratio))
    drawn = {"payload": jnp.asarray(mass, float), "friction": jnp.asarray(friction, float)}

    @jax.jit
    def run():
        def step(state, targets):
            state, outcome = world.step(KEY, state, targets)
            return state, (state, outcome)

        state = world.reset(KEY, count, 1.0, drawn)
        sim = world.simulator.start(KEY, jnp.hstack([angles, rest]), firm, drawn)
        script = jnp.stack([firm] * 25 + [asked] * round(seconds / DT))
        return jax.lax.scan(step, state._replace(sim=sim), script)[1]

    return jax.tree.map(lambda x: np.asarray(x[24:]), run())


@pytest.mark.parametrize("engine", ["mujoco", pytest.param("mjx", marks=pytest.mark.slow)])
def test_a_held_box_slips_when_friction_cannot_bear_its_weight_and_not_otherwise(engine):
    grid = np.meshgrid([0.04, 0.125, 0.4], [0.5, 0.8, 1.2], [0.5, 0.95, 1.05, 2])
    mass, friction, margin = (each.ravel() for each in grid)
    states, _ = held(engine, mass, friction, margin / (2 * friction), seconds=2)
    offset = states.observation.truth["box_from_tool"][..., 2]
    slipped = offset[0] - offset.min(axis=0)
    assert (slipped[margin < 1] > 0.02).all() and (slipped[margin > 1] < 0.002).all()
    holds = margin > 1
    wanted = 9.81 * mass * margin / (2 * friction)
    np.testing.assert_allclose(states.sim.grip[-1, holds], wanted[holds], rtol=0.02)


def test_a_load_sags_by_its_torque_over_the_gain():
    states, _ = held("mujoco", [0.05, 0.35], 0.8, 2, seconds=1)
    qpos = states.sim.physics.qpos[-1]
    from_the_shoulder = np.hypot(qpos[:, BOX][:, 0] - TASK.arm.base_x, qpos[:, BOX][:, 1]) - 0.0304
    torques = 9.81 * np.array([0.05, 0.35]) * from_the_shoulder
    assert np.diff(qpos[:, 1]) == pytest.approx(np.diff(torques) / 20, rel=0.05)


def test_too_weak_a_grip_drops_a_box_and_the_hardest_crushes_a_light_one():
    weight_at_most = 20 / 9.81
    ratios = [0.3, 2, 3.9, 8, weight_at_most / 0.04]
    states, outcomes = held("mujoco", [0.125] * 4 + [0.04], 0.8, ratios, seconds=2)
    assert outcomes.terminated.any(axis=0).tolist() == [True, False, False, True, True]
    assert states.damage[-1, 0] == 0
    assert DT * outcomes.terminated[:, 3].argmax() == pytest.approx(0.4, abs=DT + 1e-6)


def test_a_trial_starts_open_and_away_from_the_box_and_doing_nothing_is_no_delivery():
    trial = TASK.evaluation_environment(TASK.load_world("test"), "mujoco")
    state = jax.jit(trial.reset, static_argnums=1)(KEY, 200)
    assert (state.observation.sensors["opening"] > 0.095).all()
    assert np.linalg.norm(state.observation.truth["box_from_tool"], axis=1).min() > 0.06
    targets = state.observation.sensors["applied_target"]
    step = jax.jit(trial.step)
    for key in jax.random.split(KEY, 20):
        state, outcome = step(key, state, targets)
    assert not outcome.terminated.any() and not trial.is_at_goal(state).any()
    assert not trial.reveals(state).any()


def test_the_box_is_seen_late_and_the_joints_are_not():
    world = replace(TASK.world, factors={"camera_delay": Draw((0.12, 0.12))}, noise=Noise(0, 0))
    trial = TASK.evaluation_environment(world, "mujoco")
    state = trial.reset(KEY, 1)
    lifted = state.sim.physics._replace(qpos=state.sim.physics.qpos.at[:, 9].add(0.5))
    state = state._replace(sim=state.sim._replace(physics=lifted))
    heights = []
    step = jax.jit(trial.step)
    for _ in range(6):
        state, _ = step(KEY, state, state.observation.sensors["applied_target"])
        heights.append(state.sim.physics.qpos[0, 9])
    assert state.observation.sensors["box_pos"][0, 2] == heights[-4] > heights[-1]
    assert (state.observation.sensors["joint_pos"] == state.sim.physics.qpos[:, ARM]).all()


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("factors.gyro_bias = 0.1", "gyro_bias"),
        ("command = [1, 0, 0]", "command is only for quadrupeds"),
        ("factors.box_size = [0.04, 0.2]", "must lie within"),
    ],
)
def test_a_world_that_means_nothing_to_the_arm_is_refused(line, message):
    Path("w.toml").write_text(f'extends = "carry-train"\n{line}')
    with pytest.raises(rma.InputError, match=message):
        TASK.load_world("w.toml")


def test_a_task_brings_its_recipe_and_flags_still_win(monkeypatch):
    given = []
    monkeypatch.setattr(rma, "train_teacher", lambda out, config: given.append(config))
    monkeypatch.setattr(rma, "train_student", lambda run, config, *_: given.append(config))
    main(["teacher", "--out", "r", "--task", "carry", "--latent-dim", "8"])
    main(["student", "--seed", "3", "arm"])
    recipe = rma.recipe("carry")
    assert given == [replace(recipe.teacher, latent_dim=8), replace(recipe.student, seed=3)]
    assert recipe.teacher.latent_dim != 8 and rma.recipe("walk") == rma.Preset()
    with pytest.raises(rma.InputError, match="gait_hz is only for quadrupeds"):
        plan_run(None, replace(recipe.teacher, task=replace(recipe.teacher.task, gait_hz=2)))


def test_a_recipe_also_holds_when_starting_from_another_run(monkeypatch):
    given = []
    monkeypatch.setattr(rma, "run_all", lambda out, preset: given.append(preset))
    main(["run", "--teacher.init-from", "arm"])
    main(["run", "--teacher.init-from", "go2", "--task", "stairs"])
    arm, stairs = given
    assert plan_run(None, arm.teacher).task.spec.action_size == 4
    assert arm.student == rma.recipe("carry").student
    assert (stairs.teacher.task.gait_hz, stairs.teacher.latent_dim) == (2.2, 8)
    Path("s.toml").write_text('grid."teacher.task.name" = ["walk", "carry"]')
    with pytest.raises(rma.InputError, match="an arm of its own"):
        rma.run_study("s.toml")


def test_nothing_in_rma_knows_of_arms():
    naming = re.compile(r"gripper|so101|box_pos|tasks\.carry")
    files = [file for file in ROOT.glob("rma/**/*.py") if naming.search(file.read_text("utf-8"))]
    assert [file.name for file in files] == ["user_files.py"], "which lists the built-in tasks"


@pytest.mark.slow
@pytest.mark.usefixtures("optimised")
def test_the_shipped_student_adapts_and_reads_the_mass():
    few = rma.EvalConfig(episodes=200)
    policies = ("teacher", "student", "no-adapt")
    teacher, student, fixed = (rma.evaluate_policy("arm", name, "test", few) for name in policies)
    assert student.world == "carry-test" and teacher.success_rate >= 0.8
    assert student.success_rate >= max(teacher.success_rate - 0.08, fixed.success_rate + 0.1)
    assert student.readouts["payload"].r2 >= 0.85


@pytest.mark.slow
def test_sweeps_the_ablation_and_the_report_work_on_it(tmp_path):
    few = rma.EvalConfig(episodes=16)
    # At a friction of 0.05, any grip that holds a box crushes it.
    greasy, usual = sweep_factor("arm", "friction", [0.05, 0.8], config=few).points
    assert greasy.success_rate == 0 and usual.success_rate > 0.7
    (tmp_path / "w.toml").write_text("[factors]\nbox_offset = 0.03\ndelay = 0.01")
    assert rank_effects("arm", world="w.toml", config=few).effects[0].factor == "box_offset"
    decoded = {
        row["factor"]: row.get("decoded") for row in ablate_latent("arm", config=few).meaning
    }
    assert decoded["payload"] > 0.8
    page = Path(rma.write_report("arm", "public", config=few).report).read_text("utf-8")
    assert "carry-test" in page and "held at its goal" in page and "m/s" not in page


@pytest.mark.slow
def test_its_exported_file_delivers_a_box():
    session = open_session(rma.export_policy("arm", "arm.onnx").file)
    info = session.get_modelmeta().custom_metadata_map
    assert json.loads(info["joint_names"])[-1] == "grip"
    trial = TASK.evaluation_environment(TASK.world, "mujoco")
    state = trial.reset(KEY, 1)
    memory = np.zeros(session.get_inputs()[-1].shape, np.float32)
    step = jax.jit(trial.step)
    for key in jax.random.split(KEY, trial.episode_steps):
        signals = {**state.observation.sensors, "command": state.observation.command}
        feed = {name: np.asarray(value[0]) for name, value in signals.items()} | {"state": memory}
        targets, memory = session.run(["joint_target", "next_state"], feed)
        state, outcome = step(key, state, targets[None])
        assert not outcome.terminated[0]
    assert trial.is_at_goal(state)[0]


@pytest.mark.slow
def test_the_study_runs():
    rows = rma.run_study(ROOT / "experiments" / "manipulation.toml", "smoke").rows
    assert [(row["method"], row["policy"]) for row in rows] == [
        *(("rma", policy) for policy in ("teacher", "student", "no-adapt")),
        ("robust", "teacher"),
        ("robust-history", "student"),
    ]
    assert {row["total_steps"] for row in rows if row["policy"] != "teacher"} == {512, 1280}


def test_a_swept_light_box_does_not_meet_a_heavy_ones_pushes():
    (light,) = sweep_factor("arm", "payload", [0.04], config=rma.EvalConfig(episodes=24)).points
    assert light.success_rate > 0.8


def test_a_depth_cameras_settings_are_refused_where_there_is_none():
    recipe = rma.recipe("carry")
    with pytest.raises(rma.InputError, match="no depth camera"):
        resolve_student(replace(recipe.student, clean_camera=True), TASK)
    factory = loading.network_factory(plan_run(None, recipe.teacher))
    with pytest.raises(rma.InputError, match="unknown group of inputs 'camera'"):
        factory.student(replace(recipe.student.network, without=("camera",)), ())
