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
from envs.tasks.task import Task
from rma.config import StudentConfig, TeacherConfig
from rma.learn.controller import Controller, ControllerState
from rma.learn.networks import Params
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
        return loaded_policy(self._run.task, *loading.load_policy(self._run, name))


def loaded_policy(task: Task, controller: Controller, params: Params) -> LoadedPolicy:
    @loading.full_precision()
    def step(state: ControllerState, given: Mapping[str, ArrayLike]) -> tuple[Decision, Any]:
        signals = {name: jnp.asarray(value, float) for name, value in given.items()}
        count = len(state.phase)
        with _naming_mistakes(signals, count):
            seen = task.observe(signals, task.spec.targets(state.previous_action))
            measured = {**seen.sensors, "command": seen.command}
            for name, size in task.signal_sizes.items():
                if measured[name].shape != (count, size):
                    raise ValueError(f"{name} takes {size} values for each")
            control, state = controller.step(params, state, *seen)
        latent, readouts, _ = control.estimates
        return Decision(control.targets, latent, readouts), state

    return LoadedPolicy(controller.start, jax.jit(step))


@contextlib.contextmanager
def _naming_mistakes(signals: Mapping[str, Array], count: int) -> Iterator[None]:
    try:
        yield
    except KeyError as error:
        raise InputError(f"this policy also needs the signal {error}") from None
    except (TypeError, ValueError, FlaxError) as error:
        shapes = {name: value.shape for name, value in signals.items()}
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
