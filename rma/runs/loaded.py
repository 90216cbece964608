"""A finished run, for a program of the user's own."""

import contextlib
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from flax.errors import FlaxError
from jax import Array
from jax.typing import ArrayLike

from envs.errors import InputError
from rma.config import StudentConfig, TeacherConfig
from rma.deploy.policy import INPUTS
from rma.learn.controller import ControllerState
from rma.runs import loading
from rma.runs.run import Run, open_run


class Decision(NamedTuple):
    action: Array
    """For a quadruped, joint targets in radians."""
    latent: Array
    readouts: dict[str, Array]
    """In physical units. Only a student has any."""


@dataclass(frozen=True)
class LoadedPolicy:
    """Two pure functions over a batch, which may go inside `jax.jit` or `lax.scan`."""

    start: Callable[[int], Any]
    """From a count of robots to their state at an episode's start."""
    step: Callable[[Any, Mapping[str, ArrayLike]], tuple[Decision, Any]]
    """From that state and named signals, each (batch, size), to a decision and the next state."""


@dataclass(frozen=True)
class LoadedRun:
    path: Path
    teacher: TeacherConfig
    student: StudentConfig | None
    teacher_curves: list[dict[str, float]] = field(repr=False)
    """A row of metrics for each update."""
    student_curves: list[dict[str, float]] = field(repr=False)
    _run: Run = field(repr=False)

    def policy(self, name: str = "student") -> LoadedPolicy:
        """`student`, `teacher` or `no-adapt`."""
        controller, params = loading.load_policy(self._run, name)

        @loading.full_precision()
        def step(state: ControllerState, given: Mapping[str, ArrayLike]) -> tuple[Decision, Any]:
            signals = {key: jnp.asarray(value, float) for key, value in given.items()}
            with naming_mistakes(signals, len(state.phase)):
                for key, size in INPUTS.items():
                    if signals[key].shape != (len(state.phase), size):
                        raise ValueError(f"{key} takes {size} values for each")
                control, state = controller.step(
                    params, state, signals, signals["command"], signals
                )
            return Decision(control.targets, *control.estimates), state

        return LoadedPolicy(controller.start, jax.jit(step))


@contextlib.contextmanager
def naming_mistakes(signals: Mapping[str, Any], count: int) -> Iterator[None]:
    try:
        yield
    except KeyError as error:
        raise InputError(f"this policy also needs the signal {error}") from None
    except (TypeError, ValueError, FlaxError) as error:
        shapes = {name: jnp.asarray(value).shape for name, value in signals.items()}
        raise InputError(f"{shapes} do not fit a batch of {count}: {error}") from error


def load_run(run: str | Path) -> LoadedRun:
    """A run's folder or a shipped run's name, with `:name` to pick one of its students."""
    opened = open_run(run)
    student = opened.student() if opened.has_student else None
    return LoadedRun(
        opened.path,
        opened.config,
        student.config if student else None,
        opened.teacher.curves(),
        student.curves() if student else [],
        opened,
    )
