"""What the walk tells of itself beyond training: to an evaluation, and in an exported file."""

from typing import Any

import mujoco
import numpy as np

from envs.config import TaskConfig
from envs.robot import Robot
from envs.scene import GRAVITY
from envs.tasks.environment import Metrics
from envs.tasks.paper.rewards import Step, table_metrics
from envs.tasks.walk.environment import tracking_metrics
from envs.tasks.walk.motion import Motion


def evaluation_metrics(motion: Motion) -> Metrics:
    """Any walk can also be scored by the columns of the paper's Table II, and by its effort."""
    tracking = tracking_metrics(motion)
    effort = {
        "power": (motion.torque * motion.joint_vel).clip(min=0).sum(axis=-1),
        "weight_times_speed": (motion.robot.mass + motion.payload) * GRAVITY * tracking["speed"],
    }
    return tracking | table_metrics(Step.of(motion)) | effort


def file_metadata(robot: Robot, config: TaskConfig) -> dict[str, Any]:
    lowest, highest = mujoco.MjModel.from_xml_string(robot.mjcf).jnt_range[1:].T
    unlimited = lowest == highest
    return {
        "joint_names": robot.joints,
        "home": robot.home.tolist(),
        "kp": robot.kp,
        "kd": robot.kd,
        "control_dt": config.control_dt,
        "max_command": config.max_command,
        "lowest_angle": np.where(unlimited, -1e3, lowest).tolist(),
        "highest_angle": np.where(unlimited, 1e3, highest).tolist(),
        "robot": robot.mjcf,
    }
