"""The peer: MuJoCo Playground's Go1 joystick task at its defaults, but for the back end.

Playground defaults to MJX's Warp back end. Here the caller's engine chooses it.
"""

from importlib.util import find_spec
from typing import Any
from unittest import mock
from xml.etree import ElementTree

import jax
from jax import Array

from envs.engines.warp import quieten_warp, repaired
from rma.bench.clock import Solver, Work
from rma.bench.workloads import random_stepping


def is_installed() -> bool:
    return find_spec("mujoco_playground") is not None


def stepping(count: int, engine: str = "mjx") -> tuple[Work, Solver]:
    """It pays for no resets and no randomisation, which Playground adds only for training."""
    if engine == "warp":
        quieten_warp()
        task = _joystick(impl="warp", naconmax=4 * count)  # Its default is for 8,192 robots.
        task._mjx_model = repaired(task.mjx_model)
    else:
        task = _joystick(impl="jax")

    def step(key: Array, state: Any, action: Array) -> tuple[Any, Array]:
        state = jax.vmap(task.step)(state, action)
        return state, state.reward

    def reset(key: Array) -> Any:
        return jax.vmap(task.reset)(jax.random.split(key, count))

    return random_stepping(reset, step, count), Solver.of(task.mj_model.opt, task.dt)


def _joystick(**overrides: object) -> Any:
    """Without its meshes, which are only for looks and which Playground would download."""
    from mujoco_playground._src.locomotion.go1 import base, go1_constants, joystick

    assets = {}
    for file in (go1_constants.ROOT_PATH / "xmls").glob("*.xml"):
        root = ElementTree.fromstring(file.read_bytes())
        for parent in root.iter():
            parent[:] = [each for each in parent if each.tag != "mesh" and not each.get("mesh")]
        assets[file.name] = ElementTree.tostring(root)
    with mock.patch.object(base, "get_assets", return_value=assets):
        return joystick.Joystick("flat_terrain", joystick.default_config(), overrides)
