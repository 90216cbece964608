"""The `rma` command. It imports JAX only once the flags have been understood."""

import contextlib
import dataclasses
import json
import sys
from collections.abc import Callable, Iterator, Sequence

import tyro

from envs.errors import InputError, unknown
from rma.cli.commands import COMMANDS
from rma.cli.flags import NUMBERS
from rma.cli.process import keep_compiled_programs
from rma.terminal import say


def main(arguments: Sequence[str] | None = None) -> None:
    keep_compiled_programs()
    with _mistakes_as_messages():
        _dispatch(list(sys.argv[1:] if arguments is None else arguments))


def script(function: Callable[..., object]) -> None:
    """Run a function with its arguments as flags, and report mistakes as `rma` does."""
    keep_compiled_programs()
    with _mistakes_as_messages():
        tyro.cli(function, registry=NUMBERS)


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
    except KeyboardInterrupt:
        say("rma: interrupted; the same command goes on from the last checkpoint")
        raise SystemExit(130) from None


def _dispatch(words: list[str]) -> None:
    if words[:1] == ["logs"]:
        words = [" ".join(words[:2]), *words[2:]]
    if not words or words[0].removeprefix("logs").strip() in ("", "help", "-h", "--help"):
        print("usage: rma COMMAND [--help] [--json]\n")
        for name, kind in COMMANDS.items():
            print(f"  {name:<16}{kind.__doc__}")
        return
    name, *flags = words
    if name not in COMMANDS:
        raise unknown("command", name, COMMANDS)
    command = COMMANDS[name].from_flags(f"rma {name}", flags)
    with contextlib.redirect_stdout(sys.stderr):  # Whatever a library prints is not a result.
        result = command.run()
    print(json.dumps(dataclasses.asdict(result), allow_nan=False) if command.json else result)
    if getattr(result, "failed", None):
        raise SystemExit(1)
