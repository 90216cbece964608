"""Three engines behind one interface: MJX in JAX, MJX in Warp, and threaded C MuJoCo."""

from collections.abc import Callable

import jax
import mujoco

from envs.engines.base import Engine
from envs.engines.mjx import MjxEngine
from envs.engines.threaded import ThreadedEngine
from envs.engines.warp import WarpEngine, require_warp
from envs.errors import unknown

_ENGINES: dict[str, Callable[[mujoco.MjModel], Engine]] = {
    "mjx": MjxEngine,
    "mujoco": ThreadedEngine.of,
    "warp": WarpEngine,
}


def resolve_engine(name: str) -> str:
    """`auto` is MJX on an accelerator, and C MuJoCo on a CPU, where that is the faster."""
    if name == "auto":
        return "mujoco" if jax.default_backend() == "cpu" else "mjx"
    if name not in _ENGINES:
        raise unknown("engine", name, ["auto", *_ENGINES])
    if name == "warp":
        require_warp()  # Before a run folder is made.
    return name


def make_engine(name: str, model: mujoco.MjModel) -> Engine:
    return _ENGINES[resolve_engine(name)](model)
