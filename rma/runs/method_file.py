"""A method by its name, or from a user's Python file that sets METHOD."""

import runpy
import traceback
from pathlib import Path

from envs.errors import InputError, unknown
from rma.learn.methods import METHODS, Method


def locate_method(name: str) -> str:
    """One of our names, or the file's absolute path, which is what a run stores."""
    if name in METHODS:
        return name
    if not (name.endswith(".py") and Path(name).is_file()):
        raise unknown("method", name, [*METHODS, "or the path of a .py file"])
    return str(Path(name).resolve())


def method_source(name: str) -> bytes:
    return b"" if name in METHODS else Path(name).read_bytes()


def load_method(name: str) -> Method:
    if name in METHODS:
        return METHODS[name]
    try:
        method = runpy.run_path(name).get("METHOD")
    except Exception as error:  # It is the user's code, and may raise anything.
        lines = [f.lineno for f in traceback.extract_tb(error.__traceback__) if f.filename == name]
        where = f"{name}, line {lines[-1]}" if lines else name
        raise InputError(f"{where}: {type(error).__name__}: {error}") from error
    if not isinstance(method, Method):
        raise InputError(f"{name} must set METHOD to an rma.Method")
    return method
