"""Velocity without learning: the baselines that a student has to beat."""

from collections.abc import Iterator

import mujoco
import numpy as np
from scipy import signal as filters
from scipy.spatial.transform import Rotation

from envs.joints import JOINTS
from envs.robot import FEET, GO2_MASS, Robot
from envs.scene import GRAVITY
from rma.logs.checks.reference import in_heading_frame
from rma.replay.resampling import Resampled

LEGS_ALONE = "leg odometry"
BLENDED = "leg odometry with the accelerometer"
# These were chosen on the motion capture of the two public walks, which favours the baselines.
_LOADED = (60.0, 100.0)  # Newtons on a Go2's foot, between which its weight goes from 0 to 1.
_TRUST_IN_LEGS = 0.2  # In 20 ms.
_LEAST_TRUST = 0.25  # As a share of that, with no foot loaded.
_COMMAND_LAG = 0.08
_COMMAND_SMOOTHING = 0.05
_COMMAND_SHARE = 0.9


def baselines(robot: Robot, log: Resampled) -> dict[str, np.ndarray]:
    """Each one's velocity in the heading frame, NaN in the log's gaps."""
    found = odometry(robot, log)
    if "command" in log.signals:
        lag = round(_COMMAND_LAG / log.dt)
        keep = np.exp(-log.dt / _COMMAND_SMOOTHING)
        planar = np.nan_to_num(log.signals["command"]) * [1, 1, 0]
        late = np.pad(planar, ((lag, 0), (0, 0)), "edge")[: len(planar)]
        found["the command"] = _COMMAND_SHARE * filters.lfilter(
            [1 - keep], [1, -keep], late, axis=0
        )
    return found


def odometry(robot: Robot, log: Resampled) -> dict[str, np.ndarray]:
    """The last one is the best that the log supports."""
    rows = log.ends(1)
    signals = {name: values[rows] for name, values in log.signals.items()}
    attitude = Rotation.from_quat(signals["quat"], scalar_first=True)
    up = attitude.inv().apply([0, 0, 1])
    velocities, loads = map(np.array, zip(*_by_leg(robot, signals, up), strict=True))

    # A robot that stands on four feet has none loaded that much, so any load counts a little.
    loads = np.nan_to_num(loads * GO2_MASS / robot.mass).clip(0)
    weights = np.interp(loads, _LOADED, (0, 1)) + 1e-5 * loads + 1e-9
    trust = weights.sum(axis=0).clip(_LEAST_TRUST, 1)
    fresh = log.unbroken[rows] == 1
    legs = attitude.apply(np.einsum("lr,lrx->rx", weights / weights.sum(axis=0), velocities))
    found = {LEGS_ALONE: _blend(legs, 0 * legs, np.where(fresh, 1, trust))}
    if "accel" in signals:
        change = np.nan_to_num(attitude.apply(signals["accel"]) - [0, 0, GRAVITY]) * log.dt
        trust = trust * (1 - (1 - _TRUST_IN_LEGS) ** (log.dt / 0.02))
        found[BLENDED] = _blend(legs, change, np.where(fresh, 1, trust))
    whole = {name: np.full((len(log.time), 3), np.nan) for name in found}
    for name, velocity in found.items():
        whole[name][rows] = in_heading_frame(velocity, attitude)
    return whole


def load_on_feet(robot: Robot, log: Resampled) -> np.ndarray:
    """Along the trunk's up, in newtons, for each row without a gap."""
    signals = {name: values[log.ends(1)] for name, values in log.signals.items()}
    up = np.tile([0.0, 0, 1], (len(signals["gyro"]), 1))
    return np.nansum([load for _, load in _by_leg(robot, signals, up)], axis=0)


def _by_leg(
    robot: Robot, signals: dict[str, np.ndarray], up: np.ndarray
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The trunk's velocity if this foot rolls without slipping, and the foot's upward load."""
    gyro = signals["gyro"]
    for leg, (foot, jacobian, axes) in enumerate(feet(robot, signals["joint_pos"])):
        speed, torque = (signals[n][:, 3 * leg : 3 * leg + 3] for n in ("joint_vel", "torque"))
        spin = gyro + np.einsum("rjx,rj->rx", axes, speed)
        centre = np.einsum("rjx,rj->rx", jacobian, speed) + np.cross(gyro, foot)
        # Damped, as a straight leg's Jacobian has no inverse.
        gram = jacobian.mT @ jacobian + 1e-6 * np.eye(3)
        force = -np.linalg.solve(gram, jacobian.mT @ torque[..., None])[..., 0]
        yield np.cross(spin, robot.foot_radius * up) - centre, np.sum(force * up, axis=1)


def feet(robot: Robot, angles: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """In the trunk's frame: each foot's centre, and by joint its Jacobian and axis."""
    model = mujoco.MjModel.from_xml_string(robot.mjcf)
    data = mujoco.MjData(model)
    data.qpos = np.r_[0, 0, 0, 1, np.zeros(15)]
    mujoco.mj_kinematics(model, data)
    for leg, foot in enumerate(FEET):
        turn = Rotation.identity(len(angles))
        shift = np.zeros((len(angles), 3))
        axes = []
        anchors = []
        for index in range(3 * leg, 3 * leg + 3):
            joint = data.joint(JOINTS[index])
            axes.append(turn.apply(joint.xaxis))
            anchors.append(turn.apply(joint.xanchor) + shift)
            turn = turn * Rotation.from_rotvec(angles[:, index, None] * joint.xaxis)
            shift = anchors[-1] - turn.apply(joint.xanchor)
        centre = turn.apply(data.geom(foot).xpos) + shift
        arms = centre[:, None] - np.stack(anchors, axis=1)
        yield centre, np.cross(np.stack(axes, axis=1), arms), np.stack(axes, axis=1)


def _blend(legs: np.ndarray, change: np.ndarray, trust: np.ndarray) -> np.ndarray:
    blended = np.empty_like(legs)
    velocity = legs[0]
    for row, share in enumerate(trust):
        blended[row] = velocity = (1 - share) * (velocity + change[row]) + share * legs[row]
    return blended
