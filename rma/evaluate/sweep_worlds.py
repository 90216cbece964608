"""The worlds of a sweep, and what is kept of each."""

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from envs.errors import InputError
from envs.factors.row import FINE_STEP, Factor
from envs.world import Draw, Event, World
from rma.evaluate.score import Interval, Score

_POINTS = 7
_FINER_STEPS = (FINE_STEP, 0.001, 0.0005)
_REACH = 1.5  # How much further from nominal than any of the usual worlds a sweep goes.


@dataclass(frozen=True)
class Point(Score):
    value: float


@dataclass(frozen=True)
class Effect(Score):
    factor: str
    unit: str
    range: Interval
    training_range: Interval | None
    """None if it was not randomised in training."""
    reward_lost: float
    """The share of the reward for tracking that it takes from the same episodes without it."""
    reward_lost_interval: Interval | None


def usual_values(factor: Factor, worlds: Sequence[World]) -> list[float]:
    """Evenly spaced, from nominal out past what these worlds draw."""
    ends = np.array([end for world in worlds for end in world.bounds[factor.name]])
    if factor.log:
        ends = factor.nominal * (ends / factor.nominal) ** _REACH
    elif np.ptp(ends):
        ends = factor.nominal + _REACH * (ends - factor.nominal)
    else:
        ends = factor.nominal + 3 * factor.scale * np.array([-1, 1])
    low, high = np.clip([ends.min(), ends.max()], *factor.limits)
    values = (np.geomspace if factor.log else np.linspace)(low, high, _POINTS)
    if factor.whole_steps:
        return sorted({round(round(value / FINE_STEP) * FINE_STEP, 9) for value in values})
    return [float(f"{value:.3g}") for value in values]


def holding(base: World, factor: Factor, values: Sequence[float]) -> list[World]:
    """`base` with one factor held at each value, at one physics step that suits all.

    An event holds it, so every other factor is drawn and coupled exactly as in `base`.
    """
    others = tuple(event for event in base.events if event.factor != factor.name)

    def at_step(physics_dt: float) -> list[World]:
        events = ((*others, Event(0, factor.name, value)) for value in values)
        return [replace(base, physics_dt=physics_dt, events=script) for script in events]

    *steps, finest = (min(base.physics_dt, step) for step in (base.physics_dt, *_FINER_STEPS))
    for step in steps:
        with contextlib.suppress(InputError):
            return at_step(step)
    try:
        return at_step(finest)
    except InputError as error:
        raise InputError(str(error).replace(f"events.{len(others)}.value", "values")) from error


def alone(world: World, name: str, physics_dt: float) -> World:
    """Only this one of the world's factors: at `physics_dt`, or its own step if that is needed.

    A load's position comes with the load, without which it would do nothing.
    """
    kept = (name, "payload") if name.startswith("payload_") else (name,)
    factors = {each: draw for each, draw in world.factors.items() if each in kept}
    only = replace(world, factors=course_factors(world) | factors, events=())
    with contextlib.suppress(InputError):
        return replace(only, physics_dt=physics_dt)
    return only


def switched_off(world: World, name: str) -> World:
    """With this factor nominal, and the same values of any others."""
    if world.factors.keys() == {name}:
        return world.without([name])
    # Leaving it out would deal the others new random numbers.
    return replace(world, events=(Event(0, name, world.table[name].nominal),))


def course_factors(world: World) -> dict[str, Draw]:
    """The factors without which there would be no task: the stairs of a course."""
    return {
        n: draw for n, draw in world.factors.items() if world.is_course and world.table[n].ground
    }
