import re
from pathlib import Path

import jax
import numpy as np
import pytest
from scipy import stats

from envs.config import TaskConfig
from envs.errors import InputError
from envs.tasks.walk.environment import WalkEnvironment
from envs.world import Draw, Event, World
from envs.worlds import load_world
from tests.conftest import ROOT
from tests.envs.rigs import GO2, QUIET, STIFF

KEY = jax.random.PRNGKey(0)
TRAIN = load_world("train")


def test_the_shipped_ranges():
    train, validation, test = (load_world(n).bounds for n in ("train", "validation", "test"))
    assert (train["friction"], test["friction"]) == ((0.08, 2.0), (0.064, 2.6))
    assert (train["payload"], test["payload"]) == ((0, 12), (0, 14))
    assert (train["motor_strength"], test["motor_strength"]) == ((0.6, 1.3), (0.57, 1.35))
    assert (train["push"], test["push"]) == ((0, 50), (0, 58))
    for name in train:
        np.testing.assert_allclose(validation[name], np.add(train[name], test[name]) / 2)


def test_draws_follow_their_distributions_independently():
    drawn = jax.device_get(TRAIN.draw(KEY, 6000))
    push = drawn["push"]
    shares = [
        np.log(drawn["friction"][:, 0] / 0.08) / np.log(25),
        drawn["payload"][:, 0] / 12,
        *((drawn["motor_strength"].T - 0.6) / 0.7),
        np.linalg.norm(push, axis=1) / 50,
        np.arctan2(push[:, 1], push[:, 0]) / (2 * np.pi) + 0.5,
    ]
    assert min(stats.kstest(share, "uniform").pvalue for share in shares) > 1e-3
    assert np.abs(np.corrcoef(shares) - np.eye(len(shares))).max() < 0.05
    delays, counts = np.unique(drawn["delay"], return_counts=True)
    np.testing.assert_allclose(delays, [0, 0.01, 0.02])
    assert stats.chisquare(counts).pvalue > 1e-3


def test_the_curriculum_scales_ranges_about_nominal():
    drawn = TRAIN.draw(KEY, 5000, difficulty=0.5)
    extremes = {name: (float(v.min()), float(v.max())) for name, v in drawn.items()}
    np.testing.assert_allclose(extremes["payload"], (0, 6), atol=0.02)
    np.testing.assert_allclose(extremes["motor_strength"], (0.8, 1.15), atol=0.002)
    np.testing.assert_allclose(extremes["friction"], np.sqrt([0.08 * 0.8, 2 * 0.8]), rtol=0.01)


def test_redraws_come_at_their_rates_and_never_drift():
    def step(values, key):
        new = TRAIN.redraw(key, values, 0.02)
        return new, ({k: (new[k] != values[k]).any(axis=1) for k in new}, TRAIN.covers(new))

    _, (changed, inside) = jax.lax.scan(step, TRAIN.draw(KEY, 500), jax.random.split(KEY, 1000))
    assert inside.all()
    assert changed["push"].mean() == pytest.approx(0.01, rel=0.1)
    assert changed["payload"].mean() == pytest.approx(0.001, rel=0.2)
    assert (changed["payload"] & changed["friction"]).sum() < 5


def test_covers_tells_test_draws_from_training_draws():
    wider = World(TRAIN.factors | {"payload": Draw((0, 16))})
    drawn = wider.draw(KEY, 1000)
    np.testing.assert_array_equal(TRAIN.covers(drawn), drawn["payload"][:, 0] <= 12)


