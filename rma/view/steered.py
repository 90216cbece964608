"""Robots whose command, floor, load and policy are set from outside, a step at a time."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import mujoco
import numpy as np
from jax import Array

from envs.factors import FACTORS
from envs.geometry import rotate
from envs.ground.surfaces import Surface
from envs.robot import Robot
from envs.tasks.environment import Signals
from envs.tasks.walk import course
from envs.world import Draw, World
from rma.evaluate.adaptation import steady
from rma.evaluate.closed_loop import ClosedLoop, LoopState
from rma.learn.controller import Control, Controller, ControllerState
from rma.learn.networks import Params
from rma.runs import loading
from rma.runs.run import Run

USUAL_FRICTION = FACTORS["friction"].nominal
_START = (0.5, 0.0)
"""Along x and y. On stairs, this is on the floor before the first flight."""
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
    covered: Any = False
    """Its camera, if it has one, returns nothing."""


class Scene(NamedTuple):
    loop: LoopState
    key: Array


class Glimpse(NamedTuple):
    qpos: np.ndarray
    fallen: np.ndarray
    truth: dict[str, np.ndarray]
    estimates: dict[str, np.ndarray]
    """The student's, whoever drives. Empty without one."""
    latent: np.ndarray
    """The student's z, or the teacher's without one."""
    depth: np.ndarray | None
    """(batch, rows, columns). What a camera gives the student."""


@dataclass(frozen=True)
class Switchboard:
    """Every policy watches every robot, so that any can take over at any step."""

    controllers: tuple[Controller, ...]

    def start(self, count: int) -> tuple[ControllerState, ...]:
        return tuple(controller.start(count) for controller in self.controllers)

    def step(
        self,
        params: tuple[tuple[Params, ...], Array],
        state: tuple[ControllerState, ...],
        sensors: Signals,
        command: Array,
        truth: Signals,
    ) -> tuple[Control, tuple[ControllerState, ...]]:
        """`params` are each policy's weights, and the (batch,) number of the one that drives."""
        weights, driver = params
        controls = []
        states = []
        for controller, own_weights, own_state in zip(
            self.controllers, weights, state, strict=True
        ):
            control, own_state = controller.step(own_weights, own_state, sensors, command, truth)
            controls.append(control)
            states.append(own_state)
        chosen = driver, jnp.arange(len(driver))
        action = jnp.stack([control.action for control in controls])[chosen]
        targets = jnp.stack([control.targets for control in controls])[chosen]
        # Only the student has read-outs.
        reader = max(controls, key=lambda control: len(control.estimates.readouts))
        control = reader._replace(action=action, targets=targets)
        return control, tuple(each._replace(previous_action=action) for each in states)


def switchboard(run: Run) -> tuple[list[str], Switchboard, tuple[Params, ...]]:
    """The names of the policies that this run has, all as one driver, and their weights."""
    names = [name for name in loading.policies(run) if name != "student" or run.has_student]
    controllers, weights = zip(*(loading.load_policy(run, name) for name in names), strict=True)
    return names, Switchboard(controllers), weights


