"""The one error that stands for a mistake in what a user gave us."""

from collections.abc import Iterable


class InputError(ValueError):
    """A wrong flag, file or folder. Its message is meant to be shown without a traceback."""


def unknown(kind: str, name: str, choices: Iterable[str]) -> InputError:
    return InputError(f"unknown {kind} {name!r}; choose from: {', '.join(choices)}")
