"""MATLAB's `.mat` files. A struct is a group, and version 7.3 is HDF5."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import scipy.io

from rma.logs.formats.arrays import as_tables, hdf5_arrays, require_small
from rma.logs.formats.table import Table


def read_matlab(path: Path) -> list[Table]:
    if scipy.io.matlab.matfile_version(path)[0] == 2:
        arrays = ((name, array.T) for name, array in hdf5_arrays(path) if not name.startswith("#"))
    else:
        require_small(path, (shape for _, shape, _ in scipy.io.whosmat(path)))
        arrays = (each for each in _flat(scipy.io.loadmat(path, simplify_cells=True), ""))
    return as_tables(path, ((name, _by_sample(array)) for name, array in arrays))


def _flat(value: Any, name: str) -> Iterator[tuple[str, np.ndarray]]:
    if isinstance(value, np.ndarray) and value.dtype.kind in "fiub":
        yield name, value
    elif isinstance(value, dict):
        for key, item in value.items():
            if not key.startswith("__"):
                yield from _flat(item, f"{name}/{key}".removeprefix("/"))


def _by_sample(array: np.ndarray) -> np.ndarray:
    """In MATLAB a sample is as often a column as a row."""
    return array.T if array.ndim == 2 and array.shape[0] < array.shape[1] else array
