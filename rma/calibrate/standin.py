"""A simulated robot in place of a real one. It gives up only what a robot's logger would."""

import numpy as np

from envs.robot import Robot
from envs.world import World
from rma.calibrate.chirp import play_hung
from rma.calibrate.clocked import SENSORS
from rma.evaluate.walk import Walks
from rma.learn.protocol import Params
from rma.logs.log import Log, Signal

TRIAL_SECONDS = 10.0
_LOGGED = (*SENSORS, "accel", "torque", "command", "velocity")
"""The velocity is as from motion capture."""
_MOST_COMMAND, _COMMANDS_A_TRIAL = np.array([1.2, 0.5, 1.2]), 3


def scripts(count: int, dt: float, seed: int) -> np.ndarray:
    """(steps, trials, 3): each trial holds a few commands from the ranges of an evaluation."""
    drawn = np.random.default_rng(seed).uniform(-1, 1, (_COMMANDS_A_TRIAL, count, 3))
    steps = round(TRIAL_SECONDS / dt)
    return (drawn * _MOST_COMMAND).round(2)[np.arange(steps) * _COMMANDS_A_TRIAL // steps]


def walk_logs(
    walks: Walks, params: Params, commands: np.ndarray, seed: int, dt: float, like: Log
) -> list[Log]:
    """A log for each script, which ends at a fall. `like` gives their name and facts."""
    signals, down = walks.whole(commands, seed, params)
    logs = []
    for trial, fallen in enumerate(down.T):
        time = dt * np.arange(max(min(np.sum(~fallen) + 1, len(fallen)), 2))
        own = {name: Signal(time, signals[name][: len(time), trial]) for name in _LOGGED}
        outcome = {"outcome": "fall" if fallen.any() else "success"}
        logs.append(Log(**vars(like) | outcome | {"name": f"{like.name}-{trial}", "signals": own}))
    return logs


def chirp_logs(
    robot: Robot, world: World, targets: np.ndarray, seed: int, count: int = 1
) -> list[Log]:
    time, sensors = play_hung(robot, world, targets, seed, count)
    return [
        Log(
            "chirp",
            {name: Signal(time, sensors[name][:, row]) for name in SENSORS},
            simulated=True,
            gains=(robot.kp, robot.kd),
        )
        for row in range(count)
    ]
