"""The settings that suit each built-in task. The configs' own defaults are those of the walk."""

from importlib import resources
from pathlib import Path
from typing import Any

from envs.settings import override, read_toml
from rma.config import Preset

_TASKS = Path(str(resources.files("envs.tasks")))


def recipe(task: str) -> Preset:
    """What `--task` starts from, for the teacher and for the student."""
    return override(Preset(), recipe_values(task) or {"teacher": {"task": task}}, "recipe")


def recipe_values(task: str) -> dict[str, Any]:
    """Those that differ from the defaults. A task's folder may hold them, as recipe.toml."""
    files = {file.parent.name: file for file in _TASKS.glob("*/recipe.toml")}
    return read_toml(files[task]) if task in files else {}
