"""The shipped Go2: that it walks and adapts, and that a log gives what the simulator gave."""

import csv
import json
from dataclasses import replace
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import rma
from envs.tasks.walk.environment import WalkEnvironment
from envs.world import World
from rma.cli import main
from rma.evaluate.closed_loop import ClosedLoop
from rma.evaluate.episodes import player
from rma.evaluate.evaluation import evaluation_environment
from rma.evaluate.scenario import record_scenario
from rma.evaluate.walk import Walks
from rma.learn.rollout import Rollouts
from rma.learn.sources import Estimates
from rma.logs.log import Log, Signal
from rma.replay.resampling import SENSORS, resample
from rma.replay.trace import replay
from rma.runs import loading
from rma.runs.run import SHIPPED, open_run
from tests.envs.rigs import STIFF
from tests.logs import samples

KEY = jax.random.PRNGKey(0)


@pytest.fixture(scope="module")
def run():
    return open_run(SHIPPED / "go2")


@pytest.fixture(scope="module")
def student(run):
    return loading.load_policy(run, "student")


@pytest.fixture(scope="module")
def scenario(run, student):
    return record_scenario(run.task, "mujoco", *student)


def test_its_teacher_was_trained_in_mjx(run):
    assert {start["engine"] for start in run.teacher.provenance()} == {"mjx"}


@pytest.mark.parametrize("robot", ["a1", "go1"])
@pytest.mark.slow
def test_the_other_shipped_students_walk(robot):
    score = rma.evaluate_policy(robot, "student", "train", rma.EvalConfig(episodes=48))
    assert score.success_rate > 0.8 and score.tracking_error < 0.3


@pytest.mark.usefixtures("optimised")
@pytest.mark.slow
def test_adaptation_pays_in_test(capsys):
    results = {}
    for policy in loading.POLICIES:
        main(["eval", "go2", "--policy", policy, "--world", "test", "--episodes", "200", "--json"])
        results[policy] = json.loads(capsys.readouterr().out)
    teacher, student, no_adapt = (result["success_rate"] for result in results.values())
    # So few episodes settle the order, not the rates. docs/results.md has those.
    assert teacher > no_adapt + 0.3 and student > no_adapt + 0.15
    result = results["student"]
    assert result["tracking_error"] < 0.34
    assert result["distance"] > 0.7 * 6.2 * student, "a whole episode's commands come to 6.2 m"
    assert result["ranges"]["friction"] == [0.064, 2.6] and result["ranges"]["payload"] == [0, 14]
    assert result["readouts"]["vx"]["r2"] > 0.85
    inside, outside = (
        {r[part]["episodes"] for r in results.values()}
        for part in ("inside_training", "outside_training")
    )
    assert len(inside) == 1, "which episodes are inside must not depend on who falls"
    assert 0 < min(inside) == 200 - min(outside) < 200


def test_at_zero_command_it_stands_still(run, student):
    """Robots are dropped with a random velocity, so the first second is left out."""
    walks = Walks(WalkEnvironment(run.robot, World(), "mujoco", run.config.task), *student, count=8)
    (signals, down), *_ = walks(np.zeros((250, 3)), seed=0)
    velocity = signals["velocity"][50:, :, :2]
    assert not down.any() and np.mean(signals["foot_force"][50:] > 1) > 0.95
    assert np.linalg.norm(velocity, axis=-1).mean() < 0.05
    assert np.linalg.norm(velocity.mean(axis=0), axis=-1).max() < 0.02, "it drifts"


@pytest.mark.usefixtures("optimised")
@pytest.mark.slow
@pytest.mark.parametrize("name", ["nominal", "rough"])
def test_walking_keeps_to_the_rated_speeds_and_its_feet_out_of_the_ground(run, student, name):
    environment = evaluation_environment(run, run.task.load_world(name), "mujoco")
    loop = ClosedLoop(environment, student[0])

    def row(step):
        state = step.after.environment
        return state.sim.physics.qvel[:, 6:], state.observation.truth["foot_height"]

    walk = jax.jit(lambda keys: loop.run(student[1], loop.start(KEY, 16), keys, row)[1])
    speeds, clearance = walk(jax.random.split(KEY, 400))
    if name == "rough":
        assert clearance.min() > -run.robot.foot_radius
    else:
        assert 0.5 < np.abs(speeds / run.robot.max_speed).max() <= 1.1


def test_walking_outscores_standing_which_outscores_falling(run, student):
    controller, params = student

    def play(robot, params):
        task = WalkEnvironment(
            robot, World(), "mujoco", replace(run.config.task, standing_share=0.0)
        )
        return player(task, controller, run.world, count=8)(params, 0)

    def fixed(action):
        policy = jax.tree.map(np.zeros_like, params["policy"])
        # The network's two sides are added, over √2.
        policy["params"]["MLP_0"]["output"]["bias"] = np.tile(np.float32(action), 4) / 2**0.5
        return params | {"policy": policy}

    walk, stand = play(run.robot, params), play(STIFF, fixed([0, 0, 0]))
    fall = play(run.robot, fixed([0, 1.3, -2.7]))
    assert fall.fell.all() and not stand.fell.any()
    assert (
        walk.metrics["reward"].sum() > stand.metrics["reward"].sum() > fall.metrics["reward"].sum()
    )


