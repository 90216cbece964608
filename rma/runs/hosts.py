"""Several hosts train one run, in a folder that all can see. Only the first writes to it."""

import contextlib
from collections.abc import Iterator

import jax
import numpy as np
from jax.experimental import multihost_utils

from envs.errors import InputError


def leads() -> bool:
    return jax.process_index() == 0


@contextlib.contextmanager
def leader_first() -> Iterator[None]:
    """The other hosts enter once the first has left, and so find its files already written."""
    if not leads() and not _leader_says(True):
        raise InputError("host 0 has stopped; its message says why")
    succeeded = False
    try:
        yield
        succeeded = True
    finally:
        if leads():
            _leader_says(succeeded)


def require_agreement(*numbers: int) -> None:
    ours = np.array(numbers, np.float32)  # A count of steps may not fit a 32-bit integer.
    if jax.process_count() > 1 and (multihost_utils.process_allgather(ours) != ours).any():
        raise InputError("the hosts differ: give all the same command, and one shared folder")


def most_of_any_host(*numbers: int) -> list[int]:
    """For each of these small numbers, the largest that any host gives. Every host must call it."""
    ours = np.array(numbers, np.int32)
    if jax.process_count() == 1:
        return ours.tolist()
    return multihost_utils.process_allgather(ours).max(axis=0).tolist()


def _leader_says(value: bool) -> bool:
    return value if jax.process_count() == 1 else bool(multihost_utils.broadcast_one_to_all(value))
