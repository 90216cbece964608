"""Run two jitted programs at once, so that one has the cores that the other leaves idle."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import jax

First = TypeVar("First")
Second = TypeVar("Second")


def side_by_side(first: Callable[[], First], second: Callable[[], Second]) -> tuple[First, Second]:
    """The results of both, as if they had been called in turn.

    XLA runs the programs of one Python thread in turn, so the second gets a thread of its own.
    """
    # Two programs that each wait for all the devices could block each other.
    is_sharded = not jax.sharding.get_abstract_mesh().empty
    if is_sharded or jax.default_backend() != "cpu":
        return first(), second()

    # JAX keeps this setting for each thread, and would trace the program again without it.
    precision = jax.default_matmul_precision(jax.config.values["jax_default_matmul_precision"])
    with ThreadPoolExecutor(max_workers=1) as thread:
        running = thread.submit(precision(second))
        return first(), running.result()
