"""MJX's Warp back end: MuJoCo as CUDA kernels, called from JAX. It also runs on a CPU, slowly."""

import copy
import sys
from functools import partial
from types import ModuleType

import jax
import jax.numpy as jnp
import mujoco
import numpy as np
from jax import Array

from envs.engines.base import Fields, Forces, Physics, Stepped, conclude, free_joint
from envs.engines.mjx import MjxEngine, mjx, with_inputs
from envs.errors import InputError, import_extra

# A capsule lies on both of its ends, and a box on its corners.
_MORE_ON_A_PLANE = {mujoco.mjtGeom.mjGEOM_CAPSULE.value: 1, mujoco.mjtGeom.mjGEOM_BOX.value: 7}


class WarpEngine:
    def __init__(self, model: mujoco.MjModel) -> None:
        quieten_warp()
        from mujoco.mjx.third_party.mujoco_warp import OverflowType

        self._source = copy.copy(model)
        self.options = self._source.opt
        # Warp has no `mj_setConst` that JAX can call, so the JAX back end derives the constants.
        self.complete = MjxEngine(model).complete
        self._device = jax.local_devices()[0]
        self._pushed = free_joint(model).bodyid[0]
        self._contacts, self._constraints = _most_contacts_and_constraints(model)
        # The other flags mean that Warp ran out of room, and left out some of the physics.
        self._faults = int(OverflowType.ALL ^ OverflowType.ITERATIONS ^ OverflowType.LS_ITERATIONS)
        self._model = repaired(mjx.put_model(model, self._device, impl="warp"))

    def step(self, fields: Fields, physics: Physics, forces: Forces) -> Stepped:
        blank = self._blank_data(len(physics.qpos))
        new, sensordata, failed = jax.vmap(partial(self._step_one, blank))(fields, physics, forces)
        return conclude(physics, new, sensordata, failed)

    def _step_one(
        self, blank: mjx.Data, fields: Fields, physics: Physics, forces: Forces
    ) -> tuple[Physics, Array, Array]:
        data = with_inputs(blank, physics, forces, self._pushed)
        data = mjx.step(self._model.replace(**fields), data)
        failed = (data._impl.overflow & self._faults) != 0
        return Physics(data.qpos, data.qvel), data.sensordata, failed

    def _blank_data(self, count: int) -> mjx.Data:
        """One robot's, but Warp keeps the contacts of all `count` robots in one list."""
        with jax.ensure_compile_time_eval():
            data = mjx.make_data(
                self._source,
                self._device,
                impl="warp",
                naconmax=count * self._contacts,
                njmax=self._constraints,
            )
        # Or that long list of zeros would be written out in the compiled program.
        return jax.tree.map(lambda x: x if np.asarray(x).any() else jnp.zeros_like(x), data)


def require_warp() -> ModuleType:
    if sys.modules.get("warp", True) is None:  # As the command line does, to start sooner.
        raise InputError("this command started without Warp; give it --engine warp")
    return import_extra("warp", "warp")


def quieten_warp() -> None:
    """It would announce itself, and every kernel that it loads."""
    warp = require_warp()
    warp.config.log_level = max(warp.config.log_level, warp.LOG_WARNING)


def repaired(model: mjx.Model) -> mjx.Model:
    """A Warp model that JAX can trace with any sensors, and that prints nothing as it steps."""
    repairs: dict[str, object] = {"opt._impl.warn_overflow": 0}
    for name in ("sensor_plain_types", "sensor_maybe_plain_types"):
        # These bit masks are too large for the int32 that JAX would make of a Python int.
        repairs[f"_impl.{name}"] = np.int64(getattr(model._impl, name))
    return model.tree_replace(repairs)


def _most_contacts_and_constraints(model: mujoco.MjModel) -> tuple[int, int]:
    """Of one robot, if all of it that can touch does, and every joint is at a limit."""
    contacts = 0
    constraints = 2 * model.jnt_limited.sum() + np.count_nonzero(model.dof_frictionloss) + model.neq
    for geom in map(model.geom, np.flatnonzero(model.geom_contype)):
        touched = (model.geom_conaffinity & geom.contype[0]) != 0
        planes = model.geom_type[touched] == mujoco.mjtGeom.mjGEOM_PLANE.value
        count = touched.sum() + _MORE_ON_A_PLANE.get(int(geom.type[0]), 0) * planes.sum()
        contacts += count
        constraints += count * geom.condim[0]
    return int(contacts), int(constraints)
