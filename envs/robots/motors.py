"""The motors' limits and gains: as overridden, or else as in the file, or else as assumed."""

from dataclasses import dataclass
from typing import Any

import mujoco
import numpy as np

from envs.config import RobotOverrides
from envs.robot import GO2_MASS
from envs.robots.anatomy import Anatomy
from envs.robots.source import Source
from envs.robots.urdf import some
from envs.scene import GRAVITY

_GO2_LEG = 0.426
_GO2_TORQUE = np.array([23.7, 23.7, 45.43])
_USUAL_SPEED = 25.0
_MOST_TORQUE = 3.0
"""As a multiple of the robot's weight times a leg's length. Unitree's knees give about 0.7."""
_SLOWEST, _FASTEST = 3.0, 100.0
"""In rad/s. Vendors rate their joints from 7.5, on ANYmal, to 52, on Laikago."""


@dataclass(frozen=True, eq=False)
class Motors:
    values: dict[str, np.ndarray]
    """For each joint, under the names of `RobotOverrides`."""
    repairs: list[str]
    notes: list[str]


def find_motors(source: Source, anatomy: Anatomy, overrides: RobotOverrides) -> Motors:
    mass = source.model.body_subtreemass[source.root]
    size = mass / GO2_MASS * anatomy.leg_length / _GO2_LEG
    usual = {
        "max_torque": _GO2_TORQUE * size,
        "max_speed": _USUAL_SPEED,
        "kp": 35 * size,
        "kd": 0.5 * size,
        "armature": 0.01 * size,
        "damping": 0.1 * size,
        "joint_friction": 0.0,
    }
    believable = {
        "max_torque": (0, _MOST_TORQUE * mass * GRAVITY * anatomy.leg_length),
        "max_speed": (_SLOWEST, _FASTEST),
    }
    joints = [source.name(joint) for joint in anatomy.joints]
    stated = [_stated(source, joint) for joint in anatomy.joints]
    if overrides.max_torque is None:
        _require_motors(source, anatomy)

    values = {}
    repairs = []
    assumed = []
    for name, default in usual.items():
        flag = f"--overrides.{name.replace('_', '-')}"
        given = getattr(overrides, name)
        given = source.custom(name) if given is None else given
        in_file = np.array([joint[name] for joint in stated])
        if given is not None:
            values[name] = np.resize(given, 12).astype(float)
        elif not in_file.any():
            values[name] = np.resize(default, 12)
            if np.any(default):
                assumed.append(f"{name} {_listed(default)}")
        elif name in believable:
            low, high = believable[name]
            wrong = ~((in_file > 0) & (in_file >= low) & (in_file < high))
            values[name] = np.where(wrong, np.resize(default, 12), in_file)
            if wrong.any():
                repairs.append(
                    f"{name} {_listed(np.unique(in_file[wrong]), 'g')} of "
                    f"{some(np.compress(wrong, joints).tolist())} is a placeholder, so "
                    f"{_listed(default)} is assumed; {flag} sets the true value"
                )
        else:
            values[name] = in_file
        if name in ("max_torque", "max_speed", "kp") and not values[name].min() > 0:
            raise ValueError(f"it gives no {name} for {joints[values[name].argmin()]}; set {flag}")

    notes = [f"not in the file, so assumed: {', '.join(assumed)}"] if assumed else []
    if np.ptp(values["kp"]) or np.ptp(values["kd"]):
        notes.append("its gains differ between joints, and their mean is used")
    return Motors(values, repairs, notes)


def _require_motors(source: Source, anatomy: Anatomy) -> None:
    """In MJCF, a joint with neither an actuator nor a limit on its torque is passive."""
    model = source.model
    for joint in anatomy.joints:
        driven = len(_actuators(model, joint)) or model.jnt_actfrclimited[joint]
        if not (driven or source.is_urdf):
            raise ValueError(
                f"it gives no max_torque for {source.name(joint)}; set --overrides.max-torque"
            )


def _actuators(model: mujoco.MjModel, joint: int) -> np.ndarray:
    on_joints = model.actuator_trntype == mujoco.mjtTrn.mjTRN_JOINT.value
    return np.flatnonzero(on_joints & (model.actuator_trnid[:, 0] == joint))


def _listed(values: Any, form: str = ".3g") -> str:
    return " ".join(format(value, form) for value in np.atleast_1d(values))


def _stated(source: Source, joint: int) -> dict[str, float]:
    """Zero for what the file does not say."""
    model, dof = source.model, source.model.jnt_dofadr[joint]
    limits = [model.jnt_actfrcrange[joint]] if model.jnt_actfrclimited[joint] else []
    kp, kd, armature, damping = 0.0, 0.0, model.dof_armature[dof], model.dof_damping[dof]
    for index in _actuators(model, joint):
        actuator = model.actuator(index)
        gear, (_, spring, brake) = actuator.gear[0], actuator.biasprm[:3]
        if actuator.forcelimited[0]:
            limits.append(gear * actuator.forcerange)
        if actuator.biastype[0] == mujoco.mjtBias.mjBIAS_AFFINE.value:
            kp, kd = kp - spring * gear**2, kd - brake * gear**2
        elif actuator.ctrllimited[0]:
            limits.append(gear * actuator.gainprm[0] * actuator.ctrlrange)
        armature += model.actuator_armature[index] * gear**2
        damping += model.actuator_damping[index] * gear**2
    return {
        "max_torque": min((np.abs(limit).min() for limit in limits), default=0.0),
        "max_speed": source.rated_speeds.get(source.name(joint), 0.0),
        "kp": kp,
        "kd": kd,
        "armature": armature,
        "damping": damping,
        "joint_friction": model.dof_frictionloss[dof],
    }
