"""What `torch.save` writes of a dictionary of arrays, read without PyTorch and without its code.

The archive's index is a pickle. Only the names that build tensors and NumPy arrays resolve here, to
our own functions, so nothing in a file can run.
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
_MAX_INDEX_BYTES = 1 << 31  # NumPy's arrays lie in the index itself.


class _Tensor(NamedTuple):
    storage: tuple[str, str]
    offset: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]


class _Dtype:
    """Takes the place of `numpy.dtype`."""

    def __init__(self, code: str, *_: Any) -> None:
        self.code = code

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self.code = state[1] + self.code  # The byte order.


class _Array:
    """Takes the place of a NumPy array. It stays empty unless the array is one of numbers."""

    def __init__(self, *_: Any) -> None:
        self.values = np.zeros(())

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        _, shape, dtype, by_column, data = state
        kind = np.dtype(dtype.code)
        if kind.kind in "fiub":
            self.values = np.frombuffer(data, kind).reshape(shape, order="F" if by_column else "C")


def _from_buffer(data: bytes, dtype: _Dtype, shape: tuple[int, ...], order: str) -> _Array:
    array = _Array()
    array.__setstate__((1, shape, dtype, order == "F", data))
    return array


_NUMPY = {
    **dict.fromkeys(("ndarray", "_reconstruct", "scalar"), _Array),
    "dtype": _Dtype,
    "_frombuffer": _from_buffer,
}


class _Index(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if (module, name) == ("torch._utils", "_rebuild_tensor_v2"):
            return lambda *arguments: _Tensor(*arguments[:4])
        if (module, name) == ("collections", "OrderedDict"):
            return OrderedDict
        if module == "torch" and name in _STORAGES:
            return _STORAGES[name]
        if module.partition(".")[0] == "numpy" and name in _NUMPY:
            return _NUMPY[name]
        if (module, name) == ("_codecs", "encode"):  # How protocol 2 writes bytes.
            return lambda text, _: text.encode("latin-1")
        if (module, name) == ("__builtin__", "bytes"):  # And how it writes none.
            return lambda: b""
        raise pickle.UnpicklingError(
            f"it holds {module}.{name}, and only plain tensors and NumPy arrays are read"
        )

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

        def array(tensor: _Tensor | np.ndarray) -> np.ndarray:
            if isinstance(tensor, np.ndarray):
                return tensor
            kind = np.dtype(tensor.storage[0])
            data = f"data/{tensor.storage[1]}"
            buffer = archive.read(index.removesuffix("data.pkl") + data)
            strides = [kind.itemsize * stride for stride in tensor.strides]
            return np.ndarray(tensor.shape, kind, buffer, kind.itemsize * tensor.offset, strides)

        return as_tables(path, ((name, array(tensor)) for name, tensor in tensors.items()))


def _flat(value: Any, name: str) -> Iterator[tuple[str, _Tensor | np.ndarray]]:
    if isinstance(value, _Tensor):
        yield name or "tensor", value
    elif isinstance(value, _Array):
        yield name or "array", value.values
    elif isinstance(value, dict):
        for key, item in value.items():
            yield from _flat(item, f"{name}/{key}".removeprefix("/"))
