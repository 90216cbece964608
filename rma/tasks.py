"""The public names from envs that use or build a task. Importing them loads JAX."""

from envs.as_brax import brax_env as brax_env
