"""What a task with a camera gives its student: a memory of what it has seen."""

from typing import Any, Protocol

from jax import Array

from envs.tasks.environment import Signals


class Sight(Protocol):
    """Pure functions over a memory, which is a pytree of batched floats that starts as zeros."""

    @property
    def shows(self) -> str:
        """The privileged value that it stands in for."""

    @property
    def size(self) -> int: ...

    def start(self, count: int) -> Any: ...

    def recall(self, memory: Any, sensors: Signals) -> tuple[Array, Any]:
        """Take in any new image. Returns the network's input (batch, size), and the memory."""

    def move(self, memory: Any, sensors: Signals, readouts: Signals) -> Any:
        """As it will be one control step on, by the motion that the student estimates."""

    def mirror(self, recalled: Array) -> Array: ...
