"""One scripted walk: the floor turns slippery, a load lands, and a push sets in."""

from dataclasses import replace
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from envs.config import TaskConfig
from envs.recipes import make_task
from envs.robot import GO2_MASS, Robot, mass_ratio
from envs.tasks.environment import Signals
from envs.world import Draw, Event, World
from rma.learn.controller import Controller, Estimates
from rma.learn.networks import Params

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
    (slip_at, load_at, push_at), size = EVENTS, mass_ratio(robot.mass, GO2_MASS)
    events = (
        Event(slip_at, "friction", 0.2),
        Event(load_at, "payload", 6 * size),
        Event(push_at, "push", (0, 15 * size)),
    )
    scripted = replace(world, factors={"friction": Draw((1, 1))}, events=events)
    task = make_task(robot, scripted, engine, config)

    def step(carry: Any, moment: tuple[Any, Array]) -> tuple[Any, Any]:
        (state, memory), (time, key) = carry, moment
        command = jnp.where(time < 1.5, 0.0, jnp.tile(jnp.array([SPEED, 0, 0]), (_ROBOTS, 1)))
        seen = state.observation._replace(command=command)
        control, memory = controller.step(params, memory, seen.sensors, command, seen.truth)
        state, outcome = task.step(key, state._replace(observation=seen), control.targets)
        down = outcome.terminated | outcome.diverged
        return (state, memory), (seen.sensors, seen.truth, control.estimates, down)

    @jax.jit
    def run(key: Array) -> Any:
        start_key, step_key = jax.random.split(key)
        state = task.reset(start_key, _ROBOTS)
        # All face along x, so that the push is from the same side for each.
        facing = state.sim.physics.qpos.at[:, 3:7].set(jnp.array([1.0, 0, 0, 0]))
        state = state._replace(
            sim=state.sim._replace(physics=state.sim.physics._replace(qpos=facing))
        )
        carry = state, controller.start(_ROBOTS)
        return jax.lax.scan(step, carry, (time, jax.random.split(step_key, len(time))))[1]

    time = np.arange(round(SECONDS / config.control_dt)) * config.control_dt
    sensors, truth, estimates, down = jax.device_get(run(jax.random.PRNGKey(0)))
    return Recording(time, sensors, truth, estimates, upright=np.cumsum(down, axis=0) == 0)
