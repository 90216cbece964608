"""How a robot moved, by the same sums whether the rows are logged or simulated."""

from collections.abc import Mapping

import numpy as np

UNITS = {
    "tracking_error": "m/s",
    "tilt": "°",
    "torque": "N·m",
    "action_rate": "rad/s",
    "cost_of_transport": "",
    "joint_error": "rad",
}
_GRAVITY = 9.81

Sums = dict[str, tuple[float, float]]
"""Each figure is the first number over the second, so the sums of several logs add up."""


def sums(signals: Mapping[str, np.ndarray], dt: float, mass: float | None = None) -> Sums:
    """Over (steps, ..., size) arrays, leaving out NaN. Only figures that the signals support."""
    each: dict[str, tuple[np.ndarray, np.ndarray | float]] = {}
    if {"velocity", "command"} <= signals.keys():
        error = signals["velocity"][..., :2] - signals["command"][..., :2]
        each["tracking_error"] = np.linalg.norm(error, axis=-1), 1.0
    if "quat" in signals:
        each["tilt"] = tilt(signals["quat"]), 1.0
    if "torque" in signals:
        each["torque"] = np.abs(signals["torque"]).mean(axis=-1), 1.0
    if "applied_target" in signals:
        targets = signals["applied_target"]
        each["action_rate"] = np.abs(np.diff(targets, axis=0)).mean(axis=-1), dt
        each["joint_error"] = np.abs(targets - signals["joint_pos"]).mean(axis=-1), 1.0
    if mass and {"torque", "joint_vel", "velocity"} <= signals.keys():
        power = np.maximum(signals["torque"] * signals["joint_vel"], 0).sum(axis=-1)
        speed = np.linalg.norm(signals["velocity"][..., :2], axis=-1)
        each["cost_of_transport"] = power, mass * _GRAVITY * speed
    totals = {}
    for name, (top, bottom) in each.items():
        known = np.isfinite(top + bottom)
        parts = (
            np.broadcast_to(part, known.shape)[known].sum(dtype=float) for part in (top, bottom)
        )
        totals[name] = float(next(parts)), float(next(parts))
    return totals


def add(left: Sums, right: Sums) -> Sums:
    pairs = {name: (left.get(name, (0, 0)), right.get(name, (0, 0))) for name in left | right}
    return {name: (a[0] + b[0], a[1] + b[1]) for name, (a, b) in pairs.items()}


def figures(totals: Sums) -> dict[str, float]:
    return {n: totals[n][0] / totals[n][1] for n in UNITS if n in totals and totals[n][1] > 0}


def tilt(quat: np.ndarray) -> np.ndarray:
    """Degrees between the trunk's up and the world's."""
    leaning = np.hypot(quat[..., 1], quat[..., 2]), np.hypot(quat[..., 0], quat[..., 3])
    return np.degrees(2 * np.arctan2(*leaning))
