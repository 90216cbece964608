"""What a brax Env does, in a form that can be stored, so that an edit to it is noticed."""

import hashlib
import re
from importlib import metadata
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from envs.errors import InputError
from envs.tasks.brax import BraxEnvironment
from rma.files import read_json, write_json

_SYSTEMS = 16
_STEPS = 4  # Few, as a chaotic system magnifies the rounding by which two machines differ.
_LIBRARIES = ("jax", "brax", "mujoco", "mujoco-mjx")


def require_same_env(file: Path, environment: BraxEnvironment, action_size: int) -> None:
    """The first call stores the signature in `file`, and later calls must match it.

    The traced program shows any edit, but only under the libraries that traced it. A short
    rollout shows most edits under any.
    """
    ours = _signature(environment, action_size)
    if not file.exists():
        write_json(file, ours)
        return
    stored = read_json(file)
    is_same = _are_close(ours["rollout"], stored["rollout"], 1e-3)
    if ours["traced_by"] == stored["traced_by"]:
        is_same &= ours["program"] == stored["program"]
        is_same &= _are_close(ours["constants"], stored["constants"], 1e-5)
    if not is_same:
        raise InputError(
            f"the env has changed since {file.parent} was trained on it. Choose another folder, "
            f"or delete {file} to go on from the old weights"
        )


def _signature(environment: BraxEnvironment, action_size: int) -> dict[str, Any]:
    def rollout(key: Array) -> list[Array]:
        def step(state: Any, action: Array) -> tuple[Any, Any]:
            state, outcome = environment.step(key, state, action)
            return state, (state.observation, outcome.reward, outcome.terminated)

        actions = jax.random.uniform(key, (_STEPS, _SYSTEMS, action_size), minval=-1)
        seen = jax.lax.scan(step, environment.reset(key, _SYSTEMS), actions)[1]
        return [jnp.abs(jnp.float32(values)).sum() for values in jax.tree.leaves(seen)]

    key = jax.random.PRNGKey(0)
    traced = jax.jit(rollout).trace(key)
    program = re.sub(r" at 0x[0-9a-f]+", "", str(traced.jaxpr))  # Without addresses in memory.
    versions = {name: _version(name) for name in _LIBRARIES}
    return {
        "traced_by": versions | {"backend": jax.default_backend()},
        "program": hashlib.sha256(program.encode()).hexdigest()[:16],
        "constants": [_summary(constant) for constant in traced.jaxpr.consts],
        "rollout": [_summary(total) for total in traced.lower().compile()(key)],
    }


def _summary(values: Any) -> float:
    """A weighted sum, which also changes if two entries trade places or one changes its sign."""
    if jax.dtypes.issubdtype(jnp.result_type(values), jax.dtypes.prng_key):
        values = jax.random.key_data(values)
    flat = np.nan_to_num(np.asarray(values, float).ravel(), posinf=0, neginf=0)
    return float((np.abs(flat) + flat / 2) @ np.linspace(1, 2, len(flat)))


def _are_close(ours: list[float], theirs: list[float], tolerance: float) -> bool:
    return len(ours) == len(theirs) and np.allclose(ours, theirs, tolerance, 1e-6)


def _version(library: str) -> str | None:
    try:
        return metadata.version(library)
    except metadata.PackageNotFoundError:
        return None
