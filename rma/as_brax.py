"""Our walking task for other people's learners."""

from dataclasses import replace
from pathlib import Path

from envs.config import TaskConfig
from envs.errors import InputError
from envs.settings import override
from envs.tasks.task import Setup
from envs.tasks.walk.as_brax import WalkEnv
from envs.tasks.walk.task import WalkTask
from rma.runs.user_files import TASK, load_task


def brax_env(
    robot: str | Path = "go2", world: str | Path = "train", config: TaskConfig = TaskConfig()
) -> WalkEnv:
    """One robot at full difficulty, with no time limit: brax's wrappers add that and the batch."""
    config = override(config, {}, "task")
    config = replace(config, name=TASK.locate(config.name))
    task = load_task(Setup(config, str(robot), str(world)))
    if not isinstance(task, WalkTask):
        raise InputError(f"{config.name} is no quadruped's task; use its own Env")
    return WalkEnv(task, config.control_dt)
