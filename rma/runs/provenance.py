"""Where a result came from."""

import platform
import shlex
import subprocess
import sys
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any

import jax

from rma.cores import usable_cores

_PACKAGES = ("jax", "flax", "optax", "brax", "mujoco", "mujoco-mjx", "orbax-checkpoint", "numpy")


def provenance(engine: str, seed: int, from_step: int) -> dict[str, Any]:
    program = Path(sys.argv[0].removesuffix("__main__.py")).name
    packages = (*_PACKAGES, "warp-lang") if engine == "warp" else _PACKAGES
    return {
        "started": datetime.now(UTC).isoformat(timespec="seconds"),
        "from_step": from_step,
        "command": shlex.join([program, *sys.argv[1:]]),
        "commit": _commit(),
        "engine": engine,
        "seed": seed,
        "device": jax.devices()[0].device_kind,
        "devices": jax.device_count(),
        "hosts": jax.process_count(),
        "cores": usable_cores(),
        "matmul_precision": jax.config.values["jax_default_matmul_precision"],
        "versions": {"python": platform.python_version()} | {p: version(p) for p in packages},
    }


def _commit() -> str | None:
    """None for an installed copy, which may well sit inside someone else's repository."""
    root = Path(__file__).parents[2]
    if not (root / ".git").exists():
        return None
    command = ["git", "describe", "--always", "--dirty", "--abbrev=12", "--exclude=*"]
    try:
        return subprocess.run(command, cwd=root, capture_output=True, text=True).stdout.strip()
    except FileNotFoundError:
        return None
