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

    def has_other_publisher(self) -> bool: ...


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
            due += TICK
            clock.wait_until(due)
            now = clock.now()
            states = [go2.read_state(message) for message in robot.receive()]
            if states:
                if states[-1].tick != state.tick:  # A message that is only repeated is no news.
                    heard = now
                # The robot sends faster than we tick, and a fault in any of its messages counts.
                fault = next((each.fault for each in states if each.fault), None)
                state = states[-1]._replace(fault=fault)
            if signals:
                runner.damp(f"the signal {signals[0]}")
            if robot.vendor_is_active():
                runner.damp("the vendor's controller, which is on or does not answer")
            if robot.has_other_publisher():
                runner.damp("another program, which sends commands to the motors")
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
