"""The task `stairs`. The settings that suit it are in recipe.toml."""

import copy
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Literal, Self

from jax import Array

from envs.camera.filming import without_camera_faults
from envs.camera.model import Camera
from envs.config import CORE_FACTORS, TaskConfig
from envs.tasks.environment import Observation, Signals
from envs.tasks.stairs.environment import StairsEnvironment, collision, square_up, step_over
from envs.tasks.stairs.height_map import HeightMap
from envs.tasks.task import Setup
from envs.tasks.walk.environment import WalkEnvironment
from envs.tasks.walk.rewards import Reward
from envs.tasks.walk.task import Walk, WalkTask
from envs.world import World

_OWN_WORLDS = {"train": "stairs", "validation": "stairs-validation", "test": "stairs-test"}
_WALK = Walk(
    bonuses=[Reward(step_over, 2.5), Reward(square_up, 2.0)], costs=[Reward(collision, 0.3)]
)


class StairsTask(WalkTask):
    environment_type = StairsEnvironment
    missing_from_logs = "depth images"
    aliases = _OWN_WORLDS
    sweep_world = ranking_world = "stairs-validation"
    privileged_lag = 12
    privileged_noise = 0.3

    def __init__(self, setup: Setup) -> None:
        super().__init__(_WALK, setup)
        self.camera = Camera.on(self.robot)
        self._camera_state = "faulty"
        sight = HeightMap(self.camera, self.robot.height, self.config.control_dt)
        self.spec = replace(self.spec, sight=sight)
        self.privileged = (*CORE_FACTORS, sight.shows)
        self.signal_sizes["depth"] = self.camera.pixels
        self.image_shapes = {"depth": (self.camera.rows, self.camera.columns)}

    def with_camera(self, state: Literal["clean", "off"]) -> Self:
        task = copy.copy(self)
        task._camera_state = state
        return task

    def environment_in(
        self, world: World, engine: str, config: TaskConfig, watched: Sequence[str], **options: Any
    ) -> WalkEnvironment:
        """The truth always has the scan, so that the critic of a blind teacher sees it too."""
        if self._camera_state != "faulty":
            world = without_camera_faults(world)
        camera = None if self._camera_state == "off" else self.camera
        watched = (*watched, "height_scan")
        return super().environment_in(world, engine, config, watched, camera=camera, **options)

    def other_behaviour(self, engine: str, watched: Sequence[str] = ()) -> None:
        return None

    def observe(self, signals: Signals, last_targets: Array) -> Observation:
        """The depth may come as rows and columns."""
        images = {name: x.reshape(len(x), -1) for name, x in signals.items() if name == "depth"}
        return super().observe({**signals, **images}, last_targets)

    def export_metadata(self) -> dict[str, Any]:
        names = ("position", "pitch", "fov_x", "fov_y", "period")
        return super().export_metadata() | {"camera": {n: getattr(self.camera, n) for n in names}}


class Stairs:
    def set_up(self, setup: Setup) -> StairsTask:
        return StairsTask(setup)
