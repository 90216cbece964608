"""A steady walk that meets one sudden change, and how soon the student's z follows."""

from dataclasses import replace
from typing import Any

import jax
import numpy as np
from jax import Array

from envs.joints import LEGS
from envs.tasks.environment import Environment
from envs.tasks.walk.environment import CONTACT_FORCE
from envs.world import Draw, Event, World
from rma.evaluate.closed_loop import ClosedLoop, Step
from rma.learn.controller import Controller
from rma.learn.networks import Params
from rma.learn.sources import TrueLatent

AT = 2.0
SECONDS = 6.0
CHANGES = {"oil": Event(AT, "friction", 0.1), "load": Event(AT, "payload", 5.0)}
_ROBOTS = 32


def steady(world: World) -> World:
    """Level ground, no load and no push. Each other built-in factor is at its range's middle."""
    left_out = ["payload", "push", *(factor.name for factor in world.task_factors)]
    factors = {}
    for name, draw in world.factors.items():
        # The middle of a range of delays may be no whole number of steps.
        varying_delay = world.table[name].whole_steps and np.ptp(draw.range) > 0
        if not (name in left_out or world.table[name].ground or varying_delay):
            middle = float(np.mean(draw.range))
            factors[name] = Draw((middle, middle))
    command = world.command or (0.5, 0.0, 0.0)
    return replace(world, factors=factors, events=(), redraw_rate=None, command=command)


def scripted(world: World, change: Event) -> World:
    return replace(steady(world), events=(change,))


def trace(
    environment: Environment,
    dt: float,
    student: Controller,
    teacher: TrueLatent,
    params: Params,
    seed: int,
) -> list[dict[str, float]]:
    """A row a step. Torque and gait are of one robot that stayed up longest; z is of all still up.

    `followed` is how far the estimate has moved along the true change of z, as a share of it.
    """
    loop = ClosedLoop(environment, student)

    def record(step: Step) -> Any:
        truth = step.before.observation.truth
        return (
            step.control.estimates.latent,
            teacher.latent(params, truth),
            step.before.environment.sim.torque,
            truth["foot_force"] > CONTACT_FORCE,
            ~step.before.failed,
        )

    @jax.jit
    def run(keys: Array) -> Any:
        return loop.run(params, loop.start(keys[0], _ROBOTS), keys[1:], record)[1]

    keys = jax.random.split(jax.random.PRNGKey(seed), round(SECONDS / dt) + 1)
    estimated, true, torque, contact, up = jax.device_get(run(keys))
    robot = up.sum(axis=0).argmax()
    steps = up.any(axis=1).sum()
    z, wanted = (x[:steps].mean(axis=1, where=up[:steps, :, None]) for x in (estimated, true))
    followed = share_followed(z, wanted, round(AT / dt))
    return [
        {"time": round(t * dt, 3), "upright": float(up[t].mean()), "followed": float(followed[t])}
        | {f"z{index}": float(value) for index, value in enumerate(z[t])}
        | {"knee_torque": float(torque[t, robot, -1])}
        | {f"{leg}_down": int(down) for leg, down in zip(LEGS, contact[t, robot], strict=True)}
        for t in range(steps)
    ]


def share_followed(estimated: np.ndarray, true: np.ndarray, at: int) -> np.ndarray:
    """Measured from the second half of the time before step `at`. Zeros if none walked past it."""
    if len(true) <= at + 1:
        return np.zeros(len(true))
    before = slice(at // 2, at)
    change = true[at + 1 :].mean(axis=0) - true[before].mean(axis=0)
    return (estimated - estimated[before].mean(axis=0)) @ change / max(change @ change, 1e-12)


def time_to_adapt(time: np.ndarray, followed: np.ndarray) -> tuple[float | None, float | None]:
    """Seconds until the estimate first gets 90% of the way to where it settles, and that share.

    It is taken to settle at its mean over the last second. Below a tenth, it never adapted.
    """
    if time[-1] < AT + 2:  # All fell before it could settle.
        return None, None
    settled = float(followed[time > time[-1] - 1].mean())
    reached = time[(time >= AT) & (followed >= 0.9 * settled)]
    return (float(reached[0] - AT) if settled >= 0.1 and len(reached) else None), settled
