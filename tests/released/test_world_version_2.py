"""A world of format version 2 still means what it did. Nothing in v2_world/ is ever rewritten."""

from pathlib import Path

import jax.numpy as jnp
import numpy as np

from envs.ground.ground import Ground
from envs.worlds import load_world
from tests.envs.rigs import GO2, KEY


def test_its_ground_its_couplings_and_its_rule_for_a_fall():
    world = load_world(Path(__file__).with_name("v2_world") / "world.toml")
    values = world.in_force(world.draw(KEY, 50), jnp.zeros(50), GO2)
    points = np.tile([[0.2, 0.2, 0], [0.2, 0.7, 0], [0.7, 0.7, 0]], (50, 1, 1))
    heights = Ground(GO2, world).heights(points, values)
    np.testing.assert_allclose(heights, [[0, 0.05, 0.2]] * 50, atol=1e-6)
    np.testing.assert_allclose(np.linalg.norm(values["push"], axis=1), 120, rtol=1e-5)
    assert (np.abs(values["com_left"]) <= 0.08 * values["payload"] / 12 + 1e-6).all()
    assert not np.ptp(values["kp"], axis=1).any() and world.smooth_joints
    assert (world.fall.under, world.fall.touch, world.fall.roll) == ("trunk", ("trunk",), None)
