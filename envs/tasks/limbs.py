"""What a task tells the student's limb branch of its body."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from jax import Array


@dataclass(frozen=True, eq=False)
class Limbs:
    """The physics of a body's limbs, which means the same under any controller."""

    read: Callable[[Array], Array]
    """From frames to (..., size): each limb's own values in turn, and then the body's."""
    own_size: int
    """A limb's values are in a form that left and right share. They begin with its *vote*, which
    is what it says of the body if it is in firm contact."""
    load_index: int
    """Which of them is the force that presses it into contact."""
    vote_signs: np.ndarray
    """(limbs, vote size). From that shared form back to the body's frame."""
    vote_mirror: tuple[int, ...]
    body_mirror: tuple[int, ...]
    """The sign of each value in a mirror, here and above."""
    readouts: tuple[str, ...]
    """The student estimates these from the limbs alone."""

    @property
    def size(self) -> int:
        return len(self.vote_signs) * self.own_size + len(self.body_mirror)
