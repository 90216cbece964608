"""TensorBoard's events, written as they come.

tensorboardX's own writer has a thread that dies on a full disk, and then blocks training for good.
"""

import contextlib
import time
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

from tensorboardX.event_file_writer import EventsWriter
from tensorboardX.proto.event_pb2 import Event, SessionLog
from tensorboardX.proto.summary_pb2 import Summary

from rma.runs.hosts import leads


@contextlib.contextmanager
def scalars(folder: Path, start: int) -> Iterator[Callable[[int, Mapping[str, float]], None]]:
    """Yields `write(steps, row)`. Points that an earlier process left past `start` are purged."""
    if not leads():
        yield lambda steps, row: None
        return
    folder.mkdir(parents=True, exist_ok=True)
    with contextlib.closing(EventsWriter(str(folder / "events"))) as file:

        def write(steps: int, row: Mapping[str, float]) -> None:
            values = [Summary.Value(tag=name, simple_value=value) for name, value in row.items()]
            file.write_event(
                Event(wall_time=time.time(), step=steps, summary=Summary(value=values))
            )
            file.flush()

        restart = SessionLog(status=SessionLog.START)
        file.write_event(Event(wall_time=time.time(), step=start + 1, session_log=restart))
        yield write
