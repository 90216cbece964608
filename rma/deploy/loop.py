"""The runner's clock. However it ends, it ends in damping."""

import contextlib
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

from rma.deploy import go2
from rma.deploy.runner import TICK, Runner
from rma.deploy.safety import LATE_SECONDS

DAMPING_SECONDS = 1.5


@dataclass(frozen=True)
class Clock:
    slowdown: float = 1.0

    def now(self) -> float:
        return time.monotonic() / self.slowdown

    def wait_until(self, moment: float) -> None:
        time.sleep(max(moment - self.now(), 0) * self.slowdown)


class Robot(Protocol):
    def receive(self) -> list[bytes]: ...

    def send(self, message: bytes) -> None: ...

    def vendor_is_active(self) -> bool: ...


def drive(
    runner: Runner,
    robot: Robot,
    state: go2.State,
    clock: Clock,
    keys: Callable[[], int],
    signals: list[str],
) -> None:
    due = heard = clock.now()
    try:
        while not runner.finished:
            clock.wait_until(due := due + TICK)
            now = clock.now()
            for newer in map(go2.read_state, robot.receive()):
                # A message that is only repeated is no news.
                state, heard = newer, now if newer.tick != state.tick else heard
            if signals:
                runner.damp(f"the signal {signals[0]}")
            if robot.vendor_is_active():
                runner.damp("the vendor's controller, which is on or does not answer")
            robot.send(go2.write_command(runner.tick(state, now - heard, now - due, keys())))
            if now - due > LATE_SECONDS:  # Only a passive robot gets here, and need not catch up.
                due = now
    except Exception as error:
        runner.damp(f"an error in the runner: {error!r}")
    finally:
        damping = go2.write_command(go2.DAMPING)
        for _ in range(round(DAMPING_SECONDS / TICK)):
            with contextlib.suppress(Exception):  # The next may get through.
                robot.send(damping)
            clock.wait_until(clock.now() + TICK)
