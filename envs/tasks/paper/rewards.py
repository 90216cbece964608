"""The paper's rewards, and the metrics of its Table II."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from envs import geometry
from envs.tasks.walk.motion import Motion
from envs.tasks.walk.rewards import squares

TOP_SPEED = 0.35
IMPULSE_SECONDS = 0.0025
"""The authors' impact is of the feet's impulses over one of their physics steps."""
RAMP_UPDATES = 2500
"""The updates that the curriculum spans, by which the penalties are at 99.8% of their weight."""
_RAISED_BY = 4.0
_TALL = 1.1
"""As a share of the standing height: taller than at home, to leave room for the fractal's peaks."""


class Step(NamedTuple):
    """What the paper judges a control step on."""

    velocity: Array
    yaw_rate: Array
    roll_and_pitch: Array
    action: Array
    """Joint targets, in radians from the home pose."""
    joint_change: Array
    joint_vel: Array
    torque: Array
    torque_change: Array
    force_change: Array
    slip: Array
    """The velocities of the feet that are down."""

    @staticmethod
    def of(motion: Motion) -> "Step":
        return Step(
            velocity=motion.velocity,
            yaw_rate=motion.angular_velocity[:, 2],
            roll_and_pitch=geometry.roll_and_pitch(motion.gravity),
            action=motion.targets - motion.robot.home,
            joint_change=motion.joint_pos - motion.previous_joint_pos,
            joint_vel=motion.joint_vel,
            torque=motion.torque,
            torque_change=motion.torque - motion.previous_torque,
            force_change=motion.foot_force - motion.previous_foot_force,
            slip=motion.foot_vel * motion.contact[..., None],
        )


def goals(step: Step) -> dict[str, Array]:
    return {
        "forward": 20 * jnp.minimum(step.velocity[:, 0], TOP_SPEED),
        "lateral": -21 * (step.velocity[:, 1] ** 2 + step.yaw_rate**2),
    }


def penalties(step: Step) -> dict[str, Array]:
    return {
        "work": -0.002 * jnp.abs(jnp.sum(step.torque * step.joint_change, axis=-1)),
        "impact": -0.02 * squares(step.force_change * IMPULSE_SECONDS),
        "smoothness": -0.001 * squares(step.torque_change),
        "action": -0.07 * squares(step.action),
        "joint_speed": -0.002 * squares(step.joint_vel),
        "orientation": -1.5 * squares(step.roll_and_pitch),
        "vertical_speed": -2 * step.velocity[:, 2] ** 2,
        "foot_slip": -0.8 * squares(step.slip),
    }


def reward(step: Step, difficulty: ArrayLike) -> tuple[Array, dict[str, Array]]:
    """The penalties start at k = 0.03 of their weight, and each update raises k to 0.997."""
    k = 0.03 ** (0.997 ** (RAMP_UPDATES * jnp.asarray(difficulty)))
    terms = goals(step) | {name: k * term for name, term in penalties(step).items()}
    return jnp.asarray(sum(terms.values())), terms


def margin(motion: Motion, roll: float, pitch: float, height: float) -> Array:
    """1 for a level, tall trunk, and 0 at any of these limits, past which it has fallen.

    Falls are too rare to learn from in a few million steps, but every step has a margin.
    """
    tall = _TALL * motion.robot.height
    sunk = jnp.maximum(tall - motion.height, 0) / (tall - height)
    tilted = geometry.roll_and_pitch(motion.gravity) / jnp.array([roll, pitch])
    return jnp.maximum(1 - squares(tilted) - sunk**2, 0)


def never_negative(reward: Array, difficulty: ArrayLike) -> Array:
    """The same order of steps, but with none worse than a fall.

    A stumbling robot's reward is far below zero, and our learner then finds that diving at once
    ends the loss. So the reward is raised, and what still lies under 1 is flattened.
    """
    # Most of the rise comes late, or a robot that cannot walk yet would learn to stand still.
    raised = reward + _RAISED_BY * (0.25 + 0.75 * jnp.asarray(difficulty) ** 4)
    return jnp.where(raised > 1, raised, jnp.exp(0.02 * jnp.minimum(raised - 1, 0)))


def table_metrics(step: Step) -> dict[str, Array]:
    """What Table II's columns are made from, whichever recipe trained the policy."""
    return {
        "forward_speed": step.velocity[:, 0],
        "paper_reward": jnp.asarray(sum(goals(step).values())),
        "torque": squares(step.torque),
        "smoothness": squares(step.torque_change),
        "impact": squares(step.force_change),
    }
