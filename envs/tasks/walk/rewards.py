"""The walk's reward terms. Each maps a `Motion` to one number for each robot, (batch,)."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from envs.config import RewardWeights
from envs.errors import InputError
from envs.tasks.environment import Metrics
from envs.tasks.walk.motion import Motion


@dataclass(frozen=True)
class Reward:
    """A weighted term. It is logged under its function's name."""

    term: Callable[[Motion], Array]
    weight: float
    """Costs are given as positive numbers too."""

    def __post_init__(self) -> None:
        if not getattr(self.term, "__name__", "").isidentifier():
            raise ValueError("a reward term takes its function's name, so write it with def")
        if not 0 <= self.weight < float("inf"):
            raise ValueError(
                f"the weight of {self.name} must be 0 or more; list a penalty among the costs"
            )

    @property
    def name(self) -> str:
        return self.term.__name__

    def __call__(self, motion: Motion) -> Array:
        value = self.term(motion)
        if jnp.shape(value) != motion.height.shape:
            raise InputError(
                f"the reward term {self.name} must give one number for each robot, of shape "
                f"{motion.height.shape}, not {jnp.shape(value)}"
            )
        return self.weight * value


def total_reward(
    motion: Motion, bonuses: Sequence[Reward], costs: Sequence[Reward], difficulty: ArrayLike
) -> tuple[Array, Metrics]:
    """The reward, and each weighted term by name.

    Costs shrink the bonuses instead of being subtracted. The reward is then never negative, so
    falling never pays. They bite harder as the curriculum advances.
    """
    gained = {bonus.name: bonus(motion) for bonus in bonuses}
    paid = {cost.name: cost(motion) for cost in costs}
    severity = 0.4 * (0.2 + 0.8 * difficulty)
    total = sum(gained.values()) * jnp.exp(-severity * sum(paid.values()))
    return total, gained | {name: -cost for name, cost in paid.items()}


def weighted(terms: Sequence[Callable[[Motion], Array]], weights: RewardWeights) -> list[Reward]:
    """Built-in terms, each with the setting of its own name as its weight."""
    return [Reward(term, getattr(weights, term.__name__)) for term in terms]


def squares(values: Array) -> Array:
    """(batch, ...) to (batch,): the sum of squares."""
    return jnp.sum(values**2, axis=tuple(range(1, values.ndim)))


def tracking_error(motion: Motion) -> Array:
    wanted = jnp.stack([motion.command.forward, motion.command.sideways], axis=-1)
    return jnp.linalg.norm(motion.velocity[:, :2] - wanted, axis=-1)


def yaw_rate_error(motion: Motion) -> Array:
    return jnp.abs(motion.angular_velocity[:, 2] - motion.command.yaw_rate)


def velocity(motion: Motion) -> Array:
    return jnp.exp(-(tracking_error(motion) ** 2) / 0.25)


def velocity_far(motion: Motion) -> Array:
    """Still slopes where the bell of `velocity` is flat, so that standing is no optimum."""
    return jnp.maximum(1 - 0.8 * tracking_error(motion), 0)


def yaw_rate(motion: Motion) -> Array:
    return jnp.exp(-(yaw_rate_error(motion) ** 2) / 0.25)


def gait(motion: Motion) -> Array:
    """The share of feet that are down, or up, when the clock says."""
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
    return (motion.height - motion.robot.height) ** 2


def torque(motion: Motion) -> Array:
    """As it would be on a robot of the Go2's weight and height, so that one weight suits all."""
    return squares(motion.torque / motion.robot.leverage)


def action_rate(motion: Motion) -> Array:
    return squares(motion.action_change)


def foot_slip(motion: Motion) -> Array:
    return squares(motion.foot_vel[..., :2] * motion.contact[..., None])


def hip_splay(motion: Motion) -> Array:
    return squares((motion.joint_pos - motion.robot.home)[:, ::3])


BONUSES = (velocity, velocity_far, yaw_rate, gait, foot_lift)
COSTS = (bounce, wobble, tilt, height, torque, action_rate, foot_slip, hip_splay)
