"""Training on several devices: each has some of the robots, and all have the same networks.

The learners know nothing of this. Their state is placed here, and the compiler does the rest.
"""

from collections.abc import Callable
from typing import Any

import jax
from jax.experimental import multihost_utils
from jax.sharding import AxisType, NamedSharding, PartitionSpec

from envs.errors import InputError
from envs.tasks.environment import Metrics
from rma.learn.replay_buffer import ReplayBuffer
from rma.learn.rollout import RolloutState

Update = Callable[[Any, float], tuple[Any, Metrics]]
_ROBOTS = "robots"


def device_count(engine: str) -> int:
    """MJX takes every device of every host. C MuJoCo has its own threads."""
    return jax.device_count() if engine == "mjx" else 1


def require_fit(engine: str, environments: int) -> None:
    if jax.process_count() > 1 and engine != "mjx":
        raise InputError("training on several hosts needs --engine mjx")
    if environments % (count := device_count(engine)):
        raise InputError(f"{environments} environments cannot be shared evenly by {count} devices")


def over_devices(update: Update, engine: str) -> Update:
    if device_count(engine) == 1:
        return update
    mesh = jax.make_mesh((jax.device_count(),), (_ROBOTS,), (AxisType.Auto,))
    whole, by_row, by_column = (
        NamedSharding(mesh, PartitionSpec(*axes)) for axes in ((), (_ROBOTS,), (None, _ROBOTS))
    )

    def place(part: Any) -> Any:
        if isinstance(part, RolloutState):
            robots = jax.device_put(part._replace(failures=None), by_row)
            return robots._replace(failures=jax.device_put(part.failures, whole))
        if isinstance(part, ReplayBuffer):
            return jax.tree.map(lambda x: jax.device_put(x, by_column if x.ndim else whole), part)
        return jax.device_put(part, whole)

    def sharded(state: Any, progress: float) -> tuple[Any, Metrics]:
        state = jax.tree.map(
            place, state, is_leaf=lambda x: isinstance(x, RolloutState | ReplayBuffer)
        )
        with jax.set_mesh(mesh):
            return update(state, progress)

    return sharded


def gather(tree: Any) -> Any:
    """As plain arrays on this host. Every host must call it."""
    return jax.tree.map(
        lambda x: (
            jax.device_get(x)
            if getattr(x, "is_fully_addressable", True)
            else multihost_utils.process_allgather(x, tiled=True)
        ),
        tree,
    )
