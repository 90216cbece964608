"""What every motor does, in every world: it has a top speed, and its gears have friction."""

import jax.numpy as jnp
import numpy as np
from jax import Array

FULL_TORQUE_UNTIL = 0.5
"""The share of its rated speed up to which a motor's current, and not its voltage, limits it."""
_AT_REST = 0.1  # rad/s.


def within_rated_speed(
    torque: Array, speed: Array, max_torque: Array, max_speed: np.ndarray
) -> Array:
    """The torque that drives a joint faster falls to none at its rated speed. Braking is full."""

    def available(speed: Array) -> Array:
        return max_torque * jnp.clip((1 - speed / max_speed) / (1 - FULL_TORQUE_UNTIL), 0, 1)

    return jnp.clip(torque, -available(-speed), available(speed))


def without_overshoot(
    torque: Array, speed: Array, max_speed: np.ndarray, impedance: Array, foot_force: Array
) -> Array:
    """A torque is held for a whole step, in which it could take a free knee past its rated speed.

    `impedance` is the torque that changes a free joint's speed by 1 rad/s in one step. A leg whose
    foot bears weight is not free, and a joint at rest may be stalled, so both keep their torque.
    """
    most = impedance * jnp.maximum(max_speed - speed, 0)
    least = -impedance * jnp.maximum(max_speed + speed, 0)
    is_free = jnp.repeat(foot_force == 0, 3, axis=-1) & (jnp.abs(speed) > _AT_REST)
    return jnp.where(is_free, jnp.clip(torque, least, most), torque)


def smooth_friction(speed: Array, friction: Array, inertia: np.ndarray, dt: float) -> Array:
    """Coulomb friction as a torque. It is never more than stops the free joint within a step."""
    return -jnp.clip(inertia * speed / dt, -friction, friction)
