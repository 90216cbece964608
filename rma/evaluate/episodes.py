"""Run whole episodes, and total up what happened in each."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from envs.tasks.environment import Environment, Metrics, select
from rma.evaluate.closed_loop import ClosedLoop, LoopState, Step
from rma.learn.controller import Controller
from rma.learn.networks import Params
from rma.learn.sources import LatentSource

_LARGEST_BATCH = 512


class ReadoutSums(NamedTuple):
    """Enough to give a read-out's RMSE, R² and coverage over any set of episodes."""

    truth: Array
    truth_squared: Array
    error_squared: Array
    covered: Array
    """By its interval. NaN for a student that has none."""


class Episodes(NamedTuple):
    """One row an episode. Sums run over the steps before a fall."""

    fell: Array
    diverged: Array
    inside: Array
    """Every value drawn for its whole length, after a fall too, lay in the training ranges."""
    steps: Array
    metrics: Metrics
    readout_steps: Array
    """Those with a full window of history, which are the ones that read-outs are scored on."""
    readouts: dict[str, ReadoutSums]
    at_goal: Array
    """It ended as its task asks, such as past the stairs."""

    @property
    def succeeded(self) -> np.ndarray:
        return np.asarray(~self.fell & ~self.diverged & self.at_goal)


Player = Callable[[Params, int], Episodes]
"""From weights and a seed. Equal counts and seeds give all policies and engines equal episodes."""


def player(
    environment: Environment,
    controller: Controller,
    trained_in: Any,
    count: int,
    *,
    log_scaled: tuple[str, ...] = (),
    reference: LatentSource | None = None,
    advance: Callable[[int, str], None] = lambda done, status: None,
) -> Player:
    """It compiles once. Read-outs named in `log_scaled` are also summed as `log_<name>`.

    With a `reference`, the metric `action_error` is the mean squared difference from the targets
    that the policy would have sent, in the same state, under that source of z.
    """
    environment.check_length()
    loop = ClosedLoop(environment, controller)
    batches = math.ceil(count / _LARGEST_BATCH)
    size = math.ceil(count / batches)

    def add_step(params: Params, totals: Episodes, step: Step) -> Episodes:
        metrics = step.outcome.metrics | {"reward": step.outcome.reward}
        if reference:
            other = replace(controller, source=reference)
            wanted, _ = other.step(params, step.before.controller, *step.before.observation)
            metrics["action_error"] = jnp.mean((step.control.targets - wanted.targets) ** 2, -1)
        was_up = ~step.before.failed
        is_up = ~step.after.failed
        steps = totals.steps + is_up
        has_history = is_up & (steps >= controller.source.history_length)
        has_history &= environment.reveals(step.before.environment)
        return Episodes(
            fell=totals.fell | (was_up & step.outcome.terminated),
            diverged=totals.diverged | (was_up & step.outcome.diverged),
            inside=totals.inside & environment.is_within(trained_in, step.before.environment),
            steps=steps,
            metrics=_add(totals.metrics, metrics, is_up),
            readout_steps=totals.readout_steps + has_history,
            readouts=_add(totals.readouts, _readout_sums(step, log_scaled), has_history),
            at_goal=environment.is_at_goal(step.after.environment),
        )

    @jax.jit
    def run_batch(params: Params, key: Array) -> Episodes:
        def scan_step(carry: tuple[LoopState, Episodes], key: Array) -> tuple[Any, None]:
            state, totals = carry
            step = loop.step(params, state, key)
            return (step.after, add_step(params, totals, step)), None

        keys = jax.random.split(key, environment.episode_steps + 1)
        state = loop.start(keys[0], size)
        # Which metrics and read-outs there are shows only in a step.
        no = jnp.zeros(size, bool)
        zero = jnp.zeros(size, int)
        blank = Episodes(no, no, no, zero, {}, zero, {}, no)
        (_, shapes), _ = jax.eval_shape(scan_step, (state, blank), key)
        totals = jax.tree.map(jnp.zeros_like, shapes)._replace(inside=~no)
        (_, totals), _ = jax.lax.scan(scan_step, (state, totals), keys[1:])
        return totals

    def play(params: Params, seed: int) -> Episodes:
        parts = []
        for key in jax.random.split(jax.random.PRNGKey(seed), batches):
            parts.append(jax.device_get(run_batch(params, key)))
            advance(min(len(parts) * size, count), "")
        return jax.tree.map(lambda *rows: np.concatenate(rows)[:count], *parts)

    return play


def _readout_sums(step: Step, log_scaled: tuple[str, ...]) -> dict[str, ReadoutSums]:
    def sums(estimate: Array, truth: Array, covered: Array) -> ReadoutSums:
        return ReadoutSums(truth, truth**2, (estimate - truth) ** 2, covered)

    _, readouts, intervals = step.control.estimates
    found = {}
    for name, estimate in readouts.items():
        truth = step.before.observation.truth[name]
        covered = jnp.full(truth.shape, jnp.nan)
        if intervals:
            low, high = intervals
            covered = ((low[name] <= truth) & (truth <= high[name])).astype(float)
        found[name] = sums(estimate, truth, covered)
        if name in log_scaled:
            found[f"log_{name}"] = sums(jnp.log(estimate), jnp.log(truth), covered)
    return found


def _add(totals: dict[str, Any], values: dict[str, Any], where: Array) -> dict[str, Any]:
    totals = totals or jax.tree.map(jnp.zeros_like, values)
    return select(where, jax.tree.map(jnp.add, totals, values), totals)
