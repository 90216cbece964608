"""The legs' physics, against MuJoCo and against closed forms."""

import jax
import mujoco
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from envs.legs import Legs
from envs.robot import FEET
from envs.robots import load_robot

DOWN = np.array([0.0, 0, -1])


@pytest.mark.parametrize("name", ["go2", "a1", "go1"])
def test_feet_velocities_and_forces_are_mujocos(name):
    robot = load_robot(name)
    random = np.random.default_rng(0)
    angles = robot.home + random.uniform(-0.4, 0.4, 12)
    speeds = random.normal(size=12)
    gyro = random.normal(size=3)
    wanted_force = random.normal(0, 40, (4, 3))
    # With no yaw, the world's frame is the heading frame.
    attitude = Rotation.from_euler("xyz", [0.3, -0.2, 0])

    model = mujoco.MjModel.from_xml_string(robot.mjcf)
    data = mujoco.MjData(model)
    data.qpos = np.r_[0, 0, 0, attitude.as_quat(scalar_first=True), angles]
    mujoco.mj_forward(model, data)
    feet, velocities, torque = [], [], np.zeros(12)
    for foot, force in zip(FEET, wanted_force, strict=True):
        geom = model.geom(foot)
        centre = data.geom(foot).xpos
        at_centre, at_sole = np.zeros((2, 3, model.nv))
        mujoco.mj_jac(model, data, at_centre, None, centre, geom.bodyid[0])
        mujoco.mj_jac(model, data, at_sole, None, centre + robot.foot_radius * DOWN, geom.bodyid[0])
        feet.append(centre)
        # The trunk must move so that the point which touches the ground stands still.
        velocities.append(-at_sole @ np.r_[0, 0, 0, gyro, speeds])
        torque -= at_centre[:, 6:].T @ force

    signals = (angles, speeds, torque, gyro, attitude.inv().apply(DOWN))
    legs = Legs.of(robot)
    for physics in (legs.physics(*signals), jax.jit(legs.physics)(*signals)):
        np.testing.assert_allclose(physics.foot, feet, atol=1e-6)
        np.testing.assert_allclose(physics.velocity, velocities, atol=1e-5)
        np.testing.assert_allclose(physics.force, wanted_force, rtol=0.02)


def test_a_straight_leg_gives_a_bounded_force():
    """The foot is then 2 mm off the joints' line, so exact statics would give 10 kN."""
    legs = Legs.of(load_robot("go2"))
    physics = legs.physics(np.zeros(12), np.zeros(12), np.full(12, 20.0), np.zeros(3), DOWN)
    assert np.abs(physics.force).max() < 1000
