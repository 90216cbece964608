"""How firmly feet stand, and what else of a robot meets the ground."""

from dataclasses import replace

import jax
import numpy as np
import pytest

from envs.colliders import BODY_PARTS
from envs.config import TaskConfig
from envs.ground.config import GroundConfig
from envs.robots import load_robot
from envs.scene import GRAVITY
from envs.tasks.walk.environment import WalkEnvironment
from envs.tasks.walk.rewards import Reward
from envs.world import Draw, Fall, World
from tests.envs.rigs import GO2, KEY, QUIET, STIFF, Rig

TUCKED_UP = np.tile([0, 3.0, -2.7], 4)
"""Joint angles that hold the legs above the trunk's belly."""


@pytest.mark.parametrize("engine", ["mujoco", pytest.param("mjx", marks=pytest.mark.slow)])
def test_loaded_feet_neither_sink_nor_creep_at_any_friction(engine):
    rig = Rig("friction", "payload", "push", engine=engine, period=0.1, robot=STIFF)
    start = rig.start(friction=[0.3, 0.8, 2.6, 6], payload=14, push=[[30, 0]])
    settled = rig.hold(start, 40)
    later = rig.hold(settled, 20)
    assert rig.simulator.truth(later)["foot_height"].min() > -0.005
    creep = (later.readings.foot_pos - settled.readings.foot_pos)[..., :2] / 2
    assert np.linalg.norm(creep, axis=-1).max() < 0.002


@pytest.mark.parametrize("name", ["go2", "go1", "a1"])
def test_only_the_feet_of_a_standing_robot_touch(name):
    robot = load_robot(name)
    rig = Rig(period=0.5, count=1, robot=replace(robot, kp=150, kd=4))
    readings = rig.hold(rig.start(), 4).readings
    assert not readings.body_force.any()
    assert readings.foot_force.sum() == pytest.approx(robot.mass * GRAVITY, rel=0.01)


@pytest.mark.parametrize("uneven", [False, True], ids=["plane", "boxes"])
def test_a_robot_lies_on_its_belly(uneven):
    """The Go2's is 5.7 cm below its trunk's origin."""
    stairs = GroundConfig(kind="stairs", cell=1.0)
    rig = Rig(*["terrain"] * uneven, dt=0.005, period=0.1, count=1, robot=STIFF, ground=stairs)
    terrain = {"terrain": 0.1} if uneven else {}
    floor = 0.1 * uneven
    start = rig.start(qpos=[4.5, 0, floor + 0.08, 1, 0, 0, 0, *TUCKED_UP], **terrain)
    state = rig.hold(start, 20, TUCKED_UP)
    assert state.physics.qpos[0, 2] - floor == pytest.approx(0.057, abs=0.01 if uneven else 0.003)
    assert state.readings.body_force[0, 0] > 20 and not state.readings.foot_force.any()


def test_a_world_can_count_a_touch_as_a_fall_and_a_reward_can_see_it():
    """The front knees are bent under the trunk, and land first."""

    def shins(motion):
        return motion.body_force[:, BODY_PARTS.index("FR_calf") :].sum(axis=1)

    kneeling = np.r_[np.tile([0, 0.2, -2.2], 2), GO2.home[6:]].astype(np.float32)
    outcomes = {}
    for touch in ("trunk", "calf"):
        world = World({"friction": Draw((1, 1))}, QUIET, fall=Fall(height=0.01, touch=(touch,)))
        task = WalkEnvironment(STIFF, world, "mujoco", TaskConfig(), costs=[Reward(shins, 1)])
        state = jax.jit(task.reset, static_argnums=1)(KEY, 1)
        step = jax.jit(task.step)
        for _ in range(60):
            state, outcomes[touch] = step(KEY, state, kneeling[None])
    assert outcomes["calf"].terminated and not outcomes["trunk"].terminated
    assert -GO2.mass * GRAVITY < outcomes["trunk"].metrics["reward/shins"] < -10
