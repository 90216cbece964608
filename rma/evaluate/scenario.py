"""One scripted walk: the floor turns slippery, a load lands, and a push sets in."""

from dataclasses import replace
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from envs.config import TaskConfig
from envs.robot import Robot
from envs.task import WalkTask
from envs.world import Draw, World
from rma.learn.controller import Controller, Estimates
from rma.learn.protocol import Params, Signals

SECONDS = 12.0
SPEED = 0.7
EVENTS = {3.0: "friction drops", 6.0: "a load lands", 9.0: "a push sets in"}
_ROBOTS = 16


class Recording(NamedTuple):
    """Arrays over (time, robot, ...)."""

    time: np.ndarray
    sensors: Signals
    truth: Signals
    estimates: Estimates
    upright: np.ndarray


def record_scenario(
    robot: Robot,
    world: World,
    engine: str,
    config: TaskConfig,
    controller: Controller,
    params: Params,
) -> Recording:
    """Robots differ only in their start and their sensor noise, which is that of `world`."""
    ranges = {"friction": Draw((0.2, 1.0)), "payload": Draw((0, 6)), "push": Draw((0, 15))}
    task = WalkTask(robot, replace(world, factors=ranges), engine, config)
    slip_at, load_at, push_at = EVENTS

    def step(carry: Any, moment: tuple[Any, Array]) -> tuple[Any, Any]:
        (state, memory), (time, keys) = carry, moment
        script = {
            "friction": jnp.where(time < slip_at, 1.0, jnp.array([0.2])),
            "payload": jnp.where(time < load_at, 0.0, jnp.array([6.0])),
            "push": jnp.where(time < push_at, 0.0, jnp.array([0.0, 15.0])),
            "command": jnp.where(time < 1.5, 0.0, jnp.array([SPEED, 0, 0])),
        }
        script = {name: jnp.tile(value, (_ROBOTS, 1)) for name, value in script.items()}
        command = script.pop("command")
        sim = state.sim._replace(drawn=state.sim.drawn | script)
        seen = task.observe(keys[0], sim, command)
        control, memory = controller.step(params, memory, seen.sensors, command, seen.truth)
        state = state._replace(sim=sim, observation=seen)
        state, outcome = task.step(keys[1], state, control.targets)
        down = outcome.terminated | outcome.diverged
        return (state, memory), (seen.sensors, seen.truth, control.estimates, down)

    @jax.jit
    def run(key: Array) -> Any:
        start_key, step_key = jax.random.split(key)
        carry = task.reset(start_key, _ROBOTS), controller.start(_ROBOTS)
        return jax.lax.scan(step, carry, (time, jax.random.split(step_key, (len(time), 2))))[1]

    time = np.arange(round(SECONDS / config.control_dt)) * config.control_dt
    sensors, truth, estimates, down = jax.device_get(run(jax.random.PRNGKey(0)))
    return Recording(time, sensors, truth, estimates, upright=np.cumsum(down, axis=0) == 0)
