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
_UNSEEN = np.array([0.01, 0.2, 0.2, 0.3])  # How far off a start's height and velocity may well be.
_COST_OF_A_SHIFT = 0.09  # In radians of error.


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
    *(Unknown(f"joint_friction_{part}", "N·m", 0.1, 5) for part in PARTS),
    Unknown("motor_strength", "", 0.3, 3, 0.2),
    Unknown("delay", "s", 0.008, LONGEST_DELAY),
    Unknown("added_mass", "kg", 4, 25, -2),
)
_STRENGTH = 9
_DELAY = 10
_MASS = 11
# Shares of a value by which a replay can be off however long the log, as measured on stand-ins.
_IN_AIR_ERROR = np.array([0.03] * 3 + [0.01] * 7 + [0.02])
_WALKING_ERROR = np.array([1.0] * 9 + [0, 0.3])
_WEIGHT_ERROR = 0.08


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
    start = _flat(nominal(robot))
    size = np.ones(len(UNKNOWNS))
    size[:_STRENGTH] = robot.leverage
    size[_MASS] = robot.mass / GO2_MASS
    usual, most, least = np.array([unknown[2:] for unknown in UNKNOWNS]).T * size
    least[_MASS] = UNKNOWNS[_MASS].least * min(size[_MASS], 1)
    on_feet = [_MASS] if in_air else [*range(_STRENGTH), _DELAY, _MASS]
    stages = [(in_air, range(_MASS)), (walking, on_feet)]

    values = start.copy()
    margin = np.full(len(start), np.inf)
    beyond = np.zeros(len(start))
    for evidence, free in stages:
        if evidence:
            rows = np.array(free)
            fit = _fit(evidence, values, rows, usual[rows], (least[rows], most[rows]), advance)
            values[rows], margin[rows], beyond[rows] = fit
    error = (_IN_AIR_ERROR if in_air else _WALKING_ERROR) * np.maximum(values, usual)[:_MASS]
    margin[:_MASS] = np.hypot(margin[:_MASS], error)
    # Weaker motors would sag as far under less weight.
    share = np.hypot(_WEIGHT_ERROR, margin[_STRENGTH] / values[_STRENGTH] if in_air else 0)
    margin[_MASS] = np.hypot(margin[_MASS], share * (robot.mass + values[_MASS]))

    reasons: list[str | None] = [None] * len(values)
    tolerance = 0.5 * np.maximum(values, usual)
    tolerance[_STRENGTH] = 0.5 * usual[_STRENGTH]
    for row in np.flatnonzero(margin > tolerance):
        reasons[row] = "other values fit as well"
    for row in np.flatnonzero(beyond > 0.5 * usual):
        reasons[row] = "the fit presses against its bound"
    if not in_air:
        reasons[:_STRENGTH] = ["walking mixes it up with the contacts"] * _STRENGTH
        reasons[_STRENGTH] = "held at 1, as on their feet weak motors look like a load"
    if not exact_stamps:
        reasons[_DELAY] = "the rows are too far apart to say when a target was sent"
    if not walking:
        reasons[_MASS] = "it needs a log of walking"
    low = np.maximum(values - margin, least)
    high = np.minimum(values + margin, most)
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
    playback, logged = evidence
    low, high = (bound / usual for bound in bounds)
    count = len(logged.qpos)
    starts = _Starts(np.zeros((count, len(_UNSEEN))), np.zeros(0))

    def parameters(x: np.ndarray) -> Parameters:
        whole = values.copy()
        whole[free] = x * usual
        return from_flat(whole)

    def errors(trials: np.ndarray) -> np.ndarray:
        found = playback.errors(starts.of(logged), [*map(parameters, trials)])
        found = found.reshape(len(trials), count, -1)
        return (found if playback.in_air else starts.unexplained(found)).reshape(len(trials), -1)

    def jacobian(x: np.ndarray) -> np.ndarray:
        """By steps that stand well clear of float32's rounding, and of the contacts' roughness."""
        step = 0.05 if playback.in_air else 0.4
        found = errors(x + np.vstack([0 * x, step * np.eye(len(x))]))
        advance()
        return (found[1:] - found[0]).T / step

    x = np.clip(values[free] / usual, low + 0.5, high - 0.5)  # It would creep away from a bound.
    cost = np.inf
    # Its trust region can close before the bottom, so it starts afresh until that gains nothing.
    for evaluations in [10] * 5 if playback.in_air else [2] * 8:
        if not playback.in_air:
            starts = starts.refined(evidence, parameters(x))
        fit = optimize.least_squares(
            lambda x: errors(x[None])[0], x, jacobian, (low, high), ftol=1e-3, max_nfev=evaluations
        )
        x, cost, before = fit.x, fit.cost, cost
        if playback.in_air and cost > 0.99 * before:
            break
    step, margin = _jackknife(fit.jac.reshape(count, -1, len(free)), fit.fun.reshape(count, -1))
    beyond = np.maximum(low - x - step, x + step - high) * (np.minimum(x - low, high - x) < 0.1)
    return x * usual, margin * usual, beyond * usual


class _Starts(NamedTuple):
    """No sensor gives a walking trunk's height and velocity, so each window's are fitted too.

    Left as odometry has them, a bouncing gait reads as kilograms of load.
    """

    shifts: np.ndarray
    """(windows, 4), in units of `_UNSEEN`."""
    slopes: np.ndarray
    """(windows, errors, 4)."""

    def of(self, windows: Windows) -> Windows:
        qpos = windows.qpos.copy()
        qvel = windows.qvel.copy()
        shifts = self.shifts * _UNSEEN
        qpos[:, 2] += shifts[:, 0]
        qvel[:, :3] += shifts[:, 1:]
        return windows._replace(qpos=qpos, qvel=qvel)

    def refined(self, evidence: Evidence, parameters: Parameters) -> "_Starts":
        here, *beside = (
            evidence.playback.errors(moved.of(evidence.windows), [parameters])[0].reshape(
                len(self.shifts), -1
            )
            for step in np.vstack([np.zeros(4), 0.2 * np.eye(4)])
            for moved in [self._replace(shifts=self.shifts + step)]
        )
        sloped = self._replace(slopes=np.stack(beside - here, axis=-1) / 0.2)
        return sloped._replace(shifts=self.shifts + sloped._step(here))

    def unexplained(self, errors: np.ndarray) -> np.ndarray:
        """What is left of (..., windows, errors) under the best starts, and what those cost."""
        step = self._step(errors)
        left = errors + (self.slopes @ step[..., None])[..., 0]
        return np.concatenate([left, _COST_OF_A_SHIFT * (self.shifts + step)], axis=-1)

    def _step(self, errors: np.ndarray) -> np.ndarray:
        curvature = self.slopes.mT @ self.slopes + _COST_OF_A_SHIFT**2 * np.eye(4)
        slope = self.slopes.mT @ errors[..., None] + _COST_OF_A_SHIFT**2 * self.shifts[..., None]
        return -np.linalg.solve(curvature, slope)[..., 0]


def _jackknife(jacobian: np.ndarray, errors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The step that the fit would take without bounds, and half-widths from leaving windows out.

    Errors within a window are far from independent, so the textbook covariance is much too small.
    """
    count, _, size = jacobian.shape
    curvature = jacobian.mT @ jacobian
    slope = np.einsum("wrp,wr->wp", jacobian, errors)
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
