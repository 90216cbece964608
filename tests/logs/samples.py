"""A made-up recording in the `orl` layout, whose true values are known in closed form."""

import numpy as np
from scipy.spatial.transform import Rotation

from envs.joints import JOINTS

SPEED, YAW_RATE = 0.8, 1.0


def streams(seconds=4.0):
    """The robot walks a circle. Its marker is 0.25 m ahead and pitched, as the lab's is."""
    time = np.arange(round(seconds * 50))[:, None] / 50
    phase = 14 * time + np.arange(12)
    angle, speed = np.tile([0, 0.8, -1.5], 4) + 0.2 * np.sin(phase), 2.8 * np.cos(phase)
    target = angle + 0.1 * np.sin(1.3 * phase)
    yaw = YAW_RATE * time
    heading = Rotation.from_euler("z", yaw)
    trunk = SPEED / YAW_RATE * np.hstack([np.sin(yaw), 1 - np.cos(yaw), 0 * yaw])
    marker = (heading * Rotation.from_euler("y", 0.14)).as_quat(scalar_first=True)
    shake = 0.01 * np.sin(phase[:, :6])
    imu = np.array([0, 0, YAW_RATE, 0, 0, 9.81]) + shake
    tables = {
        "state_history.csv": [angle, speed, 35 * (target - angle) - 0.5 * speed],
        "command_history.csv": [target, 0 * target, 0 * target],
        "imu_history.csv": [heading.as_quat(scalar_first=True), imu],
        "policy_command_history.csv": [np.tile([SPEED, 0, YAW_RATE], (len(time), 1))],
        "vicon_history.csv": [1000 * (trunk + heading.apply([0.25, 0, 0])), marker],
    }
    return {name: np.hstack([time, *columns]) for name, columns in tables.items()}


def write(folder, tables):
    folder.mkdir(parents=True, exist_ok=True)
    for name, table in tables.items():
        np.savetxt(folder / name, table, delimiter=",", fmt="%.6f")
    return folder


def signals(seconds=4.0):
    """The same walk, as the arrays that a `Log` should hold."""
    state, command, imu, *_ = streams(seconds).values()
    return {
        "time": state[:, 0],
        "joint_pos": state[:, 1:13],
        "joint_vel": state[:, 13:25],
        "torque": state[:, 25:37],
        "applied_target": command[:, 1:13],
        "quat": imu[:, 1:5],
        "gyro": imu[:, 5:8],
        "accel": imu[:, 8:11],
    }


def named(arrays=None):
    """And as columns, whose names need no layout."""
    suffixes = {"joint_pos": "q", "joint_vel": "dq", "torque": "tau", "applied_target": "q_des"}
    columns = {}
    for name, values in (arrays or signals()).items():
        if name in suffixes:
            names = [f"{joint}_{suffixes[name]}" for joint in JOINTS]
        else:
            names = [f"{name}_{axis}" for axis in "wxyz"[-values.shape[-1] :]]
        columns |= {name: values} if name == "time" else dict(zip(names, values.T, strict=True))
    return columns


def as_text(columns):
    rows = (
        ",".join(f"{value:.7f}" for value in row) for row in zip(*columns.values(), strict=True)
    )
    return "\n".join([",".join(columns), *rows]) + "\n"


def write_csv(path, columns):
    path.write_text(as_text(columns), encoding="utf-8")
    return path


def assert_holds(log, expected=None, start=0.0):
    expected = dict(expected or signals())
    time = expected.pop("time")
    assert log.signals.keys() == expected.keys()
    for name, values in expected.items():
        np.testing.assert_allclose(log.signals[name].time - start, time, atol=2e-6, err_msg=name)
        np.testing.assert_allclose(log.signals[name].values, values, atol=5e-6, err_msg=name)
