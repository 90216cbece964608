"""Refuse a world that a robot cannot run in."""

import mujoco

from envs import actuator
from envs.errors import InputError
from envs.robot import Robot
from envs.world import World


def require_fit(world: World, robot: Robot, model: mujoco.MjModel) -> None:
    extent = world.extent
    lightest_trunk = model.body("trunk").mass[0] * extent["link_mass"][0]
    if extent["payload"][0] <= -lightest_trunk:
        raise InputError("the world's lowest payload would leave this robot's trunk no mass")
    fall = world.fall
    if fall and fall.height and fall.height >= robot.reach:
        raise InputError(
            f"the world's fall.height is in metres, and at {fall.height:g} it is above this "
            f"robot's trunk, which stands at most {robot.reach:.2f} m high"
        )
    network = world.actuator
    if network and abs(robot.kp / network.kp - 1) > actuator.SAME_GAINS:
        raise InputError(
            f"the world's actuator network was trained at kp {network.kp:g} and kd "
            f"{network.kd:g}, and this robot has kp {robot.kp:g}; set its overrides"
        )
