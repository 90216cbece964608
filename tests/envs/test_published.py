"""The paper's worlds, and its own task, against values worked out by hand."""

import jax
import numpy as np
import pytest
from scipy import stats
from scipy.spatial.transform import Rotation

from envs import geometry
from envs.config import RobotOverrides, TaskConfig
from envs.robots import load_robot
from envs.simulator import Simulator
from envs.tasks.paper import rewards as paper
from envs.tasks.paper.task import PaperEnvironment, paper_spec
from envs.tasks.walk.environment import WalkEnvironment
from envs.world import Draw, World
from envs.worlds import load_world
from tests.envs.rigs import KEY, QUIET

A1 = load_robot("a1", RobotOverrides(kp=55, kd=0.8, home=(0, 0.8, -1.4)))
CONFIG = TaskConfig(published=True, control_dt=0.01)
STEP = paper.Step(
    velocity=np.array([[0.5, 0.1, -0.2]]),
    yaw_rate=np.array([0.3]),
    roll_and_pitch=np.array([[0.1, -0.2]]),
    action=np.full((1, 12), 0.5),
    joint_change=np.array([[0.01] * 4 + [-0.02] * 8]),
    joint_vel=np.full((1, 12), 2.0),
    torque=np.full((1, 12), 5.0),
    torque_change=np.full((1, 12), 3.0),
    force_change=np.array([[100.0, -50, 0, 0]]),
    slip=np.array([[[0.3, 0.4, 0], [0, 0, 0], [0, 0, 0], [0, 0, 0]]]),
)
GOALS = {"forward": 7.0, "lateral": -2.1}
PENALTIES = {
    "work": -0.0012,  # |5 (0.04 - 0.16)| = 0.6
    "impact": -0.0015625,  # 0.25² + 0.125², of impulses over 2.5 ms
    "smoothness": -0.108,
    "action": -0.21,
    "joint_speed": -0.096,
    "orientation": -0.075,
    "vertical_speed": -0.08,
    "foot_slip": -0.2,
}


def posed(task, roll=0.0, pitch=0.0, height=0.35):
    """One robot in the air."""
    state = task.reset(KEY, 1)
    quat = Rotation.from_euler("ZYX", [1.0, pitch, roll]).as_quat(scalar_first=True)
    qpos = np.float32([[0, 0, height, *quat, *A1.home]])
    physics = state.sim.physics._replace(qpos=qpos, qvel=np.zeros((1, 18), np.float32))
    return state._replace(sim=state.sim._replace(physics=physics))


@pytest.mark.parametrize("updates", [0, 1, 500, 2500])
def test_each_reward_term_and_the_penalties_schedule(updates):
    k = 0.03
    for _ in range(updates):
        k **= 0.997
    total, terms = paper.reward(STEP, updates / paper.RAMP_UPDATES)
    expected = GOALS | {name: k * value for name, value in PENALTIES.items()}
    assert {name: term.item() for name, term in terms.items()} == pytest.approx(expected, rel=1e-3)
    assert total.item() == pytest.approx(4.9 - k * 0.7717625, rel=1e-4)


def test_no_step_is_worse_than_a_fall_and_their_order_is_kept():
    printed = np.array([-300, -53, -3.01, -2.99, -2, 5])
    learnt_from = np.asarray(paper.never_negative(printed, difficulty=1.0))
    assert learnt_from[0] > 0 and (np.diff(learnt_from) > 0).all()
    np.testing.assert_allclose(learnt_from[1:], [1 / np.e, 1, 1.01, 2, 9], rtol=1e-3)
    assert paper.never_negative(np.array(5.0), difficulty=0.0) == 6


