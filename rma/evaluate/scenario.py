"""The episodes in which a report plots the student's estimates beside the truth."""

from dataclasses import replace
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from envs.robot import GO2_MASS, mass_ratio
from envs.tasks.environment import Signals
from envs.tasks.task import Task
from envs.tasks.walk.environment import WalkState
from envs.tasks.walk.task import WalkTask
from envs.world import Draw, Event
from rma.evaluate.closed_loop import ClosedLoop, Step
from rma.learn.controller import Controller, Estimates
from rma.learn.networks import Params

SECONDS = 12.0
SPEED = 0.7
EVENTS = {3.0: "friction drops", 6.0: "a load lands", 9.0: "a push sets in"}
_STANDS_UNTIL = 1.5
_ROBOTS = 16


class Recording(NamedTuple):
    """Arrays of shape (steps, robots, ...), but for the time."""

    time: np.ndarray
    sensors: Signals
    truth: Signals
    estimates: Estimates
    upright: np.ndarray


def suits(task: Task) -> bool:
    """The scripted walk is on a level floor, and so shows nothing of a task on stairs."""
    return isinstance(task, WalkTask) and not (task.spec.sight or task.world.is_course)


def record_scenario(
    task: WalkTask, engine: str, controller: Controller, params: Params
) -> Recording:
    """One scripted walk: the floor turns slippery, a load lands, and a push sets in.

    Robots differ only in their start and their sensor noise, which is the training world's.
    """
    slip_at, load_at, push_at = EVENTS
    size = mass_ratio(task.robot.mass, GO2_MASS)
    events = (
        Event(slip_at, "friction", 0.2),
        Event(load_at, "payload", 6 * size),
        Event(push_at, "push", (0, 15 * size)),
    )
    world = replace(task.world, factors={"friction": Draw((1, 1))}, events=events)
    loop = ClosedLoop(task.environment_in(world, engine, task.config, watched=()), controller)
    time = np.arange(round(SECONDS / task.config.control_dt)) * task.config.control_dt
    commands = np.outer(time >= _STANDS_UNTIL, [SPEED, 0, 0])

    @jax.jit
    def run(key: Array) -> Any:
        start_key, step_key = jax.random.split(key)
        state = loop.start(start_key, _ROBOTS)
        # All face the same way, so that the push is from the same side for each.
        state = state._replace(environment=facing_along_x(state.environment))
        keys = jax.random.split(step_key, len(time))
        return loop.run(params, state, keys, _row, jnp.asarray(commands))[1]

    return Recording(time, *jax.device_get(run(jax.random.PRNGKey(0))))


def record_episodes(loop: ClosedLoop, params: Params, count: int) -> Recording:
    """Ordinary episodes of any task. Time is counted in steps."""
    steps = loop.environment.episode_steps

    @jax.jit
    def run(key: Array) -> Any:
        keys = jax.random.split(key, steps + 1)
        return loop.run(params, loop.start(keys[0], count), keys[1:], _row)[1]

    return Recording(np.arange(steps), *jax.device_get(run(jax.random.PRNGKey(0))))


def facing_along_x(state: WalkState) -> WalkState:
    qpos = state.sim.physics.qpos.at[:, 3:7].set(jnp.array([1.0, 0, 0, 0]))
    return state._replace(sim=state.sim._replace(physics=state.sim.physics._replace(qpos=qpos)))


def _row(step: Step) -> tuple[Signals, Signals, Estimates, Array]:
    seen = step.before.observation
    return seen.sensors, seen.truth, step.control.estimates, ~step.after.failed
