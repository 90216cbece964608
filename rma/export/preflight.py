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
from envs.robot import Robot
from envs.simulator import SimState, Simulator
from envs.tasks.walk.environment import has_fallen
from envs.world import Draw, World
from rma.deploy import go2, safety
from rma.deploy.policy import INPUTS, Policy

STEP = 0.0025
DELAYS = (0.005, 0.02)
FRICTIONS = (0.3, 0.8)
_SECONDS_A_COMMAND = 2.0
_COMMANDS = [(0, 0, 0), (0.8, 0, 0), (0, 0.8, 0), (0.4, 0, 0.8), (-0.6, 0, 0), (0, 0, 0)]
"""As shares of the largest that the stage allows."""


@dataclass(frozen=True)
class Check:
    what: str
    value: float
    limit: float
    passed: bool


def check(policy: Policy, robot: Robot, stage: safety.Stage, payload: float) -> dict[str, Check]:
    """Each figure is the worst over all conditions, with and without `payload` kg."""
    seen, seconds = _drive(policy, robot, stage, payload)
    info, up = policy.metadata, np.cumsum(seen["down"], axis=0) == 0
    up[0] = True

    def while_up(values: np.ndarray) -> np.ndarray:
        return np.where(up.reshape(*up.shape, *[1] * (values.ndim - 2)), values, np.nan)

    torque = while_up(np.abs(seen["torque"]) / robot.max_torque)
    asked = np.abs(seen["asked_torque"])
    moved = np.abs(np.diff(seen["target"], axis=0, prepend=seen["target"][:1])) / info.control_dt
    angles = while_up(seen["angle"])
    past = np.maximum(info.lowest_angle - angles, angles - info.highest_angle)
    figures = {
        "falls": ("conditions with a fall", seen["down"].any(axis=0).sum(), 0),
        "tracking": ("mean velocity error, m/s", np.nanmean(while_up(seen["error"]), axis=0), 0.35),
        # Twice that of the controller in the public logs, under which a real Go2 walks calmly.
        "action_rate": ("the targets' mean speed, rad/s", np.nanmean(while_up(moved), (0, 2)), 6.2),
        "torque_peaks": (
            "share of time that a motor is asked for over 90% of its peak torque",
            np.nanmean(while_up(asked > 0.9 * np.asarray(robot.max_torque)), axis=(0, 2)),
            0.01,
        ),
        # A trotting leg stands for half the time. Held back for half of that, it is giving way.
        "stage_torque": (
            "share of time that the stage holds a motor's torque back",
            np.nanmean(while_up(asked > _most_torque(policy, robot, stage)), axis=(0, 2)),
            0.25,
        ),
        "heating": (
            "a motor's RMS torque over its peak torque",
            np.sqrt(np.nanmean(torque**2, axis=(0, 2))),
            0.4,
        ),
        "joint_speed": (
            "a joint's speed over its motor's rated speed",
            np.nanmax(while_up(np.abs(seen["speed"]) / robot.max_speed)),
            1.1,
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


def _most_torque(policy: Policy, robot: Robot, stage: safety.Stage) -> np.ndarray:
    """The runner takes a lower figure for a Go2's calf than the model does."""
    peak = go2.PEAK_TORQUE if safety.is_for_go2(policy.metadata) else robot.max_torque
    return stage.torque * np.asarray(peak)


def _drive(
    policy: Policy, robot: Robot, stage: safety.Stage, payload: float
) -> tuple[dict[str, np.ndarray], list[float]]:
    """(steps, conditions, ...) signals, and each inference's seconds.

    Commands, torque and the range of the targets are limited as the runner does at this stage.
    """
    conditions = np.array([*itertools.product(DELAYS, FRICTIONS, sorted({0, payload}))], np.float32)
    drawn = dict(zip(("delay", "friction", "payload"), conditions.T[..., None], strict=True))
    ranges = {
        name: Draw((round(float(v.min()), 4), round(float(v.max()), 4)))
        for name, v in drawn.items()
    }
    world, dt, count = World(ranges, physics_dt=STEP), policy.metadata.control_dt, len(conditions)
    simulator = Simulator(robot, world, "mujoco", STEP)  # A step at a time, to see every peak.
    info = policy.metadata
    most_torque = _most_torque(policy, robot, stage)
    lowest = np.add(info.lowest_angle, safety.SOFT_MARGIN)
    highest = np.subtract(info.highest_angle, safety.SOFT_MARGIN)

    @jax.jit
    def advance(state: SimState, targets: Any, command: Array, row: int) -> tuple[SimState, Any]:
        wanted = go2.Command(targets, np.full(12, info.kp), np.full(12, info.kd))

        def step(state: SimState, key: Array) -> tuple[SimState, Any]:
            angle = state.sensors["joint_pos"]
            speed = state.sensors["joint_vel"]
            gentle = safety.within_torque(wanted, angle, speed, most_torque)
            state = simulator.step(key, state, gentle.clip(lowest, highest))
            asked_torque = info.kp * (targets - angle) - info.kd * speed
            return state, (state.torque, asked_torque, simulator.joints(state.physics)[1])

        keys = jax.random.split(jax.random.PRNGKey(row), world.physics_steps(dt, "control_dt"))
        state, (torque, asked_torque, speed) = jax.lax.scan(step, state, keys)
        truth, gravity = (
            simulator.truth(state),
            geometry.gravity_direction(state.physics.qpos[:, 3:7]),
        )
        return state, {
            "down": has_fallen(gravity, truth["height"][:, 0], robot.height)
            | state.readings.diverged,
            "error": jnp.linalg.norm(truth["velocity"][:, :2] - command[:2], axis=1),
            "torque": torque.swapaxes(0, 1),
            "asked_torque": asked_torque.swapaxes(0, 1),
            "speed": speed.swapaxes(0, 1),
            "target": targets,
            "angle": simulator.joints(state.physics)[0],
        }

    qpos = np.tile(np.r_[0, 0, robot.reach, 1, 0, 0, 0, robot.home], (count, 1))
    start = jax.random.PRNGKey(0), qpos, np.zeros((count, 18)), qpos[:, 7:], drawn
    state, memories = jax.jit(simulator.start)(*start), [policy.start()] * count
    rows, seconds = [], []
    commands = stage.command * np.multiply(_COMMANDS, info.max_command)
    command = np.zeros(3)
    for row, wanted in enumerate(np.repeat(commands, round(_SECONDS_A_COMMAND / dt), axis=0)):
        command = stage.eased(command, wanted, info)
        sensors, outputs = jax.device_get(state.sensors), []
        for own, memory in enumerate(memories):
            inputs = {name: sensors[name][own] for name in INPUTS if name != "command"}
            began = time.thread_time()
            outputs.append(policy.step(memory, **inputs, command=command))
            seconds.append(time.thread_time() - began)
        memories = [output["next_state"] for output in outputs]
        targets = np.clip([output["joint_target"] for output in outputs], lowest, highest)
        state, seen = advance(state, targets, command, row)
        rows.append(jax.device_get(seen))
    return {name: np.array([row[name] for row in rows]) for name in rows[0]}, seconds
