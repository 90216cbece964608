"""The task `walk`: a quadruped follows velocity commands."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import tomlkit
from jax import Array

from envs.config import CORE_FACTORS, TaskConfig
from envs.errors import InputError, unknown
from envs.factors import FACTORS
from envs.factors.row import Factor
from envs.ground.scan import SCAN_SCALE, SCAN_SIZE
from envs.robot import GO2_MASS, Robot, mass_ratio
from envs.robots import load_robot_with_notes, load_stored_robot
from envs.tasks.environment import Observation, OtherBehaviour, Signals
from envs.tasks.factor_task import FactorTask
from envs.tasks.quantities import Quantity
from envs.tasks.task import Setup
from envs.tasks.walk import course, other_gaits
from envs.tasks.walk.environment import FIRST_COMMAND, WalkEnvironment
from envs.tasks.walk.gait import Gait
from envs.tasks.walk.observations import walk_spec
from envs.tasks.walk.reporting import evaluation_metrics, file_metadata
from envs.tasks.walk.rewards import BONUSES, COSTS, Reward
from envs.world import World
from envs.worlds import load_world, world_values

EPISODE_SECONDS = 10.0
MAX_COMMAND = (1.2, 0.5, 1.2)
"""These two hold for every evaluation, whatever a run was trained on."""
_AFTER_AN_EVENT = 1.0
"""Seconds for which a training episode goes on, at least."""
_MOTION = ("velocity", "height", "highest_ground", "height_scan", "foot_height", "foot_force")
"""The entries of the truth that are no factors."""


@dataclass(frozen=True, kw_only=True)
class Walk:
    """The walk, with whatever a user's file adds to it."""

    bonuses: Sequence[Reward] = ()
    """Added to the built-in bonuses."""
    costs: Sequence[Reward] = ()
    """Added to the built-in costs, which shrink the sum of the bonuses."""
    factors: Sequence[Factor] = ()
    """The teacher is told those that its world draws, and the student reads them out."""
    gait: Gait = Gait()

    def __post_init__(self) -> None:
        if not all(isinstance(term, Reward) for term in (*self.bonuses, *self.costs)):
            raise TypeError("each bonus and cost is an rma.Reward(function, weight)")
        built_in = ["total", *(term.__name__ for term in (*BONUSES, *COSTS))]
        _require_new("reward term", [term.name for term in (*self.bonuses, *self.costs)], built_in)
        taken = [*FACTORS, *_MOTION, "gyro", FIRST_COMMAND]
        _require_new("factor", [factor.name for factor in self.factors], taken)

    def set_up(self, setup: Setup) -> "WalkTask":
        return WalkTask(self, setup)


