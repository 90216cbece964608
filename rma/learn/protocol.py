"""All that the learners ask of a task. Every array has the batch as its first axis."""

from collections.abc import Mapping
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

    `difficulty` runs from 0 to 1 with the curriculum. Only the `mirror` settings need mirrors.
    """

    episode_steps: int

    def reset(self, key: Array, count: int, difficulty: ArrayLike) -> Any: ...

    def step(
        self, key: Array, state: Any, targets: Array, difficulty: ArrayLike
    ) -> tuple[Any, Outcome]: ...

    def mirror(self, observation: Any) -> Observation: ...

    def mirror_action(self, action: Array) -> Array: ...


class Embodiment(Protocol):
    """How the controller reads sensors and drives motors. It needs no simulator."""

    @property
    def action_size(self) -> int: ...

    @property
    def frame_size(self) -> int: ...

    @property
    def phase_step(self) -> float:
        """Cycles of the gait clock in one step. A mirrored gait is half a cycle apart."""

    def frame(self, sensors: Signals) -> Array:
        """One row of the student's history."""

    def policy_input(
        self, sensors: Signals, command: Array, previous_action: Array, phase: Array
    ) -> Array: ...

    def targets(self, action: Array) -> Array: ...
