"""The mathematics of PPO, apart from its loop."""

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from rma.learn.config import PPOConfig


def advantages(
    reward: Array,
    value: Array,
    next_value: Array,
    terminated: Array,
    ended: Array,
    diverged: Array,
    config: PPOConfig,
) -> Array:
    """Generalised advantage estimates over (time, batch).

    A fall is followed by nothing, and a time-out by the value of its last observation. A step
    that diverged has no advantage. None crosses the end of an episode.
    """
    surprise = reward + config.discount * jnp.where(terminated, 0, next_value) - value

    def accumulate(later: Array, step: tuple[Array, Array]) -> tuple[Array, Array]:
        surprise, ended = step
        advantage = surprise + config.discount * config.gae_lambda * jnp.where(ended, 0, later)
        return advantage, advantage

    steps = (jnp.where(diverged, 0, surprise), ended)
    return jax.lax.scan(accumulate, jnp.zeros_like(value[0]), steps, reverse=True)[1]


def clipped_surrogate(ratio: Array, advantage: Array, clip: float) -> Array:
    return jnp.minimum(ratio * advantage, jnp.clip(ratio, 1 - clip, 1 + clip) * advantage)


def difficulty(steps: ArrayLike, config: PPOConfig) -> Array:
    """The curriculum. It starts slowly, as the robot must walk before it can cope."""
    if config.curriculum_steps == 0:
        return jnp.ones(())
    if config.linear_curriculum:
        return jnp.minimum(jnp.asarray(steps) / config.curriculum_steps, 1)
    return jnp.minimum(0.1 + 0.9 * (jnp.asarray(steps) / config.curriculum_steps) ** 2, 1)


def adapt_rate(rate: Array, kl: Array, progress: ArrayLike, config: PPOConfig) -> Array:
    """Keep the policy's steps near `target_kl`, under a cap that falls in the second half."""
    if config.adam_rate:
        return rate
    rate = jnp.where(kl > 2 * config.target_kl, rate / 1.5, rate)
    rate = jnp.where(kl < config.target_kl / 2, rate * 1.1, rate)
    caps = jnp.array([config.max_learning_rate, config.final_learning_rate])
    return jnp.clip(rate, 1e-5, jnp.interp(progress, jnp.array([0.5, 1.0]), caps))
