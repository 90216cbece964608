"""Robots' recordings, read into one `Log` type. Nothing here imports JAX or MuJoCo."""
