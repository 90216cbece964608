"""What a student can learn from logs: their gait replayed in simulation, and any real labels.

The logged targets drive randomised simulated robots, without feedback, until they fall. These
move much as the real one did, and their velocity, payload and friction are known.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from envs import geometry
from envs.mirror import mirror_signals
from envs.robot import GO2_MASS
from envs.simulator import Simulator
from envs.tasks.environment import Signals
from envs.tasks.walk.environment import has_fallen
from envs.world import Draw, World
from rma.learn.config import ReplayConfig
from rma.learn.controller import Controller
from rma.learn.replay_buffer import Dataset
from rma.logs.checks.reference import OWN_ODOMETRY
from rma.replay.resampling import SENSORS, Resampled, pd_torque, targets_for
from rma.replay.starts import Starts

_BATCH = 256

Labeller = Callable[[Signals], Array]
"""From the truth to what the student's network should answer."""


def replay_world(trained_in: World, mass: float, config: ReplayConfig) -> World:
    """Level ground, no pushes and a part of the other ranges, as nothing catches a stumble."""
    table = trained_in.table

    def narrowed(name: str, draw: Draw) -> Draw:
        nominal = table[name].nominal
        spread = 1 if table[name].whole_steps else config.spread
        if draw.parts or not draw.range[0] <= nominal <= draw.range[1]:  # It was measured.
            spread = 1
        return replace(draw.moved(lambda end: nominal + spread * (end - nominal)), redraw=0.0)

    kept = {
        name: narrowed(name, draw)
        for name, draw in trained_in.factors.items()
        if not (table[name].ground or table[name].planar or name == "shove")
    }
    own = {"friction": Draw(config.friction), "payload": Draw(config.payload, for_mass=GO2_MASS)}
    gains = {"kp": Draw((1, 1)), "kd": Draw((1, 1))}
    return replace(trained_in, factors=gains | kept | own, events=()).for_mass(mass)


def replayed(
    simulator: Simulator,
    starts: Starts,
    student: Controller,
    label: Labeller,
    seed: int,
    advance: Callable[[int, str], None] = lambda done, status: None,
) -> tuple[Dataset, float]:
    """The windows before any fall with their mirror images, and the share that stayed up."""
    robot = simulator.robot
    count, rows, _ = starts.targets.shape
    size = min(count, _BATCH)

    @jax.jit
    def run(key: Array, qpos: Array, qvel: Array, targets: Array, gains: Array) -> Any:
        draw_key, *keys = jax.random.split(key, rows + 1)
        kp = gains[:, :1]
        kd = gains[:, 1:]
        drawn = simulator.world.draw(draw_key, size)
        drawn |= {"kp": drawn["kp"] * kp / robot.kp, "kd": drawn["kd"] * kd / max(robot.kd, 1e-9)}

        def step(state: Any, moment: tuple[Array, Array]) -> tuple[Any, Any]:
            state = simulator.step(moment[0], state, moment[1])
            sensors = state.sensors
            truth = simulator.truth(state)
            same_torque = targets_for(pd_torque(sensors, kp, kd), sensors, (robot.kp, robot.kd))
            gravity = geometry.gravity_direction(state.physics.qpos[:, 3:7])
            # A crouch that the task would count as a fall may be the log's own posture.
            down = has_fallen(gravity, truth["height"][:, 0], jnp.minimum(qpos[:, 2], robot.height))
            both = _with_mirror(student, label, sensors | {"applied_target": same_torque}, truth)
            return state, (*both, jnp.tile(down | state.readings.diverged, 2))

        state = simulator.start(keys[0], qpos, qvel, targets[:, 0], drawn)
        return jax.lax.scan(step, state, (jnp.stack(keys[1:]), targets[:, 1:].swapaxes(0, 1)))[1]

    parts = []
    for batch, key in enumerate(jax.random.split(jax.random.PRNGKey(seed), -(-count // size))):
        chosen = np.arange(batch * size, (batch + 1) * size) % count
        parts.append(jax.device_get(run(key, *(x[chosen] for x in vars(starts).values()))))
        advance((batch + 1) * size * (rows - 1), "")
    frames, labels, down = (
        np.concatenate(p, axis=1).swapaxes(0, 1) for p in zip(*parts, strict=True)
    )
    upright = np.cumsum(down, axis=1) == 0
    full = upright & (np.arange(1, rows) >= student.source.history_length)
    frames, labels = (x.reshape(full.size, -1) for x in (frames, labels))
    dataset = Dataset(frames, labels, np.flatnonzero(full), student.source.history_length)
    return dataset, float(upright[:, -1].mean())


def labelled(
    logs: Sequence[Resampled], student: Controller, label: Labeller, sizes: Mapping[str, int]
) -> Dataset | None:
    """The logs' own windows that have any truth named in `sizes`. The rest of a label is NaN."""
    parts = []
    start = 0
    for log in logs:
        known = {name: log.signals[name] for name in sizes if name in log.signals}
        if log.log.derived.get("velocity") == OWN_ODOMETRY:  # That is an estimate too.
            known.pop("velocity", None)
        if not known:
            continue
        rows = len(log.time)
        blank = {name: np.full((rows, size), np.nan) for name, size in sizes.items()}
        sensors = {name: log.signals[name] for name in SENSORS}
        frames, labels = jax.device_get(_with_mirror(student, label, sensors, blank | known))
        ends = log.ends(student.source.history_length)
        ends = ends[np.isfinite(labels[ends]).any(axis=1)]
        parts.append((frames, labels, start + np.r_[ends, rows + ends]))
        start += 2 * rows
    if not sum(len(ends) for _, _, ends in parts):
        return None
    frames, labels, ends = map(np.concatenate, zip(*parts, strict=True))
    return Dataset(frames, labels, ends, student.source.history_length)


def _with_mirror(
    student: Controller, label: Labeller, sensors: Any, truth: Any
) -> tuple[Array, Array]:
    """Frames and labels, then those of the left-right mirror image."""
    frames = [student.spec.frame(s) for s in (sensors, mirror_signals(sensors))]
    labels = [label(t) for t in (truth, student.spec.mirror_truth(truth))]
    return jnp.vstack(frames).astype(jnp.float16), jnp.vstack(labels).astype(jnp.float16)
