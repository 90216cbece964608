"""Send windows' logged targets to simulated robots, and see how far their joints stray."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import jax
import mujoco
import numpy as np
from jax import Array

from envs.actuator import ActuatorNetwork
from envs.errors import InputError
from envs.factors import FACTORS
from envs.robot import Robot
from envs.simulator import Simulator
from envs.world import Draw, Noise, World
from rma.calibrate.windows import IN_AIR, STEP, WALKING, Windows, between

_BATCH = 48
_SET = (
    "kp",
    "kd",
    "armature",
    "damping",
    "joint_friction",
    "motor_strength",
    "payload",
    "friction",
)

ByPart = tuple[float, float, float]


@dataclass(frozen=True)
class Parameters:
    """Of a real robot, in SI units and continuous time. Triples are of hip, thigh and calf."""

    armature: ByPart
    damping: ByPart
    friction: ByPart
    motor_strength: float = 1.0
    delay: float = 0.0
    added_mass: float = 0.0


def nominal(robot: Robot) -> Parameters:
    model = mujoco.MjModel.from_xml_string(robot.mjcf)
    joints = np.array([model.dof_armature, model.dof_damping, model.dof_frictionloss])[:, 6:]
    if not joints[:2].all():
        raise InputError("a world scales armature and damping, so the robot's must be above 0")
    armature, damping, friction = map(tuple, joints.reshape(3, 4, 3).mean(axis=1).tolist())
    return Parameters(armature, damping, friction)


def as_factors(found: Parameters, own: Parameters) -> dict[str, np.ndarray]:
    """The values that make a robot of parameters `own` into one of those `found`."""
    return {
        "armature": np.divide(found.armature, own.armature),
        "damping": np.divide(found.damping, own.damping),
        "joint_friction": np.subtract(found.friction, own.friction),
        "motor_strength": np.array([found.motor_strength]),
        "delay": np.array([found.delay]),
        "payload": np.array([found.added_mass]),
    }


class Playback:
    """Compiled once, for any windows and parameters."""

    def __init__(self, robot: Robot, in_air: bool, network: ActuatorNetwork | None = None) -> None:
        self._own = nominal(robot)
        self._steps = (IN_AIR if in_air else WALKING).steps
        self.in_air = in_air
        self._gains = np.array([[network.kp if network else robot.kp], [1.0]])
        factors = {name: Draw((FACTORS[name].nominal,) * 2) for name in _SET}
        world = World(factors, Noise(0, 0, 0, 0, 0), STEP, actuator=network)
        driven = replace(robot, kp=float(self._gains[0, 0]), kd=1.0)
        simulator = Simulator(driven, world, "mujoco", STEP, hung=in_air)
        key = jax.random.key(0)

        def step(state: Any, targets: Array) -> tuple[Any, Array]:
            state = simulator.step(key, state, targets)._replace(sensors={})
            return state, simulator.joints(state.physics)[0]

        def run(qpos: Array, qvel: Array, targets: Array, drawn: Any) -> Array:
            state = simulator.start(key, qpos, qvel, targets[:, 0], drawn)._replace(sensors={})
            return jax.lax.scan(step, state, targets.swapaxes(0, 1))[1].swapaxes(0, 1)

        self._run = jax.jit(run)

    def errors(self, windows: Windows, trials: Sequence[Parameters]) -> np.ndarray:
        """(trials, windows, rows, 12): simulated angles less logged ones."""
        inputs = jax.tree.map(
            lambda *rows: np.concatenate(rows, dtype=np.float32),
            *(self._inputs(windows, trial) for trial in trials),
        )
        count = len(inputs[0])
        parts = []
        for first in range(0, count, _BATCH):
            rows = np.arange(first, first + _BATCH) % count
            parts.append(self._run(*jax.tree.map(lambda x, rows=rows: x[rows], inputs)))
        courses = np.concatenate([inputs[0][:, None, 7:], np.concatenate(parts)[:count]], axis=1)
        courses = courses.reshape(len(trials), len(windows.qpos), -1, 12)
        return np.array([between(own, windows.moments) for own in courses]) - windows.angles

    def _inputs(self, windows: Windows, trial: Parameters) -> tuple[Any, ...]:
        count = len(windows.qpos)
        kd = trial.motor_strength * windows.gains[:, 1]
        drawn = {
            name: np.tile(np.resize(value, FACTORS[name].size), (count, 1))
            for name, value in as_factors(trial, self._own).items()
            if name != "delay"
        }
        # An implicit step adds half of step * damping to a joint's inertia. A real joint has none.
        surplus = STEP / 2 * (kd + np.tile(trial.damping, 4)) / np.tile(self._own.armature, 4)
        # Below 0 it must stay small; but with no slope there, a fit would never come back.
        drawn["armature"] = np.maximum(left := drawn["armature"] - surplus, 0.1 * left)
        drawn["kp"], drawn["kd"] = (windows.gains / self._gains).swapaxes(0, 1)
        drawn["payload"] = drawn["payload"] + windows.load
        drawn["friction"] = np.nan_to_num(windows.friction, nan=FACTORS["friction"].nominal)
        return windows.qpos, windows.qvel, windows.targets(trial.delay, self._steps), drawn
