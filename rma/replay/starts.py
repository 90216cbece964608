"""Where replays of logs begin, and the targets that they are sent.

Played as logged, a short log teaches a student to recognise the moment, and to recall its speed.
So each replay is a variation on it.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from envs.robot import Robot
from rma.learn.config import ReplayConfig
from rma.logs.log import Log
from rma.replay import odometry
from rma.replay.resampling import Resampled, resample

_CANDIDATES = 30  # A splice goes to the best match among these, so it keeps the gait's phase.


@dataclass(frozen=True)
class Starts:
    """A row for each replay: a state, and the targets from that moment on."""

    qpos: np.ndarray
    qvel: np.ndarray
    targets: np.ndarray
    gains: np.ndarray


def pick_starts(
    logs: Sequence[Log],
    robot: Robot,
    dt: float,
    steps: int,
    count: int,
    config: ReplayConfig,
    seed: int,
) -> Starts:
    """Each log has an equal share, so that a long one does not drown a short one's gait."""
    random = np.random.default_rng(seed)
    parts = []
    for log in logs:
        gains = log.gains or (robot.kp, robot.kd)
        own = resample(log, dt, gains)
        possible = own.ends(steps + 1) - steps
        rows = random.choice(possible, -(-count // len(logs)))
        targets = _varied(own, rows, steps, config, random)
        parts.append((*states(own, rows, robot), targets, np.tile(gains, (len(rows), 1))))
    order = random.permutation(sum(len(part[0]) for part in parts))[:count]
    return Starts(*(np.concatenate(p)[order].astype(np.float32) for p in zip(*parts, strict=True)))


def states(log: Resampled, rows: np.ndarray, robot: Robot) -> tuple[np.ndarray, np.ndarray]:
    """The logged pose and speeds, facing along x, with the lowest foot on the ground."""
    at = {name: values[rows] for name, values in log.signals.items()}
    velocity = [*odometry.odometry(robot, log).values()][-1][rows]
    tilt = Rotation.from_quat(at["quat"], scalar_first=True).as_euler("xyz") * [1, 1, 0]
    attitude = Rotation.from_euler("xyz", tilt)
    heights = odometry.foot_heights(robot, at["joint_pos"], attitude)
    position = np.outer(robot.foot_radius - np.min(heights, axis=1), [0, 0, 1])
    qpos = np.hstack([position, attitude.as_quat(scalar_first=True), at["joint_pos"]])
    return qpos, np.hstack([velocity, at["gyro"], at["joint_vel"]])


def _varied(
    log: Resampled, rows: np.ndarray, steps: int, config: ReplayConfig, random: np.random.Generator
) -> np.ndarray:
    logged = log.signals["applied_target"]
    count = len(rows)
    motion = np.hstack([log.signals["joint_pos"], 0.05 * log.signals["joint_vel"]])
    onward = log.ends(4) - 3  # Rows from which the next step cannot reach a gap.
    place = rows.astype(float)
    tempo = 1 + config.tempo * random.uniform(-1, 1, count)
    targets = np.empty((count, steps + 1, logged.shape[1]))
    for step in range(steps + 1):
        row = place.astype(int)
        share = place[:, None] % 1
        targets[:, step] = (1 - share) * logged[row] + share * logged[row + 1]
        jumps = np.flatnonzero((random.random(count) < config.splice) | ~np.isin(row, onward))
        candidates = random.choice(onward, (len(jumps), _CANDIDATES))
        apart = np.linalg.norm(motion[candidates] - motion[row[jumps], None], axis=-1)
        place[jumps] += candidates[np.arange(len(jumps)), apart.argmin(axis=1)] - row[jumps]
        place += tempo
    stride = 1 + config.stride * random.uniform(-1, 1, (count, 1, 1))
    posture = config.posture * random.uniform(-1, 1, (count, 1, logged.shape[1]))
    centre = targets.mean(axis=1, keepdims=True)
    return centre + stride * (targets - centre) + posture
