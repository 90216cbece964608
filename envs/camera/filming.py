"""A batch of depth cameras at work: when frames are due, and what each one shows.

A camera sees the ground alone, and not the robot that carries it.
"""

import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from envs import geometry
from envs.camera.model import Camera, Picture, Shot
from envs.factors.row import Values
from envs.ground import rays
from envs.ground.ground import Ground
from envs.ground.surfaces import Points
from envs.world import World

_EPISODE_STREAM = 3
_FRAME_STREAM = 4
"""Folded into the simulator's key, so that the camera's random numbers are its own."""


def without_camera_faults(world: World) -> World:
    return world.without([name for name, row in world.table.items() if row.of_camera])


class CameraState(NamedTuple):
    image: Array
    """(batch, pixels). The newest frame that has arrived, row by row."""
    poses: Array
    """(batch, control steps, 7). The trunk's, newest first, back to the longest delay."""
    steps: Array
    """(batch,). Control steps since the start."""
    clock: Array
    """(batch,). All cameras keep the time of the oldest, so that most steps cast no ray at all."""
    episode_key: Array


class Filming:
    def __init__(self, camera: Camera, ground: Ground, world: World, control_dt: float) -> None:
        self._camera = camera
        self._ground = ground
        self._dt = control_dt
        self._active = [world.table[name] for name in world.active]
        self._steps_a_frame = max(round(camera.period / control_dt), 1)
        oldest = world.extent["camera_delay"][1] + world.extent["exposure"][1]
        self._poses_kept = math.ceil(oldest / control_dt) + 1
        # A blurred frame is the mean of those at the exposure's start and end.
        self._moments = (0.0, 1.0) if "exposure" in world.active else (0.0,)

    def start(self, key: Array, qpos: Array, values: Values) -> CameraState:
        count = len(qpos)
        state = CameraState(
            image=jnp.zeros((count, self._camera.pixels)),
            poses=jnp.repeat(qpos[:, None, :7], self._poses_kept, axis=1),
            steps=jnp.zeros(count, int),
            clock=jnp.zeros(count, int),
            episode_key=jax.random.split(jax.random.fold_in(key, _EPISODE_STREAM), count),
        )
        return state._replace(image=self._frame(key, state, values))

    def step(self, key: Array, state: CameraState, qpos: Array, values: Values) -> CameraState:
        clock = state.clock.max() + 1
        state = state._replace(
            poses=jnp.concatenate([qpos[:, None, :7], state.poses[:, :-1]], axis=1),
            steps=state.steps + 1,
            clock=jnp.full_like(state.clock, clock),
        )
        is_due = clock % self._steps_a_frame == 0
        image = jax.lax.cond(is_due, lambda: self._frame(key, state, values), lambda: state.image)
        return state._replace(image=image)

    def _frame(self, key: Array, state: CameraState, values: Values) -> Array:
        camera = self._camera
        count = len(state.image)
        shot = jax.vmap(self._aimed)(values)
        views = [self._view(state.poses, shot, share, values) for share in self._moments]
        depths, grounds = zip(*views, strict=True)
        depth = sum(depths) / len(depths)
        depth = jnp.where((camera.near < depth) & (depth < camera.far), depth, 0)

        shape = (count, camera.rows, camera.columns)
        picture = Picture(
            key=jax.random.split(jax.random.fold_in(key, _FRAME_STREAM), count),
            episode_key=state.episode_key,
            time=state.steps * self._dt,
            depth=depth.reshape(shape),
            last_depth=state.image.reshape(shape),
            ground=grounds[0].reshape(*shape, 2),
        )
        return jax.vmap(self._with_faults)(picture, values).reshape(count, -1)

    def _aimed(self, values: Values) -> Shot:
        camera = self._camera
        shot = Shot(
            position=jnp.asarray(camera.position),
            quat=jnp.asarray(camera.mount),
            fov_y=jnp.asarray(camera.fov_y),
            delay=jnp.asarray(0.0),
            exposure=jnp.asarray(0.0),
        )
        for factor in self._active:
            if factor.aim:
                shot = factor.aim(shot, values[factor.name])
        return shot

    def _with_faults(self, picture: Picture, values: Values) -> Array:
        keys = {"key": picture.key, "episode_key": picture.episode_key}
        for index, factor in enumerate(self._active):
            if factor.see:
                own = {name: jax.random.fold_in(key, index) for name, key in keys.items()}
                picture = factor.see(picture.replace(**own), values[factor.name])
        return picture.depth

    def _view(self, poses: Array, shot: Shot, share: float, values: Values) -> tuple[Array, Array]:
        """The depths (batch, pixels) and the places seen (batch, pixels, 2).

        They are of the moment that lies this `share` of the exposure before its end.
        """
        camera = self._camera
        age = (shot.delay + share * shot.exposure) / self._dt
        nearness = jnp.maximum(1 - jnp.abs(age[:, None] - np.arange(self._poses_kept)), 0)
        pose = jnp.sum(nearness[..., None] * poses, axis=1)
        trunk = pose[:, 3:] / jnp.linalg.norm(pose[:, 3:], axis=1, keepdims=True)
        origin = pose[:, :3] + geometry.rotate(shot.position, trunk)

        # The camera's axes in the world, each (3, 1, batch), as a surface takes the batch last.
        quat = geometry.multiply(trunk, shot.quat)
        forward, left, up = (geometry.rotate(axis, quat).T[:, None] for axis in np.eye(3))
        width = jnp.tan(shot.fov_y / 2) / math.tan(camera.fov_y / 2)
        _, to_left, upwards = camera.rays.T[..., None]
        direction = forward + width * (to_left * left + upwards * up)

        surface = self._ground.surface(values)
        depth = rays.cast(surface, Points(*origin.T), Points(*direction), camera.far)
        seen = origin.T[:2, None] + jnp.minimum(depth, camera.far) * direction[:2]
        return depth.T, seen.T
