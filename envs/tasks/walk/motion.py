"""What a reward term sees of one control step."""

from typing import NamedTuple

from jax import Array

from envs.robot import Robot


class Command(NamedTuple):
    """Each is (batch,)."""

    forward: Array
    """In m/s, as is `sideways`, which is to the left."""
    sideways: Array
    yaw_rate: Array


class Motion(NamedTuple):
    """The true values at the end of the step, free of sensor noise, in SI units.

    Legs go FR, FL, RR, RL, and each has a hip, a thigh and a calf joint.
    """

    robot: Robot
    """Its `home` pose, standing `height`, `mass`, `max_torque` and `max_speed`."""
    dt: float
    """The control period."""
    command: Command

    velocity: Array
    """(batch, 3). Of the trunk: forward, left and up, in the level frame that turns with it."""
    angular_velocity: Array
    """(batch, 3). In the trunk's frame."""
    gravity: Array
    """(batch, 3). Down, as a unit vector in the trunk's frame."""
    height: Array
    """(batch,). Of the trunk over the ground."""
    askew: Array
    """(batch,). On a course's stairs, the sine of the trunk's heading from theirs. Elsewhere 0."""

    joint_pos: Array
    """(batch, 12), as are all values down to `previous_targets`."""
    joint_vel: Array
    torque: Array
    targets: Array
    """The joint targets that were sent for this step, in radians."""
    previous_joint_pos: Array
    previous_joint_vel: Array
    previous_torque: Array
    previous_targets: Array

    actions: Array
    """(batch, 3, 12). The policy's action for this step, the one before, and the one before it."""
    action_change: Array
    """(batch, 12). This step's action, less the one before."""

    foot_height: Array
    """(batch, 4). Of each sole over the ground."""
    wanted_foot_height: Array
    """(batch, 4). By the gait clock: zero for a foot that should be down."""
    foot_vel: Array
    """(batch, 4, 3). In the world's frame."""
    foot_force: Array
    """(batch, 4). The contact force along the ground's normal."""
    previous_foot_force: Array
    body_force: Array
    """(batch, 9). The ground's normal force on the trunk, on each thigh, then on each shin."""
    contact: Array
    """(batch, 4). Whether each foot is down."""
    air_time: Array
    """(batch, 4). How long each foot has been in the air. It counts until the step on which the
    foot lands, so `air_time * contact` is the length of each swing that has just ended."""

    payload: Array
    """(batch,). The load on the trunk, which `robot.mass` leaves out."""
