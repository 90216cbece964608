"""Whether two logs hold the same recording, though one was cut, thinned, rounded or resampled."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from scipy.spatial import KDTree

from rma.logs.log import Log
from rma.terminal import say

_PROBES = 100
_LEAST_SHARE = 0.2
_NEIGHBOURS = 8
_TOLERANCE = 1e-3
"""In radians, on all twelve joints at once. Two walks under one script differ by far more."""
_ROUNDED_TOLERANCE = 6e-3  # For a copy that a spreadsheet saved with two decimals.
_ROWS_AHEAD = 10


class JointPath:
    """The curve that a recording's joint angles trace. It does not depend on any timestamp."""

    def __init__(self, angles: np.ndarray) -> None:
        """`angles` is (rows, 12)."""
        self.angles = angles

    @classmethod
    def of(cls, log: Log) -> "JointPath":
        return cls(log.signals["joint_pos"].values)

    def overlaps(self, other: "JointPath") -> bool:
        """Whether a fifth or more of either one's motion is also the other's."""
        return max(self._share_on(other), other._share_on(self)) >= _LEAST_SHARE

    @cached_property
    def _tree(self) -> KDTree:
        return KDTree(self.angles)

    @cached_property
    def _is_rounded(self) -> bool:
        hundredths = 100 * self.angles[:1000]
        return bool(np.allclose(hundredths, hundredths.round(), rtol=0, atol=1e-3))

    @cached_property
    def _probes(self) -> tuple[np.ndarray, np.ndarray]:
        """(probes, 12) angles, and (probes,) how far the joints move from there within a few rows.

        They are spread evenly along the curve, so a long wait gets few of them.
        """
        steps = np.abs(np.diff(self.angles, axis=0)).max(axis=1)
        length = np.cumsum(steps, dtype=float)
        rows = np.unique(np.searchsorted(length, np.linspace(0, length[-1], _PROBES)))
        ahead = np.minimum(rows[:, None] + np.arange(1, _ROWS_AHEAD), len(self.angles) - 1)
        motion = np.abs(self.angles[ahead] - self.angles[rows, None]).max(axis=(1, 2))
        return self.angles[rows], motion

    def _share_on(self, other: "JointPath") -> float:
        probes, motion = self._probes
        tolerance = _ROUNDED_TOLERANCE if self._is_rounded != other._is_rounded else _TOLERANCE
        # A robot stands in the same pose in every trial, so a still row has to match more closely.
        return float(np.mean(other._distance(probes) < np.minimum(tolerance, 0.05 * motion)))

    def _distance(self, points: np.ndarray) -> np.ndarray:
        """(points,): the largest difference on any joint from the nearest place on the curve."""
        nearest = self._tree.query(points, _NEIGHBOURS)[1]
        rows = np.hstack([nearest - 1, nearest]).clip(0, len(self.angles) - 2)
        step = self.angles[rows + 1] - self.angles[rows]
        offset = points[:, None] - self.angles[rows]
        along = np.sum(offset * step, axis=-1) / (np.sum(step**2, axis=-1) + 1e-20)
        return np.abs(offset - along.clip(0, 1)[..., None] * step).max(axis=2).min(axis=1)


def group_copies(logs: Sequence[Log]) -> list[list[Log]]:
    """The logs of each recording. The first of a group is one that fell, if any did."""
    groups: list[tuple[JointPath, list[Log]]] = []
    for log in sorted(logs, key=lambda log: (log.outcome != "fall", log.outcome is None)):
        path = JointPath.of(log)
        same = (
            group
            for first, group in groups
            if group[0].fingerprint == log.fingerprint or first.overlaps(path)
        )
        if group := next(same, None):
            group.append(log)
        else:
            groups.append((path, [log]))
    position = {id(log): index for index, log in enumerate(logs)}
    return sorted((group for _, group in groups), key=lambda group: position[id(group[0])])


def distinct(logs: Sequence[Log]) -> list[Log]:
    """One log of each recording. The others are named on the terminal."""
    groups = group_copies(logs)
    for first, *copies in groups:
        for copy in copies:
            say(repeats(copy.name, first.name))
    return [first for first, *_ in groups]


def repeats(copy: str, original: str) -> str:
    return f"{copy} repeats {original}, and counts once"
