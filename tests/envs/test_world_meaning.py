"""A world means what it says, or is refused."""

from pathlib import Path

import jax.numpy as jnp
import numpy as np
import pytest

import rma
from envs.errors import InputError
from envs.worlds import load_world
from rma.evaluate.record import record_log
from rma.train.plan import plan_run
from tests.envs.rigs import GO2, KEY


def world(text):
    Path("mine.toml").write_text(text)
    return load_world("mine.toml")


def in_force(world, count=200):
    return world.in_force(world.draw(KEY, count), jnp.zeros(count), GO2)


def ice_at(seconds):
    world(f'extends = "train"\nevents = [{{ at = {seconds}, factor = "friction", value = 0.1 }}]')
    return "mine.toml"


def test_a_push_and_a_centre_of_mass_are_as_written_unless_they_are_coupled():
    text = 'extends = "train"\n[factors]\npush = {}\ncom_left = {}'
    plain = in_force(world(text.format(120, 0.05)))
    np.testing.assert_allclose(np.linalg.norm(plain["push"], axis=1), 120, rtol=1e-5)
    np.testing.assert_allclose(plain["com_left"], 0.05, rtol=1e-5)

    lines = (f"{{ range = [{value}, {value}], coupled = true }}" for value in (120, 0.05))
    coupled = in_force(world(text.format(*lines)))
    grip = 0.4 * coupled["friction"] * (16.085 + coupled["payload"]) * 9.81
    push = np.linalg.norm(coupled["push"], axis=1, keepdims=True)
    np.testing.assert_allclose(push, np.minimum(grip, 120), rtol=1e-4)
    np.testing.assert_allclose(coupled["com_left"], 0.05 * coupled["payload"] / 12, rtol=1e-4)


def test_a_world_stored_by_the_first_release_keeps_its_meaning():
    stored = world(
        'format_version = 1\ncone = "elliptic"\n[factors]\npush = { range = [120, 120] }'
    )
    push = np.linalg.norm(in_force(stored)["push"], axis=1)
    np.testing.assert_allclose(push, 0.4 * 0.8 * 16.085 * 9.81, rtol=1e-4)


def test_training_episodes_are_long_enough_for_an_event():
    task = plan_run(None, rma.TeacherConfig(world=ice_at(5))).task
    assert task.environment("mujoco").episode_steps == 300


def test_an_event_that_would_never_come_is_refused():
    late = ice_at(15)
    with pytest.raises(InputError, match=r"friction at 15 s, which never comes.* lasts 10 s"):
        rma.evaluate_policy("go2", world=late)
    with pytest.raises(InputError, match=r"task\.episode_seconds, lasts 10 s"):
        rma.train_teacher("run", rma.TeacherConfig(world=late))
    assert not Path("run").exists()
    with pytest.raises(InputError, match="the recording lasts 20 s"):
        record_log("go2", world=ice_at(25))


def test_what_a_world_covers_goes_by_each_kind_of_joint():
    parts = world(
        "factors.damping = { hip = [1, 2], thigh = 3, calf = [2, 4] }\n"
        'events = [{ at = 1, factor = "damping", value = 9, joints = ["FR_calf"] }]'
    )
    values = np.tile([1.5, 3, 3], (5, 4))
    values[1, 0] = 3
    values[2, 4] = 2
    values[3, 2] = 8
    values[4, 5] = 8
    assert parts.covers({"damping": values}).tolist() == [True, False, False, True, False]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("# Nothing yet.", "is empty"),
        ("without = ['push']", "without: .*no extends"),
        ("fall = { height = 0.2, roll = 30, pitch = 0.2 }", "fall: roll is in radians.*0.52"),
        ("fall = { height = 0.2, roll = 0.4, pitch = 12 }", "fall: pitch is in radians"),
        ("fall = { roll = 0.4 }", "both roll and pitch"),
        ("fall = { touch = ['knee'] }", "fall.touch.0: .*'calf'"),
        ("cone = 'pyramidal'", "cone: .*'elliptic'"),
        ("ground.kind = 'stairs'", "ground: it would be level"),
        ("ground = { kind = 'steps', cell = 30 }\nfactors.terrain = 0.1", "cell is in metres"),
        ("ground.kind = 'steps'\nfactors = { terrain = 0.1, slope = 0.1 }", "cannot have a slope"),
        ("factors.payload = { range = [0, 1], coupled = true }", "payload.coupled"),
        ("factors.payload = { range = [0, 1], shared = true }", "payload.shared"),
    ],
)
def test_a_world_that_cannot_mean_what_it_says_is_refused(text, cause):
    with pytest.raises(InputError, match=cause):
        world(text)


def test_a_height_of_a_fall_that_the_robot_never_stands_above_is_refused():
    world("fall.height = 28")
    with pytest.raises(InputError, match=r"fall\.height is in metres"):
        rma.evaluate_policy("go2", world="mine.toml")
