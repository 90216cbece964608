"""A simulated robot in place of a real one. It gives up only what a robot's logger would."""

import math
from dataclasses import replace

import jax
import jax.numpy as jnp
import numpy as np

from envs.robot import Robot
from envs.simulator import Simulator
from envs.tasks.environment import Signals
from envs.tasks.walk.task import EPISODE_SECONDS, MAX_COMMAND
from envs.world import World
from rma.calibrate import chirp
from rma.evaluate.walk import Walks
from rma.learn.networks import Params
from rma.logs.log import Log, Outcome, Signal
from rma.replay.resampling import SENSORS

_LOGGED = (*SENSORS, "accel", "torque", "command", "velocity")
"""The velocity is as from motion capture."""
_COMMANDS_A_TRIAL = 3
_STOP_SECONDS = 0.8


def scripts(count: int, dt: float, seed: int) -> np.ndarray:
    """(steps, trials, 3): each trial holds a few commands from the ranges of an evaluation."""
    drawn = np.random.default_rng(seed).uniform(-1, 1, (_COMMANDS_A_TRIAL, count, 3))
    steps = round(EPISODE_SECONDS / dt)
    return (drawn * MAX_COMMAND).round(2)[np.arange(steps) * _COMMANDS_A_TRIAL // steps]


def scripts_with_stops(count: int, dt: float, seed: int) -> np.ndarray:
    """As `scripts`, but each command ends by dropping to zero at once, when a fast robot trips."""
    commands = scripts(count, dt, seed)
    seconds_each = EPISODE_SECONDS / _COMMANDS_A_TRIAL
    elapsed = dt * np.arange(len(commands)) % seconds_each
    commands[elapsed >= seconds_each - _STOP_SECONDS] = 0
    return commands


def walk_logs(
    walks: Walks, params: Params, commands: np.ndarray, seed: int, dt: float, like: Log
) -> list[Log]:
    """A log for each script, which ends at a fall. `like` gives their name and facts."""
    signals, down = walks.whole(commands, seed, params)
    signals["quat"] = signals["quat"] * np.sign(signals["quat"][..., :1])
    logs = []
    for trial, fallen in enumerate(down.T):
        time = dt * np.arange(max(min(np.sum(~fallen) + 1, len(fallen)), 2))
        own = {name: Signal(time, signals[name][: len(time), trial]) for name in _LOGGED}
        outcome: Outcome = "fall" if fallen.any() else "success"
        logs.append(replace(like, name=f"{like.name}-{trial}", signals=own, outcome=outcome))
    return logs


def chirp_log(robot: Robot, world: World, targets: np.ndarray, seed: int) -> Log:
    """Hung in the air, and logged at 200 Hz if the world's step allows."""
    rows_a_target = math.gcd(4, world.physics_steps(chirp.DT, "the chirp's step"))
    simulator = Simulator(robot, world, "mujoco", chirp.DT / rows_a_target, hung=True)
    sent = np.repeat(targets, rows_a_target, axis=0).astype(np.float32)

    @jax.jit
    def run(keys: jax.Array, sent: jax.Array) -> Signals:
        qpos = jnp.r_[0, 0, 0, 1, 0, 0, 0, sent[0, 0]]
        drawn = simulator.world.draw(keys[0], 1)
        state = simulator.start(keys[1], qpos[None], jnp.zeros((1, 18)), sent[0], drawn)
        return jax.lax.scan(
            lambda state, now: (simulator.step(now[0], state, now[1]), state.sensors),
            state,
            (keys[2:], sent),
        )[1]

    sensors = run(jax.random.split(jax.random.PRNGKey(seed), len(sent) + 2), sent[:, None])
    time = simulator.control_dt * np.arange(len(sent))
    rows = {name: np.asarray(sensors[name][:, 0]) for name in SENSORS} | {"applied_target": sent}
    signals = {name: Signal(time, values) for name, values in rows.items()}
    return Log("chirp", signals, simulated=True, gains=(robot.kp, robot.kd))
