"""The task and the embodiment that a config asks for: ours, or the paper's."""

from collections.abc import Sequence

from envs.config import TaskConfig
from envs.robot import Robot
from envs.tasks.paper import PublishedQuadruped, PublishedTask
from envs.tasks.walk.environment import WalkTask
from envs.tasks.walk.observations import Quadruped
from envs.world import World


def make_task(
    robot: Robot, world: World, engine: str, config: TaskConfig, watched: Sequence[str] = ()
) -> WalkTask:
    return (PublishedTask if config.published else WalkTask)(robot, world, engine, config, watched)


def make_body(robot: Robot, config: TaskConfig) -> Quadruped:
    return (PublishedQuadruped if config.published else Quadruped)(robot.home, config)
