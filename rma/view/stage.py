"""Episodes of a task with a fixed scene, a step at a time, under any of a run's policies."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import mujoco
import numpy as np
from jax import Array

from envs.errors import InputError
from envs.tasks.walk.task import WalkTask
from rma.evaluate.closed_loop import ClosedLoop, LoopState
from rma.evaluate.evaluation import evaluation_environment
from rma.runs import loading
from rma.runs.run import Run
from rma.view.steered import Scene, switchboard


class Moment(NamedTuple):
    """Each array has a row for each robot."""

    pose: dict[str, np.ndarray]
    failed: np.ndarray
    at_goal: np.ndarray
    truth: dict[str, np.ndarray]
    estimates: dict[str, np.ndarray]
    """The student's, whoever drives. Empty without one."""
    latent: np.ndarray


def require_showable(run: Run) -> None:
    if not (run.task.scenery or isinstance(run.task, WalkTask)):
        task = run.task_name
        raise InputError(f"this is only for quadrupeds and built-in tasks, and the task is {task}")


class Stage:
    def __init__(self, run: Run, world: str | None) -> None:
        """By default in the world that the run was trained in."""
        assert run.task.scenery
        self.scenery = run.task.scenery
        self.world = run.task.world if world is None else run.task.load_world(world)
        self.dt = run.config.task.control_dt
        self.policies, board, self._weights = switchboard(run)
        self._environment = evaluation_environment(run, self.world, "mujoco", self.scenery.shown)
        self.episode_steps = self._environment.episode_steps
        self._loop = ClosedLoop(self._environment, board)
        self._start = jax.jit(self._started, static_argnums=1)
        self._step = jax.jit(self._stepped)

    def start(self, count: int, seed: int, held: dict[str, float]) -> Scene:
        """All start alike, with these factors in place of those that are drawn."""
        values = {name: np.full((1, 1), value, np.float32) for name, value in held.items()}
        return self._start(jax.random.PRNGKey(seed), count, values)

    @loading.full_precision()
    def step(self, scene: Scene, drivers: np.ndarray) -> tuple[Scene, Moment]:
        """`drivers` holds each robot's place in `policies`."""
        scene, moment = self._step(self._weights, scene, drivers)
        return scene, jax.device_get(moment)

    def put(self, moment: Moment, row: int, model: mujoco.MjModel, data: mujoco.MjData) -> None:
        """Into a model of the scenery, for drawing."""
        data.qpos = moment.pose["qpos"][row]
        data.mocap_pos = moment.pose["mocap_pos"][row]
        model.geom(self.scenery.sized).size = moment.pose["size"][row]

    def outcome(self, moment: Moment, row: int) -> str:
        """Empty while the episode is under way."""
        if moment.failed[row]:
            return self.scenery.failures[moment.pose["failure"][row]]
        return "at its goal" if moment.at_goal[row] else ""

    def label(self, name: str) -> str:
        return f"{name}, {self.world.table[name].unit}".removesuffix(", ")

    def _started(self, key: Array, count: int, held: dict[str, Array]) -> Scene:
        draw_key, start_key = jax.random.split(key)
        environment = self._environment.reset(
            start_key, 1, 1.0, self.world.draw(draw_key, 1) | held
        )
        one = LoopState(environment, self._loop.controller.start(1), jnp.zeros(1, bool))
        return Scene(jax.tree.map(lambda x: jnp.repeat(x, count, axis=0), one), key)

    def _stepped(self, weights: tuple, scene: Scene, drivers: Array) -> tuple[Scene, Moment]:
        key, step_key = jax.random.split(scene.key)
        step = self._loop.step((weights, drivers), scene.loop, step_key)
        moment: Any = (
            self.scenery.pose(step.after.environment),
            step.after.failed,
            self._environment.is_at_goal(step.after.environment),
            step.before.observation.truth,
            step.control.estimates.readouts,
            step.control.estimates.latent,
        )
        return Scene(step.after, key), Moment(*moment)
