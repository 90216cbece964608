"""Call NumPy code from a jitted program that JAX's compilation cache can keep.

JAX never stores a program that holds one of its own Python callbacks. It does store one that calls
a foreign function (FFI) by name, so a Python function is registered here as such a function.
"""

import atexit
import hashlib
import math
import threading
from collections.abc import Callable
from types import TracebackType
from typing import Any

import cffi
import jax
import numpy as np

# The leading fields of the structs that we use, from XLA's stable C interface.
# Its header is jaxlib/include/xla/ffi/api/c_api.h.
_API_VERSION = (0, 3)
_METADATA_REQUEST = 1
_UNKNOWN_ERROR = 2
_ffi = cffi.FFI()
_ffi.cdef("""
    typedef struct { size_t size; void *extension; int major; int minor; } Version;
    typedef struct { size_t size; Version version; } Metadata;
    typedef struct { size_t size; int type; void *next; Metadata *metadata; } Extension;
    typedef struct { size_t size; void *extension; const char *message; int code; } Error;
    typedef struct {
        size_t size; void *extension; Version version; void *internal; void *(*fail)(Error *);
    } Api;
    typedef struct { size_t size; void *extension; int dtype; char *data; } Buffer;
    typedef struct {
        size_t size; void *extension; int64_t count; int *types; Buffer **buffers;
    } Buffers;
    typedef struct {
        size_t size; Extension *extension; Api *api; void *context; int stage;
        Buffers inputs; Buffers outputs;
    } Frame;
""")

_handlers: dict[str, Any] = {}
"""By target name. XLA cannot forget a target, so they live as long as the process."""
_registering = threading.Lock()
_exiting = threading.Event()


def call_host(name: str, function: Callable[..., Any], like: Any, *arguments: Any) -> Any:
    """As `jax.pure_callback`: `function(*arguments)` on NumPy arrays, with results `like` these.

    `name` stands for the function in the compiled program. It must be the same in every process,
    and functions that share one must give the same results. The function must not keep its
    arguments, which are views of XLA's memory. If it raises, the program fails with that message.
    """
    if jax.default_backend() != "cpu":  # The arrays must first be copied to the host.
        return jax.pure_callback(function, like, *arguments)

    inputs, input_tree = jax.tree.flatten(arguments)
    outputs, output_tree = jax.tree.flatten(like)
    input_types = [_plain_type(each) for each in inputs]
    output_types = [_plain_type(each) for each in outputs]
    signature = repr((name, input_tree, input_types, output_types))
    target = "host_call_" + hashlib.sha256(signature.encode()).hexdigest()[:32]

    def execute(frame: Any) -> None:
        given = jax.tree.unflatten(input_tree, _views(frame.inputs, input_types))
        results = jax.tree.leaves(function(*given))
        for view, result in zip(_views(frame.outputs, output_types), results, strict=True):
            np.copyto(view, result)

    _register(target, execute)
    return jax.tree.unflatten(output_tree, jax.ffi.ffi_call(target, output_types)(*inputs))


def _plain_type(array: Any) -> jax.ShapeDtypeStruct:
    return jax.ShapeDtypeStruct(np.shape(array), jax.dtypes.result_type(array))


def _views(buffers: Any, types: list[jax.ShapeDtypeStruct]) -> list[np.ndarray]:
    views = []
    for index, each in enumerate(types):
        size = math.prod(each.shape) * each.dtype.itemsize
        memory = _ffi.buffer(buffers.buffers[index].data, size)
        views.append(np.ndarray(each.shape, each.dtype, memory))
    return views


def _register(target: str, execute: Callable[[Any], None]) -> None:
    def handle(frame: Any) -> Any:
        if frame.extension and frame.extension.type == _METADATA_REQUEST:
            version = frame.extension.metadata.version
            version.major, version.minor = _API_VERSION
        elif _exiting.is_set():
            raise RuntimeError("Python is exiting")
        else:
            execute(frame)
        return _ffi.NULL

    with _registering:
        if target in _handlers:
            return
        if not _handlers:
            atexit.register(_stop_programs)
        handler = _ffi.callback("void *(Frame *)", handle, onerror=_as_xla_error)
        address = int(_ffi.cast("uintptr_t", handler))
        jax.ffi.register_ffi_target(target, jax.ffi.pycapsule(address), platform="cpu")
        _handlers[target] = handler


def _as_xla_error(kind: type[BaseException], error: BaseException, trace: TracebackType) -> Any:
    """A `try` in the handler would not do, as Ctrl-C can be raised before its first line."""
    frame = trace.tb_frame.f_locals["frame"]
    message = _ffi.new("char[]", f"{kind.__name__}: {error}".encode(errors="replace"))
    described = _ffi.new("Error *", [_ffi.sizeof("Error"), _ffi.NULL, message, _UNKNOWN_ERROR])
    return frame.api.fail(described)


def _stop_programs() -> None:
    """A program that is still running would crash the process by calling a Python that is gone."""
    _exiting.set()
    # A device runs its programs in turn, so this one ends after them.
    jax.jit(jax.numpy.negative)(0.0).block_until_ready()
