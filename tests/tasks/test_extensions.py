"""A user's own reward terms, factors and gaits on top of the walk."""

import re
from functools import partial
from pathlib import Path

import jax
import numpy as np
import pytest

import rma
from envs.geometry import swap_sides
from envs.settings import merge, override
from envs.world import Event
from rma.cli import main
from rma.train.plan import plan_run
from tests.conftest import ROOT

EXAMPLES = ROOT / "examples"
KEY = jax.random.PRNGKey(0)


def planned(name, **settings):
    return plan_run(None, override(rma.TeacherConfig(task=name), settings, "test"))


@pytest.mark.parametrize("name", ["power_cost", "locked_joint", "pace"])
def test_an_example_is_short_and_uses_only_public_names(name):
    source = (EXAMPLES / f"{name}.py").read_text()
    assert len(source.splitlines()) < 30
    assert "envs" not in source and "from rma" not in source


def test_a_reward_sees_power_air_time_and_the_previous_actions():
    Path("mine.py").write_text(
        (EXAMPLES / "power_cost.py").read_text()
        + "def swing(motion): return (motion.air_time * motion.contact)[:, 0]\n"
        + "def oldest(motion): return motion.actions[:, 2, 0]\n"
        + "def force(motion): return motion.foot_force[:, 0]\n"
        + "terms = [rma.Reward(term, 1.0) for term in (swing, oldest, force)]\n"
        + "TASK = rma.Walk(bonuses=terms, costs=TASK.costs)\n"
    )
    task = planned("mine.py", world="nominal", task={"weights": {"power": 0.5}}).task
    environment = task.environment("mujoco")
    state = environment.reset(KEY, 1)
    qpos = np.float32([[0, 0, task.robot.reach + 0.2, 1, 0, 0, 0, *task.robot.home]])
    physics = state.sim.physics._replace(qpos=qpos, qvel=np.zeros((1, 18), np.float32))
    state = state._replace(sim=state.sim._replace(physics=physics))
    step, rows = jax.jit(environment.step), []
    for count in range(1, 15):
        state, outcome = step(KEY, state, task.spec.targets(np.full((1, 12), 0.001 * count)))
        rows.append({name: float(value[0]) for name, value in outcome.metrics.items()})

    watts = np.abs(state.sim.torque * state.sim.physics.qvel[:, 6:]).sum()
    assert watts > 1 and rows[-1]["reward/power"] == pytest.approx(-0.5 * watts, rel=1e-4)
    oldest = [row["reward/oldest"] for row in rows[:5]]
    np.testing.assert_allclose(oldest, [0, 0, 0.001, 0.002, 0.003], atol=1e-6)
    # A drop of 0.2 m takes 0.202 s, and is paid once, as the foot lands.
    landed = next(index for index, row in enumerate(rows) if row["reward/force"] > 1)
    assert rows[landed]["reward/swing"] == pytest.approx(0.202, abs=0.021)
    assert [row["reward/swing"] > 0 for row in rows].count(True) == 1


def test_a_locked_joint_stays_put_and_is_told_to_the_teacher():
    run = planned(EXAMPLES / "locked_joint.py")
    assert run.privileged[-1] == run.task.readouts[-1] == "locked"
    assert "locked" in run.task.load_world("test").factors
    assert not run.task.load_world("nominal").factors

    environment = run.task.environment("mujoco", run.watched)
    state = jax.jit(environment.reset, static_argnums=1)(KEY, 256)
    locked = np.asarray(state.observation.truth["locked"]) > 0
    assert locked.sum(axis=1).max() == 1
    assert locked.sum() / 256 == pytest.approx(1 - 0.95**12, abs=0.1)
    qpos = state.sim.physics.qpos.at[:, 2].set(5)
    state = state._replace(sim=state.sim._replace(physics=state.sim.physics._replace(qpos=qpos)))
    step = jax.jit(environment.step)
    for _ in range(20):
        state, _ = step(KEY, state, np.tile(run.robot.home + 0.3, (256, 1)))
    moved = np.asarray(state.sim.physics.qpos[:, 7:] - run.robot.home)
    assert moved[locked].max() < 0.05 and moved[~locked].min() > 0.2

    image = run.task.spec.mirror_truth({"locked": locked.astype(float)})["locked"]
    np.testing.assert_array_equal(image[:, [3, 4, 5, 0, 1, 2]], locked[:, :6])


def test_a_world_file_can_name_the_tasks_factor_or_go_without_it(capsys):
    task = planned(EXAMPLES / "locked_joint.py").task
    Path("without.toml").write_text('extends = "train"\nwithout = ["locked"]')
    Path("event.toml").write_text('[[events]]\nat = 2\nfactor = "locked"\nvalue = 1')
    assert "locked" not in task.load_world("without.toml").active
    assert task.load_world("event.toml").events == (Event(2, "locked", 1),)
    main(["worlds", "test", "--task", str(EXAMPLES / "locked_joint.py")])
    assert "a joint that cannot move" in capsys.readouterr().out
    with pytest.raises(rma.InputError, match="unknown factor 'locked'"):
        planned("walk", world="event.toml")


