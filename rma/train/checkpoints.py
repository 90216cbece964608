"""When training saves its state: by the clock, at its end, and on Ctrl-C or SIGTERM."""

import contextlib
import time
from collections.abc import Iterator
from typing import Any

from rma.runs.hosts import leads, most_of_any_host
from rma.runs.phase import PhaseFolder, Row
from rma.terminal import say
from rma.train import devices
from rma.train.signals import HeldSignals

PERIOD_SECONDS = 60.0


class Checkpoints:
    """A checkpoint is the whole state, so where they fall has no effect on the final weights."""

    def __init__(self, folder: PhaseFolder, signals: HeldSignals) -> None:
        self._folder = folder
        self._signals = signals
        self._unsaved_seconds = 0.0

    @contextlib.contextmanager
    def timing(self) -> Iterator[None]:
        """Around each update. Only their time counts, as a benchmark pauses between them."""
        began = time.monotonic()
        yield
        self._unsaved_seconds += time.monotonic() - began

    def after_update(self, steps: int, state: Any, curves: list[Row], is_last: bool) -> None:
        """Save if it is time, and then let any signal stop training. Every host must call it."""
        is_due = self._unsaved_seconds >= PERIOD_SECONDS
        # Gathering the state takes all hosts, whose clocks and signals differ.
        any_due, caught = most_of_any_host(is_due, self._signals.caught)
        if not (any_due or caught or is_last):
            return
        gathered = devices.gather(state)
        if leads():
            self._folder.save_checkpoint(steps, gathered, curves)
        self._unsaved_seconds = 0.0
        if caught:
            most_of_any_host(0)  # A host that left before the write was done would abort the rest.
            say(f"{self._folder.path}: saved at {steps:,} steps, where the same command resumes")
            self._signals.release(caught)
