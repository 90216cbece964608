"""C MuJoCo on a thread pool, called from inside jitted JAX."""

import copy
import functools
import hashlib
import logging
import threading
from dataclasses import dataclass, field

import jax
import mujoco
import numpy as np
from mujoco.batch import Batch

from envs.engines.base import Fields, Forces, Physics, Stepped, conclude, free_joint
from envs.engines.host_call import call_host

_BLOW_UPS = [
    mujoco.mjtWarning.mjWARN_BADQPOS.value,
    mujoco.mjtWarning.mjWARN_BADQVEL.value,
    mujoco.mjtWarning.mjWARN_BADQACC.value,
]


@dataclass(frozen=True)
class ThreadedEngine:
    """Engines of equal models are equal, and a step's result depends on its arguments alone."""

    fingerprint: str
    """Of the model. Compiled programs name the engine by it, so another process can run them."""
    model: mujoco.MjModel = field(compare=False)

    @staticmethod
    def of(model: mujoco.MjModel) -> "ThreadedEngine":
        if mujoco.get_mju_user_warning() is None:
            # Divergence is counted by us. MuJoCo would print it and leave a log file behind.
            mujoco.set_mju_user_warning(logging.getLogger(__name__).debug)
        saved = np.zeros(mujoco.mj_sizeModel(model), np.uint8)
        mujoco.mj_saveModel(model, buffer=saved)
        return ThreadedEngine(hashlib.sha256(saved.data).hexdigest(), copy.copy(model))

    @property
    def options(self) -> mujoco.MjOption:
        return self.model.opt

    def complete(self, fields: Fields) -> Fields:
        return fields  # `mj_setConst` derives the rest, on the host.

    def step(self, fields: Fields, physics: Physics, forces: Forces) -> Stepped:
        count = len(physics.qpos)
        sensordata = jax.ShapeDtypeStruct((count, self.model.nsensordata), np.float32)
        like = (physics, sensordata, jax.ShapeDtypeStruct((count,), bool))
        results = call_host(self.fingerprint, self._on_host, like, fields, physics, forces)
        return conclude(physics, *results)

    def _on_host(
        self, fields: Fields, physics: Physics, forces: Forces
    ) -> tuple[Physics, np.ndarray, np.ndarray]:
        return scratch_batch(self, len(physics.qpos), tuple(fields)).step(fields, physics, forces)


class ScratchBatch:
    """C MuJoCo's memory and threads for a batch of robots. Each step overwrites its state."""

    def __init__(self, model: mujoco.MjModel, count: int) -> None:
        self.batch = Batch(model, count)
        self._pushed = free_joint(model).bodyid[0]
        self._written: dict[str, np.ndarray] = {}
        self._lock = threading.Lock()

    def step(
        self, fields: Fields, physics: Physics, forces: Forces
    ) -> tuple[Physics, np.ndarray, np.ndarray]:
        """The next state, the sensors' data, and which robots blew up."""
        batch = self.batch
        with self._lock:
            self._write_fields(fields)
            for name, value in physics._asdict().items():
                batch.bind(name)[:] = value
            if forces.pebbles is not None:
                batch.bind("mocap_pos")[:] = forces.pebbles
            batch.qfrc_applied[:] = forces.torque
            batch.xfrc_applied[:, self._pushed, :3] = forces.push
            batch.warning[:] = 0
            sensordata = batch.bind("sensordata")
            batch.step()
            # MuJoCo restarts a simulation that blows up, so only its warnings tell of it.
            failed = batch.warning[:, _BLOW_UPS, 1].any(axis=1)
            new = Physics(*(batch.bind(name).astype(np.float32) for name in Physics._fields))
            return new, sensordata.astype(np.float32), failed

    def _write_fields(self, fields: Fields) -> None:
        """Redo the derived constants only where a robot changed."""
        # If this is interrupted, nothing counts as written, and the next step writes it all.
        written, self._written = self._written, {}
        changed = np.zeros(self.batch.nsim, bool)
        for name, value in fields.items():
            values = np.asarray(value)
            rows = np.flatnonzero(values != written.get(name, np.nan)) // values[0].size
            if len(rows):
                self.batch.expand(name)[rows] = values[rows]
                written[name] = values.copy()
                changed[rows] |= name in mujoco.MjModel._setconst_inputs
        if changed.any():
            self.batch.set_const(np.flatnonzero(changed))
        self._written = written


@functools.lru_cache(maxsize=8)
def scratch_batch(engine: ThreadedEngine, count: int, fields: tuple[str, ...]) -> ScratchBatch:
    """One for each set of per-robot `fields`. Only a few are kept, as a study has many models."""
    return ScratchBatch(engine.model, count)
