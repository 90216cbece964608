"""Frames and reflections. Quaternions are wxyz, and everything takes leading batch axes."""

import jax.numpy as jnp
import numpy as np
from jax import Array

_OTHER_SIDE = np.array([1, 0, 3, 2])  # FR <-> FL, RR <-> RL


def gravity_direction(quat: Array) -> Array:
    """Down, as a unit vector in the trunk's frame."""
    w, x, y, z = jnp.unstack(quat, axis=-1)
    return jnp.stack([2 * (w * y - x * z), -2 * (w * x + y * z), 2 * (x * x + y * y) - 1], axis=-1)


def roll_and_pitch(gravity: Array) -> Array:
    x, y, z = jnp.unstack(gravity, axis=-1)
    return jnp.stack([jnp.arctan2(-y, -z), jnp.arcsin(jnp.clip(x, -1, 1))], axis=-1)


def heading(quat: Array) -> Array:
    """The angle from the world's x to where the trunk faces."""
    w, x, y, z = jnp.unstack(quat, axis=-1)
    return jnp.arctan2(2 * (w * z + x * y), 1 - 2 * (y * y + z * z))


def to_heading_frame(vector: Array, quat: Array) -> Array:
    """A world vector as (forward, left[, up]), in the level frame that turns with the trunk."""
    return to_turned_frame(vector, heading(quat))


def to_turned_frame(vector: Array, yaw: Array) -> Array:
    """A world vector as (forward, left[, up]), in the level frame that is turned by `yaw`."""
    forward = jnp.cos(yaw) * vector[..., 0] + jnp.sin(yaw) * vector[..., 1]
    left = jnp.cos(yaw) * vector[..., 1] - jnp.sin(yaw) * vector[..., 0]
    return jnp.concatenate([forward[..., None], left[..., None], vector[..., 2:]], axis=-1)


def yaw_quat(yaw: Array) -> Array:
    zero = jnp.zeros_like(yaw)
    return jnp.stack([jnp.cos(yaw / 2), zero, zero, jnp.sin(yaw / 2)], axis=-1)


def tilt_quat(normal: Array) -> Array:
    """The shortest turn that takes up to the unit vector `normal`."""
    x, y, z = jnp.unstack(normal, axis=-1)
    return _unit(jnp.stack([1 + z, -y, x, jnp.zeros_like(z)], axis=-1))


def rotation_quat(rotation_vector: Array) -> Array:
    half = jnp.linalg.norm(rotation_vector, axis=-1, keepdims=True) / 2
    return jnp.concatenate([jnp.cos(half), jnp.sinc(half / jnp.pi) * rotation_vector / 2], axis=-1)


def multiply(left: Array, right: Array) -> Array:
    (a, u), (b, v) = ((quat[..., :1], quat[..., 1:]) for quat in (left, right))
    dot = jnp.sum(u * v, axis=-1, keepdims=True)
    return jnp.concatenate([a * b - dot, a * v + b * u + jnp.cross(u, v)], axis=-1)


def rotate(vector: Array | np.ndarray, quat: Array) -> Array:
    twice = 2 * jnp.cross(quat[..., 1:], vector)
    return vector + quat[..., :1] * twice + jnp.cross(quat[..., 1:], twice)


def turn_slightly(quat: Array, angles: Array) -> Array:
    """Rotate by a small rotation vector in the trunk's frame."""
    turn = jnp.concatenate([jnp.ones_like(angles[..., :1]), angles / 2], axis=-1)
    return _unit(multiply(quat, turn))


def mirror_vector(vector: Array) -> Array:
    return vector * np.array([1, -1, 1], np.float32)[: vector.shape[-1]]


def mirror_rate(angular: Array) -> Array:
    return -mirror_vector(angular)


def mirror_quat(quat: Array) -> Array:
    return quat * np.array([1, -1, 1, -1], np.float32)


def swap_sides(per_leg: Array) -> Array:
    """Exchange left and right legs in values ordered by leg, or by joint."""
    legs = per_leg.reshape(*per_leg.shape[:-1], 4, -1)
    return legs[..., _OTHER_SIDE, :].reshape(per_leg.shape)


def mirror_joints(angles: Array) -> Array:
    """Hips turn about +x on both sides, so they change sign."""
    return swap_sides(angles) * np.tile(np.array([-1, 1, 1], np.float32), 4)


def _unit(vector: Array) -> Array:
    return vector / jnp.linalg.norm(vector, axis=-1, keepdims=True)
