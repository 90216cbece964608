"""A quadruped in our own form of MJCF, which `envs.robots` brings any other into."""

from dataclasses import dataclass

import mujoco
import numpy as np

from envs.joints import JOINTS, LEGS

FEET = tuple(f"{leg}_foot" for leg in LEGS)
GO2_MASS, GO2_HEIGHT = 16.085, 0.29
"""The robot that the rewards and the networks' scales were chosen for."""


@dataclass(frozen=True, eq=False)
class Robot:
    mjcf: str
    mass: float
    home: np.ndarray
    """Joint angles of the standing pose."""
    height: float
    """Of the trunk when standing."""
    stance: np.ndarray
    """The feet's centres in the trunk's frame, in the home pose."""
    foot_radius: float
    max_torque: np.ndarray
    max_speed: np.ndarray
    kp: float
    kd: float
    joints: tuple[str, ...] = JOINTS
    """The motors, in the order of every array that has an entry for each."""
    feet: tuple[str, ...] = FEET

    @property
    def reach(self) -> float:
        """From the trunk down to the soles in the home pose, with no weight on the legs."""
        return float(self.foot_radius - self.stance[:, 2].min())

    @property
    def leverage(self) -> float:
        """The torques that it needs, as a multiple of a Go2's."""
        return mass_ratio(self.mass, GO2_MASS) * self.height / GO2_HEIGHT


def mass_ratio(mass: float, reference: float) -> float:
    return round(mass / reference, 6)  # Exactly 1 for equal masses, however they were summed.


def read_robot(mjcf: str) -> Robot:
    """Raises ValueError or KeyError for a text that is not in our form."""
    model = mujoco.MjModel.from_xml_string(mjcf)
    if [model.joint(i).name for i in range(1, model.njnt)] != list(JOINTS) or model.nv != 18:
        raise ValueError(f"its joints must be a free joint, then {', '.join(JOINTS)}")
    data = mujoco.MjData(model)
    data.qpos = model.key("home").qpos
    mujoco.mj_kinematics(model, data)
    return Robot(
        mjcf=mjcf,
        mass=float(model.body("trunk").subtreemass[0]),
        home=data.qpos[7:].astype(np.float32),
        height=float(data.qpos[2]),
        stance=np.array([data.geom(foot).xpos - data.qpos[:3] for foot in FEET], np.float32),
        foot_radius=float(model.geom(FEET[0]).size[0]),
        max_torque=model.jnt_actfrcrange[1:, 1].astype(np.float32),
        max_speed=np.resize(model.numeric("max_speed").data, 12).astype(np.float32),
        kp=float(model.numeric("kp").data[0]),
        kd=float(model.numeric("kd").data[0]),
    )
