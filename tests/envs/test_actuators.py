"""Each effect of the motors and the body, alone, against a closed form or plain MuJoCo."""

from dataclasses import replace

import mujoco
import numpy as np
import pytest
from scipy import stats
from scipy.integrate import solve_ivp

from envs.joints import JOINTS
from envs.scene import build_model
from tests.envs.rigs import FRICTIONLESS, GO2, STIFF, Rig, stacked

LIMITS, RATED = np.tile([23.7, 23.7, 45.43], 4), np.tile([30.1, 30.1, 15.7], 4)
RANDOM = np.random.default_rng(0)


def spinning(speed):
    return np.hstack([np.zeros((len(speed), 6)), speed])


def test_gains_armature_damping_and_link_masses_match_mujocos_own_servo():
    sizes = {"kp": 12, "kd": 12, "armature": 12, "damping": 12, "link_mass": 13}
    drawn = {name: RANDOM.uniform(0.6, 1.6, (1, size)) for name, size in sizes.items()}
    rig, target = Rig(*drawn, dt=0.0005, count=1), GO2.home + 0.2

    def plain_mujoco(kp, kd, armature, damping, link_mass):
        spec = mujoco.MjSpec.from_string(GO2.mjcf)
        spec.option.timestep = 0.0005
        for name, ratio in zip(("trunk", *JOINTS), link_mass[0], strict=True):
            spec.body(name).mass *= ratio
            spec.body(name).fullinertia *= ratio
        for i, name in enumerate(JOINTS):
            spec.joint(name).armature *= armature[0, i]
            spec.joint(name).damping *= damping[0, i]
            servo = spec.add_actuator(target=name, trntype=mujoco.mjtTrn.mjTRN_JOINT)
            servo.set_to_position(kp=35 * kp[0, i], kv=0.5 * kd[0, i])
        spec.option.integrator = mujoco.mjtIntegrator.mjINT_IMPLICITFAST
        data = mujoco.MjData(model := spec.compile())
        data.qpos, data.ctrl = [0, 0, 5, 1, 0, 0, 0, *GO2.home], target
        mujoco.mj_step(model, data, 120)
        return data.qpos

    ours = rig.hold(rig.start(height=5, **drawn), 120, target).physics.qpos[0]
    np.testing.assert_allclose(ours, plain_mujoco(**drawn), atol=2e-4)
    for name in drawn:
        assert np.abs(ours - plain_mujoco(**drawn | {name: drawn[name] * 0 + 1})).max() > 1e-3


def test_a_payload_adds_its_kilograms_to_the_scaled_links():
    rig = Rig("link_mass", "payload", robot=STIFF)
    state = rig.hold(rig.start(link_mass=[0.8, 1.2, 0.8, 1.2], payload=[0, 0, 5, 5]), 400)
    mass = 16.085 * np.array([0.8, 1.2, 0.8, 1.2]) + [0, 0, 5, 5]
    np.testing.assert_allclose(state.readings.foot_force.sum(axis=1), 9.81 * mass, rtol=0.01)


def test_a_heavily_damped_robot_stands_still_and_its_legs_move_as_damping_says():
    """With a Spot's gains, feet would chatter and creep if contacts ignored the damping."""
    rig = Rig("friction", robot=replace(GO2, kp=200, kd=40))
    states = stacked(rig.course(rig.hold(rig.start(friction=0.3), 100), [GO2.home] * 100))
    np.testing.assert_allclose(states.readings.foot_force.sum(axis=2), 9.81 * 16.085, rtol=0.01)
    assert np.ptp(states.physics.qpos[..., 0]) < 0.005
    moved = rig.hold(rig.start(height=50), 20, GO2.home + 0.05).physics.qpos[0, 7:] - GO2.home
    np.testing.assert_allclose(moved, 0.05 * (1 - np.exp(-0.2 * 200 / 40.1)), rtol=0.02)


def test_shoves_give_their_impulse_every_three_seconds_from_all_sides():
    rig = Rig("shove", period=0.02, count=1500)
    states = stacked(rig.course(rig.start(height=50, shove=8), [GO2.home] * 20))
    model, gained = build_model(GO2, 0.01), []
    data = mujoco.MjData(model)
    for data.qpos, data.qvel in zip(states.physics.qpos[-1], states.physics.qvel[-1], strict=True):
        mujoco.mj_forward(model, data)
        mujoco.mj_subtreeVel(model, data)
        gained.append(16.085 * data.body("trunk").subtree_linvel[:2])
    gained = np.array(gained)
    shoved = gained[np.linalg.norm(gained, axis=1) > 0.1]
    assert len(shoved) / 1500 == pytest.approx(1 - np.exp(-0.4 / 3), abs=0.025)
    assert np.median(np.linalg.norm(shoved, axis=1)) == pytest.approx(8, rel=0.02)
    assert stats.kstest(np.arctan2(*shoved.T), "uniform", (-np.pi, 2 * np.pi)).pvalue > 1e-3


