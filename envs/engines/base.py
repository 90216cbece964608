"""What an engine takes and returns. Every array has the batch of robots as its first axis."""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

import jax
import jax.numpy as jnp
import mujoco
import numpy as np
from jax import Array

Fields = dict[str, Array]
"""Per-robot values of `MjModel` fields, by name."""

_MAX_SPEED = 1e3  # m/s or rad/s. Past this a simulation has blown up, though it is still finite.


class Physics(NamedTuple):
    qpos: Array
    qvel: Array


class Forces(NamedTuple):
    torque: Array
    """On every degree of freedom."""
    push: Array
    """On the free body's centre of mass, in the world frame."""
    pebbles: Array | None
    """(batch, pebbles, 3). Their places, for a model with uneven ground."""


class Stepped(NamedTuple):
    physics: Physics
    sensordata: Array
    """MuJoCo computes it before it integrates, so it is one physics step old."""
    diverged: Array


class Engine(Protocol):
    @property
    def options(self) -> mujoco.MjOption:
        """The solver's settings, as this engine runs them."""

    def complete(self, fields: Fields) -> Fields:
        """Add whatever `step` needs that follows from `fields`. Once per change is enough."""

    def step(self, fields: Fields, physics: Physics, forces: Forces) -> Stepped:
        """One physics step. A robot that diverges keeps its old state and reads zeros."""


def on_each_device(function: Callable[..., Any], *batches: Any) -> Any:
    """Under a mesh, each device calls it with its own robots, and waits for no other."""
    mesh = jax.sharding.get_abstract_mesh()
    if mesh.empty:
        return function(*batches)
    rows = jax.sharding.PartitionSpec(mesh.axis_names)
    return jax.shard_map(function, in_specs=rows, out_specs=rows, check_vma=False)(*batches)


def free_joint(model: mujoco.MjModel) -> Any:
    """A model has one, such as a quadruped's trunk or the box that an arm carries."""
    (index,) = np.flatnonzero(model.jnt_type == mujoco.mjtJoint.mjJNT_FREE.value)
    return model.joint(index)


def conclude(old: Physics, new: Physics, sensordata: Array, failed: Array) -> Stepped:
    """Keep a blown-up step's values from leaving the engine."""
    finite = jnp.isfinite(jnp.concatenate([*new, sensordata], axis=1)).all(axis=1)
    diverged = failed | ~finite | (jnp.abs(new.qvel).max(axis=1) > _MAX_SPEED)
    physics = jax.tree.map(
        lambda a, b: jnp.where(diverged[:, None], jnp.nan_to_num(a), b), old, new
    )
    return Stepped(physics, jnp.where(diverged[:, None], 0, sensordata), diverged)
