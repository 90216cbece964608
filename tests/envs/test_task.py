import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from envs import geometry
from envs.config import RewardWeights, TaskConfig
from envs.tasks.walk import rewards
from envs.tasks.walk.environment import WalkEnvironment
from envs.tasks.walk.motion import Command, Motion
from envs.tasks.walk.observations import FRAME_CHANNELS, walk_spec
from envs.world import Draw, World
from envs.worlds import load_world
from tests.envs.rigs import GO2, QUIET, STIFF

KEY = jax.random.PRNGKey(0)
BODY = walk_spec(GO2, TaskConfig())
TASK = WalkEnvironment(GO2, load_world("train"), "mujoco", TaskConfig())
HOME = jnp.tile(GO2.home, (4, 1))
reset = jax.jit(TASK.reset, static_argnums=1)
step = jax.jit(TASK.step)


def quat(*euler, order="xyz"):
    return Rotation.from_euler(order, euler, degrees=True).as_quat(scalar_first=True)


def test_gravity_when_level_and_when_rolled():
    np.testing.assert_allclose(geometry.gravity_direction(quat(0, 0, 0)), [0, 0, -1])
    np.testing.assert_allclose(geometry.gravity_direction(quat(30, 0, 0)), [0, -0.5, -0.866], 1e-3)


@settings(deadline=None, derandomize=True, max_examples=30)
@given(st.floats(-60, 60), st.floats(-60, 60), st.floats(-180, 180), st.sampled_from([1, -1]))
def test_frames_match_scipy_whatever_the_yaw_and_the_quaternions_sign(roll, pitch, yaw, sign):
    attitude = sign * quat(roll, pitch, yaw)
    level = Rotation.from_euler("xy", [roll, pitch], degrees=True).inv().apply([0, 0, -1])
    np.testing.assert_allclose(geometry.gravity_direction(attitude), level, atol=1e-5)
    vector = Rotation.from_euler("z", yaw, degrees=True).apply([1, 2, 3])
    np.testing.assert_allclose(geometry.to_heading_frame(vector, attitude), [1, 2, 3], atol=1e-4)


def test_each_channel_of_a_frame_is_what_its_name_says():
    still = {
        "joint_pos": GO2.home,
        "applied_target": GO2.home,
        "joint_vel": np.zeros(12),
        "gyro": np.zeros(3),
        "quat": quat(0, 0, 0),
    }

    def moved_by(signal, index):
        nudged = still | {signal: still[signal] + np.eye(len(still[signal]))[index]}
        return [FRAME_CHANNELS[i] for i in np.flatnonzero(BODY.frame(nudged) != BODY.frame(still))]

    assert moved_by("joint_pos", 4) == ["FL_thigh position", "FL_thigh error"]
    assert moved_by("joint_vel", 8) == ["RR_calf velocity"]
    assert moved_by("applied_target", 9) == ["RL_hip error"]
    assert moved_by("gyro", 2) == ["gyro z"]


def test_commands_fill_their_ranges_and_a_tenth_stand():
    command = np.array(reset(KEY, 5000).observation.command)
    np.testing.assert_allclose(command.max(axis=0), [1.2, 0.5, 1.2], rtol=0.01)
    np.testing.assert_allclose(command.min(axis=0), [-1.2, -0.5, -1.2], rtol=0.01)
    assert np.mean(~command.any(axis=1)) == pytest.approx(0.1, abs=0.015)


def test_a_retry_starts_under_the_factors_and_the_last_command_of_the_fall():
    fallen = reset(KEY, 4)
    command = np.float32([[0, 0, 0], [1, 0, 0], [0, 0.3, 0], [0, 0, -1]])
    fallen = fallen._replace(observation=fallen.observation._replace(command=command))
    again = reset(jax.random.PRNGKey(1), 4, 1.0, TASK.conditions(fallen))
    np.testing.assert_array_equal(again.observation.command, command)
    jax.tree.map(np.testing.assert_array_equal, again.sim.drawn, fallen.sim.drawn)


def test_sensor_noise_has_the_worlds_spread():
    state = reset(KEY, 5000)
    sensors, physics = state.observation.sensors, state.sim.physics
    errors = {
        "joint_pos": sensors["joint_pos"] - physics.qpos[:, 7:],
        "joint_vel": sensors["joint_vel"] - physics.qvel[:, 6:],
        "gyro": sensors["gyro"] - physics.qvel[:, 3:6],
        "attitude": geometry.gravity_direction(sensors["quat"])[:, :2],
    }
    for name, error in errors.items():
        assert error.std() == pytest.approx(getattr(TASK.world.noise, name), rel=0.03)


