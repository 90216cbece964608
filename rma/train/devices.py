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


def device_count(engine: str, environments: int) -> int:
    """MJX takes every device of every host. C MuJoCo has its own threads.

    One CPU has a device for each core, and MJX takes as many as can share the robots evenly.
    """
    if engine != "mjx":
        return 1
    if jax.default_backend() != "cpu" or jax.process_count() > 1:
        return jax.device_count()
    return max(count for count in range(1, jax.device_count() + 1) if environments % count == 0)


def environments_in(state: Any) -> int:
    """Of a learner's state, or of its shapes."""
    parts = jax.tree.leaves(state, is_leaf=lambda part: isinstance(part, RolloutState))
    return next((len(part.age) for part in parts if isinstance(part, RolloutState)), 1)


def describe(engine: str, state: Any) -> str:
    """Such as "cpu" or "8 gpu devices"."""
    count = device_count(engine, environments_in(state))
    backend = jax.default_backend()
    return f"{count} {backend} devices" if count > 1 else backend


def require_fit(engine: str, environments: int) -> None:
    """Refuse a run that cannot be shared among the devices."""
    if jax.process_count() > 1 and engine != "mjx":
        raise InputError("training on several hosts needs --engine mjx")
    count = device_count(engine, environments)
    if environments % count:
        raise InputError(f"{environments} environments cannot be shared evenly by {count} devices")


def over_devices(update: Update, engine: str, environments: int) -> Update:
    """A learner's update, with the environments sharded and everything else replicated."""
    count = device_count(engine, environments)
    if count == 1:
        return update
    mesh = jax.make_mesh((count,), (_ROBOTS,), (AxisType.Auto,), devices=jax.devices()[:count])
    replicated = NamedSharding(mesh, PartitionSpec())
    by_row = NamedSharding(mesh, PartitionSpec(_ROBOTS))
    by_column = NamedSharding(mesh, PartitionSpec(None, _ROBOTS))

    def is_sharded(part: Any) -> bool:
        return isinstance(part, RolloutState | ReplayBuffer)

    def place(part: Any) -> Any:
        if isinstance(part, RolloutState):  # (environments, ...), except for the failures.
            sharded = jax.device_put(part._replace(failures=None), by_row)
            return sharded._replace(failures=jax.device_put(part.failures, replicated))
        if isinstance(part, ReplayBuffer):  # (steps, environments, ...), except for its counter.
            return jax.tree.map(
                lambda x: jax.device_put(x, by_column if x.ndim else replicated), part
            )
        return jax.device_put(part, replicated)

    def sharded_update(state: Any, progress: float) -> tuple[Any, Metrics]:
        state = jax.tree.map(place, state, is_leaf=is_sharded)
        with jax.set_mesh(mesh):
            return update(state, progress)

    return sharded_update


def gather(tree: Any) -> Any:
    """The whole of a pytree, as plain arrays on this host. Every host must call it."""

    def fetch(array: Any) -> Any:
        if getattr(array, "is_fully_addressable", True):
            return jax.device_get(array)
        return multihost_utils.process_allgather(array, tiled=True)

    return jax.tree.map(fetch, tree)
