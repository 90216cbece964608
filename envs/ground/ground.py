"""The ground under a batch of robots, each of which has its own `terrain` and `slope`."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from envs import geometry
from envs.colliders import fit_colliders
from envs.factors.row import Values
from envs.ground import contacts
from envs.ground.contacts import Nearest
from envs.ground.patterns import make_pattern
from envs.ground.surfaces import Boxes, Course, Level, Points, Surface, Triangles
from envs.robot import Robot
from envs.scene import PEBBLE_RADIUS
from envs.world import World


class Ground:
    """Points are (batch, n, 3) in the world's frame, and `qpos` is (batch, 7 + joints)."""

    def __init__(self, robot: Robot, world: World) -> None:
        self.uneven = any(world.table[name].ground for name in world.active)
        """Otherwise it is the plane z = 0, which the engines have for themselves."""
        # It takes three contacts to hold a ball in a pit, and two between a tread and a riser.
        self.pebbles_a_foot = self.uneven * (2 if world.is_course else 3)
        self._robot = robot
        self._config = world.ground
        self.colliders = fit_colliders(robot)

    @property
    def extent(self) -> np.ndarray:
        """(2,). The lengths along x and y after which it repeats."""
        if not self.uneven:
            return np.zeros(2)
        heights, cell = make_pattern(self._config)
        return cell * np.array(heights.shape)

    def surface(self, values: Values) -> Surface:
        """For coordinates whose last axis is the batch."""
        angle = jnp.linalg.norm(values["slope"], axis=-1)
        incline = values["slope"].T * jnp.sinc(angle / jnp.pi) / jnp.cos(angle)
        pattern = make_pattern(self._config)
        shape: type[Surface] = Boxes if self._config.has_boxes else Triangles
        if not self.uneven:
            shape = Level
        elif self._config.kind == "course":
            shape = Course
            pattern = pattern._replace(cell=values["tread"][:, 0])
        return shape(pattern, values["terrain"][:, 0], (incline[0], incline[1]))

    def heights(self, points: Array, values: Values) -> Array:
        """(batch, n). Of the ground straight under each point."""
        if not self.uneven:
            return jnp.zeros(points.shape[:-1])
        x, y, _ = points.T
        return self.surface(values).height(x, y).T

    def clearance(self, feet: Array, values: Values) -> Array:
        """(batch, feet). From each sole to the nearest ground."""
        radius = self._robot.foot_radius
        if not self.uneven:
            return feet[..., 2] - radius
        place = contacts.nearest(self.surface(values), Points(*feet.T), radius)
        return place.distance[0].T - radius

    def pebbles(self, qpos: Array, values: Values) -> Array | None:
        """(batch, pebbles, 3). Where the engine is to put the balls that stand for the ground.

        Each lies just under the surface, at a place where a foot or a capsule could touch it.
        """
        if not self.uneven:
            return None
        surface = self.surface(values)
        feet, ends = self.colliders.placed(qpos)
        shin_radius = float(self.colliders.radii[-1])

        def of_foot(centre: Array) -> Array:
            foot = Points(*centre)
            places = contacts.nearest(surface, foot, self._robot.foot_radius, self.pebbles_a_foot)
            return _under_the_surface(foot, places)

        def of_capsule(ends: Array) -> Array:
            start = Points(*ends[0])
            end = Points(*ends[1])
            point, place = contacts.nearest_to_capsule(surface, start, end, shin_radius)
            return _under_the_surface(point, place)

        return jnp.concatenate([_for_each(of_foot, feet), _for_each(of_capsule, ends)], axis=1)

    def set_down(self, qpos: Array, values: Values, lean: bool = True) -> Array:
        """Lean and lift robots that are posed for a level floor, to stand as clear of this one."""
        if not self.uneven:
            return qpos
        radius = self._robot.foot_radius
        feet, ends = self.colliders.placed(qpos)
        clear_by = jnp.maximum(feet[..., 2].min(axis=1) - radius, 0)
        if lean:
            soles = feet.at[..., 2].set(self.heights(feet, values))
            up = jnp.cross(soles[:, 0] - soles[:, 3], soles[:, 1] - soles[:, 2])
            tilt = geometry.tilt_quat(up / jnp.linalg.norm(up, axis=-1, keepdims=True))
            qpos = qpos.at[:, 3:7].set(geometry.multiply(tilt, qpos[:, 3:7]))
            feet, ends = self.colliders.placed(qpos)

        surface = self.surface(values)
        axes = contacts.spread_along_capsules(Points(*ends[:, :, 0].T), Points(*ends[:, :, 1].T))
        for_feet = _lift(surface, Points(*feet.T), radius) + clear_by
        for_body = _lift(surface, axes, self.colliders.radii[:, None])
        return qpos.at[:, 2].add(jnp.maximum(for_feet, for_body))


def _for_each(pebbles_of: Callable[[Array], Array], colliders: Array) -> Array:
    """From (batch, colliders, ...) to (batch, contacts * colliders, 3)."""
    count, how_many = colliders.shape[:2]
    # A loop makes XLA store its input with the batch last. Without one, this is 3 times slower.
    pebbles = jax.lax.map(pebbles_of, jnp.moveaxis(colliders, 0, -1), batch_size=how_many // 2)
    return pebbles.transpose(3, 2, 0, 1).reshape(count, -1, 3)


def _under_the_surface(points: Points, place: Nearest) -> Array:
    """(3, contacts, batch). The centres of pebbles that touch the surface at these places."""
    depth = place.distance + PEBBLE_RADIUS
    return jnp.stack([at - depth * out for at, out in zip(points, place.normal, strict=True)])


def _lift(surface: Surface, centres: Points, radius: float | np.ndarray) -> Array:
    """(batch,). How far up balls must all move for none to be in the ground."""
    bearings = np.linspace(0, 2 * np.pi, 8, endpoint=False)
    around = np.r_[0, np.outer([0.3, 0.6, 0.9], np.exp(1j * bearings)).ravel()]
    around = around.reshape(-1, *[1] * centres.x.ndim)
    radius = 1.05 * radius  # The ground may be a little higher between those points.
    ground = surface.height(centres.x + radius * around.real, centres.y + radius * around.imag)
    underside = centres.z - radius * np.sqrt(1 - np.abs(around) ** 2)
    return (ground - underside).reshape(-1, ground.shape[-1]).max(axis=0)
