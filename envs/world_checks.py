"""What a world's draws and events may say. `key` is where the user wrote each."""

from typing import TYPE_CHECKING

import numpy as np

from envs.errors import InputError, unknown
from envs.factors.row import Factor
from envs.joints import JOINTS

if TYPE_CHECKING:
    from envs.world import Draw, Event, World


def check_draw(world: "World", key: str, name: str, draw: "Draw") -> None:
    factor = world.factor(name, key)
    low, high = draw.range
    if low > high:
        raise InputError(f"{key}.range: [{low:g}, {high:g}] is reversed; write [low, high]")
    _check_values(world, f"{key}.range", factor, low, high)
    for part, (least, most) in draw.parts.items():
        if factor.size != len(JOINTS):
            raise InputError(f"{key}.{part}: {name} is not a factor that each joint has")
        if not low <= least <= most <= high:
            raise InputError(f"{key}.{part}: write [low, high], within [{low:g}, {high:g}]")
    if draw.redraw and factor.ground:
        raise InputError(f"{key}.redraw: the ground cannot change within an episode")
    if draw.coupled and not factor.couple:
        raise InputError(f"{key}.coupled: {name} depends on no other factor")
    if draw.shared and (factor.size == 1 or factor.planar):
        raise InputError(f"{key}.shared: {name} has only one value to draw")
    if draw.for_mass and not factor.mass_power:
        raise InputError(f"{key}.for_mass: {name} does not scale with a robot's mass")


def check_event(world: "World", key: str, event: "Event") -> None:
    factor = world.factor(event.factor, f"{key}.factor")
    if np.shape(event.value) not in ((), (factor.size,)):
        raise InputError(f"{key}.value: {factor.name} takes a number, or {factor.size} of them")
    _check_values(world, f"{key}.value", factor, *event.span(factor))
    if factor.ground and (event.at or event.over):
        raise InputError(f"{key}.at: the ground cannot change within an episode")
    if factor.whole_steps and event.over:
        raise InputError(f"{key}.over: {factor.name} moves in whole physics steps, at once")
    if event.joints is not None and (factor.size != len(JOINTS) or not event.joints):
        raise InputError(f"{key}.joints: name some, and only for a factor that each joint has")
    for joint in event.joints or ():
        if joint not in JOINTS:
            raise InputError(f"{key}.joints: {unknown('joint', joint, JOINTS)}")


def _check_values(world: "World", key: str, factor: Factor, low: float, high: float) -> None:
    least, most = factor.limits
    if low < least or high > most:
        given = f"{low:g}" if low == high else f"[{low:g}, {high:g}]"
        raise InputError(f"{key}: {given} must lie within [{least:g}, {most:g}]")
    if world.physics_dt > factor.longest_step:
        raise InputError(
            f"{key}: {factor.name} is finer than the physics step of {world.physics_dt:g} s; "
            f"set physics_dt to {factor.longest_step:g} or less"
        )
    if factor.whole_steps:
        world.physics_steps(low, key)
        world.physics_steps(high, key)
