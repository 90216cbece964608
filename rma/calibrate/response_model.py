"""Learn a residual from logged trials, by way of a small model of how the robot answers commands.

Ten minutes of walking are too few for a policy gradient, but plenty for such a model. Nothing here
needs motion capture: the reward is of the `Reference`'s velocity and the gyro.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from scipy import optimize, signal, stats

from envs.tasks.walk.gait import is_moving
from rma.learn.controller import Controller
from rma.learn.networks import Params
from rma.learn.residual import Residual
from rma.replay.outcomes import find_fall
from rma.replay.reference import Reference
from rma.replay.resampling import Resampled
from rma.replay.trace import frames_of

FEWEST_PAIRS = 4
YAW_WEIGHT = 0.25
"""Metres: how much an error in yaw rate counts beside one in velocity."""
_CONFIDENCE = 0.9
_SAME_COMMANDS = 0.05
_COST_OF_CHANGE = 0.4  # Legs read a bouncing gait as slower than it is, so ask for less.
_CHUNK = 250


class Walk(NamedTuple):
    """One trial, as far as its first gap."""

    command: np.ndarray
    measured: np.ndarray
    """Forward and sideways speed, and yaw rate."""
    fell: bool
    labels: tuple[object, ...] = ()
    """Its load and floor."""

    @property
    def cost(self) -> float:
        """The negative of its mean reward."""
        return float(_cost(self.measured, self.command).mean())


class Experience(NamedTuple):
    walk: Walk
    asked: np.ndarray
    """What the frozen policy was asked for."""
    estimated: np.ndarray
    """The student's velocity."""


@dataclass(frozen=True)
class Verdict:
    pairs: int
    cost_before: float
    cost_after: float
    falls_before: float
    falls_after: float
    kept: bool


def measure(reference: Reference, log: Resampled) -> Walk:
    rows = _first_stretch(log)
    velocity, _ = reference.velocity(log)
    measured = np.column_stack([velocity[:, :2], log.signals["gyro"][:, 2]])
    labels = log.log.label("payload"), log.log.label("friction"), log.log.floor
    command = np.nan_to_num(log.signals["command"])
    fell = log.log.outcome == "fall" or find_fall(log, reference.robot) is not None
    return Walk(command[rows], measured[rows], fell, labels)


def experiences(
    reference: Reference, controller: Controller, params: Params, logs: Sequence[Resampled]
) -> list[Experience]:
    """`params` are those that drove them. Each trial is taken to have begun with its log."""
    length = controller.source.history_length
    found = []

    @jax.jit
    def estimate(frames: Array) -> Array:
        history = frames[np.arange(_CHUNK)[:, None] + np.arange(length)]
        return controller.source(params, history, {}).readouts["velocity"][:, :2]

    for log in logs:
        walk = measure(reference, log)
        rows = _first_stretch(log)
        own = frames_of(controller, log)[rows]
        frames = np.pad(own, ((length - 1, _CHUNK), (0, 0)))
        chunks = [frames[at : at + _CHUNK + length - 1] for at in range(0, len(rows), _CHUNK)]
        estimated = np.concatenate([estimate(chunk) for chunk in chunks])[: len(rows)]
        residual = params.get("residual")
        asked = residual.command(walk.command, estimated) if residual else walk.command
        found.append(Experience(walk, np.asarray(asked), estimated))
    return found


def improved(start: Residual, seen: Sequence[Experience], dt: float) -> Residual:
    """The gains under which the model follows the logged commands best."""
    keep, response = _fit_response(seen, dt)
    smooth = np.concatenate([_lagged(_features(e.asked), keep) @ response for e in seen])
    estimated = np.concatenate([e.estimated for e in seen])
    belief = np.linalg.lstsq(np.column_stack([smooth, np.ones(len(smooth))]), estimated)[0]
    # What the model cannot explain, such as the sway of each step, stays as it was logged.
    sway = np.concatenate([e.walk.measured for e in seen]) - smooth
    commands = np.concatenate([e.walk.command for e in seen])
    fresh = np.concatenate([np.arange(len(e.asked)) == 0 for e in seen])

    def loss(gains: Array) -> Array:
        def step(state: Array, row: Any) -> tuple[Array, Array]:
            command, noise, begins = row
            state = jnp.where(begins, 0, state)
            velocity = jnp.append(state @ response, 1) @ belief
            asked = start._replace(gains=gains).command(command, velocity)
            cost = _cost(state @ response + noise, command)
            cost += _COST_OF_CHANGE * jnp.sum((asked - command) ** 2)
            return keep * state + (1 - keep) * _features(asked), cost

        return jax.lax.scan(step, jnp.zeros(len(response)), (commands, sway, fresh))[1].mean()

    gradient = jax.jit(jax.value_and_grad(loss))
    shape = start.gains.shape
    best = optimize.minimize(
        lambda x: jax.tree.map(lambda y: np.float64(y).ravel(), gradient(x.reshape(shape))),
        np.ravel(start.gains),
        jac=True,
        method="L-BFGS-B",
        bounds=optimize.Bounds(-1.5, 1.5),
        options={"maxiter": 40},
    )
    return start._replace(gains=best.x.reshape(shape).round(4).astype(np.float32))


