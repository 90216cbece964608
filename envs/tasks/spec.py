"""The observation and action spec: how sensors become network inputs, and actions become targets.

Training, evaluation, log replay and the export all go through one spec, so they cannot differ in
order or scale. It needs no simulator.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import jax.numpy as jnp
import numpy as np
from jax import Array

from envs.errors import unknown
from envs.tasks.environment import Signals
from envs.tasks.limbs import Limbs
from envs.tasks.sight import Sight

MirrorFunction = Callable[[Array], Array]
"""To the values of the left-right mirror image. It may only move entries and flip their signs."""


@dataclass(frozen=True)
class InputGroup:
    """A named part of a network's input."""

    name: str
    size: int
    read: Callable[[Signals], Array]
    """From the signals to (..., size), scaled to about one."""
    mirror: MirrorFunction = jnp.positive


@dataclass(frozen=True, eq=False)
class Spec:
    history_groups: tuple[InputGroup, ...]
    """One frame of the student's history. These read the sensors."""
    policy_groups: tuple[InputGroup, ...]
    """The policy's input beside z. These also read `command`, `previous_action` and `phase`."""
    action_size: int
    targets: Callable[[Array], Array]
    """From the policy's action to what the environment is sent."""
    phase_step: float = 0.0
    """How far the controller's clock advances in one step, in cycles."""
    mirror_action: MirrorFunction | None = None
    """None if the task has no left-right symmetry."""
    mirror_truth: Callable[[Signals], Signals] = dict
    limbs: Limbs | None = None
    sight: Sight | None = None
    from_last: Callable[[Array, Signals], Array] | None = None
    """Set it if `targets` gives a change. It makes the new targets of that and the sensors."""

    def sent(self, action: Array, sensors: Signals) -> Array:
        """What the environment is sent for this action."""
        targets = self.targets(action)
        return self.from_last(targets, sensors) if self.from_last else targets

    @property
    def has_mirror(self) -> bool:
        return self.mirror_action is not None

    @property
    def frame_size(self) -> int:
        return sum(group.size for group in self.history_groups)

    @property
    def input_size(self) -> int:
        return sum(group.size for group in self.policy_groups)

    def frame(self, sensors: Signals) -> Array:
        """One row of the student's history, (..., frame_size)."""
        return _read(self.history_groups, sensors)

    def policy_input(
        self, sensors: Signals, command: Array, previous_action: Array, phase: Array
    ) -> Array:
        """(..., input_size). The `phase` has no last axis."""
        own = {"command": command, "previous_action": previous_action, "phase": phase}
        return _read(self.policy_groups, {**sensors, **own})

    def channels(self, name: str) -> range:
        """Where the group of this name lies in a frame."""
        start = 0
        for group in self.history_groups:
            if group.name == name:
                return range(start, start + group.size)
            start += group.size
        raise unknown("group of inputs", name, [group.name for group in self.history_groups])

    def with_limbs(self, limbs: Limbs, unseen: Sequence[int]) -> "Spec":
        """With the limbs' physics at each frame's end, worked out without the `unseen` channels."""
        hidden = np.isin(range(self.frame_size), unseen)

        def read(sensors: Signals) -> Array:
            return limbs.read(jnp.where(hidden, 0, self.frame(sensors)))

        physics = InputGroup("limbs", limbs.size, read)
        return replace(self, history_groups=(*self.history_groups, physics))

    def with_sight(self, sight: Sight) -> "Spec":
        """With what the student recalls having seen, just before any limbs' physics."""
        group = InputGroup("camera", sight.size, lambda seen: seen["recalled"], sight.mirror)
        groups = sorted((*self.history_groups, group), key=lambda each: each.name == "limbs")
        return replace(self, history_groups=tuple(groups))

    @property
    def memory(self) -> Sight | None:
        """The task's sight, if these frames hold it."""
        return self.sight if any(group.name == "camera" for group in self.history_groups) else None

    def mirror_frame(self, frame: Array) -> Array:
        return _mirror(self.history_groups, frame)

    def mirror_input(self, policy_input: Array) -> Array:
        return _mirror(self.policy_groups, policy_input)


def _read(groups: Sequence[InputGroup], signals: Signals) -> Array:
    return jnp.concatenate([group.read(signals) for group in groups], axis=-1)


def _mirror(groups: Sequence[InputGroup], values: Array) -> Array:
    mirrored = []
    start = 0
    for group in groups:
        mirrored.append(group.mirror(values[..., start : start + group.size]))
        start += group.size
    return jnp.concatenate(mirrored, axis=-1)
