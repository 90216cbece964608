"""The one training loop: it resumes, updates, logs and checkpoints any learner."""

import math
import time
from collections.abc import Callable, Generator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import jax

from envs.errors import InputError
from envs.settings import read_toml
from envs.tasks.environment import Metrics
from rma.config import StudentConfig
from rma.files import write_toml
from rma.learn.networks import Params
from rma.runs import events
from rma.runs.hosts import leader_first, leads, require_agreement
from rma.runs.phase import PhaseFolder, Row
from rma.runs.provenance import provenance
from rma.runs.tracking import wandb_log
from rma.terminal import progress, say
from rma.train import devices
from rma.train.checkpoints import Checkpoints
from rma.train.memory import require_memory
from rma.train.signals import HeldSignals
from rma.train.status import status

_RUN_ONCE = {"xla_backend_optimization_level": 0}  # Optimising it would take longer than it runs.


class Learner(Protocol):
    """PPO, distillation or another algorithm. Its state is a pytree, which a checkpoint holds."""

    steps_per_update: int

    def update(self, state: Any, progress: float) -> tuple[Any, Metrics]: ...

    def weights(self, state: Any) -> Params: ...


@dataclass(frozen=True)
class Budget:
    """What the loop reads of a phase's config."""

    steps: int
    seed: int
    engine: str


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
    config: Budget | StudentConfig,
    config_file: Path,
    before: int = 0,
    watch: Callable[[int, Any], None] = lambda steps, state: None,
) -> tuple[int, int, int]:
    """Returns the steps behind the weights, the step resumed from, and the count of divergences.

    An earlier phase has taken `before` of the configured steps. `watch` is called with the steps
    and the state after each update.
    """

    def rounded_up(steps: int) -> int:
        update_count = max(math.ceil((steps - before) / learner.steps_per_update), 1)
        return before + update_count * learner.steps_per_update

    total = rounded_up(config.steps)
    if folder.trained_steps >= total:
        # A kill may have come between the writing of the weights and of their count.
        if rounded_up(read_toml(config_file)["steps"]) != folder.trained_steps:
            _store_steps(config_file, folder.trained_steps)
        say(f"{label}: finished at {folder.trained_steps:,} steps, engine {config.engine}")
        return folder.trained_steps, folder.trained_steps, divergences(folder.curves())

    _require_resumable(folder, total, config_file)
    with HeldSignals() as signals:
        if folder.checkpoint_steps:
            start, state = folder.load_checkpoint(jax.eval_shape(initial_state))
        else:
            require_memory(learner.update, initial_state, config.engine)
            start = before
            state = jax.jit(initial_state, compiler_options=_RUN_ONCE)()
        require_agreement(start, total)
        if not folder.trained_steps:  # Otherwise it stays that of the weights, until they change.
            _store_steps(config_file, config.steps)
        if leads():
            folder.add_provenance(provenance(config.engine, config.seed, start))
        resuming = f", resuming from {start:,}" if start > before else ""
        hardware = devices.describe(config.engine, state)
        say(f"{label}: {total:,} steps{resuming}, engine {config.engine} on {hardware}")

        curves = [row for row in folder.curves() if row["steps"] <= start]
        span = range(before, total, learner.steps_per_update)
        training = updates(span, start, learner, state, folder, curves, config.engine, signals)
        with (
            wandb_log(label, folder.path, config_file) as log,
            progress(label, start, total) as advance,
        ):
            for steps, state in training:
                watch(steps, state)
                log(curves[-1])
                advance(steps, status(curves))

    state = devices.gather(state)
    with leader_first():
        if leads():
            folder.save_weights(total, jax.jit(learner.weights)(state))
        _store_steps(config_file, config.steps)
    diverged = divergences(curves)
    if diverged:
        say(f"{label}: {diverged} simulations diverged, and were reset and left out")
    return total, start, diverged


def updates(
    span: range,
    start: int,
    learner: Learner,
    state: Any,
    folder: PhaseFolder,
    curves: list[Row],
    engine: str,
    signals: HeldSignals | None = None,
) -> Generator[tuple[int, Any], None, None]:
    """Run the updates of `span` from step `start` on, and yield the steps and state after each.

    Each update's metrics are appended to `curves`.
    """
    checkpoints = Checkpoints(folder, signals or HeldSignals())
    began = time.monotonic() - (curves[-1]["seconds"] if curves else 0)
    update = devices.over_devices(learner.update, engine, devices.environments_in(state))
    with events.scalars(folder.path / "tensorboard", start) as log:
        for steps_before in range(start, span.stop - span.step + 1, span.step):
            share_done = (steps_before - span.start) / (span.stop - span.start)
            with checkpoints.timing():
                state, metrics = update(state, share_done)
                row = {name: float(value) for name, value in devices.gather(metrics).items()}
            steps = steps_before + span.step

            log(steps, row)
            curves.append({"steps": steps, "seconds": time.monotonic() - began} | row)
            yield steps, state  # First, or a snapshot could be lost behind a checkpoint.
            checkpoints.after_update(steps, state, curves, is_last=steps == span.stop)


def divergences(curves: list[Row]) -> int:
    """How many simulations blew up during these updates."""
    return int(sum(row["task/diverged"] for row in curves))


def _store_steps(config_file: Path, steps: int) -> None:
    if leads():
        write_toml(config_file, read_toml(config_file) | {"steps": steps})


def _require_resumable(folder: PhaseFolder, total: int, config_file: Path) -> None:
    reached = max(folder.checkpoint_steps, default=0)
    if reached > total:
        goal = "" if folder.trained_steps else f" for {read_toml(config_file)['steps']:,}"
        raise InputError(
            f"{folder.path} is already {reached:,} steps into training{goal}; ask for at least as "
            "many as it has"
        )
    if folder.trained_steps and not folder.checkpoint_steps:
        raise InputError(
            f"{folder.path} has weights but no checkpoint to train on from; start a new "
            "teacher with --init-from, or a new student with --name"
        )
