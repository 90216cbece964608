"""The task interface. Training, evaluation, studies, reports and the export know only this.

A task's file sets `TASK` to a `TaskDefinition`. A run sets it up, and then holds a `Task`.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Protocol, Self, runtime_checkable

from jax import Array

from envs.config import RobotOverrides, TaskConfig
from envs.errors import unknown
from envs.robot import Robot
from envs.tasks.environment import Environment, Observation, OtherBehaviour, Signals
from envs.tasks.quantities import Quantity
from envs.tasks.scenery import Scenery
from envs.tasks.spec import Spec


@dataclass(frozen=True)
class Setup:
    """The settings of a run that concern its task."""

    config: TaskConfig = TaskConfig()
    robot: str | Robot = "go2"
    """A name or a file, or a robot that is already in our form."""
    world: str = "train"
    overrides: RobotOverrides = RobotOverrides()
    folder: Path | None = None
    """Of a stored run. It holds the task's `files`, which take the place of robot and world."""


class Task(ABC):
    """A task as one run has set it up.

    A world says how the hidden values are drawn. It is any frozen dataclass of plain values.
    """

    spec: Spec
    world: Any
    """The one that it trains in."""
    privileged: tuple[str, ...]
    """What the teacher is told by default."""
    readouts: tuple[str, ...]
    """What the student estimates by default."""
    required_readouts: tuple[str, ...] = ()
    signal_sizes: dict[str, int]
    """What the student reads on a real system, and so the inputs of the exported graph."""
    image_shapes: Mapping[str, tuple[int, int]] = {}
    """The rows and columns of those signals that the exported graph takes as images."""
    action_name = "action"
    """The exported graph's name for the targets."""
    has_curriculum = True
    """Its environment obeys `difficulty`, and can be reset to given conditions."""
    privileged_lag = 0
    privileged_noise = 0.0
    """How late and how noisily its teacher is told them in training, unless PPO's config says."""
    missing_from_logs: str | None = "signals"
    """What its student needs that a quadruped's log lacks, or None if it reads such logs."""
    success_means = "do not end early"
    """It ends the sentence "Success is the share of episodes that"."""
    scenery: Scenery | None = None
    """Set it for the viewer and the video to show a task that is no quadruped's."""
    notes: Sequence[str] = ()
    """What was worked out or assumed in setting it up."""

    @abstractmethod
    def known_quantities(self) -> dict[str, Quantity]:
        """Every entry of the truth that a teacher can be told, or a student can read out."""

    @abstractmethod
    def load_world(self, name: str | Path) -> Any: ...

    @abstractmethod
    def environment(self, engine: str, watched: Sequence[str] = ()) -> Environment:
        """For training. Its truth holds at least the quantities that are `watched`."""

    @abstractmethod
    def evaluation_environment(
        self, world: Any, engine: str, watched: Sequence[str] = ()
    ) -> Environment:
        """Its episodes are the same for every run of the task, whatever it was trained on."""

    @abstractmethod
    def observe(self, signals: Signals, last_targets: Array) -> Observation:
        """From the (batch, size) signals that a user's own loop gives a policy."""

    def other_behaviour(self, engine: str, watched: Sequence[str] = ()) -> OtherBehaviour | None:
        """Where a student learns to read out under other controllers, if the task has that."""
        return None

    def with_camera(self, state: Literal["clean", "off"]) -> Self:
        """Its environments then have a camera without faults, or spare the work of one."""
        return self

    def quantities(self, kind: str, names: Sequence[str]) -> tuple[Quantity, ...]:
        """Those of these names. `kind` is what a message calls them."""
        known = self.known_quantities()
        for name in names:
            if name not in known:
                raise unknown(kind, name, known)
        return tuple(known[name] for name in dict.fromkeys(names))

    def world_name(self, name: str | Path) -> str:
        """What results call the world that `load_world` gives for this name."""
        return Path(name).stem

    def ranges(self, world: Any) -> dict[str, tuple[float, float]]:
        """Of the hidden values in `world`, as far as they are known."""
        return {}

    def engine(self, asked: str) -> str:
        """The name of what simulates it, when this engine is asked for."""
        return asked

    def contents(self) -> dict[str, Any]:
        """Its robot and its world, by value. Runs in which they differ are different runs."""
        return {}

    def files(self) -> dict[str, str]:
        """The text of each file that a run stores, so that it never needs the originals."""
        return {}

    def export_metadata(self) -> dict[str, Any]:
        """What a program needs to know to run the exported graph."""
        return {}


@runtime_checkable
class TaskDefinition(Protocol):
    def set_up(self, setup: Setup) -> Task: ...