def test_each_message_is_late_by_the_delay_and_its_own_jitter():
    """Seen in the torque of the period's last physics step, which has it or has not."""
    rig = Rig("delay", "jitter", dt=0.001, period=0.02, count=600, hung=True)
    delay = np.repeat([0.014, 0.015, 0.017, 0.019, 0.02, 0.02], 100)
    jitter = np.repeat([0.005] * 5 + [0], 100)
    state = rig.hold(rig.start(delay=delay, jitter=jitter), 1, GO2.home + 0.5)
    arrived = (state.torque[:, 0] > 5).reshape(6, 100).mean(axis=1)
    np.testing.assert_allclose(arrived, [1, 5 / 6, 3 / 6, 1 / 6, 0, 0], atol=0.12)
    assert (arrived[0], arrived[4]) == (1, 0)


def test_a_message_that_was_overtaken_is_never_obeyed():
    rig = Rig("delay", "jitter", dt=0.005, count=50, hung=True)
    ramp = GO2.home + 0.002 * np.arange(1, 60)[:, None]
    states = rig.course(rig.start(delay=0.005, jitter=0.03), ramp)
    obeyed = np.array([state.target_buffer.arrived()[:, 0] for state in states])
    assert (np.diff(obeyed, axis=0) >= 0).all() and (np.diff(obeyed, axis=0) > 0.005).any()


def test_backlash_is_the_gap_that_a_link_falls_through():
    """Gravity loads each thigh one way when it is held forward, and the other way when back."""
    rig, gap = Rig("backlash", dt=0.0025, period=0.02, hung=True), np.array([0, 0.01, 0.04, 0.1])
    model, ends = rig.simulator.model, []
    for thigh in (-0.3, 1.6):
        state = rig.hold(rig.start(backlash=gap), 100, np.tile([0, thigh, -1.0], 4))
        ends.append(state.physics.qpos[:, model.joint("FL_thigh_play").qposadr[0]])
        motor = state.physics.qpos[:, model.joint("FL_thigh").qposadr[0]]
        np.testing.assert_allclose(state.sensors["joint_pos"][:, 4], motor)
    np.testing.assert_allclose(ends, [gap / 2, -gap / 2], atol=5e-4)


def test_the_stops_of_the_backlash_carry_a_loaded_robot():
    rig = Rig("backlash", "payload", dt=0.0025, period=0.02)
    state = rig.hold(rig.start(backlash=0.02, payload=8), 100)
    np.testing.assert_allclose(np.abs(state.physics.qpos[:, 8::2]).max(), 0.01, atol=0.002)


def knee_acceleration(rig, speed, push, **friction):
    """Of one knee on a robot in free fall, whose motor is asked for exactly `push`."""
    speeds = np.outer(speed, np.eye(12)[2])
    targets = GO2.home + (np.outer(push, np.eye(12)[2]) + 0.5 * speeds) / 35
    state = rig.start(height=5, qvel=spinning(speeds), **friction)
    return (rig.hold(state, 1, targets).physics.qvel[:, 8] - speed) / 0.0025


def test_coulomb_friction_takes_its_torque_off_a_turning_joint_and_holds_a_still_one():
    rig, knee = Rig("joint_friction", dt=0.0025, robot=FRICTIONLESS), 0.8 * np.eye(12)[[2]]
    speed, push = np.array([3, -3, 0, 0.0]), np.array([2, 2, 2, 0.6])
    with_friction = knee_acceleration(rig, speed, push, joint_friction=knee)
    free = knee_acceleration(rig, speed, push - [0.8, -0.8, 0.8, 0])
    np.testing.assert_allclose(with_friction[:3], free[:3], rtol=0.03)
    assert abs(with_friction[3]) < 0.15 * free[3]


def test_a_world_adds_to_the_robots_own_friction_which_may_be_a_smooth_torque():
    speed, push = np.array([3, -3, 3, 3.0]), np.full(4, 2.0)
    rig = Rig("joint_friction", dt=0.0025, smooth_joints=True)
    with_friction = knee_acceleration(rig, speed, push, joint_friction=[0, 0.3, -0.1, -5])
    free = Rig(dt=0.0025, robot=FRICTIONLESS)
    expected = knee_acceleration(free, speed, push - [0.2, -0.5, 0.1, 0])
    np.testing.assert_allclose(with_friction, expected, rtol=1e-3)
    assert not rig.simulator.model.dof_frictionloss.any()


