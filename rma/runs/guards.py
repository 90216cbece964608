"""What may be written where: never among the shipped runs, nor over other settings."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from envs.errors import InputError
from envs.settings import merge, read_versioned_toml, to_dict
from rma.files import is_free, write_toml

_FORMAT_VERSION = 1
"""Of the settings of a folder that is no run."""


def require_same(folder: Path, ours: dict[str, Any], theirs: dict[str, Any], what: str) -> None:
    """Only the number of steps may differ from what `folder` was started with."""
    differences = list(_differences(_comparable(ours), _comparable(theirs)))
    if differences:
        more = f", and {len(differences) - 4} more" if len(differences) > 4 else ""
        raise InputError(
            f"{folder} was started with other settings: {', '.join(differences[:4])}{more}. "
            f"Choose another {what}, or repeat the settings that are stored in it"
        )


def create_or_resume(
    file: Path, settings: dict[str, Any], defaults: Any, what: str, taken: str
) -> None:
    """For a folder that is no run, and whose settings are in `file`.

    A setting that is newer than the file counts as it is in `defaults`.
    """
    folder = file.parent
    require_writable(folder)
    if file.exists():
        stored = merge(to_dict(defaults), read_versioned_toml(file, _FORMAT_VERSION))
        require_same(folder, settings, stored, what)
    elif is_free(folder):
        write_toml(file, {"format_version": _FORMAT_VERSION} | settings)
    else:
        raise InputError(f"{folder} exists and {taken}")


def is_shipped(path: Path) -> bool:
    """Also in a checkout other than the one that is installed."""
    above = [path.resolve(), *path.resolve().parents]
    return any(p.name == "checkpoints" and (p / "__init__.py").exists() for p in above)


def require_writable(path: Path, advice: str = "choose a path under runs/") -> None:
    if is_shipped(path):
        raise InputError(f"{path} is among the shipped runs, which are never written to; {advice}")


def _comparable(settings: dict[str, Any]) -> dict[str, Any]:
    """Through JSON, so that a tuple equals the list that a file gives back for it."""
    return json.loads(json.dumps(settings | {"steps": 0}))


def _differences(ours: dict[str, Any], theirs: dict[str, Any], prefix: str = "") -> Iterator[str]:
    for key in ours | theirs:
        new = ours.get(key)
        old = theirs.get(key)
        if isinstance(new, dict) and isinstance(old, dict):
            yield from _differences(new, old, f"{prefix}{key}.")
        elif new != old:
            shown = f"is {old}, not {new}" if len(f"{old}{new}") < 120 else "differs"
            yield f"{prefix}{key} {shown}"
