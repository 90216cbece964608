"""The first weights of a teacher that starts from another run's, whose inputs may differ."""

from collections.abc import Sequence
from typing import Any

import jax
import numpy as np

from envs.errors import InputError
from envs.tasks.quantities import Quantity
from rma.learn.networks import Params
from rma.learn.ppo import unprivileged_truth
from rma.runs import loading
from rma.runs.run import Run, open_run
from rma.terminal import say

Entry = tuple[str, str, int]
"""One number of a network's input: its group, the name of its quantity, and its index in that."""


def initial_weights(run: Run, like: Params) -> Params:
    """Those of the run that `init_from` names, in the shapes of `like`.

    An input that is new gets weights of zero, so the networks act as before until they learn it.
    """
    source = open_run(str(run.config.init_from), offered=[run.config.method, run.config.task.name])
    if source.method.has_teacher != run.method.has_teacher:
        raise InputError(
            f"{source.path} does not fit: of {source.config.method} and {run.config.method}, "
            "only one has a teacher"
        )
    if not source.method.one_phase:
        like = {name: own for name, own in like.items() if name not in ("student", "familiar")}
    theirs = _inputs(source, run)
    ours = _inputs(run, run)

    def as_stored(path: Any, leaf: Any) -> Any:
        network = _reader_of_inputs(path, leaf)
        shape = (len(theirs[network]), *leaf.shape[1:]) if network else leaf.shape
        return jax.ShapeDtypeStruct(shape, leaf.dtype)

    stored = source.teacher.load_weights(jax.tree.map_with_path(as_stored, like))

    def as_wanted(path: Any, leaf: np.ndarray) -> np.ndarray:
        network = _reader_of_inputs(path, leaf)
        if network is None:
            return leaf
        rows = dict(zip(theirs[network], leaf, strict=True))
        # The normaliser takes a new input to have a mean of 0 and a variance of 1.
        count = stored["critic_statistics"].count
        fills = {"std": 1, "summed_variance": float(count.hi) * 2**32 + float(count.lo)}
        new = np.full(leaf.shape[1:], fills.get(_names(path)[-1], 0), leaf.dtype)
        wanted = [rows.get(entry, new) for entry in ours[network]]
        return np.array(wanted, leaf.dtype).reshape(len(wanted), *leaf.shape[1:])

    added = dict.fromkeys(name for name in run.watched if name not in source.watched)
    if added:
        say(f"teacher: {source.name} was not told {', '.join(added)}, whose weights start at zero")
    return jax.tree.map_with_path(as_wanted, stored)


def _inputs(run: Run, new_run: Run) -> dict[str, list[Entry]]:
    """The input of each network of `run`, by the name of its weights.

    The sizes of the observation and of z are those of `new_run`, as these must not differ.
    """
    readouts = run.task.readouts if run.method.one_phase else ()
    environment = loading.training_environment(run, new_run.config.engine, readouts)
    extras = _entries("extra", unprivileged_truth(environment, loading.network_factory(run)))
    privileged = _entries("privileged", run.record.privileged)
    observation = _entries("observation", [Quantity("", new_run.task.spec.input_size)])
    latent = _entries("z", [Quantity("", new_run.config.latent_dim)])
    return {
        "encoder": privileged,
        "policy": observation + latent + _entries("told", run.record.told),
        "critic": observation + privileged + extras,
        "critic_statistics": extras,
        "latent_mean": latent + _entries("told", run.record.told),
    }


def _entries(group: str, quantities: Sequence[Quantity]) -> list[Entry]:
    return [(group, each.name, index) for each in quantities for index in range(each.size)]


def _reader_of_inputs(path: Any, leaf: Any) -> str | None:
    """The name of the weights that this leaf is in, if it has a row for each of their inputs."""
    network, *rest = _names(path)
    if network in ("encoder", "policy", "critic"):
        return network if "Layer_0" in rest and rest[-1] == "kernel" else None
    return network if network in ("critic_statistics", "latent_mean") and leaf.ndim else None


def _names(path: Any) -> list[str]:
    return jax.tree_util.keystr(path, simple=True, separator=".").split(".")
