"""For the tasks that are no quadruped's."""

from collections.abc import Sequence

from envs.config import TaskConfig
from envs.errors import InputError
from envs.settings import to_dict
from envs.tasks.task import Setup


def refuse_quadruped_settings(setup: Setup, task: str, own: Sequence[str] = ()) -> None:
    """They would do nothing, and the run would record them as if they had."""
    usual = to_dict(TaskConfig(name=setup.config.name))
    changed = [key for key, value in to_dict(setup.config).items() if value != usual[key]]
    given = [f"task.{key}" for key in changed if key not in own]
    given += [key for key in ("robot", "overrides") if getattr(setup, key) != getattr(Setup, key)]
    if given:
        raise InputError(f"{given[0]} is only for quadrupeds, and this task is {task}")
