"""Files of named arrays: NPZ, HDF5 and Parquet. Sizes are checked before anything is unpacked."""

import math
import zipfile
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet

from rma.logs.formats.table import Table, entries, require_within_limits
from rma.logs.names import is_time

_WIDEST = 1000


def read_npz(path: Path) -> list[Table]:
    with zipfile.ZipFile(path) as archive:
        shapes = {}
        for member in (name for name in archive.namelist() if name.endswith(".npy")):
            with archive.open(member) as file:
                old = np.lib.format.read_magic(file) == (1, 0)
                read = np.lib.format.read_array_header_1_0 if old else None
                shape, _, kind = (read or np.lib.format.read_array_header_2_0)(file)
            if kind.kind in "fiub":  # Objects would be unpickled.
                shapes[member.removesuffix(".npy")] = shape
    require_small(path, shapes.values())
    with np.load(path, allow_pickle=False) as arrays:
        return as_tables(path, ((name, arrays[name]) for name in shapes))


def read_hdf5(path: Path) -> list[Table]:
    return as_tables(path, hdf5_arrays(path))


def hdf5_arrays(path: Path) -> Iterator[tuple[str, np.ndarray]]:
    import h5py

    datasets: dict[str, Any] = {}
    with h5py.File(path, "r") as file:
        file.visititems(lambda name, item: datasets.update({name: item}))
        datasets = {n: d for n, d in datasets.items() if isinstance(d, h5py.Dataset) and d.shape}
        require_small(path, ((*d.shape, len(d.dtype.names or [0])) for d in datasets.values()))
        for name, data in datasets.items():
            for field in data.dtype.names or ():
                if data.dtype[field].base.kind in "fiub":
                    yield f"{name}/{field}", data[field]
            if data.dtype.kind in "fiub":
                yield name, data[()]


def read_parquet(path: Path) -> list[Table]:
    with pyarrow.parquet.ParquetFile(path, page_checksum_verification=True) as file:
        groups = map(file.metadata.row_group, range(file.num_row_groups))
        values = sum(g.column(i).num_values for g in groups for i in range(g.num_columns))
        require_within_limits(path, file.metadata.num_rows, values)
        columns = ((name, _numbers(file.read([name])[0])) for name in file.schema_arrow.names)
        return as_tables(path, ((name, array) for name, array in columns if array is not None))


def require_small(path: Path, shapes: Iterable[tuple[int, ...]]) -> None:
    shapes = [shape for shape in shapes if shape]
    require_within_limits(path, max(map(max, shapes), default=0), sum(map(math.prod, shapes)))


def as_tables(path: Path, arrays: Iterable[tuple[str, np.ndarray]]) -> list[Table]:
    """A table for each group (`imu/gyro` is in `imu`) and length.

    A group without a time of its own joins the top level, if that has as many rows.
    """
    groups: dict[tuple[str, int], dict[str, np.ndarray]] = defaultdict(dict)
    for name, array in arrays:
        if array.ndim and len(array) > 1 and 0 < array.size <= _WIDEST * len(array):
            groups[name.rpartition("/")[0], len(array)].update(entries(name, array))
    for group, rows in list(groups):
        if group and ("", rows) in groups and not _has_clock(groups[group, rows]):
            groups["", rows].update(groups.pop((group, rows)))
    longest = max((rows for group, rows in groups if not group), default=0)
    settings = [
        key for key in groups if not key[0] and key[1] < longest and not _has_clock(groups[key])
    ]
    left_out = dict.fromkeys(name.partition("[")[0] for key in settings for name in groups.pop(key))
    why = f"{path.name}: {', '.join(left_out)} not used, for want of a row for each sample"
    return [
        Table(
            group or path.name,
            [*columns.values()],
            [name.removeprefix(f"{group}/") for name in columns],
            (why,) if left_out else (),
        )
        for (group, _), columns in groups.items()
    ]


def _has_clock(columns: Mapping[str, np.ndarray]) -> bool:
    return any(is_time(name.rpartition("/")[2]) for name in columns)


def _numbers(column: pa.ChunkedArray) -> np.ndarray | None:
    kind = column.type
    if pa.types.is_timestamp(kind):
        return np.asarray(column.cast(pa.timestamp("ns", kind.tz)).cast(pa.int64())) / 1e9
    if pa.types.is_list(kind) or pa.types.is_fixed_size_list(kind) or pa.types.is_large_list(kind):
        flat = _numbers(pa.chunked_array([column.combine_chunks().flatten()]))
        even = len(column) and len(column.combine_chunks().value_lengths().unique()) == 1
        return flat.reshape(len(column), -1) if flat is not None and even else None
    return column.to_numpy() if pa.types.is_floating(kind) or pa.types.is_integer(kind) else None
