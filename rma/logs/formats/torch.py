"""What `torch.save` writes of a dictionary of tensors, read without PyTorch and without its code.

The archive's index is a pickle. Only the three names that build tensors resolve here, to our own
functions, so nothing in a file can run.
"""

import pickle
import zipfile
from collections import OrderedDict
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from envs.errors import InputError
from rma.logs.formats.arrays import as_tables, require_small
from rma.logs.formats.table import Table, require_within_limits

_STORAGES = {
    "FloatStorage": "<f4",
    "DoubleStorage": "<f8",
    "HalfStorage": "<f2",
    "LongStorage": "<i8",
    "IntStorage": "<i4",
    "ShortStorage": "<i2",
    "ByteStorage": "u1",
    "BoolStorage": "?",
}
_MAX_INDEX_BYTES = 1 << 24


class _Tensor(NamedTuple):
    storage: tuple[str, str]
    offset: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]


class _Index(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if (module, name) == ("torch._utils", "_rebuild_tensor_v2"):
            return lambda *arguments: _Tensor(*arguments[:4])
        if (module, name) == ("collections", "OrderedDict"):
            return OrderedDict
        if module == "torch" and name in _STORAGES:
            return _STORAGES[name]
        raise pickle.UnpicklingError(f"it holds {module}.{name}, and only plain tensors are read")

    def persistent_load(self, pid: Any) -> tuple[str, str]:
        _, kind, key, *_ = pid
        return kind, key


def read_torch(path: Path) -> list[Table]:
    with zipfile.ZipFile(path) as archive:
        require_within_limits(path, 0, sum(member.file_size for member in archive.infolist()) / 8)
        index = next((name for name in archive.namelist() if name.endswith("/data.pkl")), None)
        if index is None or archive.getinfo(index).file_size > _MAX_INDEX_BYTES:
            raise InputError(f"{path} is not a dictionary of tensors written by torch.save")
        with archive.open(index) as file:
            tensors = dict(_flat(_Index(file).load(), ""))
        require_small(path, (tensor.shape for tensor in tensors.values()))

        def array(tensor: _Tensor) -> np.ndarray:
            kind = np.dtype(tensor.storage[0])
            data = f"data/{tensor.storage[1]}"
            buffer = archive.read(index.removesuffix("data.pkl") + data)
            strides = [kind.itemsize * stride for stride in tensor.strides]
            return np.ndarray(tensor.shape, kind, buffer, kind.itemsize * tensor.offset, strides)

        return as_tables(path, ((name, array(tensor)) for name, tensor in tensors.items()))


def _flat(value: Any, name: str) -> Iterator[tuple[str, _Tensor]]:
    if isinstance(value, _Tensor):
        yield name or "tensor", value
    elif isinstance(value, dict):
        for key, item in value.items():
            yield from _flat(item, f"{name}/{key}".removeprefix("/"))
