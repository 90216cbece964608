"""What holds for every row of the table: the engines agree on it, and off it costs nothing."""

import re
import shutil
import subprocess
import sys
from functools import cache

import jax
import numpy as np
import pytest

from envs import factors
from envs.config import TaskConfig
from envs.geometry import mirror_joints
from envs.mirror import mirror_signals
from envs.tasks.walk.environment import WalkEnvironment
from envs.worlds import load_world
from tests.conftest import ROOT
from tests.envs.rigs import GO2, KEY, Rig, stacked

HARSH = load_world("harsh")
# Those of a course and of a camera have tests of their own.
FACTORS = {n: row for n, row in factors.FACTORS.items() if n != "tread" and not row.of_camera}
TARGETS = GO2.home + 0.4 * np.random.default_rng(0).uniform(-1, 1, (8, 1, 12))
STRONG = {
    "stiction": 2,
    "encoder_step": 0.05,
    "action_gain": 1.4,
    "friction": 0.1,
    "back_emf": 4,
    "heating": 3000,
    "wear": 200,
    "dropout": 0.5,
}
LOADS_PLACE = {"payload_forward", "payload_left"}  # What com_forward and com_left do in harsh.
# One batch tries every effect, each on robots of its own. Shoves are rare, so they get many.
EFFECT_OF_ROBOT = np.array([*FACTORS, *FACTORS, *["shove"] * 90])


@cache
def all_on(engine, backlash):
    names = [name for name in FACTORS if backlash or name != "backlash"]
    return Rig(*names, engine=engine, dt=0.0025, period=0.02, count=len(EFFECT_OF_ROBOT))


def strong(name):
    factor = FACTORS[name]
    shares = np.random.default_rng(1).uniform(0.5, 1, factor.size) if factor.size > 1 else 1
    value = factor.nominal + shares * (STRONG.get(name, HARSH.bounds[name][1]) - factor.nominal)
    own = (name == EFFECT_OF_ROBOT)[:, None]
    return np.where(own, value, np.full(factor.size, factor.nominal))


def set_down(rig, drawn, places=0):
    qpos = np.tile(np.float32([0, 0, GO2.reach + 0.002, 1, 0, 0, 0, *GO2.home]), (rig.count, 1))
    qpos[:, :2] = places
    return rig.set_down(qpos, lean=True, **drawn)


@cache
def signals(engine, on=True, backlash=True, mirrored_effects=False, mirrored_targets=False):
    """Eight control steps of kicking about, from just above the ground."""
    rig = all_on(engine, backlash=backlash)
    drawn = {name: strong(name) for name in rig.names} if on else {}
    drawn = mirror_signals(drawn) if mirrored_effects else drawn
    targets = mirror_joints(TARGETS) if mirrored_targets else TARGETS
    states = stacked(rig.course(rig.start(qpos=set_down(rig, drawn), **drawn), targets))
    assert not states.readings.diverged.any()
    return {name: states.sensors[name] for name in ("joint_pos", "gyro", "quat")}


def distance(a, b, effect):
    own = effect == EFFECT_OF_ROBOT
    return max(np.sqrt(np.mean((a[n] - b[n])[:, own] ** 2)) / a[n].std() for n in a)


def test_harsh_has_every_effect_on():
    page = (ROOT / "docs" / "worlds.md").read_text(encoding="utf-8")
    page = page.partition("\n## Factors\n")[2].partition("\n## ")[0]
    first_cells = re.findall(r"^\| (`.*?) \|", page, re.MULTILINE)
    documented = re.findall(r"\w+", " ".join(first_cells))
    assert len(documented) >= 32 and set(documented) - set(HARSH.active) == LOADS_PLACE
    assert all(HARSH.bounds[name] != (FACTORS[name].nominal,) * 2 for name in HARSH.active)


@pytest.mark.parametrize("name", HARSH.active)
@pytest.mark.slow
def test_the_engines_agree_on_what_an_effect_does(name):
    # A joint with a gap of 0 rattles between its stops, and rounding decides which it meets next.
    # That would drown a small effect, so only backlash itself is tried on a model with gaps.
    backlash = name == "backlash"
    on = signals("mujoco", backlash=backlash)
    off = signals("mujoco", on=False, backlash=backlash)
    assert distance(on, signals("mjx", backlash=backlash), name) < 0.2 * distance(on, off, name)


@pytest.mark.parametrize("name", [name for name in HARSH.active if FACTORS[name].size > 1])
def test_an_effects_mirror_gives_the_mirrored_motion(name):
    # The Go2 itself is not quite symmetric, so only the effect's own part is compared.
    plain = signals("mujoco", on=False, mirrored_targets=True)
    lopsided = jax.tree.map(np.subtract, plain, mirror_signals(signals("mujoco", on=False)))
    expected = jax.tree.map(np.add, mirror_signals(signals("mujoco")), lopsided)
    right = signals("mujoco", mirrored_effects=True, mirrored_targets=True)
    wrong = signals("mujoco", mirrored_targets=True)
    assert distance(expected, right, name) < 0.5 * distance(expected, wrong, name)


@pytest.mark.parametrize("engine", ["mujoco", pytest.param("mjx", marks=pytest.mark.slow)])
@pytest.mark.parametrize("ground", [{"terrain": 0.12}, {"slope": [[0.1, 0.1]]}], ids=str)
def test_feet_that_land_at_three_metres_a_second_stay_above_the_ground(engine, ground):
    rig = all_on(engine, backlash=True)
    qpos = set_down(rig, ground, np.random.default_rng(2).uniform(-15, 15, (rig.count, 2)))
    state = rig.hold(rig.start(qpos=qpos, qvel=-3 * np.eye(18)[2], **ground), 10)
    assert rig.simulator.truth(state)["foot_height"].min() > -GO2.foot_radius


def test_an_effect_that_is_off_leaves_no_trace_in_the_model_or_the_state():
    task = WalkEnvironment(GO2, load_world("nominal"), "mujoco", TaskConfig())
    model, sim = task.simulator.model, task.reset(KEY, 2).sim
    assert (model.nv, model.nmocap) == (18, 0)
    assert (sim.drawn, sim.memories, sim.sensor_buffer.size, sim.target_buffer.wait.shape) == (
        {},
        {},
        0,
        (2, 1),
    )


@pytest.mark.slow
def test_the_documented_way_to_add_a_factor(tmp_path):
    page = (ROOT / "docs" / "worlds.md").read_text(encoding="utf-8")
    section = page.partition("## Adding a factor")[2]
    file = re.search(r"`(envs/factors/\w+\.py)`", section)[1]
    code, world, command = re.findall(r"```\w+\n(.*?)```", section, re.DOTALL)
    for package in ("envs", "rma"):
        shutil.copytree(ROOT / package, tmp_path / package)
    (tmp_path / "rma" / "checkpoints").symlink_to(ROOT / "checkpoints")
    with (tmp_path / file).open("a", encoding="utf-8") as source:
        source.write(code)
    (tmp_path / "mud.toml").write_text(world)

    def rma(*words):
        subprocess.run([sys.executable, "-m", *words], cwd=tmp_path, check=True)

    for line in command.splitlines():
        rma(*line.split(), *(["--episodes", "16"] if "sweep" in line else []))
    (table,) = tmp_path.glob("runs/shipped/go2/sweeps/*.csv")
    errors = np.genfromtxt(table, delimiter=",", names=True)["tracking_error"]
    assert errors[-1] > 1.5 * errors[0]
