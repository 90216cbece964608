"""The simulator under each engine, against closed forms and against the other engine."""

import copy

import jax
import jax.numpy as jnp
import mujoco
import numpy as np
import pytest

from envs.geometry import mirror_joints
from envs.mirror import mirror_signals
from tests.envs.rigs import COUNT, GO2, rig

both_engines = pytest.mark.parametrize("engine", ["mujoco", "mjx"])
FIRM = 2  # At its real gains, and without a controller, a loaded Go2 topples.
VARIED = {
    "friction": [0.1, 0.4, 1.0, 2.0],
    "payload": [0, 12, 5, 2],
    "com_forward": [0, 0.1, -0.05, 0.02],
    "com_left": [0, -0.05, 0.03, 0.01],
    "motor_strength": np.random.default_rng(0).uniform(0.6, 1.3, (COUNT, 12)),
    "delay": [0, 0.01, 0.02, 0],
    "push": [[0, 0], [20, 10], [-30, 0], [0, 40]],
}


@both_engines
def test_feet_carry_the_weight_with_its_payload(engine):
    payload = np.array([0, 2, 5, 8])
    state = rig(engine).hold(rig(engine).start(payload=payload, motor_strength=FIRM), 400)
    weight = (16.085 + payload) * 9.81
    np.testing.assert_allclose(state.readings.foot_force.sum(axis=1), weight, rtol=0.02)
    np.testing.assert_allclose(np.linalg.norm(state.readings.accel, axis=1), 9.81, rtol=0.02)


@both_engines
def test_a_push_accelerates_a_falling_robot_by_force_over_mass(engine):
    push, payload = np.array([[30, 0], [0, -20], [10, 10], [0, 0]]), np.array([0, 5, 10, 0])
    state = rig(engine).hold(rig(engine).start(height=50, push=push, payload=payload), 50)
    for robot in range(COUNT):
        model = copy.copy(rig(engine).simulator.model)
        model.body("trunk").mass += payload[robot]
        data = mujoco.MjData(model)
        mujoco.mj_setConst(model, data)
        data.qpos, data.qvel = state.physics.qpos[robot], state.physics.qvel[robot]
        mujoco.mj_forward(model, data)
        mujoco.mj_subtreeVel(model, data)
        expected = 0.5 * np.array([*push[robot] / (16.085 + payload[robot]), -9.81])
        np.testing.assert_allclose(data.body("trunk").subtree_linvel, expected, atol=0.03)


@both_engines
def test_a_sliding_robot_slows_by_the_drawn_friction(engine):
    """All of these are below the floor's own friction of 1, which must not win."""
    friction = np.array([0.03, 0.06, 0.1, 0.15])
    state = rig(engine).hold(rig(engine).start(friction=friction, motor_strength=FIRM), 150)
    state = state._replace(physics=state.physics._replace(qvel=state.physics.qvel.at[:, 0].set(6)))
    lost = 6 - rig(engine).hold(state, 300).physics.qvel[:, 0]
    np.testing.assert_allclose(lost / 3, friction * 9.81, rtol=0.15)


@both_engines
def test_a_shifted_centre_of_mass_loads_the_nearer_feet(engine):
    state = rig(engine).start(com_forward=[0, 0.05, 0, 0], com_left=[0, 0, 0.03, -0.03])
    force = np.array(rig(engine).hold(state, 300).readings.foot_force)
    front, left = force[:, :2].sum(axis=1), force[:, [1, 3]].sum(axis=1)
    assert front[1] > front[0] + 5
    assert left[2] > left[0] + 5 > left[3] + 10


@both_engines
def test_motors_saturate_at_the_go2s_limits_times_their_strength(engine):
    strength, sign = np.array([1, 1, 0.5, 1.2]), np.array([1, -1, 1, 1])
    state = rig(engine).start(height=5, motor_strength=strength)
    torque = rig(engine).hold(state, 1, GO2.home + 10 * sign[:, None]).torque
    np.testing.assert_allclose(torque, np.outer(strength * sign, [23.7, 23.7, 45.43] * 4), 1e-5)


@both_engines
def test_targets_arrive_exactly_the_delay_late(engine):
    state = rig(engine).start(height=5, delay=[0, 0.01, 0.02, 0.03])
    for step in range(1, 8):
        before, state = state.physics, rig(engine).hold(state, 1, GO2.home + 0.01 * step)
        arrived = (state.torque + 0.5 * before.qvel[:, 6:]) / 35 + before.qpos[:, 7:] - GO2.home
        expected = 0.01 * np.maximum(step - np.arange(4), 0)
        np.testing.assert_allclose(arrived, np.tile(expected[:, None], 12), atol=1e-5)


@both_engines
@pytest.mark.parametrize("fault", [np.nan, 1e12])
def test_a_diverged_robot_is_flagged_and_spares_the_others(engine, fault, capfd, tmp_path):
    state = rig(engine).hold(rig(engine).start(), 5)
    physics = state.physics._replace(qvel=state.physics.qvel.at[2, 8].set(fault))
    broken, sound = (rig(engine).hold(s, 1) for s in (state._replace(physics=physics), state))
    assert broken.readings.diverged.tolist() == [False, False, True, False]
    assert all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(broken))
    others = np.array([0, 1, 3])
    np.testing.assert_array_equal(broken.physics.qpos[others], sound.physics.qpos[others])
    assert capfd.readouterr().out == "" and not list(tmp_path.iterdir())


