"""A Unitree robot's own count of time, which has none of the jitter of a bag's stamps."""

import itertools

import numpy as np

_UNITS = (1e-3, 1e-6)  # An older header of the vendor's says microseconds.
_STRETCH = 30.0  # Seconds, over which two clocks drift apart by a millisecond or two.
_LONGEST_DELAY = 0.1


def by_ticks(received: np.ndarray, ticks: np.ndarray) -> np.ndarray | None:
    """The ticks as seconds on the recorder's clock. None if they do not keep time with it."""
    for unit in _UNITS:
        own = unit * ticks
        delay = received - own
        # The count starts again when the robot does, and when it overflows.
        restarts = np.flatnonzero(np.abs(np.diff(delay)) > _STRETCH / 10) + 1
        if len(restarts) > len(ticks) / 100:
            continue
        bounds = itertools.pairwise([0, *restarts, len(ticks)])
        time = own + np.concatenate([_least_delay(received[a:b], delay[a:b]) for a, b in bounds])
        keeps_pace = np.ptp(time) > 0.5 * np.ptp(received)
        if keeps_pace and np.quantile(np.abs(received - time), 0.75) < _LONGEST_DELAY:
            return time
    return None


def _least_delay(received: np.ndarray, delay: np.ndarray) -> np.ndarray:
    """A message can only be late, so the quickest of each stretch shows the clocks' offset."""
    count = min(int(np.ptp(received) / _STRETCH) + 1, len(delay))
    stretches = np.array_split(np.arange(len(delay)), count)
    quickest = [rows[np.argmin(delay[rows])] for rows in stretches]
    return np.interp(received, received[quickest], delay[quickest])
