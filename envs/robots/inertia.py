"""Inertias that no body can have. Vendors leave them on frames, sensors and covers."""

import mujoco
import numpy as np

from envs.robots.urdf import some

_DENSITY = 1000.0
_LEAST_MOMENT = 1e-14  # MuJoCo refuses any below this.
_LONGEST_GYRATION = 1.0  # In metres. No link of a quadruped spreads its mass further.


def mend_inertias(spec: mujoco.MjSpec) -> list[str]:
    """Edit it in place, and return the repairs. Masses and their centres stay as they are."""
    placeholders = []
    unbalanced = []
    for body in spec.bodies[1:]:
        if not body.explicitinertial:
            continue
        if not 0 <= body.mass < np.inf:
            raise ValueError(f"the link {body.name} has a mass of {body.mass:g} kg")
        (least, middle, most), axes = np.linalg.eigh(_tensor(body))
        if not _LEAST_MOMENT <= least <= body.mass * _LONGEST_GYRATION**2:
            _make_a_ball(body)
            if body.mass:
                placeholders.append(body.name)
        elif least + middle < most:
            _set_tensor(body, axes @ np.diag([1.001 * (most - middle), middle, most]) @ axes.T)
            unbalanced.append(body.name)
    spec.compiler.balanceinertia = True  # A flat plate may still be off by rounding.

    repairs = []
    if placeholders:
        repairs.append(
            f"gave {some(placeholders)} the inertia of a ball, in place of a placeholder"
        )
    if unbalanced:
        repairs.append(f"raised the least moment of {some(unbalanced)} to what a solid needs")
    return repairs


def _tensor(body: mujoco.MjsBody) -> np.ndarray:
    """(3, 3), in the body's inertial frame."""
    if np.isnan(body.fullinertia[0]):
        return np.diag(body.inertia)
    return np.asarray(body.fullinertia)[[0, 3, 4, 3, 1, 5, 4, 5, 2]].reshape(3, 3)


def _set_tensor(body: mujoco.MjsBody, tensor: np.ndarray) -> None:
    if np.isnan(body.fullinertia[0]):
        body.inertia = np.diag(tensor)
    else:
        body.fullinertia = tensor[[0, 1, 2, 0, 0, 1], [0, 1, 2, 1, 2, 2]]


def _make_a_ball(body: mujoco.MjsBody) -> None:
    radius = np.cbrt(body.mass / (_DENSITY * 4 / 3 * np.pi))
    body.fullinertia = [np.nan, 0, 0, 0, 0, 0]  # MuJoCo's way to say that it is not given.
    body.inertia = np.full(3, 0.4 * body.mass * radius**2)
