"""A steady walk that meets one sudden change, and how soon the student's z follows."""

from dataclasses import replace
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from envs.factors import FACTORS
from envs.joints import LEGS
from envs.tasks.walk.environment import CONTACT_FORCE, WalkTask
from envs.world import Draw, Event, World
from rma.learn.controller import Controller
from rma.learn.networks import Params
from rma.learn.rollout import select
from rma.learn.sources import TrueLatent

AT, SECONDS = 2.0, 6.0
CHANGES = {"oil": Event(AT, "friction", 0.1), "load": Event(AT, "payload", 5.0)}
_ROBOTS = 32


def steady(world: World) -> World:
    """Level ground, and every other factor at the middle of its range, but for no load."""
    drawn = [n for n in world.factors if not FACTORS[n].ground and n not in ("payload", "push")]
    middles = {n: float(np.mean(world.bounds[n])) for n in drawn if not FACTORS[n].whole_steps}
    factors = {name: Draw((middle, middle)) for name, middle in middles.items()}
    command = world.command or (0.5, 0.0, 0.0)
    return replace(world, factors=factors, events=(), redraw_rate=None, command=command)


def scripted(world: World, change: Event) -> World:
    return replace(steady(world), events=(change,))


def trace(
    task: WalkTask, student: Controller, teacher: TrueLatent, params: Params, seed: int
) -> list[dict[str, float]]:
    """A row a step. Torque and gait are of one robot that stayed up longest; z is of all still up.

    `followed` is how far the estimate has moved along the true change of z, as a share of it.
    """

    def step(carry: Any, key: Array) -> tuple[Any, Any]:
        state, memory, up = carry
        seen = state.observation
        control, memory = student.step(params, memory, seen.sensors, seen.command)
        after, outcome = task.step(key, state, control.targets)
        latents = control.estimates.latent, teacher.latent(params, seen.truth)
        row = (*latents, state.sim.torque, seen.truth["foot_force"] > CONTACT_FORCE, up)
        up = up & ~(outcome.terminated | outcome.diverged)
        return (select(up, after, state), memory, up), row

    @jax.jit
    def run(keys: Array) -> Any:
        carry = task.reset(keys[0], _ROBOTS), student.start(_ROBOTS), jnp.ones(_ROBOTS, bool)
        return jax.lax.scan(step, carry, keys[1:])[1]

    dt = task.config.control_dt
    keys = jax.random.split(jax.random.PRNGKey(seed), round(SECONDS / dt) + 1)
    estimated, true, torque, contact, up = jax.device_get(run(keys))
    robot, steps = up.sum(axis=0).argmax(), up.any(axis=1).sum()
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
