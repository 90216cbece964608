"""The person at the terminal: keys, signals, and a confirmation."""

import contextlib
import os
import select
import signal
import sys
import termios
import time
import tty
from collections.abc import Callable, Iterator

from envs.errors import InputError
from rma.deploy import go2
from rma.terminal import say

_KEYS = {ord("s"): go2.START, ord("a"): go2.A, ord("l"): go2.X}
"""Any other is the stop button."""
_REPEAT_SECONDS = 0.7  # A key that is held down starts one thing, not one after another.
# Ctrl-Z too: a suspended runner would leave the motors with their last command.
_SIGNALS = signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT, signal.SIGTSTP


def confirm(question: str, answer: str) -> None:
    if not sys.stdin.isatty():
        raise InputError("a real robot needs an operator at a terminal, and this is none")
    say(f"{question}\nType {answer} to go on:")
    if sys.stdin.readline().strip() != answer:
        raise InputError("not confirmed, so nothing was sent")


@contextlib.contextmanager
def keyboard() -> Iterator[Callable[[], int]]:
    """Yields a function that gives the keys pressed since, as the remote's buttons."""
    if not sys.stdin.isatty():
        yield lambda: 0
        return
    terminal, last = sys.stdin.fileno(), 0.0

    def pressed() -> int:
        nonlocal last
        if not select.select([terminal], [], [], 0)[0]:
            return 0
        keys = sum({_KEYS.get(key, go2.B) for key in os.read(terminal, 64)}) or go2.B
        repeated, last = time.monotonic() < last + _REPEAT_SECONDS, time.monotonic()
        return keys & (go2.B | go2.X) if repeated else keys

    before = termios.tcgetattr(terminal)
    tty.setcbreak(terminal)  # It also drops what was typed earlier.
    settings = termios.tcgetattr(terminal)
    settings[tty.IFLAG] &= ~termios.IXON  # Ctrl-S is a key like any other.
    termios.tcsetattr(terminal, termios.TCSANOW, settings)
    try:
        yield pressed
    finally:
        with contextlib.suppress(termios.error):
            termios.tcsetattr(terminal, termios.TCSAFLUSH, before)


@contextlib.contextmanager
def caught_signals() -> Iterator[list[str]]:
    """While inside, a signal only adds its name to the list, so none can cut damping short."""
    caught: list[str] = []
    before = {
        number: signal.signal(number, lambda number, _: caught.append(signal.Signals(number).name))
        for number in _SIGNALS
    }
    try:
        yield caught
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
