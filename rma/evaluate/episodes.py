"""Run whole episodes under the mean action, and total up what happened in each."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from envs.tasks import paper
from envs.tasks.walk.environment import TaskState, WalkTask
from envs.world import World
from rma.learn.controller import Controller, ControllerState
from rma.learn.networks import Params
from rma.learn.rollout import select
from rma.learn.sources import LatentSource

EPISODE_SECONDS, MAX_COMMAND = 10.0, (1.2, 0.5, 1.2)
"""Of every evaluation, whatever a run was trained on."""
_BATCH = 512


class ReadoutSums(NamedTuple):
    """Enough to give a read-out's RMSE and R² over any set of episodes."""

    truth: Array
    truth_squared: Array
    error_squared: Array


class Episodes(NamedTuple):
    """One row an episode. Sums run over the steps before a fall."""

    fell: Array
    diverged: Array
    inside: Array
    """Every value drawn for its whole length, after a fall too, lay in the training ranges."""
    steps: Array
    metrics: dict[str, Array]
    readout_steps: Array
    """Those with a full window of history, which are the ones that read-outs are scored on."""
    readouts: dict[str, ReadoutSums]


Player = Callable[[Params, int], Episodes]
"""From weights and a seed. Equal counts and seeds give all policies and engines equal episodes."""


def player(
    task: WalkTask,
    controller: Controller,
    trained_in: World,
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
    batches = -(-count // _BATCH)
    size = -(-count // batches)

    def step(
        params: Params, state: TaskState, memory: ControllerState, totals: Episodes, key: Array
    ) -> tuple[TaskState, ControllerState, Episodes]:
        seen = state.observation
        inputs = params, memory, seen.sensors, seen.command, seen.truth
        control, memory = controller.step(*inputs)
        after, outcome = task.step(key, state, control.targets)
        metrics = outcome.metrics | {"reward": outcome.reward}
        metrics |= paper.table_metrics(paper.Step.between(task.simulator, state.sim, after.sim))
        if reference:
            wanted = replace(controller, source=reference).step(*inputs)[0].targets
            metrics["action_error"] = jnp.mean((control.targets - wanted) ** 2, axis=-1)
        going = ~(totals.fell | totals.diverged)
        up = going & ~(outcome.terminated | outcome.diverged)
        scored = up & (after.sim.steps >= controller.source.history_length)
        pairs = {k: (v, seen.truth[k]) for k, v in control.estimates.readouts.items()}
        pairs |= {
            f"log_{k}": (jnp.log(e), jnp.log(t)) for k, (e, t) in pairs.items() if k in log_scaled
        }
        sums = {k: ReadoutSums(t, t**2, (e - t) ** 2) for k, (e, t) in pairs.items()}
        totals = Episodes(
            fell=totals.fell | (going & outcome.terminated),
            diverged=totals.diverged | (going & outcome.diverged),
            inside=totals.inside & trained_in.covers(task.simulator.factors(state.sim)),
            steps=totals.steps + up,
            metrics=_add(totals.metrics, metrics, up),
            readout_steps=totals.readout_steps + scored,
            readouts=_add(totals.readouts, sums, scored),
        )
        # A fallen robot is held where it fell, while its factors go on being drawn.
        physics = select(up, after.sim.physics, state.sim.physics)
        return after._replace(sim=after.sim._replace(physics=physics)), memory, totals

    @jax.jit
    def run_batch(params: Params, key: Array) -> Episodes:
        keys = jax.random.split(key, task.episode_steps + 1)
        no, none = jnp.zeros(size, bool), jnp.zeros(size, int)
        state, memory = task.reset(keys[0], size), controller.start(size)
        blank = Episodes(no, no, ~no, none, {}, none, {})
        shapes = jax.eval_shape(step, params, state, memory, blank, key)[2]
        zeros = jax.tree.map(jnp.zeros_like, shapes)._replace(inside=~no)
        carry = (state, memory, zeros)
        return jax.lax.scan(lambda c, key: (step(params, *c, key), None), carry, keys[1:])[0][2]

    def play(params: Params, seed: int) -> Episodes:
        parts = []
        for key in jax.random.split(jax.random.PRNGKey(seed), batches):
            parts.append(jax.device_get(run_batch(params, key)))
            advance(min(len(parts) * size, count), "")
        return jax.tree.map(lambda *rows: np.concatenate(rows)[:count], *parts)

    return play


def _add(totals: dict[str, Any], values: dict[str, Any], where: Array) -> dict[str, Any]:
    totals = totals or jax.tree.map(jnp.zeros_like, values)
    return select(where, jax.tree.map(jnp.add, totals, values), totals)
