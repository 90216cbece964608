"""Joint targets for a hung robot that bring out its inertia, damping, friction and delay."""

import mujoco
import numpy as np

from envs.robot import Robot

DT = 0.02
SWEEPS = 3
"""So that a fit which leaves out the last third has still met every frequency."""
_LOWEST_HZ = 0.3
_FADE_SECONDS = 0.4
_MARGIN = 0.15
# Hips mirror each other and diagonal legs swing together, so the trunk is hardly shaken.
_SIGNS = np.array([[1, 1, 1], [-1, -1, -1], [1, -1, -1], [-1, 1, 1]]).ravel()


def chirp(
    robot: Robot, seconds: float, highest_hz: float, amplitude: float, speed: float
) -> np.ndarray:
    """(steps, 12) about the home pose. The swing shrinks as it quickens, to stay under `speed`."""
    limits = mujoco.MjModel.from_xml_string(robot.mjcf).jnt_range[1:]
    room = np.abs(limits - robot.home[:, None]).min(axis=1) - _MARGIN
    room = np.where(np.ptp(limits, axis=1) > 0, room.clip(0), np.inf)
    reach = np.minimum(amplitude * np.tile([0.6, 1, 1], 4), room)  # Feet must not meet inside.

    length = seconds / SWEEPS
    time = DT * np.arange(round(length / DT))[:, None]
    hertz = _LOWEST_HZ * (highest_hz / _LOWEST_HZ) ** (time / length)
    angle = 2 * np.pi * DT * np.cumsum(hertz, axis=0)
    fade = np.sin(np.pi / 2 * np.clip(np.minimum(time, time[-1] - time) / _FADE_SECONDS, 0, 1)) ** 2
    swing = fade * np.minimum(reach, speed / (2 * np.pi * hertz)) * _SIGNS
    # Two sizes tell dry friction from viscous, and other phases tell a leg's joints apart.
    sweeps = [
        size * swing * np.sin(angle + np.tile(phases, 4))
        for size, phases in ((1, (0, 1.5, 3)), (0.5, (0, 4.5, 4.5)), (0.8, (0, 3, 1.5)))
    ]
    return robot.home + np.concatenate(sweeps)