def test_a_motor_has_its_full_torque_to_half_of_its_rated_speed_and_none_at_it():
    rig, share = Rig(count=5, dt=0.002), np.array([0.5, 0.75, 1, 1.3, -1])
    state = rig.start(height=5, qvel=spinning(np.outer(share, RATED)))
    expected = np.outer([1, 0.5, 0, 0, 1], LIMITS)
    np.testing.assert_allclose(rig.hold(state, 1, 10.0).torque, expected, atol=1e-3)


def test_a_free_knee_at_full_torque_does_not_overshoot_its_rated_speed_within_a_long_step():
    rig, knees = Rig(count=4, dt=0.01), np.tile([0, 0, 1], 4)
    state = rig.start(height=5, qvel=spinning(np.outer([0.1, 0.3, 0.5, 0.8], RATED * knees)))
    speeds = rig.hold(state, 1, GO2.home + 10.0 * knees).physics.qvel[:, 8::3]
    assert 0.85 * RATED[2] < speeds.min() <= speeds.max() < RATED[2]


def test_the_action_gain_scales_a_targets_distance_from_the_home_pose():
    rig, gain = Rig("action_gain"), np.array([0, 0.9, 1, 1.2])
    state = rig.hold(rig.start(height=5, action_gain=gain), 1, GO2.home + 0.1)
    np.testing.assert_allclose(state.torque, np.outer(35 * 0.1 * gain, np.ones(12)), atol=1e-4)


def test_stiction_follows_the_stribeck_curve():
    rig, knee = Rig("stiction", dt=0.0025, robot=FRICTIONLESS), 0.5 * np.eye(12)[[2]]
    speed, push = np.array([0, 0.15, 0.3, 1.0]), np.full(4, 2.0)
    left = push - 0.5 * np.exp(-((speed / 0.3) ** 2))
    sticking = knee_acceleration(rig, speed, push, stiction=knee)
    np.testing.assert_allclose(sticking, knee_acceleration(rig, speed, left), rtol=0.02)


def test_the_dead_zone():
    rig, asked = Rig("dead_zone"), np.array([0.3, -0.3, 2, -2])
    state = rig.hold(rig.start(height=5, dead_zone=0.5), 1, GO2.home + asked[:, None] / 35)
    np.testing.assert_allclose(state.torque, np.outer([0, 0, 1.5, -1.5], np.ones(12)), atol=1e-4)


def test_torque_falls_to_nothing_at_each_joints_own_rated_speed():
    rig, share = Rig("back_emf", count=5, dt=0.002), np.array([0, 0.5, 1, 1.3, -0.5])
    state = rig.start(height=5, qvel=spinning(np.outer(share, RATED)), back_emf=1)
    for sign in (1, -1):
        expected = sign * np.outer(np.clip(1 - sign * share, 0, 1), LIMITS)
        np.testing.assert_allclose(rig.hold(state, 1, sign * 10.0).torque, expected, atol=1e-3)


def test_a_stalled_motor_heats_weakens_and_cools_as_copper_does():
    rig = Rig("heating", dt=0.002, period=0.5, hung=True)
    rate = np.array([0, 10, 50, 200])
    hot = rig.hold(rig.start(heating=rate), 20, 10.0)

    def warming(_, rise):  # At a fixed voltage, power and current both go as 1 / resistance.
        return rate / (1 + 0.0039 * rise) - rise / 60

    rise = solve_ivp(warming, (0, 10), np.zeros(4), rtol=1e-6).y[:, -1]
    np.testing.assert_allclose(hot.torque, np.outer(1 / (1 + 0.0039 * rise), LIMITS), rtol=0.005)
    idle = hot._replace(drawn=rig.values(heating=0))
    cooled = rig.hold(idle, 20).memories["heating"][:, 0]
    np.testing.assert_allclose(cooled, rise * np.exp(-10 / 60), rtol=0.01)


def test_wear_grows_with_the_work_done():
    rig, rate = Rig("wear", hung=True), np.array([0, 1, 5, 20])
    swing = GO2.home + 0.4 * np.sin(0.25 * np.arange(300))[:, None]
    course = rig.course(rig.start(wear=rate), swing)
    states = stacked(course)
    work = 0.01 * np.abs(states.torque[1:] * states.physics.qvel[:-1, :, 6:]).sum(axis=0)
    at_rest = course[-1].physics._replace(qvel=0 * course[-1].physics.qvel)
    last = rig.hold(course[-1]._replace(physics=at_rest), 1, 10.0)
    assert work.min() > 3
    np.testing.assert_allclose(
        last.torque, np.exp(-rate[:, None] * work / 1000) * LIMITS, rtol=1e-3
    )
