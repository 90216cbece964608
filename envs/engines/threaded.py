"""C MuJoCo on a thread pool, called from inside jitted JAX."""

import logging
import threading

import jax
import jax.numpy as jnp
import mujoco
import numpy as np
from mujoco.batch import Batch

from envs.engines.base import Fields, Forces, Physics, Readings, conclude

_BLOW_UPS = [
    mujoco.mjtWarning.mjWARN_BADQPOS.value,
    mujoco.mjtWarning.mjWARN_BADQVEL.value,
    mujoco.mjtWarning.mjWARN_BADQACC.value,
]


class ThreadedEngine:
    """Its batches are scratch space: a call's result depends on its arguments alone."""

    name = "mujoco"

    def __init__(self, model: mujoco.MjModel) -> None:
        self._model, self.options = model, model.opt
        self._trunk = model.body("trunk").id
        self.scratch: dict[object, tuple[Batch, dict[str, np.ndarray]]] = {}
        self._lock = threading.Lock()
        if mujoco.get_mju_user_warning() is None:
            # Divergence is counted by us. MuJoCo would print it and leave a log file behind.
            mujoco.set_mju_user_warning(logging.getLogger(__name__).debug)

    def complete(self, fields: Fields) -> Fields:
        return fields  # `mj_setConst` derives the rest, on the host.

    def step(self, fields: Fields, physics: Physics, forces: Forces) -> tuple[Physics, Readings]:
        """One array goes each way, as JAX takes longer over each than its values take to copy."""
        leaves, structure = jax.tree.flatten((fields, physics, forces))
        count, shapes = len(physics.qpos), [leaf.shape for leaf in leaves]
        starts = np.cumsum([leaf.size // count for leaf in leaves[:-1]])

        def on_host(packed: jax.Array) -> np.ndarray:
            parts = map(np.reshape, np.split(np.asarray(packed), starts, axis=1), shapes)
            return self._on_host(*jax.tree.unflatten(structure, parts))

        ends = np.cumsum([self._model.nq, self._model.nv, self._model.nsensordata])
        packed = jnp.hstack([leaf.reshape(count, -1) for leaf in leaves])
        result = jax.pure_callback(on_host, jax.ShapeDtypeStruct((count, ends[-1] + 1), "f"), packed)
        qpos, qvel, sensordata, failed = jnp.split(result, ends, axis=1)
        return conclude(physics, Physics(qpos, qvel), sensordata, failed[:, 0] > 0)

    def _on_host(self, fields: Fields, physics: Physics, forces: Forces) -> np.ndarray:
        with self._lock:
            batch = self._batch_with(fields, len(physics.qpos))
            ground = forces.ground._asdict() if forces.ground else {}
            for name, value in (physics._asdict() | ground).items():
                batch.bind(name)[:] = value
            batch.qfrc_applied[:] = forces.torque
            batch.xfrc_applied[:, self._trunk, :3] = forces.push
            batch.warning[:] = 0
            sensordata = batch.bind("sensordata")
            batch.step()
            # MuJoCo restarts a simulation that blows up, so only its warnings tell of it.
            failed = batch.warning[:, _BLOW_UPS, 1].any(axis=1, keepdims=True)
            return np.hstack([batch.qpos, batch.qvel, sensordata, failed], dtype=np.float32)

    def _batch_with(self, fields: Fields, count: int) -> Batch:
        """Write the model fields, redoing the derived constants only where a robot changed."""
        key = (count, *fields)
        if key not in self.scratch:
            self.scratch[key] = Batch(self._model, count), {}
        batch, written = self.scratch[key]
        changed = np.zeros(count, bool)
        for name, value in fields.items():
            values = np.array(value)
            differs = (values != written.get(name, np.nan)).reshape(count, -1).any(axis=1)
            if differs.any():
                batch.expand(name)[differs] = values[differs]
                written[name] = values
                changed |= differs & (name in mujoco.MjModel._setconst_inputs)
        if changed.any():
            batch.set_const(np.flatnonzero(changed))
        return batch