@pytest.mark.parametrize(
    ("roll", "pitch", "height", "share"),
    [
        (0, 0, 0.5, 1),
        (-0.2, 0, 0.5, 0.75),
        (0.2, -0.1, 0.5, 0.5),
        (0, 0, (1.1 * A1.height + 0.24) / 2, 0.75),
        (0, 0.3, 0.5, 0),
        (0, 0, 0.24, 0),
    ],
)
def test_the_bonus_for_staying_up_fades_towards_each_limit_of_a_fall(roll, pitch, height, share):
    world = World(fall=load_world("paper-test").fall)
    task = PaperEnvironment(A1, world, "mujoco", TaskConfig(name="paper", alive_bonus=10))
    state = posed(task, roll, pitch, height)
    _, terms = task.reward(task.motion(state, state.sim), 1.0)
    assert terms["alive"].item() == pytest.approx(10 * share, abs=1e-3)


@pytest.mark.parametrize(
    ("kind", "config"),
    [
        (PaperEnvironment, TaskConfig(name="paper")),
        (WalkEnvironment, TaskConfig(policy_gyro=False)),
    ],
)
def test_the_critic_has_the_trunks_rates_where_the_policy_has_none(kind, config):
    task = kind(A1, World(), "mujoco", config)
    sim = posed(task).sim
    turning = np.float32([[0, 0, 0, 1, -2, 3, *[0] * 12]])
    sim = sim._replace(physics=sim.physics._replace(qvel=turning))
    np.testing.assert_array_equal(task.observe(sim, None).truth["gyro"], [[1, -2, 3]])


def test_table_twos_metrics():
    slow = STEP._replace(velocity=np.array([[0.2, 0.1, 0]]))
    assert {name: x.item() for name, x in paper.table_metrics(slow).items()} == pytest.approx(
        {
            "forward_speed": 0.2,
            "paper_reward": 1.9,
            "torque": 300,
            "smoothness": 108,
            "impact": 12500,
        }
    )


def test_the_policy_sees_the_state_and_the_last_action_and_no_clock_or_command():
    quat = Rotation.from_euler("ZYX", [2.0, -0.1, 0.2]).as_quat(scalar_first=True)
    sensors = {
        "joint_pos": A1.home[None] + 0.1,
        "joint_vel": np.full((1, 12), 2.0),
        "quat": quat[None],
        "contact": np.array([[1.0, 0, 0, 1]]),
        "applied_target": A1.home[None] - 0.09,
    }
    seen = paper_spec(A1, CONFIG).policy_input(sensors, *[np.nan] * 3)
    expected = [*[0.3] * 12, *[0.3] * 12, 1.0, -0.5, 1, 0, 0, 1, *[-0.2] * 12]
    np.testing.assert_allclose(seen, [expected], atol=1e-5)


def test_an_episode_ends_at_the_papers_height_roll_and_pitch():
    task = PaperEnvironment(A1, World(fall=load_world("paper-test").fall), "mujoco", CONFIG)
    step = jax.jit(lambda state: task.step(KEY, state, A1.home[None])[1].terminated[0])
    assert not step(posed(task, 0.38, 0.18, 0.5))
    assert step(posed(task, -0.42, 0, 0.5)) and step(posed(task, 0, 0.22, 0.5))
    assert step(posed(task, height=0.22)) and not step(posed(task, height=0.25))
    assert load_world("paper-test").fall.touch == ("trunk", "thigh")


def test_a_step_is_read_from_the_simulator():
    task = PaperEnvironment(A1, World(noise=QUIET), "mujoco", CONFIG)
    before = posed(task, 0.1, -0.05, 1.0)
    after = task.simulator.step(KEY, before.sim, A1.home[None] + 0.02)
    step = paper.Step.of(task.motion(before, after))
    np.testing.assert_allclose(step.torque_change, 55 * 0.02, rtol=1e-4)
    np.testing.assert_allclose(step.action, 0.02, rtol=1e-4)
    np.testing.assert_allclose(step.joint_change, 0.01 * step.joint_vel, atol=1e-6)
    np.testing.assert_allclose(step.roll_and_pitch, [[0.1, -0.05]], atol=0.005)
    assert step.velocity[0, 2] == pytest.approx(-0.0981, abs=0.02) and not step.slip.any()


