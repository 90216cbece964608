"""The benchmark's arithmetic, and that what it times really runs. No test here is about speed."""

import dataclasses
import json

import pytest

from rma.bench import clock, peer, run, workloads
from rma.bench.run import benchmark
from rma.config import PRESETS, BenchConfig

SOLVER = clock.Solver(2, 0.01, "euler", "newton", 10, 4)


def test_compilation_is_kept_apart(monkeypatch):
    now, costs = [0.0], iter([6.0, 5, 2, 2, 2, 2])
    monkeypatch.setattr(clock.time, "perf_counter", lambda: now[0])

    def work():
        now[0] += next(costs)
        return 100

    assert clock.compile_seconds(work) == 7
    assert clock.steps_per_second(work, seconds=5) == 50


def test_the_limit_adds_times_and_each_stepping_is_taken_at_its_best(monkeypatch):
    class Training:
        engine, solver = "mujoco", SOLVER

        def __init__(self, *_):
            self.whole, self.close = lambda: 18, lambda: None
            self.bare_physics, self.bare_learner = lambda: lambda: 30, lambda: lambda: 60

    monkeypatch.setattr(run, "Training", Training)
    monkeypatch.setattr(run, "mjx_stepping", lambda _, count: (lambda: count, SOLVER))
    monkeypatch.setattr(peer, "stepping", lambda count: (lambda: 12 / count, SOLVER))
    monkeypatch.setattr(run, "steps_per_second", lambda work, _: work())
    result = benchmark(BenchConfig(environments=(4, 6)))
    found = json.loads(json.dumps(dataclasses.asdict(result)))
    keys = ("train", "limit", "mjx_env", "peer")
    assert [found[f"{key}_steps_per_s"] for key in keys] == pytest.approx([18, 20, 6, 3])
    assert [ratio.median for ratio in result.ratios.values()] == pytest.approx([0.9, 6, 2])
    assert "0.90 (0.90 to 0.90)" in str(result)


@pytest.mark.slow
def test_training_and_its_bare_parts_count_control_steps(tmp_path):
    training = workloads.Training(PRESETS["smoke"].teacher, 4, tmp_path)
    assert training.whole() == training.bare_learner()() == 4 * 16
    assert training.bare_physics()() == 4
    assert (training.solver.physics_steps, training.solver.timestep) == (2, 0.01)
    training.close()


def test_the_peer_is_built_without_a_download_and_at_its_defaults():
    task = peer._joystick(impl="jax")
    assert clock.Solver.of(task.mj_model.opt, task.dt) == clock.Solver(
        5, 0.004, "euler", "newton", 1, 5
    )
    assert task.mj_model.body_mass.sum() == pytest.approx(12.74, abs=0.01)
