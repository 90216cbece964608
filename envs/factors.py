"""The table of hidden factors.

A row is all there is to a factor: sampling, the teacher's input, the student's read-outs and the
plots' labels follow from it. A world gives its range. Hooks are written for one robot.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

import jax.numpy as jnp
import mujoco
from jax import Array

from envs.geometry import mirror_vector, swap_sides
from envs.robot import FEET, Robot
from envs.scene import GRAVITY

Values = dict[str, Array]
"""Factors by name, each with a last axis of the factor's size."""
Bounds = Mapping[str, tuple[float, float]]


@dataclass(frozen=True)
class Plant:
    """One robot's body, motors and surroundings: what a factor edits. It starts as nominal."""

    model: mujoco.MjModel
    fields: dict[str, Array]
    """Only the model fields that some factor has set."""
    kp: Array
    kd: Array
    max_torque: Array
    delay: Array
    push: Array

    def field(self, name: str) -> Array:
        return self.fields.get(name, jnp.asarray(getattr(self.model, name), jnp.float32))

    def with_fields(self, **fields: Array) -> "Plant":
        return replace(self, fields={**self.fields, **fields})


@dataclass(frozen=True)
class Factor:
    name: str
    unit: str
    nominal: float
    limits: tuple[float, float]
    """The widest range that a world may ask for."""
    centre: float
    scale: float
    """Networks see (value - centre) / scale, or log(value / centre) / scale if `log`."""
    apply: Callable[[Plant, Array], Plant]
    size: int = 1
    log: bool = False
    """Drawn log-uniformly."""
    planar: bool = False
    """A level vector in any direction: the range bounds its length, and networks see it in the
    heading frame."""
    whole_steps: bool = False
    """A duration, drawn in whole physics steps."""
    couple: Callable[[Array, Values, Bounds, Robot], Array] | None = None
    """Turns the drawn value into the one in force, given all that were drawn."""
    mirror: Callable[[Array], Array] = jnp.positive
    """The value that the robot's mirror image meets."""


def _set_friction(plant: Plant, friction: Array) -> Plant:
    feet = jnp.array([plant.model.geom(foot).id for foot in FEET])
    return plant.with_fields(geom_friction=plant.field("geom_friction").at[feet, 0].set(friction))


def _add_payload(plant: Plant, payload: Array) -> Plant:
    """The load is spread as the trunk's own mass is, so inertia grows in proportion."""
    trunk, mass = plant.model.body("trunk").id, plant.field("body_mass")
    growth = 1 + payload[0] / mass[trunk]
    return plant.with_fields(
        body_mass=mass.at[trunk].multiply(growth),
        body_inertia=plant.field("body_inertia").at[trunk].multiply(growth),
    )


def _shift_com(axis: int) -> Callable[[Plant, Array], Plant]:
    def shift(plant: Plant, metres: Array) -> Plant:
        trunk = plant.model.body("trunk").id
        return plant.with_fields(body_ipos=plant.field("body_ipos").at[trunk, axis].add(metres[0]))

    return shift


def _grow_with_payload(shift: Array, drawn: Values, bounds: Bounds, robot: Robot) -> Array:
    """A load is what moves the centre of mass: only the world's heaviest gives the full shift."""
    heaviest = bounds["payload"][1]
    return shift * jnp.clip(drawn["payload"] / heaviest, 0, 1) if heaviest > 0 else shift


def _scale_motors(plant: Plant, strength: Array) -> Plant:
    return replace(
        plant,
        kp=plant.kp * strength,
        kd=plant.kd * strength,
        max_torque=plant.max_torque * strength,
    )


def _within_grip(push: Array, drawn: Values, bounds: Bounds, robot: Robot) -> Array:
    """No controller can stand against a push that its feet cannot hold."""
    limit = 0.4 * drawn["friction"] * (robot.mass + drawn["payload"]) * GRAVITY
    return push * limit / jnp.maximum(jnp.linalg.norm(push, axis=-1, keepdims=True), limit)


_TABLE = (
    Factor(
        "friction", unit="", nominal=0.8, limits=(0.001, 10), centre=0.4, scale=0.9, log=True,
        apply=_set_friction,
    ),
    Factor(
        "payload", unit="kg", nominal=0, limits=(-2, math.inf), centre=6, scale=3.5,
        apply=_add_payload,
    ),
    Factor(
        "com_forward", unit="m", nominal=0, limits=(-1, 1), centre=0, scale=0.045,
        apply=_shift_com(0), couple=_grow_with_payload,
    ),
    Factor(
        "com_left", unit="m", nominal=0, limits=(-1, 1), centre=0, scale=0.03,
        apply=_shift_com(1), couple=_grow_with_payload, mirror=jnp.negative,
    ),
    Factor(
        "motor_strength", unit="", nominal=1, limits=(0, 10), centre=1, scale=0.5, size=12,
        apply=_scale_motors, mirror=swap_sides,
    ),
    Factor(
        "delay", unit="s", nominal=0, limits=(0, 0.2), centre=0.01, scale=0.01, whole_steps=True,
        apply=lambda plant, delay: replace(plant, delay=delay[0]),
    ),
    Factor(
        "push", unit="N", nominal=0, limits=(0, math.inf), centre=0, scale=17, size=2, planar=True,
        apply=lambda plant, push: replace(plant, push=plant.push.at[:2].add(push)),
        couple=_within_grip, mirror=mirror_vector,
    ),
)  # fmt: skip

FACTORS = {factor.name: factor for factor in _TABLE}
