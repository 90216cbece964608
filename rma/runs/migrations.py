"""From the checkpoints of earlier format versions to today's. Weights have never needed any."""

from collections.abc import Mapping
from typing import Any

import numpy as np

_RENAMED_IN_2 = {
    "learned": "train",
    "actors": "rollout",
    "memory": "replay_buffer",
    "outbox": "target_buffer",
    "trail": "sensor_buffer",
}
_ONLY_IN_1 = ("actors.", "ppo.actors.", "distil.actors.")
"""Every learner's state has one of these, and no set of weights does."""
_ADDED = ("air_time", "earlier_actions", "body_force")
"""No reward of a run that was stored without them reads them, so they can start from zero."""


def migrate(arrays: Mapping[str, Any], wanted: Mapping[str, Any]) -> dict[str, Any]:
    """The stored `arrays` under today's names. Both are by dotted path, and `wanted` has shapes."""
    added = {
        path: np.zeros(like.shape)
        for path, like in wanted.items()
        if path.rpartition(".")[2] in _ADDED
    }
    if any(path.startswith(_ONLY_IN_1) for path in arrays):
        arrays = {_renamed(path): array for path, array in arrays.items()}
    return added | dict(arrays)


def _renamed(path: str) -> str:
    """Names below `params` are a network's own, and the others a brax Env's."""
    parts = path.split(".")
    for index, part in enumerate(parts):
        if part in ("params", "inner", "truth"):
            break
        parts[index] = _RENAMED_IN_2.get(part, part)
    return ".".join(parts)
