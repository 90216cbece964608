"""Flags from dataclasses. Defaults give way to a `--config` file, and that to flags."""

import argparse
import contextlib
import dataclasses
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar, get_args, get_origin

import tyro

from envs.errors import InputError, unknown
from envs.settings import override, read_toml

Settings = TypeVar("Settings")
_NO_PREFIX = tyro.conf.arg(name="")
Unprefixed = Annotated[Settings, _NO_PREFIX]
RunArgument = Annotated[
    tyro.conf.Positional[str],
    tyro.conf.arg(
        metavar="RUN", help="A run folder or a shipped run's name; RUN:name picks a student."
    ),
]
ConfigFile = Annotated[
    Path | None, tyro.conf.arg(help="A TOML file of settings. Flags override it.")
]
POSITIONAL = {"positional": True}


@dataclasses.dataclass(frozen=True, kw_only=True)
class Command:
    json: tyro.conf.FlagCreatePairsOff[bool] = False
    """Print the result as one JSON object."""

    def run(self) -> Any:
        raise NotImplementedError

    def set_up(self) -> contextlib.AbstractContextManager[None]:
        """What holds for the whole process while the command runs."""
        return contextlib.nullcontext()

    def engines(self) -> set[str]:
        """Those that it may simulate with, by the names that its settings give."""
        return _engines_in(self)

    @classmethod
    def defaults(cls, flags: Sequence[str]) -> dict[str, Any]:
        """Defaults of fields that depend on other flags."""
        return {}

    @classmethod
    def unfilled(cls, flags: Sequence[str]) -> Self:
        """The command with its defaults, and a placeholder for each required argument."""
        required = [f.name for f in dataclasses.fields(cls) if f.default is dataclasses.MISSING]
        return cls(**dict.fromkeys(required, tyro.MISSING), **cls.defaults(flags))

    @classmethod
    def from_flags(cls, program: str, flags: Sequence[str]) -> Self:
        return cls.parsed(program, flags, cls.unfilled(flags))

    @classmethod
    def parsed(cls, program: str, flags: Sequence[str], default: Self) -> Self:
        _require_known(flags, ["--help", *flag_names(default)])
        try:
            return tyro.cli(cls, prog=program, args=flags, default=default, registry=NUMBERS)
        except ValueError as error:  # From a config's own checks.
            raise InputError(str(error)) from error


@dataclasses.dataclass(frozen=True, kw_only=True)
class TrainingCommand(Command):
    wandb: Literal["offline", "online"] | None = None
    """Also log the curves to Weights & Biases. With offline, nothing leaves this machine."""

    @contextlib.contextmanager
    def set_up(self) -> Iterator[None]:
        """The flag sets RMA_WANDB, which every phase reads and a study's jobs inherit."""
        before = os.environ.get("RMA_WANDB", "")
        os.environ["RMA_WANDB"] = self.wandb or before
        try:
            yield
        finally:
            os.environ["RMA_WANDB"] = before


def _engines_in(settings: Any) -> set[str]:
    """An engine that is chosen for a whole command also holds for its phases."""
    values = vars(settings)
    engines = {values.get("engine")} - {None}
    if engines <= {"auto"}:
        for part in filter(dataclasses.is_dataclass, values.values()):
            engines |= _engines_in(part)
    return engines


def peek(flags: Sequence[str], name: str) -> str | None:
    """The value of one flag, before tyro parses them all, as the defaults depend on it."""
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    spellings = {name, "--" + name.removeprefix("--").replace("-", "_")}
    parser.add_argument(*spellings, dest="value", nargs="?")
    return parser.parse_known_args(flags)[0].value


def with_config_file(base: Settings, flags: Sequence[str]) -> Settings:
    name = peek(flags, "--config")
    if not name:
        return base
    file = Path(name)
    values = read_toml(file)
    if not values and file.is_file() and not file.stat().st_size:
        raise InputError(f"{file} is empty")
    return override(base, values, file)


def flag_names(values: Any, prefix: str = "--") -> Iterator[str]:
    for field in dataclasses.fields(values):
        name = field.name.replace("_", "-")
        value = getattr(values, field.name)
        if dataclasses.is_dataclass(value):
            unprefixed = _NO_PREFIX in get_args(field.type)
            yield from flag_names(value, prefix if unprefixed else f"{prefix}{name}.")
        elif not field.metadata.get("positional"):
            yield prefix + name
            if field.type is bool:
                yield f"{prefix}no-{name}"


def _require_known(words: Sequence[str], known: list[str]) -> None:
    """Refuse an unknown flag, and list the flags of its group, such as those of `--ppo.*`."""
    flags = [word.partition("=")[0] for word in words if word.startswith("--")]
    for flag in flags:
        if flag.replace("_", "-") in known:
            continue
        group = flag.rpartition(".")[0]
        siblings = [name for name in known if name.rpartition(".")[0] == group]
        if group and siblings:
            raise unknown("flag", flag, siblings)
        ungrouped = [name for name in known if "." not in name]
        groups = dict.fromkeys(f"{name.partition('.')[0]}.*" for name in known if "." in name)
        raise unknown("flag", flag, [*ungrouped, *groups])


def _whole_number(words: list[str]) -> int:
    """People type 5e6 for five million."""
    number = float(words[0])
    if not number.is_integer():
        raise ValueError(f"{words[0]} is not a whole number")
    return int(number)


NUMBERS = tyro.constructors.ConstructorRegistry()


@NUMBERS.primitive_rule
def _integers(
    info: tyro.constructors.PrimitiveTypeInfo,
) -> tyro.constructors.PrimitiveConstructorSpec[int] | None:
    if info.type is not int:
        return None
    return tyro.constructors.PrimitiveConstructorSpec(
        nargs=1,
        metavar="INT",
        instance_from_str=_whole_number,
        is_instance=lambda value: isinstance(value, int),
        str_from_instance=lambda value: [str(value)],
    )


def _named_numbers(words: list[str]) -> dict[str, float]:
    if len(words) % 2:
        raise ValueError("give a number after each name")
    return dict(zip(words[::2], map(float, words[1::2]), strict=True))


@NUMBERS.primitive_rule
def _tables(
    info: tyro.constructors.PrimitiveTypeInfo,
) -> tyro.constructors.PrimitiveConstructorSpec[dict[str, float]] | None:
    """Always one flag. tyro would make a flag of each entry that a `--config` file has set."""
    if get_origin(info.type) is not dict:
        return None
    return tyro.constructors.PrimitiveConstructorSpec(
        nargs="*",
        metavar="[NAME FLOAT ...]",
        instance_from_str=_named_numbers,
        is_instance=lambda value: isinstance(value, dict),
        str_from_instance=lambda value: [str(word) for pair in value.items() for word in pair],
    )
