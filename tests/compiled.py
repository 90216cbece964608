"""Lets the tests' cache also keep the programs that call C MuJoCo, which JAX refuses to store.

Such a program names each of its callbacks by an index alone, so jaxlib can load it with new ones.
JAX has no public way to ask for that, so this wraps a private function of the locked version.
"""

from pathlib import Path

import jax
from jax._src import compilation_cache, compiler

from rma.files import staged

compile_or_get_cached = compiler.compile_or_get_cached


def with_callbacks(backend, module, devices, options, callbacks, targets, *others):
    if not callbacks:
        return compile_or_get_cached(backend, module, devices, options, callbacks, targets, *others)
    key = compilation_cache.get_cache_key(module, devices, options, backend)
    file = Path(jax.config.jax_compilation_cache_dir) / f"{key}-callbacks"
    if file.exists():
        return backend.deserialize_executable(file.read_bytes(), targets, options, callbacks)
    program = compile_or_get_cached(backend, module, devices, options, callbacks, targets, *others)
    with staged(file) as scratch:
        scratch.write_bytes(backend.serialize_executable(program))
    return program
