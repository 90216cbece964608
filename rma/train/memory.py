"""Refuse training that cannot fit, before the system kills the process without a word."""

import math
import os
import resource
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import jax
from jax.extend import core

from envs.errors import InputError
from rma.train.devices import Update

_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")
_ROLLOUT_COPIES = 3.5
"""Learning from a rollout normalises it, shuffles it and keeps its activations.
This many copies of it match the peak that the walk's teacher reaches on a CPU."""


def require_memory(update: Update, initial_state: Callable[[], Any], engine: str) -> None:
    needed = needed_bytes(update, initial_state)
    available = available_bytes(engine)
    if needed > available:
        raise InputError(
            f"training needs about {needed / 1e9:,.1f} GB of memory, and there are "
            f"{available / 1e9:,.1f} GB. Ask for fewer environments, or a smaller rollout, replay "
            "buffer, batch or network"
        )


def needed_bytes(update: Update, initial_state: Callable[[], Any]) -> float:
    """From shapes alone: an update's old and new state, its rollout and its largest array."""
    state = jax.eval_shape(initial_state)
    program = jax.make_jaxpr(lambda state: update(state, 0.0))(state).jaxpr
    state_shapes = {leaf.shape for leaf in jax.tree.leaves(state)}

    def transient(variables: Iterable[Any]) -> list[int]:
        return [_bytes(each) for each in variables if each.aval.shape not in state_shapes]

    rollout = sum(transient(each for step in program.eqns for each in step.outvars))
    largest = max(transient(_variables(program)), default=0)
    return 2 * sum(map(_bytes, program.invars)) + _ROLLOUT_COPIES * rollout + largest


def available_bytes(engine: str) -> int:
    """Of all the accelerators that training uses, or else of this machine."""
    accelerator = jax.local_devices()[0].memory_stats() or {}
    if "bytes_limit" in accelerator:
        return accelerator["bytes_limit"] * (jax.device_count() if engine == "mjx" else 1)
    limits = [os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")]
    limits.append(resource.getrlimit(resource.RLIMIT_AS)[0])
    if _CONTAINER_LIMIT.is_file() and _CONTAINER_LIMIT.read_text().strip().isdecimal():
        limits.append(int(_CONTAINER_LIMIT.read_text()))
    return min(limit for limit in limits if limit > 0) * jax.process_count()


def _variables(program: core.Jaxpr) -> Iterator[core.Var]:
    for step in program.eqns:
        yield from step.outvars
        for inner in core.jaxprs_in_params(step.params):
            yield from _variables(inner)


def _bytes(variable: Any) -> int:
    return math.prod(variable.aval.shape) * variable.aval.dtype.itemsize
