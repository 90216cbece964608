"""Run the factors' hooks, for whichever body a simulator steps."""

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import mujoco
import numpy as np
from jax import Array

from envs.factors.row import Factor, Plant, Sensing, Values

Memories = dict[str, Any]


def nominal_plant(
    key: Array, robot: Any, model: mujoco.MjModel, control_dt: float, joint_friction: np.ndarray
) -> Plant:
    """Of one robot, which has `joints`, `kp`, `kd` and `max_torque`."""
    joints = len(robot.joints)
    return Plant(
        robot,
        model,
        control_dt,
        key,
        fields={},
        kp=jnp.full(joints, robot.kp),
        kd=jnp.full(joints, robot.kd),
        max_torque=jnp.asarray(robot.max_torque),
        action_gain=jnp.ones(joints),
        joint_friction=jnp.asarray(joint_friction),
        encoder_error=jnp.zeros(joints),
        delay=jnp.zeros(()),
        sensor_delay=jnp.zeros(()),
        push=jnp.zeros(3),
        payload=jnp.zeros(()),
    )


def apply_factors(factors: Sequence[Factor], plant: Plant, values: Values) -> Plant:
    """One robot's plant for this control period."""
    key = plant.key
    for index, factor in enumerate(factors):
        if factor.apply:
            plant = plant.replace(key=jax.random.fold_in(key, index))
            plant = factor.apply(plant, values[factor.name])
    return plant.replace(key=None)


def run_hooks(
    factors: Sequence[Factor], kind: str, subject: Any, memories: Memories, values: Values
) -> tuple[Any, Memories]:
    """Pass a batch's `Drive` or `Sensing` through the factors, each with its own memory and key."""
    memories = dict(memories)
    for factor in factors:
        hook = getattr(factor, kind)
        if hook is None:
            continue
        subject = subject.replace(memory=memories.get(factor.name))
        if isinstance(subject, Sensing):
            subject = subject.replace(key=jax.vmap(jax.random.split)(subject.key)[:, 0])
        subject = jax.vmap(hook)(subject, values[factor.name])
        if factor.memory:
            memories[factor.name] = subject.memory
    return subject, memories


def run_sensing(
    factors: Sequence[Factor], sensing: Sensing, memories: Memories, values: Values
) -> tuple[Sensing, Memories]:
    """The `sense` hooks. At an episode's start, this also gives the factors their memories."""
    initial = {factor.name: jax.vmap(factor.memory)(sensing) for factor in factors if factor.memory}
    return run_hooks(factors, "sense", sensing, initial | memories, values)
