"""C MuJoCo on a thread pool, called from inside jitted JAX."""

import logging
import threading
from collections.abc import Callable
from typing import Any

import jax
import mujoco
import numpy as np
from jax.experimental.buffer_callback import buffer_callback
from mujoco.batch import Batch

from envs.engines.base import Fields, Forces, Physics, Readings, conclude

_BLOW_UPS = [
    mujoco.mjtWarning.mjWARN_BADQPOS.value,
    mujoco.mjtWarning.mjWARN_BADQVEL.value,
    mujoco.mjtWarning.mjWARN_BADQACC.value,
]


class ThreadedEngine:
    """Its batches are scratch space: a call's result depends on its arguments alone."""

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
        count = len(physics.qpos)
        sensordata = jax.ShapeDtypeStruct((count, self._model.nsensordata), np.float32)
        like = (physics, sensordata, jax.ShapeDtypeStruct((count,), bool))
        return conclude(physics, *_call_host(self._on_host, like, fields, physics, forces))

    def _on_host(
        self, fields: Fields, physics: Physics, forces: Forces
    ) -> tuple[Physics, np.ndarray, np.ndarray]:
        with self._lock:
            batch = self._batch_with(fields, len(physics.qpos))
            for name, value in physics._asdict().items():
                batch.bind(name)[:] = value
            if forces.pebbles is not None:
                batch.bind("mocap_pos")[:] = forces.pebbles
            batch.qfrc_applied[:] = forces.torque
            batch.xfrc_applied[:, self._trunk, :3] = forces.push
            batch.warning[:] = 0
            sensordata = batch.bind("sensordata")
            batch.step()
            # MuJoCo restarts a simulation that blows up, so only its warnings tell of it.
            failed = batch.warning[:, _BLOW_UPS, 1].any(axis=1)
            new = Physics(*(batch.bind(name).astype(np.float32) for name in Physics._fields))
            return new, sensordata.astype(np.float32), failed

    def _batch_with(self, fields: Fields, count: int) -> Batch:
        """Write the model fields, redoing the derived constants only where a robot changed."""
        key = (count, *fields)
        if key not in self.scratch:
            self.scratch[key] = Batch(self._model, count), {}
        batch, written = self.scratch[key]
        changed = np.zeros(count, bool)
        for name, value in fields.items():
            values = np.asarray(value)
            rows = np.flatnonzero(values != written.get(name, np.nan)) // values[0].size
            if len(rows):
                batch.expand(name)[rows] = values[rows]
                written[name] = values.copy()
                changed[rows] |= name in mujoco.MjModel._setconst_inputs
        if changed.any():
            batch.set_const(np.flatnonzero(changed))
        return batch


def _call_host(function: Callable[..., Any], like: Any, *arguments: Any) -> Any:
    """As `jax.pure_callback`, which spends a fifth of a physics step on wrapping its arrays."""
    if jax.default_backend() != "cpu":
        return jax.pure_callback(function, like, *arguments)

    def in_place(_: object, outputs: Any, *inputs: Any) -> None:
        results = function(*jax.tree.map(np.asarray, inputs))
        jax.tree.map(lambda to, result: np.copyto(np.asarray(to), result), outputs, results)

    return buffer_callback(in_place, like)(*arguments)
