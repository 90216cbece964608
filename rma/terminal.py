"""Progress and remarks. They go to standard error, which leaves standard output to results."""

import contextlib
import time
from collections.abc import Callable, Iterator

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn


def say(message: str) -> None:
    Console(stderr=True).print(message, markup=False, highlight=False, emoji=False, soft_wrap=True)


@contextlib.contextmanager
def progress(label: str, done: int, total: int) -> Iterator[Callable[[int, str], None]]:
    """Yields `advance(done, status)`. In a file or a pipe, the bar is a line twice a minute."""
    console = Console(stderr=True)
    bar = Progress(
        TextColumn(label, markup=False),
        BarColumn(),
        TaskProgressColumn(),
        TimeRemainingColumn(elapsed_when_finished=True),
        TextColumn("{task.description}", markup=False),
        console=console,
        disable=not console.is_terminal,
        speed_estimate_period=90,
    )
    task = bar.add_task("compiling", completed=done, total=total)
    last_line = time.monotonic()

    def advance(done: int, status: str) -> None:
        nonlocal last_line
        bar.update(task, completed=done, description=status)
        left = bar.tasks[0].time_remaining
        if bar.disable and left and time.monotonic() - last_line > 30:
            last_line = time.monotonic()
            say(f"{label} {done / total:4.0%}  {left // 60:.0f}:{left % 60:02.0f} left  {status}")

    with contextlib.nullcontext() if bar.disable else bar:
        yield advance
