"""Asks the robot whether the vendor's own controller is driving its motors."""

import contextlib
import json
import time

from rma.deploy import link

_BELIEVED_FOR = 5.0  # Seconds. The vendor's examples wait about as long for an answer.


class Switcher:
    def __init__(self, dds: link.Link) -> None:
        self._send = dds.sender(link.REQUEST)
        self._answers = dds.receiver(link.RESPONSE, most=16)
        self._checks: list[int] = []
        self._heard = 0.0
        self.active: str | None = None
        """That controller's name, or "" if released. None if the robot has not lately said."""

    def ask(self, api: int = link.CHECK_MODE) -> None:
        kinds, number = link.types(), time.monotonic_ns()
        identity, policy = kinds["RequestIdentity"](number, api), kinds["RequestPolicy"](0, False)
        header = kinds["RequestHeader"](identity, kinds["RequestLease"](0), policy)
        if api == link.CHECK_MODE:
            self._checks = [*self._checks[-15:], number]
        self._send(kinds["Request"](header, "{}", b""))

    def listen(self) -> str | None:
        for answer in self._answers():  # Every client's answers come on the one topic.
            if answer.header.identity.id in self._checks and answer.header.status.code == 0:
                with contextlib.suppress(ValueError, KeyError, TypeError):  # Then it has not said.
                    self.active, self._heard = (
                        "" + json.loads(answer.data)["name"],
                        time.monotonic(),
                    )
        if time.monotonic() > self._heard + _BELIEVED_FOR:
            self.active = None
        return self.active
