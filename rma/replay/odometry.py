"""Velocity without learning: the baselines that a student has to beat."""

import numpy as np
from scipy import signal as filters
from scipy.spatial.transform import Rotation

from envs.legs import LegPhysics, Legs
from envs.robot import GO2_MASS, Robot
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
_ROWS_AT_ONCE = 10_000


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
    physics = _physics(robot, signals, attitude.inv().apply([0, 0, -1]))
    velocities = physics.velocity.swapaxes(0, 1)
    loads = physics.force[..., 2].T

    # A robot that stands on four feet has none loaded that much, so any load counts a little.
    loads = np.nan_to_num(loads * GO2_MASS / robot.mass).clip(0)
    weights = np.interp(loads, _LOADED, (0, 1)) + 1e-5 * loads + 1e-9
    trust = weights.sum(axis=0).clip(_LEAST_TRUST, 1)
    fresh = log.unbroken[rows] == 1
    forward = attitude.apply([1, 0, 0])
    heading = Rotation.from_euler("z", np.arctan2(forward[:, 1:2], forward[:, :1]))
    legs = heading.apply(np.einsum("lr,lrx->rx", weights / weights.sum(axis=0), velocities))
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
    level = np.tile([0.0, 0, -1], (len(signals["gyro"]), 1))
    return np.nansum(_physics(robot, signals, level).force[..., 2], axis=1)


def foot_heights(robot: Robot, angles: np.ndarray, attitude: Rotation) -> np.ndarray:
    """(rows, legs). Of each foot's centre over the trunk's origin."""
    gravity = attitude.inv().apply([0, 0, -1])
    return Legs.of(robot).physics(angles, 0 * angles, 0 * angles, 0 * gravity, gravity).foot[..., 2]


def _physics(robot: Robot, signals: dict[str, np.ndarray], gravity: np.ndarray) -> LegPhysics:
    """In parts, as a long log's intermediate values would take gigabytes."""
    legs = Legs.of(robot)
    inputs = [*(signals[name] for name in ("joint_pos", "joint_vel", "torque", "gyro")), gravity]
    starts = range(0, len(gravity), _ROWS_AT_ONCE)
    parts = [legs.physics(*(x[start : start + _ROWS_AT_ONCE] for x in inputs)) for start in starts]
    return LegPhysics(*map(np.concatenate, zip(*parts, strict=True)))


def _blend(legs: np.ndarray, change: np.ndarray, trust: np.ndarray) -> np.ndarray:
    blended = np.empty_like(legs)
    velocity = legs[0]
    for row, share in enumerate(trust):
        blended[row] = velocity = (1 - share) * (velocity + change[row]) + share * legs[row]
    return blended
