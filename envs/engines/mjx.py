"""MJX: the same physics in JAX, so that a whole update stays on the device."""

import contextlib
import copy
import io
import math
from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import mujoco
import numpy as np
from jax import Array

from envs.engines.base import Fields, Forces, Physics, Stepped, conclude, free_joint, on_each_device

with contextlib.redirect_stdout(io.StringIO()):  # It announces that Warp is not installed.
    from mujoco import mjx

# On a CPU, robots are stepped a few at a time: 32, or 4 with backlash. That fits the cache, and
# keeps each batched Cholesky under the count of operations at which jaxlib hands it to XLA's thread
# pool and waits. Two such waits at once deadlock a machine with two cores.
_THREADED_CHOLESKY = 200_000


class MjxEngine:
    def __init__(self, model: mujoco.MjModel) -> None:
        model = copy.copy(model)
        model.opt.ls_iterations = 8  # MJX always runs them all. With 6, some steps go wrong.
        self.options = model.opt
        device = jax.local_devices()[0]  # MJX's own choice would be the first host's.
        self._model = mjx.put_model(model, device, impl="jax")
        self._data = mjx.make_data(model, device, impl="jax")
        self._pushed = free_joint(model).bodyid[0]
        self._free_dofs = free_joint(model).dofadr[0] + np.arange(6)
        self._colliding = np.unique(
            model.geom_bodyid[(model.geom_contype | model.geom_conaffinity) > 0]
        )
        self._chunk = 2 ** int(math.log2(_THREADED_CHOLESKY / model.nv**3))

    def complete(self, fields: Fields) -> Fields:
        return {**fields, **_over_robots(self._derived_constants, self._chunk, fields)}

    def step(self, fields: Fields, physics: Physics, forces: Forces) -> Stepped:
        new, sensordata = _over_robots(self._step_one, self._chunk, fields, physics, forces)
        return conclude(physics, new, sensordata, failed=jnp.zeros(len(sensordata), bool))

    def _step_one(self, fields: Fields, physics: Physics, forces: Forces) -> tuple[Physics, Array]:
        data = with_inputs(self._data, physics, forces, self._pushed)
        data = mjx.step(self._model.replace(**fields), data)
        return Physics(data.qpos, data.qvel), data.sensordata

    def _derived_constants(self, fields: Fields) -> Fields:
        """What `mj_setConst` derives from the masses. They set how soft contacts and limits are.

        Of `body_invweight0`, only what contacts read is redone: colliding bodies' translation.
        """
        model = self._model.replace(**fields)
        data = mjx.crb(model, mjx.com_pos(model, mjx.kinematics(model, self._data)))
        factor = jnp.linalg.cholesky(mjx.full_m(model, data))
        root = jax.scipy.linalg.solve_triangular(factor, jnp.eye(model.nv), lower=True)

        def body_mobility(body: Array) -> Array:
            jacobian, _ = mjx.jac(model, data, data.xipos[body], body)
            return jnp.sum((root @ jacobian) ** 2) / 3

        per_dof = jnp.sum(root**2, axis=0)
        per_body = jax.vmap(body_mobility)(jnp.asarray(self._colliding))
        per_free_dof = jnp.repeat(per_dof[self._free_dofs].reshape(2, 3).mean(axis=1), 3)
        subtree_mass = model.body_mass
        for body in range(model.nbody - 1, 0, -1):
            subtree_mass = subtree_mass.at[model.body_parentid[body]].add(subtree_mass[body])
        return {
            "body_invweight0": model.body_invweight0.at[self._colliding, 0].set(per_body),
            "dof_invweight0": per_dof.at[self._free_dofs].set(per_free_dof),
            "body_subtreemass": subtree_mass,
        }


def with_inputs(data: mjx.Data, physics: Physics, forces: Forces, pushed: int) -> mjx.Data:
    """One robot's data, ready to step."""
    return data.replace(
        **physics._asdict(),
        mocap_pos=data.mocap_pos if forces.pebbles is None else forces.pebbles,
        qfrc_applied=forces.torque,
        xfrc_applied=data.xfrc_applied.at[pushed, :3].set(forces.push),
    )


def _over_robots(function: Callable[..., Any], chunk: int, *batches: Any) -> Any:
    in_chunks = partial(_in_chunks, function, chunk)
    cores = jax.local_devices()[: _count(batches) // chunk]
    has_mesh = not jax.sharding.get_abstract_mesh().empty
    if has_mesh or jax.default_backend() != "cpu" or len(cores) < 2:
        return on_each_device(in_chunks, *batches)
    # Outside training there is no mesh, so the robots are shared out among a CPU's devices here.
    rows = jax.sharding.PartitionSpec("cores")
    mesh = jax.sharding.Mesh(cores, ("cores",))
    shared = jax.shard_map(in_chunks, mesh=mesh, in_specs=rows, out_specs=rows, check_vma=False)
    return _padded(shared, len(cores), *batches)


def _in_chunks(function: Callable[..., Any], chunk: int, *batches: Any) -> Any:
    """`vmap`, but on a CPU a few robots at a time."""
    if jax.default_backend() != "cpu" or _count(batches) <= chunk:
        return jax.vmap(function)(*batches)

    def by_chunks(*whole_chunks: Any) -> Any:
        return jax.lax.map(lambda one: function(*one), whole_chunks, batch_size=chunk)

    # Padding spares compiling the physics a second time for the remainder.
    return _padded(by_chunks, chunk, *batches)


def _padded(function: Callable[..., Any], multiple: int, *batches: Any) -> Any:
    """Call it with the first robots repeated, until their count is a multiple of this."""
    count = _count(batches)
    if count % multiple == 0:
        return function(*batches)
    rows = jnp.arange(count + -count % multiple) % count
    results = function(*jax.tree.map(lambda x: x[rows], batches))
    return jax.tree.map(lambda x: x[:count], results)


def _count(batches: Any) -> int:
    return len(jax.tree.leaves(batches)[0])
