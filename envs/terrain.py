"""Uneven ground, as a height over (x, y) that the factors add up to.

Only feet collide, so each gets a plane of its own, laid on the ground's tangent at every physics
step. Unlike a height field, that is endless, differs between robots, and cannot be sunk through.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import jax
import jax.numpy as jnp
from jax import Array

from envs import geometry
from envs.engines.base import Patches
from envs.factors.row import Factor, Values
from envs.robot import Robot


@dataclass(frozen=True)
class Ground:
    robot: Robot
    shapes: Sequence[Factor]
    """The world's factors that have a `ground` hook. Without any it is flat, and costs nothing."""

    def under(self, points: Array, values: Values) -> tuple[Array, Array]:
        """The ground's height and normal under (robots, points, 3)."""
        if not self.shapes:
            return jnp.zeros(points.shape[:-1]), jnp.zeros_like(points).at[..., 2].set(1)

        def height(xy: Array, own: Values) -> Array:
            return jnp.asarray(sum(f.ground(xy, own[f.name]) for f in self.shapes if f.ground))

        own = {factor.name: values[factor.name] for factor in self.shapes}
        each_point = jax.vmap(jax.value_and_grad(height), in_axes=(0, None))
        heights, gradient = jax.vmap(each_point)(points[..., :2], own)
        normal = jnp.concatenate([-gradient, jnp.ones_like(heights)[..., None]], axis=-1)
        return heights, normal / jnp.linalg.norm(normal, axis=-1, keepdims=True)

    def patches(self, feet: Array, values: Values) -> Patches | None:
        if not self.shapes:
            return None
        heights, normal = self.under(feet, values)
        return Patches(feet.at[..., 2].set(heights), geometry.tilt_quat(normal))

    def clearance(self, feet: Array, values: Values) -> tuple[Array, Array]:
        """Each sole's distance from the ground, and the ground's mean height under the four."""
        heights, normal = self.under(feet, values)
        gaps = (feet[..., 2] - heights) * normal[..., 2] - self.robot.foot_radius
        return gaps, heights.mean(axis=1, keepdims=True)

    def home_feet(self, qpos: Array) -> Array:
        """Where the feet of a trunk so placed would be in the home pose."""
        return qpos[:, None, :3] + geometry.rotate(self.robot.stance, qpos[:, None, 3:7])

    def set_down(self, qpos: Array, values: Values, lean: bool = True) -> Array:
        """Lean and lift robots that are posed for a level floor, to stand as clear of this one."""
        if not self.shapes:
            return qpos
        level = self.home_feet(qpos)
        soles = level.at[..., 2].set(self.under(level, values)[0])
        up = jnp.cross(soles[:, 0] - soles[:, 3], soles[:, 1] - soles[:, 2])
        tilt = geometry.tilt_quat(up / jnp.linalg.norm(up, axis=-1, keepdims=True))
        leaning = qpos.at[:, 3:7].set(geometry.multiply(tilt, qpos[:, 3:7])) if lean else qpos
        feet = self.home_feet(leaning)
        heights, normal = self.under(feet, values)
        lift = heights + level[..., 2] / normal[..., 2] - feet[..., 2]
        return leaning.at[:, 2].add(lift.max(axis=1))
