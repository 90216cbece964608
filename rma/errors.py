"""The public error, which `rma.InputError` gives without loading JAX."""

from envs.errors import InputError as InputError
