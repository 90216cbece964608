"""The actuator network, the residual, selection and the loop."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import jax
import numpy as np
import pytest

import rma
from envs.actuator import ActuatorNetwork
from envs.settings import override, to_dict
from envs.simulator import Simulator
from envs.world import World
from envs.worlds import load_world, world_text
from rma.calibrate import gaussian_process, motor, real2sim, response_model, standin, sysid
from rma.calibrate.excite import write_chirp
from rma.calibrate.finetune import finetune as tune
from rma.calibrate.real2sim import close_loop
from rma.calibrate.select import select_policy
from rma.config import ChirpConfig, FinetuneConfig, LoopConfig
from rma.files import write_toml
from rma.learn.config import DistilConfig, ReplayConfig
from rma.learn.residual import Residual
from rma.runs import loading
from rma.runs.run import SHIPPED, open_run
from tests.envs.rigs import GO2, KEY, QUIET

RANDOM = np.random.default_rng(0)
ZERO = Residual(np.zeros((6, 3), np.float32), np.float32(0.4), np.float32(0.3))


@pytest.mark.parametrize("engine", ["mujoco", pytest.param("mjx", marks=pytest.mark.slow)])
def test_a_network_drives_the_motors_from_their_past(engine):
    first = np.zeros((6, 1))
    first[4] = 0.2  # The oldest error, which is scaled by 5.
    network = ActuatorNetwork(35, 0.5, 0.02, (tuple(map(tuple, first.tolist())), ((1, 2, 3),)))
    Path("w.toml").write_text(world_text(World(noise=QUIET, actuator=network)))
    simulator = Simulator(GO2, load_world("w.toml"), engine, 0.01, hung=True)
    qpos, target = np.r_[0, 0, 0, 1, 0, 0, 0, GO2.home][None], (GO2.home + 0.1)[None]
    state = jax.jit(simulator.start)(KEY, qpos, np.zeros((1, 18)), qpos[:, 7:], {})

    def step(state, _):
        angle, speed = simulator.joints(state.physics)
        state = simulator.step(KEY, state, target)
        return state, (target - angle, speed, state.torque)

    error, speed, torque = jax.lax.scan(step, state, length=8)[1]
    earlier = np.concatenate([0 * error[:4], error[:4]])
    wanted = 35 * error - 0.5 * speed + np.tile([1, 2, 3], 4) * np.tanh(earlier)
    np.testing.assert_allclose(torque, wanted, atol=1e-4)
    with pytest.raises(rma.InputError, match="trained at kp 35"):
        Simulator(replace(GO2, kp=20), simulator.world, engine, 0.01)


def test_a_network_learns_what_the_pd_law_lacks():
    recent = RANDOM.normal(0, [0.15, 2], (2000, 12, 3, 2))
    found = motor.Samples(recent, None, np.arange(2000) > 1500)
    beyond = 4 * recent[:, :, 1, 0] - np.tanh(recent[:, :, 0, 1] / 2)
    network = motor.train_network(found._replace(torque=found.pd((35, 0.5)) + beyond), (35, 0.5), 0)
    assert np.std((network.beyond_pd(recent) - beyond)[found.held_out]) < 0.1 * np.std(beyond)


def test_a_residual_starts_as_the_base_policy_and_is_bounded():
    run = open_run("go2")
    controller, params = loading.load_policy(run, "student")
    sizes = {"joint_pos": 12, "joint_vel": 12, "applied_target": 12, "gyro": 3, "quat": 4}
    sensors = {name: RANDOM.normal(0, 0.3, (64, size)) for name, size in sizes.items()}
    commands = RANDOM.uniform(-1, 1, (64, 3)).astype(np.float32)

    def targets(**more):
        return controller.step(params | more, controller.start(64), sensors, commands)[0].targets

    np.testing.assert_array_equal(targets(residual=ZERO), targets())
    change = np.abs(targets(residual=ZERO._replace(gains=RANDOM.normal(0, 50, (6, 3)))) - targets())
    assert change.max() == pytest.approx(0.3 * run.config.task.action_scale, rel=1e-4)
    eager = ZERO._replace(gains=np.ones((6, 3)))
    assert not eager.command(np.zeros(3), np.array([0.1, 0, 0])).any()


def sluggish(residual, commands):
    """A robot that reaches 70% of what it is asked for, in 0.3 s."""
    speed, rows = np.zeros(commands.shape[1:]), []
    for command in commands:
        rows.append([speed, asked := np.asarray(residual.command(command, speed))])
        speed = speed + (0.7 * asked - speed) * 0.02 / 0.3
    speeds, asked = np.transpose(rows, (1, 2, 0, 3))
    walks = map(response_model.Walk, commands.swapaxes(0, 1), speeds, [False] * len(speeds))
    return [
        response_model.Experience(w, a, w.measured[:, :2])
        for w, a in zip(walks, asked, strict=True)
    ]


def test_an_update_is_kept_only_if_new_trials_are_better_with_no_more_falls():
    better = response_model.improved(ZERO, sluggish(ZERO, standin.scripts(8, 0.02, 0)), 0.02)
    before, after = (
        [seen.walk for seen in sluggish(own, standin.scripts(6, 0.02, 1))] for own in (ZERO, better)
    )
    verdict = response_model.judge(before, after)
    assert verdict.kept and verdict.cost_after < 0.6 * verdict.cost_before
    assert not response_model.judge(after, before).kept
    assert not response_model.judge(before, [after[0]._replace(fell=True), *after[1:]]).kept
    unpaired_fall = after[0]._replace(fell=True, labels=("another floor",))
    assert not response_model.judge(before, [*after, unpaired_fall]).kept
    assert response_model.judge(before[:3], after) is None
    assert response_model.judge(before, [after[0]._replace() for _ in range(4)]) is None
    broken_off = [w._replace(command=w.command[:50], measured=w.command[:50]) for w in after]
    assert response_model.judge(before, broken_off) is None


@pytest.mark.slow
def test_rounds_on_a_stand_in_and_on_its_logs_agree_and_can_be_chosen_between(monkeypatch):
    monkeypatch.setattr(standin, "MAX_COMMAND", np.array([0.7, 0.3, 0.5]))  # So none falls.
    Path("slow.toml").write_text("[factors]\ndamping = 10\nmotor_strength = 0.8")
    config = FinetuneConfig(rounds=1, trials_per_round=6)
    whole = tune("go2", "whole", stand_in="slow.toml", config=config)
    assert whole.simulated and whole.robot_minutes == pytest.approx(2, rel=0.01)
    assert [verdict.kept for verdict in whole.rounds] == [True]

    base = loading.policy_hash(loading.student_weights(open_run("go2")))
    logs = {base: [], whole.policy: []}
    for path in sorted(Path("whole/trials").iterdir()):
        logs[rma.read_log(path).policy].append(path)
    with pytest.raises(rma.InputError, match="was not recorded under go2"):
        tune("go2", "by-hand", logs[whole.policy], config=config)
    first = tune("go2", "by-hand", logs[base], config=config)
    assert first.policy == base and "by-hand:candidate" in first.next_trials
    assert loading.policy_hash(loading.student_weights(open_run("by-hand"))) == base
    second = tune("go2", "by-hand", logs[whole.policy], config=config)
    assert (second.policy, second.rounds) == (whole.policy, whole.rounds)
    assert loading.policy_hash(loading.student_weights(open_run("by-hand"))) == whole.policy

    def commands(path):
        return rma.read_log(path).signals["command"].values.tobytes()

    every = [*logs[base], *logs[whole.policy]]
    for path in every:
        is_moving = rma.read_log(path).signals["command"].values.any(axis=1)
        assert np.sum(is_moving[:-1] & ~is_moving[1:]) == 3  # Sudden stops.
    with pytest.raises(rma.InputError, match="other commands"):
        select_policy(["go2", "whole"], every)
    pair = [path for path in every if commands(path) == commands(every[0])]
    choice = select_policy(["go2", "whole"], pair, "slow.toml", rma.EvalConfig(episodes=4))
    assert choice.best == "whole" and choice.simulated
    assert [candidate.trials for candidate in choice.candidates] == [1, 1]


def test_a_belief_is_the_gaussian_posterior():
    simulated = np.exp([[0.0, 0.0], [0.1, 0.1]])
    belief = gaussian_process.believe(simulated, [(0, np.exp(0.5))])
    # The prior has 0.09 shared and 0.01 of its own, and a trial has 0.01.
    np.testing.assert_allclose(belief.mean, [0.5 * 0.10 / 0.11, 0.1 + 0.5 * 0.09 / 0.11])
    assert belief.covariance[0, 0] == pytest.approx(0.1 - 0.1**2 / 0.11)
    assert gaussian_process.trial_cost(np.array([0.2, 0.2, np.nan]), 4) == pytest.approx(0.6)


def test_trials_overrule_simulation_and_are_not_spent_on_the_hopeless():
    simulated, real, trials = np.tile([[0.2], [0.22], [2.0]], 4), [0.4, 0.25, 3.0], []
    for _ in range(6):
        tried = gaussian_process.believe(simulated, trials).next_trial()
        trials.append((tried, real[tried]))
    belief = gaussian_process.believe(simulated, trials)
    assert belief.best == 1 and belief.chances()[1] > 0.95 and (2, 3.0) not in trials


@pytest.mark.slow
def test_a_round_on_logs_retrains_in_their_world_once_and_says_what_is_missing(monkeypatch):
    asked = []
    monkeypatch.setattr(real2sim, "_retrain", lambda run, world, *_: asked.append(world) or run)
    Path("late.toml").write_text("physics_dt = 0.0025\n[factors]\ndelay = 0.04")
    log = write_chirp("c.rmalog", stand_in="late.toml", config=ChirpConfig(9)).file
    result = close_loop("go2", "loop", [log])
    low, high = load_world(asked[0]).factors["delay"].range
    assert 0.03 <= low < 0.04 < high <= 0.05
    assert result.simulated and "added mass" in result.next_trials[-1]
    assert (
        "delay"
        in json.loads(asked[0].with_name("identified.json").read_bytes())["outside_training"]
    )

    monkeypatch.setattr(real2sim, "identify_robot", None)
    assert close_loop("go2", "loop", [log]) == result
    with pytest.raises(rma.InputError, match="teacher_steps is 1500000, not 5"):
        close_loop("go2", "loop", [log], config=LoopConfig(teacher_steps=5))


@pytest.mark.slow
def test_a_whole_round_on_a_stand_in_with_nothing_mocked(monkeypatch):
    """The shipped weights, retrained on a few small batches, which leave them able to walk."""
    monkeypatch.setattr(sysid, "_MOST_WINDOWS", {sysid.IN_AIR: 4, sysid.WALKING: 20})
    parent = open_run(shutil.copytree(SHIPPED / "go2", Path("parent")))
    ppo = {"environments": 8, "rollout_steps": 8, "minibatches": 1}
    distil = DistilConfig(environments=8, memory_steps=100, batch_size=16, gradient_steps=1)
    distil = replace(distil, learning_rate=1e-6)
    teacher = override(parent.config, {"method": "rma", "ppo": ppo}, "test")
    write_toml(parent.path / "config.toml", to_dict(teacher))
    student = parent.student()
    write_toml(student.folder.path / "config.toml", to_dict(replace(student.config, distil=distil)))
    Path("late.toml").write_text("physics_dt = 0.005\n[factors]\ndelay = 0.03")
    cotrain = rma.CotrainConfig(steps=512, replay=ReplayConfig(steps=2500), distil=distil)
    config = LoopConfig(1, 2, teacher_steps=64, student_steps=512, cotrain=cotrain, control=False)

    result = close_loop("parent", "loop", stand_ins=["late.toml"], config=config)
    assert [(point.round, point.trials) for point in result.points] == [(0, 2), (1, 2)]
    new = open_run(result.runs["late"])
    assert new.path.name == "cotrained" and len(new.student().record.seen_logs) == 2
    low, high = new.world.factors["delay"].range
    assert 0.015 <= low < 0.03 <= high <= 0.045
    assert new.student().record.teacher_hash != student.record.teacher_hash
    assert close_loop("parent", "loop", stand_ins=["late.toml"], config=config) == result
