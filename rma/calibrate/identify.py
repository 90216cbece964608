"""Fit a robot's parameters to its logs by least squares, with an interval for each."""

from collections.abc import Callable
from dataclasses import astuple, dataclass
from typing import NamedTuple

import numpy as np
from scipy import optimize, stats

from envs.joints import PARTS
from envs.robot import GO2_MASS, Robot
from rma.calibrate.playback import Parameters, Playback, nominal
from rma.calibrate.windows import LONGEST_DELAY, Windows

LEVEL = 0.9
_MOST_EVALUATIONS = 20


class Unknown(NamedTuple):
    name: str
    unit: str
    usual: float
    """A difference that matters, on a Go2."""
    most: float
    """That is searched."""
    least: float = 0.0


UNKNOWNS = (
    *(Unknown(f"armature_{part}", "kg·m²", 0.01, 0.2, 0.001) for part in PARTS),
    *(Unknown(f"damping_{part}", "N·m·s/rad", 0.1, 5) for part in PARTS),
    *(Unknown(f"friction_{part}", "N·m", 0.1, 5) for part in PARTS),
    Unknown("motor_strength", "", 0.3, 3, 0.2),
    Unknown("delay", "s", 0.008, LONGEST_DELAY),
    Unknown("added_mass", "kg", 4, 25, -2),
)
_STRENGTH, _DELAY, _MASS = 9, 10, 11
_REPLAY_ERROR = 0.01
"""The share of each value by which replays at 5 ms can be off, with no noise at all."""


@dataclass(frozen=True)
class Estimate:
    unit: str
    nominal: float
    value: float
    interval: tuple[float, float]
    undetermined: str | None
    """Why these logs cannot tell it, if they cannot."""


class Evidence(NamedTuple):
    """The windows of one kind, in the air or walking."""

    playback: Playback
    windows: Windows


def identify(
    robot: Robot,
    in_air: Evidence | None,
    walking: Evidence | None,
    exact_stamps: bool,
    advance: Callable[[], None] = lambda: None,
) -> tuple[Parameters, dict[str, Estimate]]:
    """Joints come from the air if they can, where no contact blurs them. Mass needs the ground."""
    start, size = _flat(nominal(robot)), np.ones(len(UNKNOWNS))
    size[:_STRENGTH], size[_MASS] = robot.leverage, robot.mass / GO2_MASS
    usual, most, least = np.array([unknown[2:] for unknown in UNKNOWNS]).T * size
    least[_MASS] = UNKNOWNS[_MASS].least * min(size[_MASS], 1)
    stages = [(in_air, range(_MASS)), (walking, [_MASS] if in_air else range(_MASS + 1))]

    values, margin, beyond = start.copy(), np.full(len(start), np.inf), np.zeros(len(start))
    for evidence, free in stages:
        if evidence:
            rows = np.array(free)
            fit = _fit(evidence, values, rows, usual[rows], (least[rows], most[rows]), advance)
            values[rows], margin[rows], beyond[rows] = fit
    if in_air and walking:  # Weaker motors would sag as far under less weight.
        weight = robot.mass + values[_MASS]
        margin[_MASS] = np.hypot(margin[_MASS], weight * margin[_STRENGTH] / values[_STRENGTH])
    margin = np.hypot(margin, _REPLAY_ERROR * np.maximum(np.abs(values), usual))

    reasons: list[str | None] = [None] * len(values)
    tolerance = 0.5 * np.where(np.arange(len(values)) < _STRENGTH, np.maximum(values, usual), usual)
    for row in np.flatnonzero(margin > tolerance):
        reasons[row] = "other values fit as well"
    for row in np.flatnonzero(beyond > 0.5 * usual):
        reasons[row] = "the fit presses against its bound"
    if not exact_stamps:
        reasons[_DELAY] = "the rows are too far apart to say when a target was sent"
    if not walking:
        reasons[_MASS] = "it needs a log of walking"
    low, high = np.maximum(values - margin, least), np.minimum(values + margin, most)
    numbers = zip(*(x.tolist() for x in (start, values, low, high)), strict=True)
    return from_flat(values), {
        unknown.name: Estimate(unknown.unit, before, value, (lowest, highest), reason)
        for unknown, (before, value, lowest, highest), reason in zip(
            UNKNOWNS, numbers, reasons, strict=True
        )
    }


def _fit(
    evidence: Evidence,
    values: np.ndarray,
    free: np.ndarray,
    usual: np.ndarray,
    bounds: tuple[np.ndarray, np.ndarray],
    advance: Callable[[], None],
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The free values, their intervals' half-widths, and how far past a bound they would go."""

    def errors(trials: np.ndarray) -> np.ndarray:
        whole = np.tile(values, (len(trials), 1))
        whole[:, free] = trials * usual
        found = evidence.playback.errors(evidence.windows, [from_flat(row) for row in whole])
        return found.reshape(len(trials), -1)

    def jacobian(x: np.ndarray) -> np.ndarray:
        """In one batch, by steps that stand well clear of float32's rounding."""
        found = errors(x + np.vstack([0 * x, 0.05 * np.eye(len(x))]))
        advance()
        return (found[1:] - found[0]).T / 0.05

    low, high = (bound / usual for bound in bounds)
    fit = optimize.least_squares(
        lambda x: errors(x[None])[0],
        np.clip(values[free] / usual, low + 1, high - 1),  # It creeps away from a bound.
        jacobian,
        (low, high),
        ftol=3e-4,
        max_nfev=_MOST_EVALUATIONS,
    )
    count = len(evidence.windows.qpos)
    step, margin = _jackknife(fit.jac.reshape(count, -1, len(free)), fit.fun.reshape(count, -1))
    beyond = np.maximum(low - fit.x - step, fit.x + step - high) * (
        np.minimum(fit.x - low, high - fit.x) < 0.1
    )
    return fit.x * usual, margin * usual, beyond * usual


def _jackknife(jacobian: np.ndarray, errors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The step that the fit would take without bounds, and half-widths from leaving windows out.

    Errors within a window are far from independent, so the textbook covariance is much too small.
    """
    count, _, size = jacobian.shape
    curvature, slope = jacobian.mT @ jacobian, np.einsum("wrp,wr->wp", jacobian, errors)
    total = curvature.sum(axis=0) + 1e-9 * np.eye(size)
    steps = -np.linalg.solve(total - curvature, (slope.sum(axis=0) - slope)[..., None])[..., 0]
    # What has no effect at all does not move when a window is left out, yet is not known.
    textbook = np.mean(errors**2) * np.diag(np.linalg.inv(total))
    variance = np.maximum((count - 1) * steps.var(axis=0), textbook)
    return steps.mean(axis=0), stats.t.ppf((1 + LEVEL) / 2, count - 1) * np.sqrt(variance)


def _flat(parameters: Parameters) -> np.ndarray:
    return np.hstack(astuple(parameters))


def from_flat(values: np.ndarray) -> Parameters:
    """In the order of `UNKNOWNS`."""
    armature, damping, friction = map(tuple, values[:_STRENGTH].reshape(3, 3).tolist())
    return Parameters(armature, damping, friction, *values[_STRENGTH:].tolist())
