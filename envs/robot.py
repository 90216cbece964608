"""A quadruped, read from MJCF."""

from dataclasses import dataclass
from pathlib import Path

import mujoco
import numpy as np

from envs.errors import InputError
from envs.joints import JOINTS, LEGS
from envs.settings import locate

ROBOTS = Path(__file__).parent / "robots"
FEET = tuple(f"{leg}_foot" for leg in LEGS)


@dataclass(frozen=True, eq=False)
class Robot:
    mjcf: str
    mass: float
    home: np.ndarray
    """Joint angles of the standing pose."""
    height: float
    """Of the trunk when standing."""
    reach: float
    """From the trunk down to the soles in the home pose, with no weight on the legs."""
    foot_radius: float
    max_torque: np.ndarray
    kp: float
    kd: float


def load_robot(name_or_file: str | Path) -> Robot:
    """A shipped robot by name, or an MJCF file that follows the conventions of `go2.xml`."""
    path = locate("robot", name_or_file, ROBOTS, ".xml")
    try:
        return _measure(path.read_text(encoding="utf-8-sig"))
    except (KeyError, ValueError) as error:
        raise InputError(f"{path} does not fit: {error}") from error


def _measure(mjcf: str) -> Robot:
    model = mujoco.MjModel.from_xml_string(mjcf)
    if [model.joint(i).name for i in range(1, model.njnt)] != list(JOINTS) or model.nv != 18:
        raise ValueError(f"its joints must be a free joint, then {', '.join(JOINTS)}")
    if not model.jnt_actfrclimited[1:].all():
        raise ValueError("every joint needs its torque limit, as actuatorfrcrange")
    model.site("imu")  # Raises, naming the sites that there are.
    data = mujoco.MjData(model)
    data.qpos = model.key("home").qpos
    mujoco.mj_kinematics(model, data)
    radius = float(model.geom(FEET[0]).size[0])
    lowest_sole = min(data.geom(foot).xpos[2] for foot in FEET) - radius
    return Robot(
        mjcf=mjcf,
        mass=float(model.body("trunk").subtreemass[0]),
        home=data.qpos[7:].astype(np.float32),
        height=float(data.qpos[2]),
        reach=float(data.qpos[2] - lowest_sole),
        foot_radius=radius,
        max_torque=model.jnt_actfrcrange[1:, 1].astype(np.float32),
        kp=float(model.numeric("kp").data[0]),
        kd=float(model.numeric("kd").data[0]),
    )
