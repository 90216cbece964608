"""A policy's trials on a robot, against its simulation under the same commands."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from envs.robot import Robot
from envs.tasks.walk.task import EPISODE_SECONDS
from rma.evaluate.score import Interval, wilson_interval
from rma.evaluate.walk import Walks
from rma.learn.controller import Controller
from rma.learn.networks import Params
from rma.logs import figures
from rma.logs.log import Outcome
from rma.replay.resampling import Resampled
from rma.replay.trace import sensors_of, step_at

KPIS = {"success_rate": ""} | {n: unit for n, unit in figures.UNITS.items() if n != "joint_error"}
_STRETCH = 25
_STRETCHES = 16
_PHASES = 24
_LARGEST_MISS = 0.5


@dataclass(frozen=True)
class Twinned:
    """One log, and its simulated twins."""

    log: str
    simulated: bool
    outcome: Outcome | None
    world: str
    logged: figures.Sums
    twins: figures.Sums
    twins_upright: float
    note: str = ""
    stage: str | None = None
    checked: bool = False
    """Whether its outcome was checked against its recording, which the first release did not do."""

    @property
    def is_roped(self) -> bool:
        return self.stage not in (None, "free")


@dataclass(frozen=True)
class Comparison:
    """A figure is there only if the logs support it."""

    trials: int
    with_outcome: int
    real_success_interval: Interval | None
    real: dict[str, float]
    simulation: dict[str, float]
    sim2real_gap: dict[str, float]
    """Simulated less real."""


def run_trial(log: Resampled, walks: Walks, robot: Robot, world: str, seed: int) -> Twinned:
    rows = len(log.time)
    commands = np.nan_to_num(log.signals["command"])
    if log.log.outcome == "fall":  # Or the twins would only have to last until that fall.
        commands = np.pad(
            commands, ((0, max(round(EPISODE_SECONDS / log.dt) - rows, 0)), (0, 0)), "edge"
        )
    # Only what was logged: a torque from the PD law is what was asked for, not what was given.
    own = {name: values for name, values in log.signals.items() if log.log.has(name)}
    twins: figures.Sums = {}
    for signals, down in walks(commands, seed):
        upright = {
            n: np.where(down[..., None], np.nan, signals[n])[: max(rows, 0)]
            for n in own.keys() & signals.keys()
        }
        twins = figures.add(twins, figures.sums(upright, log.dt, robot.mass))
        rows -= len(down)
    logged = figures.sums(own, log.dt, robot.mass)
    facts = log.log
    return Twinned(
        log=facts.name,
        simulated=facts.simulated,
        outcome=facts.outcome,
        world=world,
        logged=logged,
        twins=twins,
        twins_upright=float(1 - down[-1].mean()),
        note=facts.note,
        stage=facts.stage,
        checked=True,
    )


def compare(trials: Sequence[Twinned]) -> Comparison:
    real, simulation = (
        figures.figures(reduce(figures.add, sums, {}))
        for sums in ([t.logged for t in trials], [t.twins for t in trials])
    )
    judged = [trial for trial in trials if trial.outcome]
    interval = None
    if judged:
        successes = sum(trial.outcome == "success" for trial in judged)
        interval = wilson_interval(successes, len(judged))
        real["success_rate"] = successes / len(judged)
        simulation["success_rate"] = float(np.mean([trial.twins_upright for trial in judged]))
    names = [name for name in KPIS if name in real and name in simulation]
    return Comparison(
        trials=len(trials),
        with_outcome=len(judged),
        real_success_interval=interval,
        real={name: real[name] for name in names},
        simulation={name: simulation[name] for name in names},
        sim2real_gap={name: simulation[name] - real[name] for name in names},
    )


def is_driven_by(controller: Controller, params: Params, log: Resampled) -> bool:
    """Whether the policy, shown the logged sensors and commands, asks for the logged targets.

    Its gait clock is not logged, so each short stretch gets the phase that suits it best.
    """
    body = controller.spec
    length = controller.source.history_length
    if log.unbroken.max() <= _STRETCH + 1:
        return log.log.outcome == "fall"  # Too short to tell, and a fall must not go uncounted.
    if log.unbroken.max() <= length + _STRETCH:
        length = 1  # A trial that ended at once. Its history is then a poor one.
    ends = log.ends(length + _STRETCH + 1)
    rows = ends[:: len(ends) // _STRETCHES + 1, None] + np.arange(-_STRETCH, 0)
    sensors = sensors_of(log)
    commands = jnp.nan_to_num(log.signals["command"])
    targets = sensors["applied_target"]
    home = body.targets(jnp.zeros(body.action_size))
    actions = (targets - home) / (body.targets(jnp.ones(body.action_size)) - home)

    def miss(row: Array, start: Array) -> Array:
        phase = (start + row * body.phase_step) % 1
        state = {"previous_action": actions[row][None], "phase": phase[None]}
        control, _ = step_at(controller, params, sensors, row, commands[row], **state)
        return jnp.abs(control.action[0] - actions[row + 1]).mean()

    over_all = jax.vmap(jax.vmap(jax.vmap(miss, (0, None)), (None, 0)), (0, None))
    misses = jax.jit(over_all)(rows, jnp.arange(_PHASES) / _PHASES).mean(axis=2).min(axis=1)
    return bool(jnp.median(misses) < _LARGEST_MISS * jnp.abs(actions[rows]).mean())