def test_pushes_are_capped_by_grip_and_the_centre_of_mass_grows_with_payload():
    drawn = TRAIN.draw(KEY, 2000)
    factors = TRAIN.in_force(drawn, np.zeros(2000), GO2)
    grip = (0.4 * drawn["friction"] * (16.085 + drawn["payload"]) * 9.81)[:, 0]
    wanted, given = (np.linalg.norm(v["push"], axis=1) for v in (drawn, factors))
    assert 0.1 < np.mean(wanted > grip) < 0.9
    np.testing.assert_allclose(given, np.minimum(wanted, grip), rtol=1e-4)
    np.testing.assert_allclose(factors["com_left"], drawn["com_left"] * drawn["payload"] / 12, 1e-5)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("factors.fricton = { range = [0.1, 1] }", "fricton: unknown factor 'fricton'.*friction, "),
        ("factors.friction = { range = [1, 0.1] }", r"factors.friction.range.*reversed"),
        ("factors.friction = { range = [0, 1] }", r"must lie within \[0.001, 10\]"),
        ("factors.payload = { range = [0, nan] }", "payload.range.1.*finite"),
        ("factors.payload = { rnage = [0, 1] }", "factors.payload.rnage.*range, redraw"),
        ("factors.payload = { range = [0, 1], redraw = 2 }", "redraw.*less than or equal to 1"),
        (
            "factors.delay = { range = [0, 0.015] }",
            "0.015 s is not a whole number of physics steps",
        ),
        ("gravity = 3", "unknown key 'gravity'.*extends.*factors, noise"),
        ("factors.jitter = [0.001, 0.005]", "jitter.range: 0.001 s is not a whole number"),
        ("factors.delay = 1e-9", "delay.range: 1e-09 s is not a whole number"),
        ("factors.backlash = [0, 0.02]", "backlash.range: .*finer than the physics step.*0.0025"),
        ("extends = 'harsh'\nphysics_dt = 0.005", "finer than the physics step|not a whole number"),
        ("physics_dt = 1e-9", "physics_dt: 1e-09 s is below"),
        ("factors.terrain = { range = [0, 0.1], redraw = 0.1 }", "terrain.redraw: .*cannot change"),
        ("factors.kp = { range = [1, 2], for_mass = 9 }", "kp.for_mass: .*does not scale"),
        ("extends = 'moon'", "extends: unknown world 'moon'.*harsh"),
        ("extends = 'mine.toml'", "extends: it ends up extending itself"),
        ("extends = 'train'\nwithout = ['wear']", "without: unknown inherited factor 'wear'"),
        ("events = [{ at = 1, factor = 'oil', value = 1 }]", "events.0.factor: unknown factor"),
        ("events = [{ at = 1, factor = 'friction', value = 0 }]", "events.0.value: 0 must lie"),
        ("events = [{ at = 1, factor = 'push', value = [1, 2, 3] }]", "a number, or 2 of them"),
        ("events = [{ at = 1, factor = 'kp', value = 1, joints = ['knee'] }]", "unknown joint"),
        ("events = [{ at = 1, factor = 'terrain', value = 0.1 }]", "events.0.at: .*cannot change"),
        ("events = [{ time = 1, factor = 'kp', value = 1 }]", "events.0.time.*at, factor, value"),
        ("factors = [", "is not valid TOML"),
    ],
)
def test_a_wrong_world_is_refused_by_file_key_and_cause(tmp_path, text, message):
    (tmp_path / "mine.toml").write_text(text)
    with pytest.raises(InputError, match=f"mine.toml.*{message}"):
        load_world(tmp_path / "mine.toml")


def test_a_world_saved_by_notepad(tmp_path):
    text = "[factors]\r\npayload = { range = [0, 3] }\r\n"
    (tmp_path / "mine.toml").write_bytes(text.encode("utf-8-sig"))
    assert load_world(tmp_path / "mine.toml") == World({"payload": Draw((0, 3))})


def test_a_world_extends_one_beside_it_which_extends_ours(tmp_path):
    (tmp_path / "lab").mkdir()
    (tmp_path / "lab" / "base.toml").write_text(
        "extends = 'train'\nfactors.payload = 3\nnoise.gyro = 0.3\n"
        "events = [{ at = 1, factor = 'push', value = 5 }, { at = 2, factor = 'kp', value = 2 }]"
    )
    (tmp_path / "lab" / "mine.toml").write_text(
        "extends = 'base.toml'\nwithout = ['push']\nfactors.wear = [0, 1]\nnoise.accel = 1"
    )
    world = load_world(tmp_path / "lab" / "mine.toml")
    assert world.factors["friction"] == TRAIN.factors["friction"] and "push" not in world.active
    assert (world.factors["wear"], world.events) == (Draw((0, 1)), (Event(2, "kp", 2),))
    assert (world.noise.gyro, world.noise.accel) == (0.3, 1)
    assert world.for_mass(50).bounds["payload"] == (3, 3), "a user's own kilograms are not scaled"


def test_the_documented_script_plays_out():
    page = (ROOT / "docs" / "worlds.md").read_text(encoding="utf-8")
    Path("mishaps.toml").write_text(re.search(r"## Events.*?```toml\n(.*?)```", page, re.S)[1])
    time = np.float32([0, 2.98, 3, 4.98, 5, 7, 8, 10])
    values = load_world("mishaps.toml").in_force({}, time, GO2)
    np.testing.assert_allclose(values["friction"][:, 0], [0.8] * 2 + [0.1] * 6)
    np.testing.assert_allclose(values["payload"][:, 0], [0] * 4 + [5] * 4)
    np.testing.assert_allclose(values["motor_strength"][:, 2], [1] * 6 + [0.75, 0.5])
    assert (np.delete(values["motor_strength"], 2, axis=1) == 1).all()


def test_a_scripted_load_lands_on_its_step():
    world = World(noise=QUIET, events=(Event(1.5, "payload", 5),))
    task = WalkEnvironment(STIFF, world, "mujoco", TaskConfig())
    state, step, truths = task.reset(KEY, 1), jax.jit(task.step), []
    for key in jax.random.split(KEY, 200):
        truths.append(state.observation.truth)
        state, _ = step(key, state, GO2.home[None])
    assert [truths[i]["payload"].item() for i in (74, 75)] == [0, 5]
    weights = [truths[i]["foot_force"].sum() / 9.81 for i in (74, 199)]
    np.testing.assert_allclose(weights, [16.085, 21.085], rtol=0.04)
