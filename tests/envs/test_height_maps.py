"""A user's own ground, from its file to a run's copy of the world."""

from pathlib import Path

import jax.numpy as jnp
import numpy as np
import pytest

from envs.errors import InputError
from envs.ground.ground import Ground
from envs.worlds import load_world, world_text
from tests.envs.rigs import GO2, KEY

HEIGHTS = np.array([[1.0, 1.1, 1.0], [1.25, 1.5, 1.0]])


def world_of(file, more=""):
    Path("yard.toml").write_text(f'ground = {{ file = "{file}", cell = 0.5{more} }}')
    return load_world("yard.toml")


def heights(world, places):
    values = world.in_force(world.draw(KEY, 1), jnp.zeros(1), GO2)
    points = np.c_[places, np.zeros(len(places))][None]
    return Ground(GO2, world).heights(points, values)[0]


@pytest.mark.parametrize(
    "text",
    [
        "1,1.1,1\n1.25,1.5,1\n",
        "\ufeff1, 1.1, 1,\r\n1.25, 1.5, 1,\r\n\r\n",
        "1;1,1;1\n1,25;1,5;1",
        "# x down, y across\n1\t1.1\t1\n1.25\t1.5\t1",
        '"1" "1.1"  "1"\n "1.25" "1.5" "1"',
    ],
)
def test_a_text_file_gives_the_same_world_as_numpys(text):
    np.save("yard.npy", HEIGHTS)
    Path("yard.csv").write_bytes(text.encode())
    assert world_of("yard.csv") == world_of("yard.npy")


def test_it_has_its_own_heights_above_its_lowest_point_and_is_mirrored_past_its_edges():
    np.save("yard.npy", HEIGHTS)
    places = [(0, 0), (0, 0.5), (0.5, 0.5), (0.25, 0), (0.5, 1.5), (-0.5, 0)]
    expected = [0, 0.1, 0.5, 0.125, 0.5, 0.25]
    np.testing.assert_allclose(heights(world_of("yard.npy"), places), expected, atol=1e-6)
    boxes = world_of("yard.npy", ", boxes = true")
    np.testing.assert_allclose(heights(boxes, [(0.4, 0.4), (0.6, 0.9)]), [0, 0.5], atol=1e-6)


@pytest.mark.slow
def test_the_largest_map_can_be_stored_in_a_run_and_read_back():
    np.save("yard.npy", np.random.default_rng(0).uniform(-1e-2, 0, (1000, 1000)))
    world = world_of("yard.npy")
    Path("copy.toml").write_text(world_text(world))
    assert load_world("copy.toml") == world


def test_a_copy_of_the_world_needs_no_file():
    np.save("yard.npy", HEIGHTS)
    world = world_of("yard.npy")
    Path("copy.toml").write_text(world_text(world))
    Path("yard.npy").unlink()
    assert load_world("copy.toml") == world and world.physics_dt == 0.005


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("0,1\n0,x", "line 2: .*'x'"),
        ("0,1,2\n0,,2", "line 2: "),
        ("# heights\n0,1\n#N/A,2\n0,1", "line 3: .*N/A"),
        ("0,1\n\n0", "line 3 has 1 heights, not 2"),
        ("0,1\nnan,0", "row 2, column 1 is not a finite"),
        ("", "must be a table"),
        ("0,255", "span 255 m"),
        ("0," * 1001, "1 to 1000 rows and columns"),
    ],
    ids=range(8),
)
def test_a_bad_map_is_refused_with_its_cause(text, cause):
    Path("yard.csv").write_text(text)
    with pytest.raises(InputError, match=cause):
        world_of("yard.csv")