@pytest.mark.parametrize(
    ("attitude", "height", "falls"),
    [
        ((40, 0, 70), 1, False),
        ((42, 0, 70), 1, True),
        ((0, -42, 0), 1, True),
        ((0, 0, 0), 1, False),
    ],
)
def test_a_fall_is_a_tilt_over_41_degrees(attitude, height, falls):
    state = TASK.reset(KEY, 4, 0.0)
    qpos = jnp.tile(jnp.array([0, 0, height, *quat(*attitude), *GO2.home]), (4, 1))
    state = state._replace(sim=state.sim._replace(physics=state.sim.physics._replace(qpos=qpos)))
    assert step(KEY, state, HOME)[1].terminated.tolist() == [falls] * 4


def test_a_fall_is_a_trunk_below_58_percent_of_its_height():
    state, crouch = TASK.reset(KEY, 4, 0.0), jnp.tile(jnp.array([0, 1.3, -2.6]), (4, 4))
    for i in range(60):
        state, outcome = step(KEY, state, HOME + (crouch - HOME) * min(i / 40, 1), 0.0)
        low = state.sim.physics.qpos[:, 2] < 0.1682
        np.testing.assert_array_equal(outcome.terminated, low)
    assert low.all()


def test_an_episode_times_out_after_four_seconds():
    state = TASK.reset(KEY, 4)
    state = state._replace(sim=state.sim._replace(steps=jnp.array([0, 197, 198, 199])))
    assert step(KEY, state, HOME)[1].truncated.tolist() == [False, False, False, True]


def test_a_redrawn_factor_is_seen_on_the_step_that_it_acts():
    world = World({"push": Draw((20, 50), redraw=1.0)}, QUIET)
    task = WalkEnvironment(GO2, world, "mujoco", TaskConfig())
    advance, state = jax.jit(task.step), task.reset(KEY, 4, 0.0)
    qpos = state.sim.physics.qpos.at[:, 2].set(100)
    state = state._replace(sim=state.sim._replace(physics=state.sim.physics._replace(qpos=qpos)))
    for key in jax.random.split(KEY, 3):
        before, (state, _) = state.observation.truth, advance(key, state, qpos[:, 7:])
        gained = (state.observation.truth["velocity"] - before["velocity"])[:, :2]
        # The legs trail behind, so the trunk gains somewhat more than force over the whole mass.
        np.testing.assert_allclose(gained, 1.3 * before["push"] / 16.085 * 0.02, atol=0.02)
        assert np.abs(state.observation.truth["push"] - before["push"]).max() > 10


def perfect_motion(**changes):
    sizes = {"velocity": 3, "angular_velocity": 3, "torque": 12, "action_change": 12}
    sizes |= {"foot_height": 4, "wanted_foot_height": 4}
    motion = Motion(*[None] * len(Motion._fields))._replace(
        **{name: jnp.zeros((1, size)) for name, size in sizes.items()},
        robot=GO2,
        command=Command(*jnp.zeros((3, 1))),
        gravity=jnp.array([[0, 0, -1.0]]),
        height=jnp.array([GO2.height]),
        joint_pos=GO2.home[None],
        contact=jnp.ones((1, 4), bool),
        foot_vel=jnp.zeros((1, 4, 3)),
    )
    return motion._replace(**{name: jnp.array([value]) for name, value in changes.items()})


def test_the_reward_by_hand():
    assert TASK.reward(perfect_motion(), 1.0)[0] == pytest.approx(6.25)
    too_high = GO2.height + 0.1
    motion = perfect_motion(velocity=[0.3, 0.4, 0.5], action_change=[1.0] * 12, height=too_high)
    total, terms = TASK.reward(motion, 0.5)
    assert terms["action_rate"] == pytest.approx(-0.24)
    bonuses, costs = 1.5 * np.exp(-1) + 3 * (1 - 0.4) + 0.75 + 0.4 + 0.6, 0.25 + 0.24 + 0.2
    assert total == pytest.approx(bonuses * np.exp(-0.4 * 0.6 * costs))


def test_every_term_has_a_weight_and_every_weight_a_term():
    terms = [term.__name__ for term in rewards.BONUSES + rewards.COSTS]
    assert sorted(terms) == sorted(field.name for field in dataclasses.fields(RewardWeights))


def test_at_zero_command_standing_earns_the_whole_gait_reward():
    task = WalkEnvironment(STIFF, World(), "mujoco", TaskConfig(standing_share=1.0))
    advance, state = jax.jit(task.step), task.reset(KEY, 4)
    for key in jax.random.split(KEY, 60):
        state, outcome = advance(key, state, HOME)
    np.testing.assert_allclose(outcome.metrics["reward/gait"], RewardWeights().gait)
