"""Tasks and methods: ours by name, or a user's Python file that sets TASK or METHOD.

A run keeps the text of such a file, but never runs that copy, as the run may be a stranger's.
What is run is the user's own file, and only while its code is that of the copy.
"""

import contextlib
import os
import runpy
import traceback
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from envs.config import TaskConfig
from envs.errors import InputError, StorageError, unknown
from envs.tasks.brax import Brax
from envs.tasks.carry.task import Carry
from envs.tasks.paper.task import Paper
from envs.tasks.stairs.task import Stairs
from envs.tasks.task import Setup, Task, TaskDefinition
from envs.tasks.walk.task import Walk
from rma.files import code_digest
from rma.learn.methods import METHODS, Method


@dataclass(frozen=True, eq=False)
class Kind:
    """Of thing that a user can write: its name, and those of it that we ship."""

    noun: str
    built_in: Mapping[str, Any]

    @property
    def copy_name(self) -> str:
        return f"{self.noun}.py.txt"

    def locate(self, name: str) -> str:
        """One of our names, or the file's absolute path, which is what a run stores."""
        if name in self.built_in:
            return name
        if not (name.endswith(".py") and Path(name).is_file()):
            raise unknown(self.noun, name, [*self.built_in, "or the path of a .py file"])
        return str(Path(name).resolve())

    def source(self, name: str) -> bytes:
        return b"" if name in self.built_in else Path(name).read_bytes()

    def identity(self, name: str) -> str:
        """The same for two files of the same code, wherever they lie."""
        return name if name in self.built_in else _digest(Path(name))

    def load(self, name: str) -> Any:
        if name in self.built_in:
            return self.built_in[name]
        with blaming(name):
            return runpy.run_path(name).get(self.noun.upper())

    def find(self, run: Path, stored: str, offered: Sequence[str] = ()) -> str:
        """Where the user has the file that `run` was trained with, and stores as `stored`.

        That is where it was, or among the files `offered`, or in RMA_PATH.
        """
        if stored in self.built_in:
            return stored
        copy = run / self.copy_name
        if not copy.is_file():
            raise StorageError(f"{run} is damaged: it has lost its {copy.name}")
        places = [
            Path(place) for place in os.environ.get("RMA_PATH", "").split(os.pathsep) if place
        ]
        candidates = [Path(stored)] if Path(stored).is_absolute() else []
        candidates += map(Path, offered)
        candidates += [place / Path(stored).name if place.is_dir() else place for place in places]
        for file in map(Path.resolve, candidates):
            is_outside = not file.is_relative_to(run.resolve())
            if is_outside and file.is_file() and _digest(file) == _digest(copy):
                return str(file)
        raise InputError(
            f"{run} was trained with the {self.noun} in {stored}, which is not there as it was. "
            f"Set RMA_PATH to your copy of that file. If you have none, read {copy} and save it "
            "outside the run"
        )


METHOD = Kind("method", METHODS)
TASK = Kind("task", {"walk": Walk(), "paper": Paper(), "stairs": Stairs(), "carry": Carry()})


def load_method(name: str) -> Method:
    method = METHOD.load(name)
    if not isinstance(method, Method):
        raise InputError(f"{name} must set METHOD to an rma.Method")
    return method


def chosen_task(config: TaskConfig) -> str:
    """One of our tasks' names, or the path of the user's file."""
    return "paper" if config.published else config.name


def load_task(setup: Setup) -> Task:
    name = chosen_task(setup.config)
    definition = TASK.load(name)
    if all(hasattr(definition, part) for part in ("reset", "step", "action_size")):
        definition = Brax(definition)
    if isinstance(definition, type) or isinstance(getattr(definition, "env", None), type):
        raise InputError(f"{name}: TASK holds a class; call it to make an instance")
    if not isinstance(definition, TaskDefinition):
        raise InputError(f"{name} must set TASK to an rma.Walk, an rma.Brax or a brax Env")
    with blaming(name):
        return definition.set_up(setup)


def _digest(file: Path) -> str:
    text = file.read_text(encoding="utf-8", errors="replace")
    try:
        return code_digest(text)
    except (SyntaxError, ValueError):  # It is no Python, so it matches only itself.
        return text


@contextlib.contextmanager
def blaming(file: str) -> Iterator[None]:
    """An error inside becomes one message, with the last line of the user's file that led to it."""
    try:
        yield
    except Exception as error:  # It is the user's code, and may raise anything.
        frames = traceback.extract_tb(error.__traceback__)
        lines = [frame.lineno for frame in frames if frame.filename == file]
        if not file.endswith(".py") or (isinstance(error, InputError) and not lines):
            raise
        where = f"{file}, line {lines[-1]}" if lines else file
        cause = str(error).partition("\n")[0]
        raise InputError(f"{where}: {type(error).__name__}: {cause}") from error
