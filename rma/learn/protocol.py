"""All that the learners ask of a task. Every array has the batch as its first axis."""

from collections.abc import Mapping, Sequence
from typing import Any, Protocol

from jax import Array
from jax.typing import ArrayLike

Signals = Mapping[str, Array]
"""Named vectors, each of shape (batch, size)."""
Params = dict[str, Any]
Metrics = dict[str, Array]


class Observation(Protocol):
    @property
    def sensors(self) -> Signals:
        """What a real robot would have."""

    @property
    def command(self) -> Array: ...

    @property
    def truth(self) -> Signals:
        """What only a simulator has. The critic sees all of it; the encoder, a named part."""


class Outcome(Protocol):
    @property
    def reward(self) -> Array: ...

    @property
    def terminated(self) -> Array:
        """The episode failed: no reward follows."""

    @property
    def truncated(self) -> Array:
        """Time ran out: reward would have followed."""

    @property
    def diverged(self) -> Array:
        """The simulation broke: nothing of this step can be trusted."""

    @property
    def metrics(self) -> Metrics: ...


class Environment(Protocol):
    """A state is any pytree of batched arrays that has an `observation`.

    `difficulty` runs from 0 to 1 with the curriculum. Only a `retry_share` needs conditions.
    """

    @property
    def episode_steps(self) -> int: ...

    def reset(self, key: Array, count: int, difficulty: ArrayLike, conditions: Any = None) -> Any:
        """In the `conditions` given, or in random ones."""

    def step(
        self, key: Array, state: Any, targets: Array, difficulty: ArrayLike
    ) -> tuple[Any, Outcome]: ...

    def conditions(self, state: Any) -> Any:
        """What makes an episode hard or easy: a pytree whose leaves can be drawn independently."""


class Embodiment(Protocol):
    """How the controller reads sensors and drives motors. It needs no simulator.

    Only symmetric networks need the mirrors, each of which moves entries and flips their signs.
    """

    @property
    def action_size(self) -> int: ...

    @property
    def frame_size(self) -> int: ...

    @property
    def input_size(self) -> int: ...

    @property
    def phase_step(self) -> float:
        """Cycles of the gait clock in one step."""

    def frame(self, sensors: Signals) -> Array:
        """One row of the student's history."""

    def channels(self, group: str) -> Sequence[int]:
        """Where a group of signals lies in a frame. Only a student that goes without one asks."""

    def policy_input(
        self, sensors: Signals, command: Array, previous_action: Array, phase: Array
    ) -> Array: ...

    def targets(self, action: Array) -> Array: ...

    def mirror_frame(self, frame: Array) -> Array: ...

    def mirror_input(self, policy_input: Array) -> Array: ...

    def mirror_action(self, action: Array) -> Array: ...

    def mirror_truth(self, truth: Signals) -> Signals: ...