@pytest.mark.slow
def test_its_estimates_follow_a_drop_in_friction_and_a_load(scenario):
    def estimate(name, start):
        return np.median(scenario.estimates.readouts[name][start * 50 : (start + 1) * 50])

    assert estimate("friction", 2) > 0.5 and estimate("friction", 5) == pytest.approx(0.2, abs=0.07)
    assert estimate("payload", 5) < 2 and estimate("payload", 8) == pytest.approx(6, abs=1.5)


def test_the_student_never_reads_the_truth_and_the_true_latent_gives_the_teacher(run, student):
    reset = jax.jit(loading.training_environment(run, "mujoco").reset, static_argnums=1)
    seen = reset(KEY, 4).observation
    (controller, params), teacher = student, loading.load_policy(run, "teacher")

    def targets(controller, params, truth):
        return controller.step(params, controller.start(4), *seen[:2], truth)[0].targets

    blind = targets(controller, params, jax.tree.map(lambda x: x * jnp.nan, seen.truth))
    np.testing.assert_array_equal(blind, targets(controller, params, None))
    assert np.isfinite(blind).all()

    def told(params, history, truth):
        return Estimates(teacher[0].source.latent(params, seen.truth), {})

    told.history_length = 50
    before_phase_3 = params | {"policy": params["untuned_policy"]}
    through_student = targets(replace(controller, source=told), before_phase_3, None)
    np.testing.assert_array_equal(through_student, targets(*teacher, seen.truth))


def test_an_episodes_end_leaves_nothing_behind(run, student):
    """Marked state, three forced ends: each start is new, and the neighbour is untouched."""
    rollouts = Rollouts(loading.training_environment(run, "mujoco"), student[0], explore=False)
    step = jax.jit(
        lambda actors, key: rollouts.run(student[1], actors, key[None], 1.0, lambda _: 0)
    )
    actors = jax.jit(rollouts.start, static_argnums=1)(KEY, 2, 1.0)
    starts = []
    marker = 7
    for key in jax.random.split(KEY, 3):
        marked = jax.tree.map(lambda x: x.at[0].set(x.dtype.type(marker)), actors)._replace(
            cut=jnp.array([1, 999])
        )
        untouched = step(actors._replace(cut=jnp.array([999, 999])), key)[0]
        actors = step(marked, key)[0]
        for after, alone in zip(*map(jax.tree.leaves, (actors, untouched)), strict=True):
            assert not (after[0] == marker).any()
            np.testing.assert_array_equal(after[1], alone[1])
        assert not any(leaf[0].any() for leaf in jax.tree.leaves(actors.controller))
        state = actors.environment
        starts.append(
            [
                state.sim.physics.qpos[0, 7],
                state.sim.drawn["payload"][0, 0],
                state.observation.command[0, 0],
            ]
        )
    assert all(len(set(column)) == 3 for column in np.array(starts).T)


@pytest.mark.slow
def test_replay_gives_the_closed_loops_estimates_and_no_window_spans_a_gap(scenario, student):
    rows = np.r_[0:200, 205:600]
    signals = {n: Signal(scenario.time[rows] + 100, scenario.sensors[n][rows, 0]) for n in SENSORS}
    trace = replay(*student, resample(Log("own", signals), 0.02, (35, 0.5)), {})
    full = np.r_[49:200, 254:600]
    np.testing.assert_allclose(trace.time, scenario.time[full] + 100)
    np.testing.assert_allclose(trace.latent, scenario.estimates.latent[full, 0], atol=1e-4)
    assert np.mean(trace.gait.score > 1) < 0.1


def test_a_log_gets_a_trace_and_a_page_under_runs(tmp_path):
    shipped = {path: path.stat().st_mtime for path in (SHIPPED / "go2").rglob("*")}
    result = rma.evaluate_log(
        SHIPPED / "go2", samples.write(tmp_path / "made-up", samples.streams())
    )
    assert Path(result.report).match("runs/shipped/go2/logs/made-up-*/report.html")
    namesake = samples.write(tmp_path / "later" / "made-up", samples.streams(2))
    assert rma.evaluate_log("go2", namesake).trace != result.trace
    with (tmp_path / result.trace).open() as file:
        rows = list(csv.DictReader(file))
    assert {"time", "vx", "vy", "friction", "payload", "z0", "z7"} <= rows[0].keys()
    assert (len(rows), float(rows[0]["time"])) == (200 - 49, 0.98)
    error = np.sqrt(np.mean([(float(row["vx"]) - samples.SPEED) ** 2 for row in rows]))
    assert result.rmse["vx"] == pytest.approx(error, abs=0.01)
    assert result.ood_share > 0.9
    assert shipped == {path: path.stat().st_mtime for path in (SHIPPED / "go2").rglob("*")}


def test_a_log_too_short_for_one_window_is_refused(tmp_path):
    with pytest.raises(rma.InputError, match="no stretch of 1 s"):
        rma.evaluate_log("go2", samples.write(tmp_path / "short", samples.streams(0.9)))