@pytest.mark.parametrize(
    ("name", "friction", "kp", "kd", "payload", "offset", "strength", "chance"),
    [
        ("paper-train", (0.05, 4.5), (50, 60), (0.4, 0.8), 6, 0.15, (0.9, 1.1), 0.004),
        ("paper-test", (0.04, 6), (45, 65), (0.3, 0.9), 7, 0.18, (0.88, 1.22), 0.01),
    ],
)
def test_table_one(name, friction, kp, kd, payload, offset, strength, chance):
    world = load_world(name).for_mass(A1.mass)
    bounds, drawn = world.bounds, world.draw(KEY, 100_000)
    np.testing.assert_allclose(
        [np.multiply(55, bounds["kp"]), np.multiply(0.8, bounds["kd"])], [kp, kd], rtol=1e-4
    )
    assert (bounds["payload"], bounds["com_forward"]) == ((0, payload), (-offset, offset))
    assert bounds["action_gain"] == strength and bounds["delay"] == (0.02, 0.02)
    assert not np.ptp(drawn["kp"], axis=1).any() and not np.ptp(drawn["kd"], axis=1).any()
    shift = world.in_force(drawn, np.zeros(100_000), A1)["com_forward"]
    np.testing.assert_array_equal(shift, drawn["com_forward"], "it does not depend on the load")
    share = np.log(drawn["friction"][:, 0] / friction[0]) / np.ptp(np.log(friction))
    assert stats.kstest(share, "uniform").pvalue > 1e-3
    after = world.redraw(jax.random.PRNGKey(1), drawn, 0.01)
    changed = {factor: np.any(after[factor] != drawn[factor], axis=1) for factor in drawn}
    assert not changed.pop("terrain").any() and not changed.pop("delay").any()
    assert changed["friction"].mean() == pytest.approx(chance, rel=0.15)
    assert all(np.array_equal(each, changed["friction"]) for each in changed.values())


def test_the_world_commands_a_walk_ahead_and_the_teacher_knows_the_highest_ground():
    world = load_world("paper-train")
    task = WalkEnvironment(A1, world, "mujoco", TaskConfig(), ["highest_ground"])
    state = jax.jit(task.reset, static_argnums=1)(KEY, 64)
    np.testing.assert_allclose(state.observation.command, [[0.35, 0, 0]] * 64)
    heights = task.simulator.ground.heights(
        state.sim.readings.foot_pos, task.simulator.factors(state.sim)
    )
    highest = state.observation.truth["highest_ground"][:, 0]
    np.testing.assert_allclose(highest, np.max(heights, axis=1), atol=1e-5)
    assert highest.std() > 0.01
    assert not state.sim.physics.qpos[:, 4:6].any(), "it starts level, so never already fallen"


def test_a_load_ahead_moves_the_centre_of_mass_and_adds_inertia():
    """3 kg, 0.15 m ahead of a trunk of 6 kg: a reduced mass of 2 kg."""
    world = World({"payload": Draw((3, 3)), "payload_forward": Draw((0, 0.15))})
    simulator = Simulator(A1, world, "mujoco", 0.02)
    trunk = simulator.model.body("trunk")
    centred, ahead = (
        simulator._plant(KEY, {"payload": np.array([3.0]), "payload_forward": np.array([metres])})
        for metres in (0.0, 0.15)
    )
    moved, grown = (
        (ahead.field(name) - centred.field(name))[trunk.id]
        for name in ("body_ipos", "body_inertia")
    )
    np.testing.assert_allclose(moved, [0.05, 0, 0], atol=1e-6)
    axes = np.asarray(geometry.rotate(np.eye(3), trunk.iquat))
    np.testing.assert_allclose(np.diag(axes.T * grown @ axes), [0, 0.045, 0.045], atol=1e-4)