class WalkTask(FactorTask):
    required_readouts = ("friction", "payload", "push", "velocity")
    action_name = "joint_target"
    environment_type = WalkEnvironment
    privileged_lag = 20
    privileged_noise = 0.45
    missing_from_logs: str | None = None
    success_means = "have no fall, and on a course of stairs end past its last step"
    # Style and effort do not count.
    ranked_by = ("reward/velocity", "reward/velocity_far", "reward/yaw_rate")

    def __init__(self, walk: Walk, setup: Setup) -> None:
        self.config = setup.config
        self._walk = _with_weights(walk, setup.config.weights)
        if setup.folder:
            self.robot = load_stored_robot(setup.folder / "robot.xml")
        elif isinstance(setup.robot, Robot):
            self.robot = setup.robot
        else:
            self.robot, self.notes = load_robot_with_notes(setup.robot, setup.overrides)
        world = self.load_world(setup.folder / "world.toml" if setup.folder else setup.world)
        self.world = self.fitted(world)
        if not setup.folder:
            longest = max(self.config.episode_seconds, EPISODE_SECONDS)
            world.require_events_before(longest, "an episode, with this task.episode_seconds,")
        self.spec = walk_spec(self.robot, self.config, walk.gait, self.world.table)

        active = self.world.active
        own = [factor.name for factor in walk.factors if factor.name in active]
        terrain = ["terrain"] if "terrain" in active else []
        self.privileged = (*CORE_FACTORS, *terrain, *own)
        self.readouts = (*CORE_FACTORS, "velocity", *own)
        joints = len(self.robot.joints)
        self.signal_sizes = {
            "joint_pos": joints,
            "joint_vel": joints,
            "gyro": 3,
            "quat": 4,
            "command": 3,
            "applied_target": joints,
        }

    def known_quantities(self) -> dict[str, Quantity]:
        """With the normalisation that suits this robot's mass."""
        known = {}
        for name, factor in self.world.table.items():
            ratio = mass_ratio(self.robot.mass, GO2_MASS) ** factor.mass_power
            centre = ratio * factor.centre
            scale = ratio * factor.scale
            known[name] = Quantity(name, factor.size, centre, scale, factor.log, factor.unit)
        if self.world.ground.kind in ("fractal", "map"):  # Their `terrain` can be of any size.
            half = self.world.extent["terrain"][1] / 2 or 1.0
            known["terrain"] = replace(known["terrain"], centre=half, scale=half)
        known["velocity"] = Quantity("velocity", size=3, scale=0.4, unit="m/s")
        known["highest_ground"] = Quantity("highest_ground", scale=0.03, unit="m")
        known["height_scan"] = Quantity("height_scan", SCAN_SIZE, scale=SCAN_SCALE, unit="m")
        return known

    def load_world(self, name: str | Path) -> World:
        return load_world(self.aliases.get(str(name), name), self._walk.factors)

    @property
    def factors(self) -> dict[str, Factor]:
        sees = self.spec.sight is not None
        return {name: row for name, row in self.world.table.items() if sees or not row.of_camera}

    def fitted(self, world: World) -> World:
        return world.for_mass(self.robot.mass)

    def environment(self, engine: str, watched: Sequence[str] = ()) -> WalkEnvironment:
        """Its episodes are lengthened, where the world has an event that they would not reach."""
        ends = [event.at + event.over + _AFTER_AN_EVENT for event in self.world.events if event.at]
        seconds = max(self.config.episode_seconds, min(max(ends, default=0), EPISODE_SECONDS))
        config = replace(self.config, episode_seconds=seconds)
        return self.environment_in(self.world, engine, config, watched)

    def evaluation_environment(
        self, world: World, engine: str, watched: Sequence[str] = ()
    ) -> WalkEnvironment:
        config = replace(
            self.config,
            episode_seconds=EPISODE_SECONDS,
            max_command=MAX_COMMAND,
            standing_share=0.1,
            command_redraw=self.config.control_dt / 4,
        )
        world = self._in_step(world)
        if world.is_course:
            world = replace(world, command=world.command or course.COMMAND)
            config = replace(config, episode_seconds=course.trial_seconds(world))
        options = {"measure": evaluation_metrics, "trial": True}
        return self.environment_in(world, engine, config, watched, **options)

    def other_behaviour(self, engine: str, watched: Sequence[str] = ()) -> OtherBehaviour | None:
        fastest = tuple(np.multiply(self.config.max_command, other_gaits.COMMAND_RATIO).tolist())
        config = replace(self.config, episode_seconds=other_gaits.SECONDS, max_command=fastest)
        world = self._in_step(self.load_world("gaits"))
        return other_gaits.OtherGaits(self.environment_in(world, engine, config, watched))

    def _in_step(self, world: World) -> World:
        """With a physics step that divides the control period, as the run's own does."""
        try:
            world.physics_steps(self.config.control_dt, "control_dt")
        except InputError:
            return replace(world, physics_dt=min(world.physics_dt, self.world.physics_dt))
        return world

    def environment_in(
        self, world: World, engine: str, config: TaskConfig, watched: Sequence[str], **options: Any
    ) -> WalkEnvironment:
        """In any world, in which the task's own factors are nominal unless it names them."""
        walk = self._walk
        world = replace(world, task_factors=tuple(walk.factors))
        options |= {"gait": walk.gait, "bonuses": walk.bonuses, "costs": walk.costs}
        return self.environment_type(self.robot, world, engine, config, watched, **options)

    def observe(self, signals: Signals, last_targets: Array) -> Observation:
        return Observation(sensors=signals, command=signals["command"], truth=signals)

    def ranges(self, world: World) -> dict[str, tuple[float, float]]:
        extent = self.fitted(world).extent
        return {name: extent[name] for name in (*CORE_FACTORS, *world.active)}

    def contents(self) -> dict[str, Any]:
        return {"robot": self.robot.mjcf, "world": self.world}

    def files(self) -> dict[str, str]:
        return {"robot.xml": self.robot.mjcf, "world.toml": tomlkit.dumps(world_values(self.world))}

    def export_metadata(self) -> dict[str, Any]:
        return file_metadata(self.robot, self.config)


def _with_weights(walk: Walk, weights: dict[str, float]) -> Walk:
    names = [term.name for term in (*walk.bonuses, *walk.costs)]
    for name in weights:
        if name not in names:
            choices = names or ["none, as this task adds no terms; task.rewards has the built-in"]
            raise InputError(f"task.weights: {unknown('reward term', name, choices)}")

    def reweighted(terms: Sequence[Reward]) -> list[Reward]:
        return [replace(term, weight=weights.get(term.name, term.weight)) for term in terms]

    return replace(walk, bonuses=reweighted(walk.bonuses), costs=reweighted(walk.costs))


def _require_new(kind: str, names: Sequence[str], built_in: Sequence[str]) -> None:
    for index, name in enumerate(names):
        if name in (*built_in, *names[:index]):
            raise ValueError(f"there is already a {kind} named {name}; choose another name")
