"""Pytrees on disk, as Orbax checkpoints in folders named by their step count.

Leaves are saved as plain host arrays under their paths, so what a GPU wrote opens on a laptop.
"""

import contextlib
import hashlib
import logging
import os
import re
import shutil
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

import jax
import numpy as np
import orbax.checkpoint as ocp

from envs.errors import InputError, StorageError
from rma.runs.migrations import migrate

_CHECKSUM = "checksum"  # Orbax would read a flipped bit in a large array as another number.
_SCRATCH = ".orbax-checkpoint-tmp"


class DamagedError(StorageError):
    """It cannot be read, or is not as it was written."""


def saved_steps(folder: Path) -> list[int]:
    """Oldest first. Orbax gives a folder its final name only once it is whole."""
    return sorted(int(path.name) for path in folder.glob("*") if path.name.isdecimal())


def save(folder: Path, steps: int, tree: Any, keep: int) -> None:
    arrays = {name: np.asarray(leaf) for name, leaf in _named(tree).items() if np.size(leaf)}
    arrays[_CHECKSUM] = _checksum(arrays)
    try:
        with _checkpointer() as checkpointer:
            checkpointer.save(folder.resolve() / str(steps), arrays, force=True)
    except ValueError as error:  # TensorStore's, whose text holds the system's error number.
        code = re.search(r"os_error_code='(\d+)'", str(error))
        if not code:
            raise
        raise OSError(int(code[1]), os.strerror(int(code[1])), str(folder)) from error
    finally:
        for unfinished in folder.glob(f"*{_SCRATCH}*"):  # A killed process's, too.
            shutil.rmtree(unfinished)
    for old in [saved for saved in saved_steps(folder) if saved <= steps][:-keep]:
        # Renamed first, so that a reader or a kill never finds half of it under its name.
        shutil.rmtree((folder / str(old)).rename(folder / f"{old}{_SCRATCH}"))


def load(path: Path, like: Any, optional: Collection[str] = ()) -> Any:
    """`like` gives the structure and shapes. It may name only a part of what was saved."""
    try:
        with _checkpointer() as checkpointer:
            arrays = checkpointer.restore(path.resolve())
    except Exception as error:  # Orbax and TensorStore raise many kinds for a damaged file.
        raise DamagedError(f"{path} is damaged ({type(error).__name__} on reading it)") from error
    # The first release's go2 has none, and nor have the runs that users derived from it.
    stored = arrays.pop(_CHECKSUM, None)
    if stored is not None and not np.array_equal(stored, _checksum(arrays)):
        raise DamagedError(f"{path} is damaged (its checksum differs)")
    return select(migrate(arrays, _named(like)), like, path, optional)


def select(tree: Any, like: Any, path: Path, optional: Collection[str] = ()) -> Any:
    """The leaves of `tree` that `like` names, by their dotted paths. It came from `path`.

    Those keys of `like` that are `optional` are left out where `tree` lacks them.
    """
    arrays = _named(tree)
    absent = set(optional) - {name.partition(".")[0] for name in arrays}
    if absent:
        like = {key: part for key, part in like.items() if key not in absent}
    leaves = []
    for name, wanted in _named(like).items():
        # Orbax cannot hold an array without entries, such as a teacher's history.
        found = arrays.get(name) if wanted.size else np.zeros(wanted.shape)
        if found is None or np.shape(found) != wanted.shape:
            held = "nothing" if found is None else f"shape {np.shape(found)}"
            raise InputError(f"{path} does not fit: {name} needs shape {wanted.shape}, not {held}")
        leaves.append(np.asarray(found, wanted.dtype))
    return jax.tree.unflatten(jax.tree.structure(like), leaves)


def fingerprint(tree: Any) -> str:
    digest = hashlib.sha256()
    for name, leaf in _named(tree).items():
        digest.update(name.encode() + np.asarray(leaf).tobytes())
    return digest.hexdigest()[:16]


def _checksum(arrays: dict[str, Any]) -> np.ndarray:
    return np.frombuffer(fingerprint(arrays).encode(), np.uint8)


@contextlib.contextmanager
def _checkpointer() -> Iterator[ocp.StandardCheckpointer]:
    """Of this host alone. Orbax would otherwise wait for every host to do the same."""
    host = jax.process_index()
    alone = ocp.options.MultiprocessingOptions(host, {host}, f"host{host}")
    log = logging.getLogger("absl")
    quiet = logging.Filter("nothing")
    log.addFilter(quiet)  # Each of its threads would log the error that it goes on to raise.
    try:
        with ocp.StandardCheckpointer(multiprocessing_options=alone) as checkpointer:
            yield checkpointer
    finally:
        log.removeFilter(quiet)


def _named(tree: Any) -> dict[str, Any]:
    return {
        jax.tree_util.keystr(path, simple=True, separator="."): leaf
        for path, leaf in jax.tree.leaves_with_path(tree)
    }
