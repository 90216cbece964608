"""A Go2's trot in closed form, in which the legs, the gyro and the accelerometer all agree."""

import functools

import numpy as np
from scipy.spatial.transform import Rotation

HIPS = np.array([[1, -1, 0], [1, 1, 0], [-1, -1, 0], [-1, 1, 0]]) * [0.1934, 0.0465, 0]
OFFSET = 0.0955
LINK = 0.213
STRIDE = 0.44  # Seconds.
GRAVITY = np.array([0, 0, 9.81])
MOMENT = 1e-4


def pose(time):
    """The trunk's position and attitude. It sways, and speeds up and slows down along a curve."""
    sway = np.sin(np.outer(time, [9, 11, 17, 7, 13, 1.1]))
    path = np.column_stack([0.5 * time + 0.2 * np.sin(1.5 * time), 0.3 * np.sin(time), 0 * time])
    place = path + sway[:, :3] * [0.01, 0.01, 0.005] + [0, 0, 0.3]
    return place, Rotation.from_euler("xyz", sway[:, 3:] * [0.06, 0.04, 0.7] + [0, 0, 0.8])


def foothold(stride, leg):
    place, turn = pose((stride + 0.25 - 0.5 * (leg in (1, 2))) * STRIDE)
    return (place + turn.apply(HIPS[leg] + [0, np.sign(HIPS[leg, 1]) * OFFSET, 0])) * [1, 1, 0]


def leg_angles(foot, leg):
    x, y, z = (foot - HIPS[leg]).T
    out = np.sign(HIPS[leg, 1]) * OFFSET
    down = np.sqrt(y**2 + z**2 - out**2)
    calf = -2 * np.arccos(np.hypot(x, down) / (2 * LINK))
    hip = np.arctan2(z, y) - np.arctan2(-down, out)
    return np.column_stack([hip, np.arctan2(-x, down) - calf / 2, calf])


def foot_of(time, leg):
    """In the trunk's frame, and whether it stands."""
    stride, phase = np.divmod(time / STRIDE + 0.5 * (leg in (1, 2)), 1)
    swing = np.clip(2 * phase - 1, 0, 1)[:, None]
    onward = (1 - np.cos(np.pi * swing)) / 2
    foot = (1 - onward) * foothold(stride, leg) + onward * foothold(stride + 1, leg)
    place, turn = pose(time)
    lift = np.sin(np.pi * swing) ** 2 * [0, 0, 0.06]
    return turn.inv().apply(foot + lift - place), phase < 0.5


@functools.cache
def signals(mass=15.0, size=1.0):
    """8 s at 50 Hz. `size` scales the whole robot and its path, which leaves its angles alone."""
    time = np.arange(400) / 50
    (before, first), (place, turn), (after, last) = (pose(time + d) for d in (-MOMENT, 0, MOMENT))
    accel = turn.inv().apply(size * (before - 2 * place + after) / MOMENT**2 + GRAVITY)
    angles, speeds, torques = [], [], []
    for leg in range(4):
        foot, stands = foot_of(time, leg)
        angles.append(leg_angles(foot, leg))
        speeds.append((leg_angles(foot_of(time + MOMENT, leg)[0], leg) - angles[-1]) / MOMENT)
        steps = [leg_angles(foot + 1e-6 * axis, leg) - angles[-1] for axis in np.eye(3)]
        jacobian = size * np.linalg.inv(np.stack(steps, axis=-1) / 1e-6)
        torques.append(-np.einsum("rxj,rx->rj", jacobian, stands[:, None] * mass * accel / 2))
    noise = np.random.default_rng(0).normal(size=(4, len(time), 12))
    angle = np.hstack(angles) + 0.002 * noise[0]
    speed = np.hstack(speeds) + 0.1 * noise[1]
    torque = np.hstack(torques) + 0.2 * noise[2]
    heading = Rotation.from_euler("z", turn.as_euler("xyz")[:, 2:])
    return {
        "time": time,
        "joint_pos": angle,
        "joint_vel": speed,
        "torque": torque,
        "applied_target": angle + (torque + 0.5 * speed) / 35,
        "quat": turn.as_quat(scalar_first=True),
        "gyro": (first.inv() * last).as_rotvec() / (2 * MOMENT) + 0.02 * noise[3, :, :3],
        "accel": accel + 0.1 * noise[3, :, 3:6],
        "true_vel": size * heading.inv().apply(after - before) / (2 * MOMENT),
    }