class Steered:
    def __init__(self, run: Run, world: str | None = None) -> None:
        """Without a `world`, the run's factors are held steady, on its course or on the level."""
        task = run.quadruped
        self.policies, board, self._weights = switchboard(run)
        self.robot = task.robot
        self.dt = task.config.control_dt
        self._image_shape = task.image_shapes.get("depth")
        self.has_camera = self._image_shape is not None

        shown = _usual(task.world) if world is None else task.load_world(world)
        steered = {
            "friction": Draw((USUAL_FRICTION, USUAL_FRICTION)),
            "payload": Draw((0, 0)),
            "push": Draw((0, 0)),
        }
        events = tuple(event for event in shown.events if event.factor not in steered)
        shown = replace(shown, factors=shown.factors | steered, events=events)
        self._environment = task.environment_in(shown, "mujoco", task.config, run.watched)
        self.on_course = shown.is_course
        self.uneven = self._environment.simulator.ground.uneven
        self._loop = ClosedLoop(self._environment, board)
        self._start = jax.jit(self._started, static_argnums=1)
        self._step = jax.jit(self._stepped)

    def start(self, count: int, seed: int) -> Scene:
        """All start alike."""
        return self._start(jax.random.PRNGKey(seed), count)

    @loading.full_precision()
    def step(self, scene: Scene, controls: Controls) -> tuple[Scene, Glimpse]:
        scene, glimpse = self._step(self._weights, scene, controls)
        return scene, jax.device_get(glimpse)

    def surface(self, scene: Scene) -> Surface:
        """The ground of the first robot, which all others share."""
        simulator = self._environment.simulator
        values = simulator.factors(scene.loop.environment.sim)
        return simulator.ground.surface({name: value[:1] for name, value in values.items()})

    def _started(self, key: Array, count: int) -> Scene:
        one = self._loop.start(key, 1)
        walk = one.environment
        simulator = self._environment.simulator
        start = (-course.RUN_UP, 0.0) if self.on_course else _START
        standing = [*start, 1.03 * self.robot.reach, 1, 0, 0, 0]
        qpos = jnp.hstack([jnp.array([standing]), simulator.joints(walk.sim.physics)[0]])
        qpos = self._environment.set_down(qpos, simulator.factors(walk.sim))
        at_rest = jnp.zeros((1, qpos.shape[1] - 1))
        sim = simulator.start(key, qpos, at_rest, walk.sim.target_buffer.last_sent, walk.sim.drawn)
        one = one._replace(environment=walk._replace(sim=sim))
        return Scene(jax.tree.map(lambda x: jnp.repeat(x, count, axis=0), one), key)

    def _stepped(self, weights: tuple, scene: Scene, given: Controls) -> tuple[Scene, Glimpse]:
        walk = scene.loop.environment
        qpos, qvel = walk.sim.physics
        left = rotate(jnp.array([0.0, 1, 0]), qpos[:, 3:7])[:, :2]
        factors = {"friction": given.friction, "payload": given.payload, "push": given.push}
        sim = walk.sim._replace(
            drawn=walk.sim.drawn | factors,
            physics=walk.sim.physics._replace(qvel=qvel.at[:, :2].add(given.shove * left)),
        )
        depth = None
        if self._image_shape:
            depth = jnp.where(given.covered, 0, sim.sensors["depth"])
            sim = sim._replace(sensors={**sim.sensors, "depth": depth})
            depth = depth.reshape(-1, *self._image_shape)
        walk = walk._replace(sim=sim, observation=self._environment.observe(sim, given.command))

        key, step_key = jax.random.split(scene.key)
        state = scene.loop._replace(environment=walk)
        step = self._loop.step((weights, given.policy), state, step_key)
        physics = step.after.environment.sim.physics
        glimpse: Any = (
            self._environment.simulator.link_pose(physics),
            step.after.failed,
            walk.observation.truth,
            step.control.estimates.readouts,
            step.control.estimates.latent,
            depth,
        )
        return Scene(step.after, key), Glimpse(*glimpse)


def _usual(world: World) -> World:
    if not world.is_course:
        return steady(world)
    high = 0.8 * world.bounds["terrain"][1]
    level = steady(world.without(["blackout"]))
    return replace(level, factors=level.factors | {"terrain": Draw((high, high))})


def to_draw(robot: Robot, level_floor: bool) -> mujoco.MjSpec:
    spec = mujoco.MjSpec.from_string(robot.mjcf)
    if level_floor:
        spec.worldbody.add_geom(name="floor", type=mujoco.mjtGeom.mjGEOM_PLANE, size=[0, 0, 1])
    return spec


def load_box(robot: Robot, payload: float) -> tuple[np.ndarray, tuple[float, float, float]]:
    """The sides of a box of this mass, as dense as brick, and its centre on the trunk."""
    sides = np.array([2.0, 1.0, 0.5]) * np.cbrt(max(payload, 0) / 2000)
    return sides, (0, 0, _LOAD_HEIGHT * robot.height + sides[2] / 2)
