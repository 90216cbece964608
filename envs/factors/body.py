"""Factors of the body: its masses, and what pushes it."""

import math
from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from envs.factors.row import Bounds, Factor, Plant, Values
from envs.geometry import mirror_vector, rotate, swap_sides
from envs.joints import JOINTS
from envs.robot import Robot
from envs.scene import GRAVITY

SECONDS_BETWEEN_SHOVES = 3.0


def _scale_links(plant: Plant, ratio: Array) -> Plant:
    links = np.array([plant.model.body(name).id for name in ("trunk", *JOINTS)])
    return plant.scale("body_mass", links, ratio).scale("body_inertia", links, ratio[:, None])


def _mirror_links(ratio: Array) -> Array:
    return jnp.concatenate([ratio[..., :1], swap_sides(ratio[..., 1:])], axis=-1)


def _add_payload(plant: Plant, payload: Array) -> Plant:
    """The load is spread as the trunk's own mass is, so inertia grows in proportion."""
    trunk = plant.model.body("trunk").id
    growth = 1 + payload[0] / plant.field("body_mass")[trunk]
    plant = plant.replace(payload=payload[0])
    return plant.scale("body_mass", trunk, growth).scale("body_inertia", trunk, growth)


def _move_payload(axis: int) -> Callable[[Plant, Array], Plant]:
    """By the parallel-axis theorem, about the trunk's own principal axes."""

    def move(plant: Plant, metres: Array) -> Plant:
        trunk = plant.model.body("trunk")
        share = plant.payload / plant.field("body_mass")[trunk.id]
        along = rotate(np.eye(3), jnp.asarray(trunk.iquat))[:, axis]
        inertia = plant.payload * (1 - share) * metres[0] ** 2 * (1 - along**2)
        plant = plant.add("body_inertia", trunk.id, jnp.maximum(inertia, 0))
        return plant.add("body_ipos", (trunk.id, axis), share * metres[0])

    return move


def _shift_com(axis: int) -> Callable[[Plant, Array], Plant]:
    def shift(plant: Plant, metres: Array) -> Plant:
        return plant.add("body_ipos", (plant.model.body("trunk").id, axis), metres[0])

    return shift


def _grow_with_payload(shift: Array, drawn: Values, bounds: Bounds, robot: Robot) -> Array:
    """A load is what moves the centre of mass: only the world's heaviest gives the full shift."""
    heaviest = bounds["payload"][1]
    return shift * jnp.clip(drawn["payload"] / heaviest, 0, 1) if heaviest > 0 else shift


def _push(plant: Plant, force: Array) -> Plant:
    return plant.replace(push=plant.push.at[:2].add(force))


def _within_grip(push: Array, drawn: Values, bounds: Bounds, robot: Robot) -> Array:
    """No controller can stand against a push that its feet cannot hold."""
    limit = 0.4 * drawn["friction"] * (robot.mass + drawn["payload"]) * GRAVITY
    return push * limit / jnp.maximum(jnp.linalg.norm(push, axis=-1, keepdims=True), limit)


def _shove(plant: Plant, impulse: Array) -> Plant:
    luck, turn = jax.random.uniform(plant.key, (2,))
    direction = jnp.array([jnp.cos(2 * jnp.pi * turn), jnp.sin(2 * jnp.pi * turn)])
    now = luck < plant.control_dt / SECONDS_BETWEEN_SHOVES
    return _push(plant, now * impulse / plant.control_dt * direction)


ROWS = [
    Factor(
        "link_mass", "the mass and inertia of the trunk and each link, as a multiple",
        unit="", nominal=1, limits=(0.1, 10), centre=1, scale=0.12, size=13,
        apply=_scale_links, mirror=_mirror_links,
    ),
    Factor(
        "payload", "a load on the trunk",
        unit="kg", nominal=0, limits=(-2, math.inf), centre=6, scale=3.5, mass_power=1,
        apply=_add_payload,
    ),
    Factor(
        "payload_forward", "how far ahead of the trunk's centre of mass the load sits",
        unit="m", nominal=0, limits=(-1, 1), scale=0.1, mass_power=1 / 3, apply=_move_payload(0),
    ),
    Factor(
        "payload_left", "how far to its left the load sits",
        unit="m", nominal=0, limits=(-1, 1), scale=0.05, mass_power=1 / 3, apply=_move_payload(1),
        mirror=jnp.negative,
    ),
    Factor(
        "com_forward", "a forward shift of the trunk's centre of mass",
        unit="m", nominal=0, limits=(-1, 1), scale=0.045, mass_power=1 / 3,
        apply=_shift_com(0), couple=_grow_with_payload,
    ),
    Factor(
        "com_left", "a leftward shift of the trunk's centre of mass",
        unit="m", nominal=0, limits=(-1, 1), scale=0.03, mass_power=1 / 3,
        apply=_shift_com(1), couple=_grow_with_payload, mirror=jnp.negative,
    ),
    Factor(
        "push", "a sustained, level force on the trunk",
        unit="N", nominal=0, limits=(0, math.inf), scale=17, size=2, planar=True, mass_power=1,
        apply=_push, couple=_within_grip, mirror=mirror_vector,
    ),
    Factor(
        "shove", "a level impulse on the trunk, about every 3 s",
        unit="N·s", nominal=0, limits=(0, math.inf), centre=5, scale=5, mass_power=1,
        apply=_shove,
    ),
]  # fmt: skip