@pytest.mark.parametrize(
    ("offsets", "shift"),
    [
        ((0, 0.5, 0.5, 0), 0.5),
        ((0, 0.5, 0, 0.5), 0.5),
        ((0, 0, 0.5, 0.5), 0),
        ((0, 0.5, 0.75, 0.25), 0.5),
        ((0, 0.1, 0.5, 0.6), None),
    ],
    ids=["trot", "pace", "bound", "walk", "gallop"],
)
def test_a_gaits_mirror_image_is_the_same_gait_later_or_it_has_no_symmetry(offsets, shift):
    Path("mine.py").write_text(f"import rma\nTASK = rma.Walk(gait=rma.Gait({offsets}))")
    run = planned("mine.py")
    assert run.config.networks.symmetric == (shift is not None)
    if shift is not None:
        gait, phase = rma.Gait(offsets), np.linspace(0, 1, 17, dtype=np.float32)[:, None]
        np.testing.assert_allclose(
            swap_sides(gait.swing(phase)), gait.swing(phase + shift), atol=1e-5
        )
        clock = next(group for group in run.task.spec.policy_groups if group.name == "clock")
        now, later = (clock.read({"phase": p, "command": np.ones(3)}) for p in (0.1, 0.1 + shift))
        np.testing.assert_allclose(clock.mirror(now), later, atol=1e-5)


@pytest.mark.parametrize("duty", [0.3, 0.5, 0.75])
def test_a_foot_is_down_for_its_duty(duty):
    swing = rma.Gait(duty=duty).swing(np.arange(1000)[:, None] / 1000)
    np.testing.assert_allclose(np.mean(swing == 0, axis=0), duty, atol=0.003)
    np.testing.assert_allclose(swing.max(axis=0), 1, atol=1e-4)


TERM = "def mine(motion):\n    return {}\nTASK = rma.Walk(costs=[rma.Reward(mine, {})])"


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("", "must set TASK to an rma.Walk"),
        ("TASK = rma.Walk", "TASK holds a class"),
        ("TASK = (", "mine.py: SyntaxError"),
        ("TASK = rma.Walk(gait=rma.Gait((0, 0.5)))", "line 2: ValueError: a gait has four offsets"),
        (TERM.format("motion.heigth", 1), "line 3: AttributeError.*heigth"),
        (TERM.format("motion.torque", 1), r"mine must give one number for each robot.*\(2, 12\)"),
        (TERM.format("motion.height", -1), "list a penalty among the costs"),
        (
            TERM.format("motion.height", 1).replace("mine", "tilt"),
            "already a reward term named tilt",
        ),
        (
            "TASK = rma.Walk(factors=[rma.Factor('payload', '', '', 0, (0, 1), 1)])",
            "already a factor named payload",
        ),
        (
            "TASK = rma.Walk(factors=[rma.Factor('first_command', '', '', 0, (0, 1), 1)])",
            "already a factor named first_command",
        ),
    ],
)
def test_a_mistake_in_the_file_is_named_before_anything_is_written(source, message):
    Path("mine.py").write_text(f"import rma\n{source}")
    with pytest.raises(rma.InputError, match=message):
        rma.train_teacher("run", rma.TeacherConfig(task="mine.py"))
    assert not Path("run").exists()


def test_a_weight_for_a_term_that_is_not_there_is_refused():
    with pytest.raises(rma.InputError, match="unknown reward term 'powr'; choose from: power"):
        planned(EXAMPLES / "power_cost.py", task={"weights": {"powr": 1}})


def test_a_tasks_name_and_its_settings_can_be_given_apart_in_either_order():
    both = {"task": {"name": "pace.py", "gait_hz": 2}}
    assert merge({"task": "pace.py"}, {"task": {"gait_hz": 2}}) == both
    assert merge({"task": {"gait_hz": 2}}, {"task": "pace.py"}) == both


def test_the_manuals_task_files_step():
    page = (ROOT / "docs" / "extending.md").read_text("utf-8")
    files = [code for code in re.findall(r"```python\n(.*?)```", page, re.S) if "TASK" in code]
    seen = set()
    for source in files:
        Path("mine.py").write_text(source, "utf-8")
        run = planned("mine.py")
        environment = run.task.environment("mujoco", run.watched)
        state = jax.eval_shape(partial(environment.reset, KEY, 2))
        _, outcome = jax.eval_shape(environment.step, KEY, state, np.zeros((2, 12)))
        seen |= {*outcome.metrics, *run.privileged}
    assert seen > {"reward/long_swings", "mud"}


def test_a_config_with_weights_can_still_be_a_key():
    configs = [rma.TeacherConfig(task=rma.TaskConfig(weights={"power": x})) for x in (1, 1, 2)]
    assert len(set(configs)) == 2