def judge(before: Sequence[Walk], after: Sequence[Walk]) -> Verdict | None:
    """Old against new, trial by trial, each with the mean of its repeats. None if too few match.

    A new trial that fell counts against the candidate even if no old trial matches it.
    """
    pairs = []
    unpaired_falls = 0.0
    left = sorted([*before, *after], key=lambda walk: -len(walk.command))
    while left:
        alike = {id(w) for w in left if w.labels == left[0].labels and same_commands(w, left[0])}
        whole = {id(w) for w in left if id(w) in alike and is_whole(w, left[0])}
        sides = [[(w.cost, w.fell) for w in side if id(w) in whole] for side in (before, after)]
        if all(sides):
            pairs.append([np.mean(side, axis=0) for side in sides])
        else:
            unpaired_falls += sum(fell for _, fell in sides[1])
        left = [walk for walk in left if id(walk) not in alike]
    if len(pairs) < FEWEST_PAIRS:
        return None
    costs, fallen = np.transpose(pairs)
    better = stats.ttest_rel(costs[1], costs[0], alternative="less").pvalue < 1 - _CONFIDENCE
    first, second = costs.mean(axis=1).tolist()
    old, new = fallen.sum(axis=1).tolist()
    new += unpaired_falls
    return Verdict(len(pairs), first, second, old, new, bool(better and new <= old))


def is_whole(walk: Walk, longest: Walk) -> bool:
    """One that was broken off, without a fall, has been spared the rest of its commands."""
    return walk.fell or len(walk.command) >= 0.9 * len(longest.command)


def same_commands(one: Walk, other: Walk) -> bool:
    rows = min(len(one.command), len(other.command))
    return bool(np.abs(one.command[:rows] - other.command[:rows]).mean() < _SAME_COMMANDS)


def _first_stretch(log: Resampled) -> np.ndarray:
    rows = np.arange(log.ends(1)[0], len(log.time))
    return rows[: np.argmin(np.r_[log.unbroken[rows] == np.arange(1, len(rows) + 1), False])]


def _cost(measured: Array | np.ndarray, command: Array | np.ndarray) -> Array:
    error = measured - command
    planar = jnp.sqrt(jnp.sum(error[..., :2] ** 2, axis=-1) + 1e-8)
    return planar + YAW_WEIGHT * jnp.sqrt(error[..., 2] ** 2 + 1e-8)


def _features(asked: Array | np.ndarray) -> Array:
    """Speed levels off, differs forwards and backwards, and drifts outwards in a turn."""
    turning = asked[..., :2] * asked[..., 2:]
    return jnp.concatenate(
        [is_moving(jnp.asarray(asked)), asked, asked**2, asked**3, turning], axis=-1
    )


def _lagged(features: Array, keep: float) -> np.ndarray:
    return signal.lfilter([0, 1 - keep], [1, -keep], features, axis=0)


def _fit_response(seen: Sequence[Experience], dt: float) -> tuple[float, np.ndarray]:
    """The motion follows the features with one lag: the share kept each step, and the weights."""
    features = [_features(e.asked) for e in seen]
    measured = np.concatenate([e.walk.measured for e in seen])

    def at(lag: float) -> tuple[float, float, np.ndarray]:
        keep = float(np.exp(-dt / lag))
        x = np.concatenate([_lagged(own, keep) for own in features])
        weights = np.linalg.solve(x.T @ x + 1e-3 * len(x) * np.eye(x.shape[1]), x.T @ measured)
        return float(_cost(x @ weights, measured).mean()), keep, weights

    return min(map(at, np.geomspace(0.05, 1.5, 15)), key=lambda fit: fit[0])[1:]
