"""Ways to hold one signal against another that a few wild rows do not upset."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment

from rma.logs.log import GAP, Log, Signal

SAMPLED_ROWS = 20_000
_TAIL = 0.02


class Pairing(NamedTuple):
    """For each entry of a signal, the column that holds it, and with which sign."""

    columns: np.ndarray
    signs: np.ndarray

    @property
    def moved(self) -> np.ndarray:
        return self.columns != np.arange(len(self.columns))

    @property
    def changes_anything(self) -> bool:
        return bool(self.moved.any() or (self.signs < 0).any())

    def applied(self, log: Log, name: str) -> Log:
        time, values = log.signals[name]
        values = values[:, self.columns] * self.signs.astype(np.float32)
        return log.having(**{name: Signal(time, values)})

    def described(self, entries: Sequence[str]) -> str:
        negated = np.flatnonzero(self.signs < 0).tolist()
        columns = self.columns.tolist()
        parts = []
        if self.moved.any():
            pairs = [f"{entries[c]} is {entries[i]}" for i, c in enumerate(columns) if c != i]
            parts.append(some(pairs))
        if len(negated) == len(entries):
            parts.append("its sign is reversed")
        elif len(negated):
            parts.append(f"the sign is reversed for {some([entries[i] for i in negated])}")
        return ", and ".join(parts)


def some(names: Sequence[str]) -> str:
    return ", ".join(itertools.islice(names, 4)) + (", and more" if len(names) > 4 else "")


def spread(time: np.ndarray, most: int = SAMPLED_ROWS) -> np.ndarray:
    """Enough of the stamps to judge a log by."""
    return time[:: len(time) // most + 1]


def between(signal: Signal, time: np.ndarray) -> np.ndarray:
    """(*time.shape, size): interpolated linearly. NaN in a gap, and beyond the ends."""
    after = np.clip(np.searchsorted(signal.time, time), 1, len(signal.time) - 1)
    span = signal.time[after] - signal.time[after - 1]
    share = (time - signal.time[after - 1]) / span
    share = np.where((span <= GAP) & (np.abs(share - 0.5) < 0.51), share, np.nan)[..., None]
    return (1 - share) * signal.values[after - 1] + share * signal.values[after]


def clipped(values: np.ndarray) -> np.ndarray:
    """(rows, size), with each column's few most extreme values brought in to the rest."""
    return np.clip(values, *np.quantile(values, [_TAIL, 1 - _TAIL], axis=0))


def tamed(left: np.ndarray, right: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows that both have, clipped."""
    both = np.hstack([left, right]).astype(float)
    both = both[np.isfinite(both).all(axis=1)]
    if len(both):
        both = clipped(both)
    return both[:, : left.shape[1]], both[:, left.shape[1] :]


def correlations(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Of each column on the left with each on the right. 0 for one that does not vary."""
    left, right = tamed(left, right)
    if len(left) < 20:
        return np.zeros((left.shape[1], right.shape[1]))
    left, right = ((x - x.mean(axis=0)) / (x.std(axis=0) + 1e-9) for x in (left, right))
    return left.T @ right / len(left)


def better_order(match: np.ndarray) -> Pairing | None:
    """From the correlations of a reference with a signal. None unless one is clearly better."""
    entries, columns = linear_sum_assignment(match, maximize=True)
    moved = columns != entries
    if not moved.any():
        return None
    found = match[entries, columns][moved].mean()
    named = np.diag(match)[moved].mean()
    return Pairing(columns, np.ones_like(columns)) if found > max(0.6, named + 0.3) else None


def better_pairing(match: np.ndarray) -> Pairing | None:
    """Likewise, for a signal that follows its reference closely, and may have other signs too."""
    strength = np.abs(match)
    entries, columns = linear_sum_assignment(strength, maximize=True)
    moved = columns != entries
    if moved.any():
        # Legs move alike in a gait, so a column leaves its name only for a much closer match.
        misfit = 1 - strength[entries, columns][moved].mean()
        named_misfit = 1 - np.diag(match)[moved].mean()
        unsigned_misfit = 1 - np.diag(strength)[moved].mean()
        closer = unsigned_misfit > min(misfit + 0.3, 3 * misfit + 0.02)
        # Two legs that are half a stride apart look negated if they are swapped.
        plain_swap = (match[entries, columns][moved] > 0).all() and named_misfit > misfit + 0.3
        if misfit > 0.4 or not (closer or plain_swap):
            columns = entries
    found = match[entries, columns]
    # Unless most columns follow their reference, both are noise, whose sign means nothing.
    negated = (found < -0.25) & (np.median(np.abs(found)) > 0.6)
    pairing = Pairing(columns, np.where(negated, -1, 1))
    return pairing if pairing.changes_anything else None


def moved(log: Log, names: Sequence[str], seconds: float) -> Log:
    """With these seconds added to the stamps of those signals."""
    present = {name: log.signals[name] for name in names if log.has(name)}
    return log.having(**{n: s._replace(time=s.time + seconds) for n, s in present.items()})
