"""The one training loop: it resumes, updates, logs and checkpoints any learner."""

import time
from collections.abc import Callable, Generator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import jax
from jax.typing import ArrayLike

from envs.errors import InputError
from envs.settings import read_toml
from envs.tasks.environment import Metrics
from rma.files import write_toml
from rma.learn.networks import Params
from rma.runs import events
from rma.runs.hosts import leader_first, leads, require_agreement
from rma.runs.phase import PhaseFolder, Row
from rma.runs.provenance import provenance
from rma.terminal import progress, say
from rma.train import devices


class Learner(Protocol):
    steps_per_update: int

    def update(self, state: Any, progress: ArrayLike) -> tuple[Any, Metrics]: ...

    def weights(self, state: Any) -> Params: ...


class Budget(Protocol):
    @property
    def steps(self) -> int: ...

    @property
    def seed(self) -> int: ...

    @property
    def engine(self) -> str: ...


@dataclass(frozen=True)
class Trained:
    run: str
    steps: int
    resumed_from_step: int
    engine: str
    diverged: int
    """Simulations that blew up and were reset, over all of its training."""

    def __str__(self) -> str:
        return f"{self.run}: trained for {self.steps:,} steps with engine {self.engine}"


def train(
    label: str,
    learner: Learner,
    initial_state: Callable[[], Any],
    folder: PhaseFolder,
    config: Budget,
    config_file: Path,
    before: int = 0,
    watch: Callable[[int, Any], None] = lambda steps, state: None,
) -> tuple[int, int, int]:
    """Returns the steps behind the weights, the step resumed from, and the divergences.

    `before` are those of the configured steps that an earlier phase has taken.
    """
    stride = learner.steps_per_update
    total = before + max(-((before - config.steps) // stride), 1) * stride
    if folder.trained_steps >= total:
        say(f"{label}: finished at {folder.trained_steps:,} steps, engine {config.engine}")
        return folder.trained_steps, folder.trained_steps, divergences(folder.curves())
    if (reached := max(folder.checkpoint_steps, default=0)) > total:
        raise InputError(
            f"{folder.path} is already {reached:,} steps into training for "
            f"{read_toml(config_file)['steps']:,}; ask for at least as many as it has"
        )
    if folder.checkpoint_steps:
        start, state = folder.load_checkpoint(jax.eval_shape(initial_state))
    elif folder.trained_steps:
        raise InputError(
            f"{folder.path} has weights but no checkpoint to train on from; start a new "
            "teacher with --init-from, or a new student with --name"
        )
    else:
        start, state = before, jax.jit(initial_state)()

    require_agreement(start, total)
    if leads():
        write_toml(config_file, read_toml(config_file) | {"steps": config.steps})
        folder.add_provenance(provenance(config.engine, config.seed, start))
    resuming = f", resuming from {start:,}" if start > before else ""
    count, backend = devices.device_count(config.engine), jax.default_backend()
    where = f"{count} {backend} devices" if count > 1 else backend
    say(f"{label}: {total:,} steps{resuming}, engine {config.engine} on {where}")
    curves = [row for row in folder.curves() if row["steps"] <= start]
    course = updates(
        range(before, total, stride), start, learner, state, folder, curves, config.engine
    )
    with progress(label, start, total) as advance:
        for steps, state in course:
            watch(steps, state)
            advance(steps, _status(curves[-1]))
    state = devices.gather(state)
    with leader_first():
        if leads():
            folder.save_weights(total, jax.jit(learner.weights)(state))
    if divergences(curves):
        say(f"{label}: {divergences(curves)} simulations diverged, and were reset and left out")
    return total, start, divergences(curves)


def updates(
    span: range,
    start: int,
    learner: Learner,
    state: Any,
    folder: PhaseFolder,
    curves: list[Row],
    engine: str,
) -> Generator[tuple[int, Any], None, None]:
    """Yields the steps and the state after each update, whose metrics it has added to `curves`."""
    before, total, stride = span.start, span.stop, span.step
    period = max(_steps_in_a_minute(engine) // stride, 1) * stride
    began = time.monotonic() - (curves[-1]["seconds"] if curves else 0)
    update = devices.over_devices(learner.update, engine)
    with events.scalars(folder.path / "tensorboard", start) as log:
        for steps in range(start + stride, total + 1, stride):
            state, metrics = update(state, (steps - stride - before) / (total - before))
            row = {name: float(value) for name, value in devices.gather(metrics).items()}
            log(steps, row)
            curves.append({"steps": steps, "seconds": time.monotonic() - began} | row)
            yield steps, state  # First, or a snapshot could be lost behind a checkpoint.
            if (steps - before) % period == 0 or steps == total:
                whole = devices.gather(state)
                if leads():
                    folder.save_checkpoint(steps, whole, curves)


def _status(row: Row) -> str:
    if "task/tracking_error" in row:
        return f"tracking error {row['task/tracking_error']:.2f} m/s"
    return f"reward {row['reward/total']:.3g} a step"


def _steps_in_a_minute(engine: str) -> int:
    """Roughly. Counting steps, not seconds, puts checkpoints at the same places in every run."""
    if engine == "mujoco":
        return 800_000
    return 250_000 if jax.default_backend() == "cpu" else 5_000_000


def divergences(curves: list[Row]) -> int:
    return int(sum(row["task/diverged"] for row in curves))