@both_engines
def test_random_targets_stay_finite(engine):
    state, random = rig(engine).start(**VARIED), np.random.default_rng(1)
    for _ in range(1000):
        state = rig(engine).hold(state, 1, GO2.home + 0.15 * random.normal(size=(COUNT, 12)))
    assert not state.readings.diverged.any()


@pytest.mark.parametrize("amplitude", [0.15, 2.0], ids=["walking", "saturated"])
def test_the_engines_agree_over_ten_steps(amplitude):
    c = mjx = rig("mujoco").hold(rig("mujoco").start(**VARIED), 20)
    random, peak = np.random.default_rng(2), 0
    for _ in range(10):
        targets = GO2.home + amplitude * random.uniform(-1, 1, (COUNT, 12))
        c, mjx = rig("mujoco").hold(c, 1, targets), rig("mjx").hold(mjx, 1, targets)
        peak = max(peak, (abs(c.torque) / GO2.max_torque / VARIED["motor_strength"]).max())
    assert (peak > 0.999) == (amplitude > 1)
    np.testing.assert_allclose(mjx.physics.qpos, c.physics.qpos, atol=1e-3)
    np.testing.assert_allclose(mjx.readings.foot_pos, c.readings.foot_pos, atol=1e-3)
    np.testing.assert_allclose(mjx.readings.accel, c.readings.accel, atol=0.3)
    np.testing.assert_allclose(mjx.readings.foot_force, c.readings.foot_force, atol=2, rtol=0.02)


def test_mjx_derives_the_constants_that_set_const_does():
    simulator = rig("mjx").simulator
    model = copy.copy(simulator.model)
    model.body("trunk").mass += 5
    model.body("trunk").ipos += [0.1, -0.05, 0]
    model.body("FL_calf").inertia *= 2
    mujoco.mj_setConst(model, mujoco.MjData(model))
    edited = {
        name: getattr(model, name)[None] for name in ("body_mass", "body_ipos", "body_inertia")
    }
    derived = jax.jit(simulator.engine.complete)(edited)
    feet = [model.body(f"{leg}_calf").id for leg in ("FR", "FL", "RR", "RL")], 0
    for name, read in {
        "body_subtreemass": ...,
        "body_invweight0": feet,
        "dof_invweight0": ...,
    }.items():
        wanted = getattr(model, name)[read]
        assert not np.allclose(getattr(simulator.model, name)[read], wanted, rtol=1e-2)
        np.testing.assert_allclose(np.array(derived[name][0])[read], wanted, rtol=1e-3, atol=1e-6)


def test_the_threaded_engine_remembers_nothing():
    first = rig("mujoco").hold(rig("mujoco").start(**VARIED), 30)
    rig("mujoco").hold(rig("mujoco").start(payload=[9, 12, 1, 2], friction=0.3), 30)
    again = rig("mujoco").hold(rig("mujoco").start(**VARIED), 30)
    np.testing.assert_array_equal(first.physics.qpos, again.physics.qpos)


def test_sensors_are_current_and_the_feet_lag_by_one_physics_step():
    simulator = rig("mujoco").simulator
    before = rig("mujoco").hold(rig("mujoco").start(**VARIED), 15, GO2.home + 0.2)
    after = rig("mujoco").hold(before, 1)
    sensors = after.sensors
    model, data = simulator.model, mujoco.MjData(simulator.model)
    data.qpos, data.qvel = after.physics.qpos[1], after.physics.qvel[1]
    mujoco.mj_forward(model, data)
    local = np.zeros(6)
    mujoco.mj_objectVelocity(model, data, mujoco.mjtObj.mjOBJ_SITE, model.site("imu").id, local, 1)
    np.testing.assert_allclose(sensors["gyro"][1], local[:3], atol=1e-5)
    np.testing.assert_allclose(sensors["quat"][1], data.body("trunk").xquat, atol=1e-6)
    assert sensors["joint_pos"][1, 4] == data.joint("FL_thigh").qpos
    data.qpos = before.physics.qpos[1]
    mujoco.mj_kinematics(model, data)
    np.testing.assert_allclose(after.readings.foot_pos[1, 2], data.geom("RR_foot").xpos, atol=1e-6)


def test_mirrored_factors_and_targets_give_the_mirrored_motion():
    simulator = rig("mujoco").simulator
    state = rig("mujoco").start(**VARIED)
    image = state._replace(drawn=mirror_signals(state.drawn))
    targets = jnp.asarray(GO2.home + 0.2 * np.random.default_rng(3).normal(size=(COUNT, 12)))
    state = rig("mujoco").hold(state, 15, targets)
    image = rig("mujoco").hold(image, 15, mirror_joints(targets))
    seen, image_seen = (s.sensors | simulator.truth(s) for s in (state, image))
    for name, expected in mirror_signals(seen).items():
        # The trunk's products of inertia are not quite symmetric.
        np.testing.assert_allclose(
            image_seen[name], expected, atol=0.03 * abs(expected).max(), err_msg=name
        )


def test_a_hung_robot_stays_put_and_its_legs_follow():
    hung = rig("mujoco", hung=True)
    state = hung.hold(hung.start(height=0), 200, GO2.home + 0.3)
    np.testing.assert_allclose(state.physics.qpos[0, :7], [0, 0, 0, 1, 0, 0, 0], atol=1e-3)
    np.testing.assert_allclose(state.physics.qpos[0, 7:], GO2.home + 0.3, atol=0.05)
    assert not state.readings.foot_force.any()
