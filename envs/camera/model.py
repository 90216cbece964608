"""A pinhole depth camera as its data sheet gives it, and what the hooks of its faults receive."""

import math
from dataclasses import dataclass

import numpy as np
from flax import struct
from jax import Array
from scipy.spatial.transform import Rotation

from envs.colliders import fit_colliders
from envs.robot import Robot

_AHEAD_OF_THE_TRUNK = 0.015


@dataclass(frozen=True)
class Camera:
    """It measures along its optical axis. Row 0 is at the top, and 0 is a hole."""

    position: tuple[float, float, float]
    """In the trunk's frame."""
    pitch: float = 0.8
    """Downwards, in radians. The front feet then stay just under the image."""
    fov_y: float = 1.0
    rows: int = 24
    columns: int = 32
    period: float = 0.1
    near: float = 0.05
    far: float = 2.5
    """Whatever is nearer or further than these is a hole."""

    @staticmethod
    def on(robot: Robot) -> "Camera":
        """At the front of this robot's trunk."""
        colliders = fit_colliders(robot)
        front = colliders.ends[0, 1, 0] + colliders.radii[0] + _AHEAD_OF_THE_TRUNK
        return Camera((round(float(front), 3), 0.0, round(0.1 * robot.height, 3)))

    @property
    def fov_x(self) -> float:
        """Its pixels are square."""
        return 2 * math.atan(math.tan(self.fov_y / 2) * self.columns / self.rows)

    @property
    def pixels(self) -> int:
        return self.rows * self.columns

    @property
    def mount(self) -> np.ndarray:
        """The quaternion from the camera's frame, of forward, left and up, to the trunk's."""
        return np.array([math.cos(self.pitch / 2), 0, math.sin(self.pitch / 2), 0], np.float32)

    @property
    def rays(self) -> np.ndarray:
        """(pixels, 3), row by row: what each pixel's centre sees at a depth of 1, in that frame."""
        pixel = 2 * math.tan(self.fov_y / 2) / self.rows
        row, column = np.indices((self.rows, self.columns)).reshape(2, -1)
        left = pixel * ((self.columns - 1) / 2 - column)
        up = pixel * ((self.rows - 1) / 2 - row)
        return np.stack([np.ones(self.pixels), left, up], axis=1).astype(np.float32)

    @property
    def rays_in_trunk(self) -> np.ndarray:
        return Rotation.from_quat(self.mount, scalar_first=True).apply(self.rays).astype(np.float32)


class Shot(struct.PyTreeNode):
    """How one frame is really taken. It starts as the data sheet says."""

    position: Array
    quat: Array
    """Both in the trunk's frame."""
    fov_y: Array
    delay: Array
    """Seconds from the exposure's end until the frame arrives."""
    exposure: Array


class Picture(struct.PyTreeNode):
    """One frame, on its way to the robot."""

    key: Array
    """A PRNG key for this hook alone, new at every frame."""
    episode_key: Array
    """Another, which stays the same for the whole episode."""
    time: Array
    """Seconds since the episode began."""
    depth: Array
    """(rows, columns)."""
    last_depth: Array
    """The frame before this one, as it arrived."""
    ground: Array
    """(rows, columns, 2). The world's x and y that each pixel sees."""
