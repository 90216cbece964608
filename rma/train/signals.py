"""Ctrl-C and SIGTERM wait for the end of an update, so that training can save a checkpoint."""

import contextlib
import os
import signal
import threading
import time
from typing import Any, Self

_NOTICE = b"\nstopping after this update, to save a checkpoint; Ctrl-C again stops at once\n"
_ECHO_SECONDS = 0.5
"""Wrappers such as `timeout` deliver one signal twice, which must not count as a second Ctrl-C."""


class HeldSignals:
    """Inside this context a signal is only noted, until `release` or the context's end."""

    def __init__(self) -> None:
        self.caught = 0
        """The number of the signal that is waiting, or 0."""
        self._caught_at = 0.0
        self._handlers: dict[int, Any] = {}

    def __enter__(self) -> Self:
        if threading.current_thread() is threading.main_thread():  # No other may set a handler.
            for number in (signal.SIGINT, signal.SIGTERM):
                # None stands for a handler that is not Python's, which could not be put back.
                if signal.getsignal(number) not in (signal.SIG_IGN, None):
                    self._handlers[number] = signal.signal(number, self._catch)
        return self

    def __exit__(self, error_type: Any, *_: Any) -> None:
        for number, handler in self._handlers.items():
            signal.signal(number, handler)
        if self.caught and error_type is None:
            self.release(self.caught)

    def release(self, number: int) -> None:
        """Let a signal do what it would have done. It may be one that another host has caught.

        A program's own handler may return, and training then goes on. By default the process
        ends through an exception, so that files are closed and the terminal is restored.
        """
        self.caught = 0
        handler = self._handlers.get(number)
        if not callable(handler):
            raise SystemExit(128 + number)
        handler(number, None)

    def _catch(self, number: int, frame: Any) -> None:
        if not self.caught:
            self.caught = number
            self._caught_at = time.monotonic()
            # Not `say`, as the signal may have cut into another write to the same stream.
            with contextlib.suppress(OSError):
                os.write(2, _NOTICE)
        elif number == signal.SIGINT and time.monotonic() - self._caught_at > _ECHO_SECONDS:
            self.release(number)
