"""Asks the robot whether the vendor's own controller is driving its motors."""

import json
import time

from rma.deploy import link


class Switcher:
    def __init__(self, dds: link.Link) -> None:
        self._send, self._answers = dds.sender(link.REQUEST), dds.receiver(link.RESPONSE)
        self._checks: list[int] = []
        self.active: str | None = None
        """That controller's name, or "" if it is released. None until the robot has said."""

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
                name = json.loads(answer.data).get("name")
                self.active = name if isinstance(name, str) else self.active
        return self.active
