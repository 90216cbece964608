"""Drive an exported file in C MuJoCo under latency, low friction and load, and judge it."""

import itertools
import time
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from envs import geometry
from envs.robot import GO2_MASS, Robot
from envs.simulator import SimState, Simulator
from envs.tasks.walk.environment import has_fallen
from envs.world import Draw, World
from rma.deploy.policy import INPUTS, Policy
from rma.deploy.safety import SOFT_MARGIN, STAGES

STEP = 0.0025
DELAYS, FRICTIONS, LOADS = (0.005, 0.02), (0.3, 0.8), (0, 6)
_SECONDS_A_COMMAND = 2.0
_COMMANDS = [(0, 0, 0), (0.8, 0, 0), (0, 0.8, 0), (0.4, 0, 0.8), (-0.6, 0, 0), (0, 0, 0)]
"""As shares of the largest that it was trained on."""


@dataclass(frozen=True)
class Check:
    what: str
    value: float
    limit: float
    passed: bool


def check(policy: Policy, robot: Robot) -> dict[str, Check]:
    """Each figure is the worst over all conditions."""
    seen, seconds = _drive(policy, robot)
    info, up = policy.metadata, np.cumsum(seen["down"], axis=0) == 0
    up[0] = True

    def while_up(values: np.ndarray) -> np.ndarray:
        return np.where(up.reshape(*up.shape, *[1] * (values.ndim - 2)), values, np.nan)

    torque = while_up(np.abs(seen["torque"]) / robot.max_torque)
    moved = np.abs(np.diff(seen["target"], axis=0, prepend=seen["target"][:1])) / info.control_dt
    angles = while_up(seen["angle"])
    past = np.maximum(info.lowest_angle - angles, angles - info.highest_angle)
    figures = {
        "falls": ("conditions with a fall", seen["down"].any(axis=0).sum(), 0),
        "tracking": ("mean velocity error, m/s", np.nanmean(while_up(seen["error"]), axis=0), 0.35),
        # Twice that of the controller in the public logs, under which a real Go2 walks calmly.
        "action_rate": ("the targets' mean speed, rad/s", np.nanmean(while_up(moved), (0, 2)), 6.2),
        "torque_peaks": (
            "share of time that a motor is over 90% of its peak torque",
            np.nanmean(while_up(np.nan_to_num(torque) > 0.9), axis=(0, 2)),
            0.01,
        ),
        "heating": (
            "a motor's RMS torque over its peak torque",
            np.sqrt(np.nanmean(torque**2, axis=(0, 2))),
            0.4,
        ),
        "joint_limits": ("a joint's angle past its limit, rad", np.nanmax(past), -0.05),
        "inference_time": (
            "a step's processor time on this machine, 99th percentile, s",
            np.quantile(seconds, 0.99),
            info.control_dt / 4,
        ),
    }
    return {
        name: Check(
            what, worst := float(np.nan_to_num(np.max(values), nan=1e9)), most, worst <= most
        )
        for name, (what, values, most) in figures.items()
    }


def _drive(policy: Policy, robot: Robot) -> tuple[dict[str, np.ndarray], list[float]]:
    """(steps, conditions, ...) signals, and each inference's seconds.

    Commands are eased and targets kept in range as by the runner, but torque is not held back.
    """
    conditions = np.array([*itertools.product(DELAYS, FRICTIONS, LOADS)], np.float32)
    conditions[:, 2] *= robot.mass / GO2_MASS
    drawn = dict(zip(("delay", "friction", "payload"), conditions.T[..., None], strict=True))
    ranges = {
        name: Draw((round(float(v.min()), 4), round(float(v.max()), 4)))
        for name, v in drawn.items()
    }
    world, dt, count = World(ranges, physics_dt=STEP), policy.metadata.control_dt, len(conditions)
    simulator = Simulator(robot, world, "mujoco", STEP)  # A step at a time, to see every peak.

    @jax.jit
    def advance(state: SimState, targets: Array, command: Array, row: int) -> tuple[SimState, Any]:
        def step(state: SimState, key: Array) -> tuple[SimState, Array]:
            return (state := simulator.step(key, state, targets)), state.torque

        keys = jax.random.split(jax.random.PRNGKey(row), world.physics_steps(dt, "control_dt"))
        state, torque = jax.lax.scan(step, state, keys)
        truth, gravity = (
            simulator.truth(state),
            geometry.gravity_direction(state.physics.qpos[:, 3:7]),
        )
        return state, {
            "down": has_fallen(gravity, truth["height"][:, 0], robot.height)
            | state.readings.diverged,
            "error": jnp.linalg.norm(truth["velocity"][:, :2] - command[:2], axis=1),
            "torque": torque.swapaxes(0, 1),
            "target": targets,
            "angle": simulator.joints(state.physics)[0],
        }

    qpos = np.tile(np.r_[0, 0, robot.reach, 1, 0, 0, 0, robot.home], (count, 1))
    start = jax.random.PRNGKey(0), qpos, np.zeros((count, 18)), qpos[:, 7:], drawn
    state, memories = jax.jit(simulator.start)(*start), [policy.start()] * count
    rows, seconds = [], []
    commands = np.multiply(_COMMANDS, policy.metadata.max_command)
    command, info = np.zeros(3), policy.metadata
    soft = np.add(info.lowest_angle, SOFT_MARGIN), np.subtract(info.highest_angle, SOFT_MARGIN)
    for row, wanted in enumerate(np.repeat(commands, round(_SECONDS_A_COMMAND / dt), axis=0)):
        command = STAGES["free"].eased(command, wanted, info)
        sensors, outputs = jax.device_get(state.sensors), []
        for own, memory in enumerate(memories):
            inputs = {name: sensors[name][own] for name in INPUTS if name != "command"}
            began = time.thread_time()
            outputs.append(policy.step(memory, **inputs, command=command))
            seconds.append(time.thread_time() - began)
        memories = [output["next_state"] for output in outputs]
        targets = np.clip([output["joint_target"] for output in outputs], *soft)
        state, seen = advance(state, targets, command, row)
        rows.append(jax.device_get(seen))
    return {name: np.array([row[name] for row in rows]) for name in rows[0]}, seconds
