"""Rapid Motor Adaptation. The names in __init__.pyi are the public API. All else is private.

Each is imported on first use, so that neither `import rma` nor `rma --help` waits for JAX.
"""

from importlib.util import find_spec
from pathlib import Path

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

# Many projects have a package named envs. Ours is the one that is installed beside rma.
_envs = getattr(find_spec("envs"), "origin", None)
if _envs is None or Path(_envs).resolve().parents[1] != Path(__file__).resolve().parents[1]:
    raise ImportError(f"rma needs its own package envs, and finds {_envs} first; rename that one")
