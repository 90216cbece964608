"""The hand-held remote: which of its messages to believe, and when it is lost."""

import math

import numpy as np

from rma.deploy.go2 import State

# The vendor's wrapper waits 3 s, which is too long to walk without a stop button.
_SILENT_SECONDS = 0.5
# The robot has already waited before it reports a timeout, so this only outlasts one message.
_TIMED_OUT_SECONDS = 0.018
_ALL_BUTTONS = ~0


class Remote:
    def __init__(self) -> None:
        self.pressed = 0
        """The buttons that went down in the last update."""
        self.sticks = np.zeros(3)
        """Centred while the remote is not heard."""
        self._held = _ALL_BUTTONS  # So a button that is down from the first is no press.
        self._silent_for = math.inf
        self._timed_out_for = 0.0
        self._last_bytes: bytes | None = None
        self._has_changed = False
        self._flag_was_clear = False

    @property
    def lost(self) -> bool:
        return self._silent_for > _SILENT_SECONDS or self._timed_out_for > _TIMED_OUT_SECONDS

    def update(self, state: State, dt: float) -> None:
        timed_out = self._has_timed_out(state)
        heard = any(state.remote) and not timed_out
        self._timed_out_for = self._timed_out_for + dt if timed_out else 0.0
        self._silent_for = 0.0 if heard else self._silent_for + dt
        self.pressed = state.buttons & ~self._held if heard else 0
        self._held = state.buttons if heard else _ALL_BUTTONS
        self.sticks = state.sticks if heard else np.zeros(3)

    def _has_timed_out(self, state: State) -> bool:
        """Healthy robots have been seen with the timeout's flag set.

        On one that has never cleared it, bytes that change show that the remote is there.
        """
        self._flag_was_clear |= not state.remote_timed_out
        self._has_changed |= self._last_bytes not in (None, state.remote)
        self._last_bytes = state.remote
        return state.remote_timed_out and (self._flag_was_clear or not self._has_changed)
