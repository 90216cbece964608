"""TOML to checked, frozen dataclasses. Worlds, configs and log layouts all come in through here."""

import dataclasses
import functools
import typing
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any, TypeVar

import pydantic
from annotated_types import Ge, Gt, Le

from envs.errors import InputError, unknown
from envs.text_files import find_line
from envs.text_files import read_toml as read_toml

Settings = TypeVar("Settings")
Keys = tuple[int | str, ...]
"""The way to a value, through nested tables and lists."""
Positive = Annotated[pydantic.FiniteFloat, Gt(0)]
NonNegative = Annotated[pydantic.FiniteFloat, Ge(0)]
Chance = Annotated[float, Ge(0), Le(1)]
NOT_STORED = {"stored": False}
"""As a field's metadata, it keeps that field out of files."""
# Building one takes far longer than using it, and a study parses settings for every cell.
_validator: Callable[[Any], pydantic.TypeAdapter] = functools.cache(pydantic.TypeAdapter)


def shipped_names(folder: Path, suffix: str) -> list[str]:
    return [path.stem for path in sorted(folder.glob(f"*{suffix}"))]


def locate(
    kind: str, name_or_file: str | Path, folder: Path, suffix: str, relative_to: Path = Path()
) -> Path:
    """The file of something that we ship in `folder`, by its name, or else the user's own file."""
    shipped = {name: folder / f"{name}{suffix}" for name in shipped_names(folder, suffix)}
    path = shipped.get(str(name_or_file), relative_to / name_or_file)
    if not path.is_file():
        raise unknown(kind, str(name_or_file), [*shipped, f"or the path of a {suffix} file"])
    return path


def require_version(found: object, newest: int, source: object) -> None:
    """Before anything else is read, as a newer file may hold keys that would mislead."""
    if type(found) is not int or found < 1:
        raise InputError(f"{source}: its format version must be a number from 1, not {found!r}")
    if found > newest:
        raise InputError(
            f"{source} has format version {found}, and this rma reads version {newest}; upgrade rma"
        )


def read_versioned_toml(path: Path, newest: int) -> dict[str, Any]:
    """A file that people type may leave its `format_version` out, and is then of the first."""
    values = read_toml(path)
    require_version(values.pop("format_version", 1), newest, path)
    return values


def parse(kind: type[Settings], values: Mapping[str, Any], source: object) -> Settings:
    """Build the dataclass `kind`, or say which key of `source` is wrong and why.

    If `source` is the path of a TOML file, the message also gives the key's line.
    """
    try:
        settings = _validator(kind).validate_python(values, extra="forbid")
    except pydantic.ValidationError as error:
        # A misspelt key also leaves one missing, and the misspelling is the cause.
        fault = min(error.errors(), key=lambda e: e["type"] != "unexpected_keyword_argument")
        keys = fault["loc"]
        given = fault["input"]
        if fault["type"] == "unexpected_keyword_argument":
            problem = str(unknown("key", _dotted(keys), _keys_at(kind, keys[:-1])))
        else:
            problem = _problem(keys, fault["msg"].removeprefix("Value error, "), given)
        raise InputError(f"{source}: {problem}{_on_line(source, keys, given)}") from None
    for keys, given in _booleans_taken_as_numbers(values, settings):
        problem = _problem(keys, "Input should be a number, not true or false", given)
        raise InputError(f"{source}: {problem}{_on_line(source, keys, given)}")
    return settings


def override(base: Settings, values: Mapping[str, Any], source: object) -> Settings:
    """`base` with the nested `values` laid over it, checked."""
    return parse(type(base), merge(to_dict(base), values), source)


def to_dict(settings: Any) -> dict[str, Any]:
    """A dataclass as a file holds it. TOML has no null, so keys that are None are left out."""
    return {
        field.name: plain(getattr(settings, field.name))
        for field in dataclasses.fields(settings)
        if getattr(settings, field.name) is not None and field.metadata != NOT_STORED
    }


def task_table(task: Any) -> Any:
    """`task = "cart.py"` is short for `task = { name = "cart.py" }`."""
    return {"name": str(task)} if isinstance(task, str | Path) else task


def merge(base: Mapping[str, Any], over: Mapping[str, Any]) -> dict[str, Any]:
    """Nested tables, in which what `over` holds takes the place of what `base` does."""
    merged = dict(base)
    for key, new in over.items():
        old = base.get(key)
        if key == "task":
            old = task_table(old)
            new = task_table(new)
        both_tables = isinstance(old, dict) and isinstance(new, dict)
        merged[key] = merge(old, new) if both_tables else new  # type: ignore[arg-type]
    return merged


def plain(value: Any) -> Any:
    """With every dataclass in it as a dict."""
    if dataclasses.is_dataclass(value):
        return to_dict(value)
    if isinstance(value, dict):
        return {key: plain(part) for key, part in value.items()}
    if isinstance(value, tuple | list):
        return tuple(map(plain, value)) if isinstance(value, tuple) else list(map(plain, value))
    return value


def _booleans_taken_as_numbers(
    given: Any, parsed: Any, keys: Keys = ()
) -> Iterator[tuple[Keys, bool]]:
    """pydantic reads true as 1, unless it is so strict as to refuse 5e6 for a count as well."""
    if isinstance(given, bool):
        if type(parsed) in (int, float):
            yield keys, given
    elif isinstance(given, Mapping):
        fields = parsed if isinstance(parsed, Mapping) else getattr(parsed, "__dict__", {})
        for key, part in given.items():
            yield from _booleans_taken_as_numbers(part, fields.get(key), (*keys, key))
    elif isinstance(given, list | tuple) and isinstance(parsed, list | tuple):
        for index, (part, result) in enumerate(zip(given, parsed, strict=False)):
            yield from _booleans_taken_as_numbers(part, result, (*keys, index))


def _problem(keys: Keys, reason: str, given: Any) -> str:
    where = f"{_dotted(keys)}: " if keys else ""
    got = "" if isinstance(given, dict) else f" (got {given!r})"
    return f"{where}{reason}{got}"


def _on_line(source: object, keys: Keys, given: Any) -> str:
    is_file = isinstance(source, Path) and source.suffix == ".toml" and source.is_file()
    found = find_line(Path(str(source)), keys) if is_file else None
    if found is None:
        return ""
    line, written = found
    # The wrong value may come from another file, which this one extends.
    is_there = isinstance(given, dict | list) or repr(given) in repr(written)
    return f"; see line {line}" if is_there else ""


def _dotted(keys: Keys) -> str:
    return ".".join(map(str, keys))


def _keys_at(kind: Any, path: Keys) -> list[str]:
    for key in path:
        if dataclasses.is_dataclass(kind):
            kind = typing.get_type_hints(kind)[str(key)]
        else:  # A table or list of dataclasses.
            kind = next(filter(dataclasses.is_dataclass, typing.get_args(kind)))
    # The last may be optional.
    kind = next(filter(dataclasses.is_dataclass, (kind, *typing.get_args(kind))))
    return [field.name for field in dataclasses.fields(kind)]
