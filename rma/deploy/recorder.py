"""Writes logs on a thread of its own, so that a slow disk never holds up control."""

import os
import queue
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from rma.logs import append
from rma.terminal import say

_ROWS_A_BLOCK = 10


class Recorder:
    """Every method only queues. That goes for remarks too, as a terminal can block."""

    def __init__(self, folder: Path) -> None:
        self.error: OSError | None = None
        self.written: list[str] = []
        self._folder, self._queue = folder, queue.SimpleQueue[Any]()
        self._file: BinaryIO | None = None
        self._rows: list[tuple[float, dict[str, Any]]] = []
        self._thread = threading.Thread(target=self._work, daemon=True)
        self._thread.start()
        self._terminal = ThreadPoolExecutor(1)  # Apart, so that a blocked one loses no rows.

    def say(self, remark: str) -> None:
        self._terminal.submit(say, remark)

    def begin(self, name: str, **facts: Any) -> None:
        self._queue.put((self._begin, name, facts))

    def add(self, time: float, **signals: Any) -> None:
        self._queue.put((self._add, time, signals))

    def end(self, **facts: Any) -> None:
        self._queue.put((self._end, facts))

    def close(self) -> None:
        self._queue.put(None)
        self._thread.join()
        self._terminal.shutdown()

    def _work(self) -> None:
        for task, *arguments in iter(self._queue.get, None):
            try:
                task(*arguments)
            except OSError as error:
                self.error, self._file = error, None

    def _begin(self, name: str, facts: dict[str, Any]) -> None:
        path = self._folder / f"{name}{append.SUFFIX}"
        self._file, self._rows = path.open("xb" if append.has_rows(path) else "wb"), []
        self.written.append(str(path))
        append.begin(self._file)
        append.facts(self._file, facts)

    def _add(self, time: float, signals: dict[str, Any]) -> None:
        self._rows.append((time, signals))
        if len(self._rows) >= _ROWS_A_BLOCK:
            self._flush()

    def _flush(self) -> None:
        rows, self._rows = self._rows, []
        if self._file and rows:
            time = np.array([time for time, _ in rows])
            for name in rows[0][1]:
                append.block(self._file, name, time, np.array([row[name] for _, row in rows]))
            self._file.flush()

    def _end(self, facts: dict[str, Any]) -> None:
        self._flush()
        if file := self._file:
            append.facts(file, facts)
            file.flush()
            os.fsync(file.fileno())
            file.close()
        self._file = None
