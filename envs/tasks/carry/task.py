"""The task `carry`. The settings that suit it are in recipe.toml."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import tomlkit
from jax import Array

from envs.errors import InputError, unknown
from envs.factors.row import Factor
from envs.tasks.carry.arm import JOINTS, MJCF, NAME, Arm
from envs.tasks.carry.environment import CarryEnvironment
from envs.tasks.carry.factors import ROWS
from envs.tasks.carry.observations import carry_spec
from envs.tasks.carry.scenery import CarryScenery
from envs.tasks.carry.simulator import ArmSimulator
from envs.tasks.environment import Observation, Signals
from envs.tasks.factor_task import FactorTask
from envs.tasks.legless import refuse_quadruped_settings
from envs.tasks.quantities import Quantity
from envs.tasks.task import Setup
from envs.world import World
from envs.worlds import load_world, world_values

TRIAL_SECONDS = 6.0
"""For every evaluation, whatever a run was trained on."""
_OWN_WORLDS = {name: f"carry-{name}" for name in ("nominal", "train", "validation", "test")}
_OF_THE_BOX = ("payload", "friction", "com_forward", "com_left", "box_size", "push")
_OF_QUADRUPEDS = ("command", "fall", "ground", "actuator")


class CarryTask(FactorTask):
    privileged = (*_OF_THE_BOX, "motor_strength", "delay")
    readouts = ("payload", "friction", "box_size", "push")
    action_name = "joint_target"
    success_means = "end with the box held at its goal, neither dropped nor crushed"
    worlds_folder = Path(__file__).with_name("worlds")
    aliases = _OWN_WORLDS
    ranking_world = "carry-validation"

    def __init__(self, setup: Setup) -> None:
        usual_robot = replace(setup, robot=Setup.robot) if setup.robot == NAME else setup
        refuse_quadruped_settings(usual_robot, "carry", own=("control_dt", "episode_seconds"))
        self.config = setup.config
        self.arm = Arm.of((setup.folder / "robot.xml" if setup.folder else MJCF).read_text("utf-8"))
        self.world = self.load_world(setup.folder / "world.toml" if setup.folder else setup.world)
        self.spec = carry_spec(self.arm, self.config.control_dt)
        self.scenery = CarryScenery(self.arm)
        self.signal_sizes = {
            "joint_pos": len(JOINTS),
            "joint_vel": len(JOINTS),
            "opening": 1,
            "box_pos": 3,
            "command": 3,
            "applied_target": len(JOINTS) + 1,
        }

    @property
    def factors(self) -> dict[str, Factor]:
        return {row.name: row for row in ROWS}

    def known_quantities(self) -> dict[str, Quantity]:
        return {r.name: Quantity(r.name, r.size, r.centre, r.scale, r.log, r.unit) for r in ROWS}

    def load_world(self, name: str | Path) -> World:
        world = load_world(self.aliases.get(str(name), name), ROWS, self.worlds_folder)
        for factor in world.active:
            if factor not in self.factors:
                raise InputError(f"{name}: {unknown('factor of the carry', factor, self.factors)}")
        for key in _OF_QUADRUPEDS:
            if getattr(world, key) != getattr(World, key):
                raise InputError(f"{name}: {key} is only for quadrupeds")
        if any(event.joints for event in world.events):
            raise InputError(f"{name}: an event's joints are only for quadrupeds")
        return world

    def environment(self, engine: str, watched: Sequence[str] = ()) -> CarryEnvironment:
        return self._environment(self.world, engine, watched, trial=False)

    def evaluation_environment(
        self, world: World, engine: str, watched: Sequence[str] = ()
    ) -> CarryEnvironment:
        return self._environment(world, engine, watched, trial=True)

    def _environment(
        self, world: World, engine: str, watched: Sequence[str], trial: bool
    ) -> CarryEnvironment:
        simulator = ArmSimulator(self.arm, world, engine, self.config.control_dt)
        seconds = TRIAL_SECONDS if trial else self.config.episode_seconds
        return CarryEnvironment(simulator, seconds, (*self.privileged, *watched), trial=trial)

    def observe(self, signals: Signals, last_targets: Array) -> Observation:
        return Observation(sensors=signals, command=signals["command"], truth=signals)

    def ranges(self, world: World) -> dict[str, tuple[float, float]]:
        return {name: world.extent[name] for name in world.active}

    def contents(self) -> dict[str, Any]:
        return {"robot": self.arm.mjcf, "world": self.world}

    def files(self) -> dict[str, str]:
        return {"robot.xml": self.arm.mjcf, "world.toml": tomlkit.dumps(world_values(self.world))}

    def export_metadata(self) -> dict[str, Any]:
        return {
            "joint_names": (*JOINTS, "grip"),
            "kp": self.arm.kp,
            "kd": self.arm.kd,
            "control_dt": self.config.control_dt,
            "robot": self.arm.mjcf,
        }


class Carry:
    def set_up(self, setup: Setup) -> CarryTask:
        return CarryTask(setup)
