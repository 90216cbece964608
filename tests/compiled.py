"""Lets the tests' cache also keep the programs that call C MuJoCo, which JAX refuses to store.

Such a program names each of its callbacks by an index alone, so jaxlib can load it with new ones.
JAX has no public way to ask for that, so this wraps a private function of the locked version.
If an upgrade breaks it, the tests need only longer without it.
"""

import zlib

from jax._src import compilation_cache, compiler

_compile = compiler.compile_or_get_cached


def cache_programs_with_callbacks():
    compiler.compile_or_get_cached = _compile_or_load


def _compile_or_load(backend, module, devices, options, callbacks, executable_devices, *others):
    arguments = (backend, module, devices, options, callbacks, executable_devices, *others)
    if not callbacks:
        return _compile(*arguments)
    cache = compilation_cache._get_cache(backend)
    # Under a key of its own, or JAX would find the program and load it without its callbacks.
    key = "callbacks-" + compilation_cache.get_cache_key(module, devices, options, backend)
    stored = cache.get(key)
    if stored:
        serialised = zlib.decompress(stored)
        return backend.deserialize_executable(serialised, executable_devices, options, callbacks)
    program = _compile(*arguments)
    cache.put(key, zlib.compress(backend.serialize_executable(program), level=1))
    return program
