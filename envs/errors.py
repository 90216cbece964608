"""The errors that stand for a mistake in what a user gave us."""

import shlex
import sys
from collections.abc import Iterable
from importlib import import_module
from types import ModuleType


class InputError(ValueError):
    """A wrong flag, file or folder. Its message is meant to be shown without a traceback."""


class StorageError(InputError):
    """What is stored is damaged, or in another process's hands. No step is skipped for it."""


def unknown(kind: str, name: str, choices: Iterable[str]) -> InputError:
    return InputError(f"unknown {kind} {name!r}; choose from: {', '.join(choices)}")


def import_extra(module: str, extra: str) -> ModuleType:
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise InputError(f"this needs {error.name}: {how_to_install(extra)}") from error


def how_to_install(extra: str) -> str:
    """This Python's own pip finds us installed, and so fetches only what the extra adds."""
    return "run " + shlex.join([sys.executable, "-m", "pip", "install", f"rma-locomotion[{extra}]"])
