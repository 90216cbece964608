"""The shapes with which a robot meets the ground: its ball feet, and capsules for the rest.

The capsules are fitted to the robot's file when it is simulated, so any robot has them.
"""

from dataclasses import dataclass

import jax.numpy as jnp
import mujoco
import numpy as np
from jax import Array

from envs import geometry
from envs.joints import JOINTS, LEGS
from envs.robot import FEET, Robot

BODY_PARTS = ("trunk", *(f"{leg}_thigh" for leg in LEGS), *(f"{leg}_calf" for leg in LEGS))
"""The links that can touch the ground, in the order of `body_force`. A calf is only its shin."""
CAPSULE_LINKS = ("trunk", *BODY_PARTS)
"""The trunk has two capsules, side by side, so that it can lie on its belly."""
CAPSULES = ("trunk_right", "trunk_left", *(f"{link}_capsule" for link in BODY_PARTS[1:]))
COLLIDERS = (*FEET, *CAPSULES)


@dataclass(frozen=True, eq=False)
class Colliders:
    offsets: np.ndarray
    """(legs, 3, 3). Of each leg's hip, thigh and calf joint, in its parent link's frame."""
    axes: np.ndarray
    """(legs, 3, 3). Of the same joints."""
    feet: np.ndarray
    """(legs, 3). Each foot's centre, in its calf's frame."""
    ends: np.ndarray
    """(capsules, 2, 3). Of each capsule's axis, in its link's frame."""
    radii: np.ndarray
    """(capsules,)."""

    def placed(self, qpos: Array) -> tuple[Array, Array]:
        """In the world: the feet (batch, legs, 3), and the capsules' ends (batch, capsules, 2, 3).

        `qpos` is (batch, 7 + joints).
        """
        origin = qpos[:, None, :3]
        quat = qpos[:, None, 3:7]
        angles = qpos[:, 7:].reshape(len(qpos), len(LEGS), 3)

        def in_world(ends: np.ndarray, origin: Array, quat: Array) -> Array:
            return origin[:, :, None] + geometry.rotate(ends, quat[:, :, None])

        capsules = [in_world(self.ends[:2], origin, quat)]
        for joint, ends in enumerate([None, self.ends[2:6], self.ends[6:]]):
            origin = origin + geometry.rotate(self.offsets[:, joint], quat)
            half = angles[:, :, joint, None] / 2
            turn = jnp.concatenate([jnp.cos(half), jnp.sin(half) * self.axes[:, joint]], axis=-1)
            quat = geometry.multiply(quat, turn)
            if ends is not None:
                capsules.append(in_world(ends, origin, quat))
        return origin + geometry.rotate(self.feet, quat), jnp.concatenate(capsules, axis=1)


def fit_colliders(robot: Robot) -> Colliders:
    """Thighs and shins run from joint to joint, and are as thick as their longest shape."""
    model = mujoco.MjModel.from_xml_string(robot.mjcf)
    offsets = np.array([model.body(name).pos for name in JOINTS]).reshape(len(LEGS), 3, 3)
    axes = np.array([model.joint(name).axis for name in JOINTS]).reshape(len(LEGS), 3, 3)
    feet = np.array([model.geom(foot).pos for foot in FEET])

    ends, radii = _trunk_capsules(model, hips=offsets[:, 0], leg_length=robot.reach)
    for leg, knee in zip(LEGS, offsets[:, 2], strict=True):
        radius = min(_thickness(model, f"{leg}_thigh") or robot.foot_radius, robot.reach / 8)
        # Its round end reaches the knee, and no further.
        ends.append(np.array([0 * knee, knee * (1 - radius / np.linalg.norm(knee))]))
        radii.append(radius)
    for leg, foot in zip(LEGS, feet, strict=True):
        # It stops short of the foot and is thinner, so that only the foot touches a level floor.
        ankle = foot * (1 - 1.5 * robot.foot_radius / np.linalg.norm(foot))
        ends.append(np.array([0 * foot, ankle]))
        radii.append(min(_thickness(model, f"{leg}_calf") or np.inf, 0.6 * robot.foot_radius))
    return Colliders(*(np.array(part, np.float32) for part in (offsets, axes, feet, ends, radii)))


def _trunk_capsules(
    model: mujoco.MjModel, hips: np.ndarray, leg_length: float
) -> tuple[list[np.ndarray], list[float]]:
    """As high and wide as the trunk's large shapes, and as long as all its shapes and hips."""
    boxes = _bounding_boxes(model, "trunk")
    if not boxes:  # It had only meshes, which are not kept.
        boxes = [(hips.mean(axis=0), np.maximum(np.ptp(hips, axis=0) / 2, leg_length / 6))]
    largest = max(size.prod() for _, size in boxes)
    large = [(at - size, at + size) for at, size in boxes if size.prod() > largest / 2]
    lowest = np.min(large, axis=(0, 1))
    half = (np.max(large, axis=(0, 1)) - lowest) / 2
    radius = float(min(half[2], leg_length / 3))
    rear = min(hips[:, 0].min(), *(at[0] - size[0] + radius for at, size in boxes))
    front = max(hips[:, 0].max(), *(at[0] + size[0] - radius for at, size in boxes))
    side = max(half[1] - radius, radius / 2)
    height = lowest[2] + radius
    ends = [np.array([[rear, y, height], [front, y, height]]) for y in (-side, side)]
    return ends, [radius, radius]


def _thickness(model: mujoco.MjModel, link: str) -> float | None:
    halves = [model.geom_aabb[geom, 3:] for geom in _shapes(model, link)]
    return float(max(halves, key=np.max).min()) if halves else None


def _bounding_boxes(model: mujoco.MjModel, link: str) -> list[tuple[np.ndarray, np.ndarray]]:
    """The centre and the half sizes of each shape, along the link's axes."""
    boxes = []
    for geom in _shapes(model, link):
        rotation = np.empty(9)
        mujoco.mju_quat2Mat(rotation, model.geom_quat[geom])
        half = np.abs(rotation.reshape(3, 3)) @ model.geom_aabb[geom, 3:]
        boxes.append((model.geom_pos[geom], half))
    return boxes


def _shapes(model: mujoco.MjModel, link: str) -> list[int]:
    geoms = np.flatnonzero(model.geom_bodyid == model.body(link).id)
    return [geom for geom in geoms.tolist() if model.geom(geom).name not in FEET]
