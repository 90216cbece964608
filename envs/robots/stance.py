"""A rebuilt robot's home pose, and how high it stands in it."""

import mujoco
import numpy as np
from scipy.optimize import least_squares

from envs.config import RobotOverrides
from envs.joints import JOINTS
from envs.robot import FEET, Robot, read_robot
from envs.robots.anatomy import Anatomy
from envs.robots.source import Source
from envs.scene import build_model

_CROUCH = 0.73  # The share of its length that a leg spans, as on the Go2.
_MIRROR = np.array([-1, 1, 1])


def pose(
    spec: mujoco.MjSpec, source: Source, anatomy: Anatomy, overrides: RobotOverrides
) -> tuple[Robot, list[str]]:
    model, height = spec.compile(), None
    if overrides.home:
        home, origin = _every_joint(overrides.home), "as overridden"
        if fault := _fault(model, anatomy, home):
            raise ValueError(f"overrides.home {fault}")
    elif keyframe := _standing_keyframe(model, source, anatomy):
        home, height, origin = keyframe
    else:
        home, origin = _feet_under_hips(model, anatomy), "solved, with the feet under the hips"

    key = spec.add_key(name="home", qpos=[0, 0, 1, 1, 0, 0, 0, *home])
    unloaded = read_robot(spec.to_xml())
    settled = _settled_height(unloaded)
    if overrides.height:
        if not 0.5 * unloaded.reach < overrides.height < 1.2 * unloaded.reach:
            raise ValueError(f"overrides.height is far from its legs' {unloaded.reach:.3f} m")
        height, measure = overrides.height, "as overridden"
    elif height and 0.75 * unloaded.reach < height < 1.01 * unloaded.reach:
        measure = "from that keyframe"
    else:
        height, measure = settled, "measured standing"
    key.qpos = [0, 0, height, 1, 0, 0, 0, *home]
    spec.compile()
    return read_robot(spec.to_xml()), [f"home pose: {origin}; height: {measure}"]


def _every_joint(angles: tuple[float, ...]) -> np.ndarray:
    """Three angles are the right legs', and the left ones mirror them."""
    return np.tile([*angles, *(angles * _MIRROR)], 2) if len(angles) == 3 else np.array(angles)


def _standing_keyframe(
    model: mujoco.MjModel, source: Source, anatomy: Anatomy
) -> tuple[np.ndarray, float | None, str] | None:
    given = source.model
    trunk = np.flatnonzero(given.jnt_type == mujoco.mjtJoint.mjJNT_FREE.value)
    trunk = trunk[np.isin(given.jnt_bodyid[trunk], source.bodies(None))]
    for key in sorted(map(given.key, range(given.nkey)), key=lambda key: key.name != "home"):
        home = anatomy.signs * key.qpos[given.jnt_qposadr[anatomy.joints]]
        depth = np.mean(anatomy.anchors[1::3, 2] - _feet(model, home)[:, 2]) / anatomy.leg_length
        if 0.5 < depth < 0.95 and not _fault(model, anatomy, home):
            below = source.point(source.data.xpos[source.root])[2]
            height = (
                float(key.qpos[given.jnt_qposadr[trunk[0]] + 2] - below) if len(trunk) else None
            )
            return home, height, f"from the keyframe {key.name!r}"
    return None


def _feet_under_hips(model: mujoco.MjModel, anatomy: Anatomy) -> np.ndarray:
    low, high = _ranges(model)
    wanted = anatomy.anchors[1::3] - [0, 0, _CROUCH * anatomy.leg_length]
    home = np.clip(0, low, high)
    for leg in range(4):
        pair = slice(3 * leg + 1, 3 * leg + 3)

        def miss(angles: np.ndarray, leg: int = leg, pair: slice = pair) -> np.ndarray:
            home[pair] = angles
            return (_feet(model, home) - wanted)[leg, [0, 2]]

        bounds = low[pair], high[pair]
        bent = np.array([-0.8, 1.5] if _knee_points_forwards(anatomy, leg) else [0.8, -1.5])
        guesses = (np.clip(guess, *bounds) for guess in (bent, -bent, np.mean(bounds, axis=0)))
        fits = (least_squares(miss, guess, bounds=bounds) for guess in guesses)
        fit = next((fit for fit in fits if np.abs(fit.fun).max() < 1e-3), None)
        if fit is None:
            raise ValueError("its feet cannot reach under its hips; set --overrides.home")
        home[pair] = fit.x
    if fault := _fault(model, anatomy, home):
        raise ValueError(f"the pose with its feet under its hips {fault}; set --overrides.home")
    return home.round(4)


def _knee_points_forwards(anatomy: Anatomy, leg: int) -> bool:
    """With every joint at zero, as ANYmal's hind knees do. A straight knee bends backwards."""
    hip, knee = anatomy.anchors[3 * leg + 1 : 3 * leg + 3]
    thigh = (knee - hip)[[0, 2]]
    calf = (anatomy.feet[leg] - knee)[[0, 2]]
    return np.arctan2(thigh[1] * calf[0] - thigh[0] * calf[1], thigh @ calf) > 0.15


def _fault(model: mujoco.MjModel, anatomy: Anatomy, home: np.ndarray) -> str | None:
    (low, high), legs = _ranges(model), home.reshape(4, 3)
    if len(outside := np.flatnonzero((home < low) | (home > high))):
        joint = outside[0]
        return f"puts {JOINTS[joint]} outside its range [{low[joint]:g}, {high[joint]:g}]"
    if not np.allclose(legs[[0, 2]] * _MIRROR, legs[[1, 3]], atol=0.02):
        return "is not the same on the left as on the right"
    if np.ptp(_feet(model, home)[:, 2]) > 0.1 * anatomy.leg_length:
        return "does not put all four feet on the floor"
    return None


def _ranges(model: mujoco.MjModel) -> np.ndarray:
    return np.where(model.jnt_limited[1:, None], model.jnt_range[1:], [-2 * np.pi, 2 * np.pi]).T


def _feet(model: mujoco.MjModel, angles: np.ndarray) -> np.ndarray:
    data = mujoco.MjData(model)
    data.qpos[7:] = angles
    mujoco.mj_kinematics(model, data)
    return np.array([data.geom(foot).xpos for foot in FEET])


def _settled_height(robot: Robot) -> float:
    """On a vertical rail: without a controller, soft legs may well topple."""
    model = build_model(robot, physics_dt=0.005)
    model.dof_armature[[0, 1, 3, 4, 5]] = 1e6
    model.opt.tolerance = 1e-12  # It is relative to the mean inertia, which is now vast.
    mujoco.mj_setConst(model, mujoco.MjData(model))
    model.dof_damping[6:] += robot.kd
    data, heights = mujoco.MjData(model), []
    data.qpos = [0, 0, robot.reach, 1, 0, 0, 0, *robot.home]
    for _ in range(600):
        spring = robot.kp * (robot.home - data.qpos[7:])
        data.qfrc_applied[6:] = np.clip(spring, -robot.max_torque, robot.max_torque)
        mujoco.mj_step(model, data)
        heights.append(data.qpos[2])
    if not min(heights[300:]) > 0.6 * robot.reach > 0:
        raise ValueError(
            f"it cannot hold up its {robot.mass:.1f} kg at kp {robot.kp:.3g} and "
            f"{robot.max_torque.min():.3g} N·m; set --overrides.kp, max-torque or home"
        )
    return round(float(np.mean(heights[300:])), 3)
