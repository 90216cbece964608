"""What each leg's joints say of the trunk's motion and load, whatever the gait.

It works on NumPy's arrays and on JAX's. Inside, a vector's components are the first axis and the
samples are the last, which a CPU computes several times faster.
"""

import itertools
from dataclasses import dataclass
from typing import Any, NamedTuple

import mujoco
import numpy as np

from envs.robot import FEET, Robot

_NEXT = np.array([1, 2, 0])
_PREVIOUS = np.array([2, 0, 1])


class LegPhysics(NamedTuple):
    """Each is (..., legs, 3), in the heading frame."""

    foot: Any
    """The foot's centre, from the trunk's origin."""
    velocity: Any
    """The trunk's, if this foot rolls on the ground without slipping."""
    force: Any
    """Of the ground on the foot, if the leg's own weight and inertia are left out."""


@dataclass(frozen=True, eq=False)
class Legs:
    kinematics: np.ndarray
    """(legs, 21, 27). From `_products` of a leg's angles to its foot, Jacobian and joint axes."""
    foot_radius: float
    straight: float
    """The Jacobian's determinant below which a leg is too straight for torques to give a force."""

    @staticmethod
    def of(robot: Robot) -> "Legs":
        """Any point or axis of a chain of three hinges is linear in the 27 `_products`.

        So 27 poses in MuJoCo give the kinematics exactly, for any shape of leg.
        """
        model = mujoco.MjModel.from_xml_string(robot.mjcf)
        poses = np.array(list(itertools.product(2 * np.pi * np.arange(3) / 3, repeat=3)))
        in_poses = np.stack([_kinematics_in_mujoco(model, pose) for pose in poses], axis=-1)
        kinematics = in_poses @ np.linalg.inv(_products(poses.T))
        at_home = _kinematics_in_mujoco(model, robot.home[:3])[0, 3:12].reshape(3, 3)
        straight = 0.05 * abs(float(np.linalg.det(at_home)))
        return Legs(kinematics.astype(np.float32), robot.foot_radius, straight)

    def physics(self, angles: Any, speeds: Any, torque: Any, gyro: Any, gravity: Any) -> LegPhysics:
        """From the joints, each (..., 12), and the gyro and the way down, each (..., 3)."""
        xp = angles.__array_namespace__()
        batch = angles.shape[:-1]
        legs = len(self.kinematics)
        # (3, legs, samples), and the IMU's (3, 1, samples).
        angles, speeds, torque = (x.reshape(-1, legs, 3).T for x in (angles, speeds, torque))
        gyro = gyro.reshape(-1, 1, 3).T
        up = -gravity.reshape(-1, 1, 3).T

        # (3, 7, legs, samples): the foot, and then a vector for each joint, twice.
        vectors = self.kinematics @ _products(angles).swapaxes(0, 1)
        vectors = vectors.reshape(legs, 7, 3, -1).transpose(2, 1, 0, 3)
        foot = vectors[:, 0]
        jacobian = vectors[:, 1:4]
        axes = vectors[:, 4:]

        spin = gyro + (axes * speeds).sum(axis=1)
        foot_velocity = (jacobian * speeds).sum(axis=1) + _cross(gyro, foot)
        velocity = self.foot_radius * _cross(spin, up) - foot_velocity

        # Cramer's rule, for torque = -jacobian.T @ force.
        cofactors = _cross(jacobian[:, _NEXT], jacobian[:, _PREVIOUS])
        determinant = (jacobian[:, 0] * cofactors[:, 0]).sum(axis=0)
        damped_inverse = determinant / (determinant**2 + self.straight**2)
        force = -(cofactors * torque).sum(axis=1) * damped_inverse

        forward = np.array([1, 0, 0], np.float32)[:, None, None] - up[0] * up
        forward = forward / xp.sqrt((forward**2).sum(axis=0) + 1e-12)
        heading_frame = xp.stack([forward, _cross(up, forward), up], axis=1)
        in_heading_frame = [
            (heading_frame * vector[:, None]).sum(axis=0).T.reshape(*batch, legs, 3)
            for vector in (foot, velocity, force)
        ]
        return LegPhysics(*in_heading_frame)


def _products(angles: Any) -> Any:
    """(3, ...) to (27, ...): every product of one of 1, cosine and sine for each of the joints."""
    xp = angles.__array_namespace__()
    hip, thigh, calf = xp.stack([xp.ones_like(angles), xp.cos(angles), xp.sin(angles)], axis=1)
    products = hip[:, None, None] * thigh[None, :, None] * calf[None, None, :]
    return products.reshape(27, *angles.shape[1:])


def _cross(a: Any, b: Any) -> Any:
    return a[_NEXT] * b[_PREVIOUS] - a[_PREVIOUS] * b[_NEXT]


def _kinematics_in_mujoco(model: mujoco.MjModel, leg_angles: np.ndarray) -> np.ndarray:
    """(legs, 21), in the trunk's frame, with every leg at these three angles."""
    data = mujoco.MjData(model)
    data.qpos = np.r_[0, 0, 0, 1, 0, 0, 0, np.tile(leg_angles, len(FEET))]
    mujoco.mj_kinematics(model, data)
    mujoco.mj_comPos(model, data)
    rows = []
    for leg, foot in enumerate(FEET):
        jacobian, axes = np.zeros((2, 3, model.nv))
        mujoco.mj_jacGeom(model, data, jacobian, axes, model.geom(foot).id)
        joints = slice(6 + 3 * leg, 9 + 3 * leg)
        rows.append(np.vstack([data.geom(foot).xpos, jacobian.T[joints], axes.T[joints]]).ravel())
    return np.array(rows)
