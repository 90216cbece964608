"""Robots whose command, floor, load and policy are set from outside, a step at a time."""

from dataclasses import replace
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import mujoco
import numpy as np
from jax import Array

from envs.factors import FACTORS
from envs.geometry import rotate
from envs.recipes import make_task
from envs.robot import Robot
from envs.tasks.walk.environment import TaskState
from envs.world import Draw
from rma.evaluate.adaptation import steady
from rma.learn.controller import ControllerState
from rma.learn.rollout import select
from rma.runs import loading
from rma.runs.run import Run

USUAL_FRICTION = FACTORS["friction"].nominal
_LOAD_HEIGHT = 0.3
"""Where a load is drawn above the trunk's origin, as a share of the standing height."""


class Controls(NamedTuple):
    """A row for each robot."""

    policy: np.ndarray
    """Its place in `Steered.policies`."""
    command: Any
    friction: Any
    payload: Any
    push: Any
    """Along the world's x and y, in N."""
    shove: Any
    """A change of speed to the robot's left, in m/s."""


class Scene(NamedTuple):
    task: TaskState
    memories: tuple[ControllerState, ...]
    fallen: Array
    key: Array


class Sight(NamedTuple):
    qpos: np.ndarray
    fallen: np.ndarray
    truth: dict[str, np.ndarray]
    estimates: dict[str, np.ndarray]
    """The student's, whoever drives. Empty without one."""


class Steered:
    """Every policy watches every robot, so that any can take over at any step."""

    def __init__(self, run: Run, highest_friction: float) -> None:
        self.policies = [n for n in loading.policies(run) if n != "student" or run.has_student]
        self.robot, self.dt = run.robot, run.config.task.control_dt
        loaded = [loading.load_policy(run, name) for name in self.policies]
        self._controllers, self._weights = zip(*loaded, strict=True)
        world = steady(run.world)
        # Only the ends matter here: the highest friction decides the cone.
        free = {"friction": Draw((USUAL_FRICTION, max(highest_friction, USUAL_FRICTION)))}
        world = replace(
            world, factors=world.factors | free | dict.fromkeys(("payload", "push"), Draw((0, 0)))
        )
        self._task = make_task(run.robot, world, "mujoco", run.config.task, run.watched)
        self._start, self._step = jax.jit(self._started, static_argnums=1), jax.jit(self._stepped)

    def start(self, count: int, seed: int) -> Scene:
        """All start alike."""
        return self._start(jax.random.PRNGKey(seed), count)

    @loading.full_precision()
    def step(self, scene: Scene, controls: Controls) -> tuple[Scene, Sight]:
        scene, sight = self._step(self._weights, scene, controls)
        return scene, jax.device_get(sight)

    def _started(self, key: Array, count: int) -> Scene:
        task = jax.tree.map(lambda x: jnp.repeat(x, count, axis=0), self._task.reset(key, 1))
        qpos = task.sim.physics.qpos.at[:, 3:7].set(jnp.array([1.0, 0, 0, 0]))
        sim = task.sim._replace(physics=task.sim.physics._replace(qpos=qpos))
        memories = tuple(controller.start(count) for controller in self._controllers)
        return Scene(task._replace(sim=sim), memories, jnp.zeros(count, bool), key)

    def _stepped(self, weights: tuple, scene: Scene, given: Controls) -> tuple[Scene, Sight]:
        (sim, seen), simulator = scene.task, self._task.simulator
        qpos, qvel = sim.physics
        left = rotate(jnp.array([0.0, 1, 0]), qpos[:, 3:7])[:, :2]
        sim = sim._replace(
            drawn=sim.drawn | {n: getattr(given, n) for n in ("friction", "payload", "push")},
            physics=sim.physics._replace(qvel=qvel.at[:, :2].add(given.shove * left)),
        )
        seen = seen._replace(command=given.command, truth=simulator.truth(sim))
        each = zip(self._controllers, weights, scene.memories, strict=True)
        controls, memories = zip(*(c.step(w, m, *seen) for c, w, m in each), strict=True)
        rows = given.policy, jnp.arange(len(qpos))
        action = jnp.stack([control.action for control in controls])[rows]
        targets = jnp.stack([control.targets for control in controls])[rows]
        key, step_key = jax.random.split(scene.key)
        after, outcome = self._task.step(step_key, TaskState(sim, seen), targets)
        # Only its feet collide, so a fallen robot is held where it fell.
        task = select(scene.fallen, scene.task, after)
        fallen = scene.fallen | outcome.terminated | outcome.diverged
        pose = jnp.hstack([task.sim.physics.qpos[:, :7], simulator.joints(task.sim.physics)[0]])
        estimates = {n: v for control in controls for n, v in control.estimates.readouts.items()}
        memories = tuple(memory._replace(previous_action=action) for memory in memories)
        sight: Any = pose, fallen, seen.truth, estimates
        return Scene(task, memories, fallen, key), Sight(*sight)


def on_a_floor(robot: Robot) -> mujoco.MjSpec:
    """To draw, and never to step."""
    spec = mujoco.MjSpec.from_string(robot.mjcf)
    spec.worldbody.add_geom(name="floor", type=mujoco.mjtGeom.mjGEOM_PLANE, size=[0, 0, 1])
    return spec


def load_box(robot: Robot, payload: float) -> tuple[np.ndarray, tuple[float, float, float]]:
    """The sides of a box of this mass, as dense as brick, and its centre on the trunk."""
    sides = np.array([2.0, 1.0, 0.5]) * np.cbrt(max(payload, 0) / 2000)
    return sides, (0, 0, _LOAD_HEIGHT * robot.height + sides[2] / 2)
