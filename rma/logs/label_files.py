"""Which label file belongs to a log, and which ones near it belong to none."""

import contextlib
import re
from pathlib import Path
from typing import Any, NamedTuple

from envs.errors import InputError
from envs.text_files import read_text, read_toml
from rma.logs.append import SUFFIX
from rma.logs.formats import READERS

_KEYS = {"outcome", "note", "payload", "friction", "push", "intervals"}
_TOML = re.compile(r"(.*)\.toml(\.txt)?")  # Notepad adds .txt.
_ENDING = re.compile(r"(^|[._ -])(trial|labels?)$")
_LOG_SUFFIXES = {*READERS, SUFFIX}


class LabelFiles(NamedTuple):
    own: Path | None
    stray: list[Path]
    """Label files in or beside the log that no log uses."""


def find_label_files(log: Path) -> LabelFiles:
    """A link's labels may lie beside the link or beside its target."""
    named = []
    nameless = []
    stray = []
    for place in dict.fromkeys([log.parent.resolve() / log.name, log.resolve()]):
        names = _names(place)
        others = {name for other in _logs_in(place.parent) for name in _names(other)} - names
        for file, subject in _candidates(place.parent):
            if subject in names:
                named.append(file)
            elif not subject and not _has_other_logs(place):
                nameless.append(file)
            elif subject not in others:
                stray.append(file)
        if place.is_dir():
            for file, subject in _candidates(place):
                (named if not subject or subject in names else stray).append(file)

    own = [*filter(_holds_labels, named)] or [*filter(_holds_labels, nameless)]
    for other in own[1:]:
        if read_toml(other) != read_toml(own[0]):
            raise InputError(f"{own[0]} and {other} both label {log}, and differ; merge them")
    stray += [file for file in nameless if file not in own]
    return LabelFiles(own[0] if own else None, [*filter(_holds_labels, stray)])


def stated_outcome(file: Path | None) -> str | None:
    """As it is written, in lower case, even in a file that has other faults."""
    outcome = _values(file).get("outcome") if file else None
    return None if outcome is None else str(outcome).strip().lower()


def _candidates(folder: Path) -> list[tuple[Path, str]]:
    """Each TOML file, with the name of the log that it would label, which `trial.toml` lacks."""
    found = []
    for file in sorted(folder.glob("[!.~]*")):
        match = _TOML.fullmatch(file.name.casefold())
        if match and file.is_file():
            found.append((file, _ENDING.sub("", match[1])))
    return found


def _holds_labels(file: Path) -> bool:
    """Layouts, worlds and files of trials lie beside logs too, and have other keys."""
    values = _values(file)
    if "trials" in values:
        return False
    # Its name alone is enough, so that a misspelt key gets its message.
    is_named_so = re.search(r"(^|\.)trial\.toml", file.name.casefold())
    return bool(is_named_so or _KEYS & {key.casefold() for key in values})


def _values(file: Path) -> dict[str, Any]:
    """Of a file that is not valid TOML, each key with the first word of its value."""
    with contextlib.suppress(InputError):
        return read_toml(file)
    with contextlib.suppress(InputError):
        return dict(re.findall(r"(?m)^\s*(\w+)\s*[=:]\W*(\w*)", read_text(file)))
    return {}


def _names(log: Path) -> set[str]:
    return {log.name.casefold()} if log.is_dir() else {log.name.casefold(), log.stem.casefold()}


def _logs_in(folder: Path) -> list[Path]:
    return [p for p in folder.glob("[!.~]*") if p.suffix.lower() in _LOG_SUFFIXES or p.is_dir()]


def _has_other_logs(log: Path) -> bool:
    """The same name in another format is the same log, and a `.txt` file is a note."""

    def is_recording(path: Path) -> bool:
        return path.suffix.lower() in _LOG_SUFFIXES - {".txt"}

    others = (path for path in _logs_in(log.parent) if not _names(path) & _names(log))
    return any(is_recording(path) or any(map(is_recording, path.glob("*"))) for path in others)
