"""The motors' limits and gains: as overridden, or else as in the file, or else as assumed."""

from dataclasses import dataclass

import mujoco
import numpy as np

from envs.config import RobotOverrides
from envs.robot import GO2_MASS
from envs.robots.anatomy import Anatomy
from envs.robots.source import Source

_GO2_LEG = 0.426


@dataclass(frozen=True, eq=False)
class Motors:
    values: dict[str, np.ndarray]
    """For each joint, under the names of `RobotOverrides`."""
    notes: list[str]


def find_motors(source: Source, anatomy: Anatomy, overrides: RobotOverrides) -> Motors:
    mass = source.model.body_subtreemass[source.root]
    size = mass / GO2_MASS * anatomy.leg_length / _GO2_LEG
    usual = {"kp": 35 * size, "kd": 0.5 * size, "armature": 0.01 * size, "damping": 0.1 * size}
    usual["max_speed"] = 25.0
    stated = [_stated(source, joint) for joint in anatomy.joints]
    values, assumed = {}, []
    for name in stated[0]:
        in_file = np.array([joint[name] for joint in stated])
        given = [getattr(overrides, name), source.custom(name), in_file if in_file.any() else None]
        value = next((each for each in given if each is not None), usual.get(name, 0))
        values[name] = np.resize(value, 12).astype(float)
        if all(each is None for each in given) and name in usual:
            assumed.append(f"{name} {usual[name]:.3g}")
    for name in ("max_torque", "max_speed", "kp"):
        if not values[name].min() > 0:
            joint = source.name(anatomy.joints[values[name].argmin()])
            flag = name.replace("_", "-")
            raise ValueError(f"it gives no {name} for {joint}; set --overrides.{flag}")
    notes = [f"not in the file, so assumed: {', '.join(assumed)}"] if assumed else []
    if np.ptp(values["kp"]) or np.ptp(values["kd"]):
        notes.append("its gains differ between joints, and their mean is used")
    return Motors(values, notes)


def _stated(source: Source, joint: int) -> dict[str, float]:
    """Zero for what the file does not say."""
    model, dof = source.model, source.model.jnt_dofadr[joint]
    limits = [model.jnt_actfrcrange[joint]] if model.jnt_actfrclimited[joint] else []
    kp, kd, armature, damping = 0.0, 0.0, model.dof_armature[dof], model.dof_damping[dof]
    on_joints = model.actuator_trntype == mujoco.mjtTrn.mjTRN_JOINT.value
    for index in np.flatnonzero(on_joints & (model.actuator_trnid[:, 0] == joint)):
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
