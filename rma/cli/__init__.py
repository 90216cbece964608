"""The `rma` command. It imports JAX only once the flags have been understood."""

import contextlib
import dataclasses
import json
import re
import shutil
import sys
import textwrap
from collections.abc import Callable, Iterator, Sequence

import tyro

from envs.errors import InputError, unknown
from rma.cli.commands import COMMANDS, GROUPS
from rma.cli.flags import NUMBERS, peek
from rma.cli.process import (
    compile_quickly,
    give_mjx_every_core,
    keep_compiled_programs,
    prepare_for_engines,
    print_in_any_locale,
    silence_abandoned_writes,
)
from rma.terminal import say

_OUT_OF_MEMORY = re.compile("RESOURCE_EXHAUSTED|Out of memory|MemoryError|bad_alloc")


def main(arguments: Sequence[str] | None = None) -> None:
    _set_up_process()
    with _mistakes_as_messages():
        _dispatch(list(sys.argv[1:] if arguments is None else arguments))


def script(function: Callable[..., object]) -> None:
    """Run a function with its arguments as flags, and report mistakes as `rma` does."""
    _set_up_process()
    if peek(sys.argv, "--engine") == "mjx":
        give_mjx_every_core()
    with _mistakes_as_messages():
        tyro.cli(function, registry=NUMBERS)


def _set_up_process() -> None:
    keep_compiled_programs()
    compile_quickly()
    silence_abandoned_writes()
    print_in_any_locale()


@contextlib.contextmanager
def _mistakes_as_messages() -> Iterator[None]:
    try:
        yield
    except InputError as error:
        say(f"rma: {error}")
        raise SystemExit(2) from None
    except OSError as error:
        where = error.filename2 or error.filename
        say(f"rma: {where}: {error.strerror}" if where else f"rma: {error}")
        raise SystemExit(2) from None
    except (MemoryError, RuntimeError) as error:
        # JAX raises a RuntimeError for its own memory, and for whatever ends a call to the host.
        if "KeyboardInterrupt" in str(error):
            raise _interrupted() from None
        if not (isinstance(error, MemoryError) or _OUT_OF_MEMORY.search(str(error))):
            raise
        say("rma: out of memory; give a shorter log, or fewer environments or episodes")
        raise SystemExit(2) from None
    except KeyboardInterrupt:
        raise _interrupted() from None


def _interrupted() -> SystemExit:
    say("rma: interrupted; the same command goes on from the last checkpoint")
    return SystemExit(130)


def _dispatch(words: list[str]) -> None:
    name_length = 2 if words[:1] == ["logs"] else 1
    name = " ".join(words[:name_length])
    flags = words[name_length:]
    if name.removeprefix("logs").strip() in ("", "help", "-h", "--help"):
        print(_help())
        return
    if name not in COMMANDS:
        raise unknown("command", name, COMMANDS)
    command = COMMANDS[name].from_flags(f"rma {name}", flags)
    prepare_for_engines(command.engines())
    # Whatever a library prints is not a result.
    with command.set_up(), contextlib.redirect_stdout(sys.stderr):
        result = command.run()
    print(json.dumps(dataclasses.asdict(result), allow_nan=False) if command.json else result)
    if getattr(result, "failed", None):
        raise SystemExit(1)


def _help() -> str:
    """The commands by job. tyro's subcommands can only be listed as one group."""
    width = max(shutil.get_terminal_size((120, 24)).columns, 60)
    lines = ["usage: rma COMMAND [--help] [--json]"]
    for group in GROUPS:
        lines += ["", group.title]
        for name, command in group.commands.items():
            label = f"  {name:<16}"
            lines += textwrap.wrap(
                command.__doc__ or "",
                width,
                initial_indent=label,
                subsequent_indent=" " * len(label),
            )
        lines += [f"  $ {example}" for example in group.examples]
    return "\n".join(lines)
