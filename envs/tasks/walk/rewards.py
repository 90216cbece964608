"""Named reward terms. To add one, write it here, list it below and give it a weight."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from envs.config import RewardWeights


class Motion(NamedTuple):
    """What one control step is judged on, free of sensor noise."""

    command: Array
    velocity: Array
    angular_velocity: Array
    gravity: Array
    height_error: Array
    joint_offset: Array
    """From the home pose."""
    torque: Array
    """As it would be on a robot of the Go2's weight and height."""
    action_change: Array
    contact: Array
    foot_height: Array
    foot_vel: Array
    wanted_foot_height: Array
    """By the gait clock: zero for a foot that should be down."""


def tracking_error(motion: Motion) -> Array:
    return jnp.linalg.norm(motion.velocity[:, :2] - motion.command[:, :2], axis=-1)


def yaw_rate_error(motion: Motion) -> Array:
    return jnp.abs(motion.angular_velocity[:, 2] - motion.command[:, 2])


def squares(values: Array) -> Array:
    return jnp.sum(values**2, axis=tuple(range(1, values.ndim)))


def velocity(motion: Motion) -> Array:
    return jnp.exp(-(tracking_error(motion) ** 2) / 0.25)


def velocity_far(motion: Motion) -> Array:
    """Still slopes where the bell of `velocity` is flat, so that standing is no optimum."""
    return jnp.maximum(1 - 0.8 * tracking_error(motion), 0)


def yaw_rate(motion: Motion) -> Array:
    return jnp.exp(-(yaw_rate_error(motion) ** 2) / 0.25)


def gait(motion: Motion) -> Array:
    return jnp.mean(motion.contact == (motion.wanted_foot_height == 0), axis=-1)


def foot_lift(motion: Motion) -> Array:
    return jnp.exp(-squares(motion.foot_height - motion.wanted_foot_height) / 0.004)


def bounce(motion: Motion) -> Array:
    return motion.velocity[:, 2] ** 2


def wobble(motion: Motion) -> Array:
    return squares(motion.angular_velocity[:, :2])


def tilt(motion: Motion) -> Array:
    return squares(motion.gravity[:, :2])


def height(motion: Motion) -> Array:
    return motion.height_error**2


def torque(motion: Motion) -> Array:
    return squares(motion.torque)


def action_rate(motion: Motion) -> Array:
    return squares(motion.action_change)


def foot_slip(motion: Motion) -> Array:
    return squares(motion.foot_vel[..., :2] * motion.contact[..., None])


def hip_splay(motion: Motion) -> Array:
    return squares(motion.joint_offset[:, ::3])


BONUSES = (velocity, velocity_far, yaw_rate, gait, foot_lift)
COSTS = (bounce, wobble, tilt, height, torque, action_rate, foot_slip, hip_splay)


def reward(
    motion: Motion, weights: RewardWeights, difficulty: ArrayLike
) -> tuple[Array, dict[str, Array]]:
    """The reward, and each weighted term by name.

    Costs shrink the bonuses instead of being subtracted. The reward is then never negative, so
    falling never pays. They bite harder as the curriculum advances.
    """
    bonuses = {term.__name__: getattr(weights, term.__name__) * term(motion) for term in BONUSES}
    costs = {term.__name__: getattr(weights, term.__name__) * term(motion) for term in COSTS}
    severity = 0.4 * (0.2 + 0.8 * difficulty)
    total = sum(bonuses.values()) * jnp.exp(-severity * sum(costs.values()))
    return total, bonuses | {name: -cost for name, cost in costs.items()}
