"""What a task with a fixed scene tells the viewer and the video."""

from typing import Any, NamedTuple, Protocol

import mujoco
from jax import Array


class View(NamedTuple):
    """As MuJoCo's free camera takes it, in metres and degrees."""

    look_at: tuple[float, float, float]
    distance: float
    azimuth: float
    elevation: float


class Scenery(Protocol):
    @property
    def view(self) -> View: ...

    @property
    def shown(self) -> tuple[str, ...]:
        """The factors of one number that a user can set.

        A video goes through the first's range, and its captions give the first two.
        """

    @property
    def sized(self) -> str:
        """The box geom whose size differs between episodes."""

    @property
    def floor(self) -> str:
        """The plane geom."""

    @property
    def failures(self) -> tuple[str, ...]:
        """A word for each way in which an episode can end early."""

    def spec(self) -> mujoco.MjSpec: ...

    def pose(self, state: Any) -> dict[str, Array]:
        """A batch of `qpos` and `mocap_pos` for that model, that geom's `size`, and a `failure`.

        The last is an index of `failures`, and is read only once an episode has failed.
        """
