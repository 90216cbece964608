"""From the checkpoints and settings of earlier format versions to today's."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from envs.settings import merge, override, parse, read_toml, to_dict
from rma.config import StudentConfig, TeacherConfig

Config = TypeVar("Config", TeacherConfig, StudentConfig)

_PLAIN_STUDENT = {"limb_history": 0, "intervals": False}
_ADDED_IN_3 = {
    TeacherConfig: {
        "ppo": {"privileged_lag": 0, "privileged_noise": 0.0},
        "joint": {"network": _PLAIN_STUDENT},
    },
    StudentConfig: {"other_gait_steps": 0, "network": _PLAIN_STUDENT},
}
"""What a run that was stored without these settings did."""
_FIRST_DEFAULTS = {
    TeacherConfig: {
        "steps": 5_000_000,
        "ppo": {
            "minibatches": 4,
            "target_kl": 0.03,
            "max_learning_rate": 3e-3,
            "curriculum_steps": 1_500_000,
        },
    },
    StudentConfig: {"steps": 500_000, "distil": {"gradient_steps": 48, "learning_rate": 2e-3}},
}
"""Those of version 0.1.0 that have changed since."""
_RENAMED_IN_2 = {
    "learned": "train",
    "actors": "rollout",
    "memory": "replay_buffer",
    "outbox": "target_buffer",
    "trail": "sensor_buffer",
}
_ONLY_IN_1 = ("actors.", "ppo.actors.", "distil.actors.")
"""Every learner's state has one of these, and no set of weights does."""
_ADDED = ("air_time", "earlier_actions", "body_force", "first_command")
"""They start from zero in a run that was stored without them. None of its rewards reads the first
three, and its stored falls are retried at a standstill until new ones replace them."""


def read_stored(kind: type[Config], file: Path) -> Config:
    """The config that a run or a student was stored with."""
    return parse(kind, merge(_ADDED_IN_3[kind], read_toml(file)), file)


def as_it_began(config: Config, file: Path) -> Config:
    """For going on with what is stored: a setting that was not set keeps its default of then."""
    kind = type(config)
    then = merge(_ADDED_IN_3[kind], _FIRST_DEFAULTS[kind])
    left_alone = _left_alone(then, read_toml(file), to_dict(config), to_dict(kind()))
    return override(config, left_alone, file)


def _left_alone(then: Any, stored: Any, given: Any, default: Any) -> dict[str, Any]:
    """Those settings that are `stored` as they were `then`, and are `given` as by `default`."""
    found = {}
    for key, value in then.items():
        if isinstance(value, dict):
            found[key] = _left_alone(value, stored.get(key, {}), given[key], default[key])
        elif stored.get(key, value) == value and given.get(key) == default.get(key):
            found[key] = value
    return found


def migrate(arrays: Mapping[str, Any], wanted: Mapping[str, Any]) -> dict[str, Any]:
    """The stored `arrays` under today's names. Both are by dotted path, and `wanted` has shapes."""
    added = {
        path: np.zeros(like.shape)
        for path, like in wanted.items()
        if path.rpartition(".")[2] in _ADDED
    }
    if any(path.startswith(_ONLY_IN_1) for path in arrays):
        arrays = {_renamed(path): array for path, array in arrays.items()}
    # Before version 3, co-training kept the student's state beside an odometer's.
    arrays = {path.removeprefix("distil."): array for path, array in arrays.items()}
    return added | dict(arrays)


def _renamed(path: str) -> str:
    """Names below `params` are a network's own, and the others a brax Env's."""
    parts = path.split(".")
    for index, part in enumerate(parts):
        if part in ("params", "inner", "truth"):
            break
        parts[index] = _RENAMED_IN_2.get(part, part)
    return ".".join(parts)
