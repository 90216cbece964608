"""Trust, the tare, changes and the learned filter: on made-up traces, and on real walks."""

import csv
import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import rma
from rma.cli import main
from rma.logs.log import Log, Signal
from rma.replay import odometry
from rma.replay.readouts import Curve, changes, summarise
from rma.replay.reference import FILTER, Reference
from rma.replay.resampling import resample
from rma.replay.trace import Novelty, Trace
from rma.runs.run import open_run
from tests.logs import samples


def curve(values, trusted, half_width=0.1):
    values = np.array(values, float)
    return Curve(values, np.array(trusted, bool), values - half_width, values + half_width)


def test_a_readout_is_the_mean_of_its_trusted_windows_and_needs_half_of_them():
    read = summarise("payload", curve([1, 3, -15], [1, 1, 0]))
    assert (read.mean, read.trusted) == (2, True) and read.interval == pytest.approx((1.9, 2.1))
    assert not summarise("payload", curve([1, 3, -15], [1, 0, 0])).trusted


def test_friction_that_no_slip_has_tested_is_only_a_lower_bound():
    icy = summarise("friction", curve([0.2], [1]))
    assert icy.trusted and icy.at_least is None
    grippy = summarise("friction", curve([0.9], [1], half_width=0.5))
    assert not grippy.trusted and grippy.at_least == pytest.approx(0.4)


def test_a_lasting_step_is_a_change_and_a_jolt_or_a_step_within_the_interval_is_none():
    time = 0.02 * np.arange(1000)
    push = np.random.default_rng(0).normal(0, 3, (1000, 2))
    push[300:, 0] -= 28
    push[600:612, 0] += 200
    push[500:, 1] += 6
    intervals = ({"push": push - 10}, {"push": push + 10})
    familiar = Novelty(np.zeros(1000), np.zeros((1000, 0)))
    trace = Trace(time + 7, push[:, :0], {"push": push}, intervals, familiar, None, (), {}, {}, 7)
    (change,) = changes(trace)
    assert (change.readout, change.trusted) == ("push_x", True)
    assert (change.time, change.before, change.after) == pytest.approx((6, 0, -28), abs=1.5)
    assert change.time == pytest.approx(6, abs=0.05)


def standing(seconds, load=0.0):
    """A Go2 at rest whose torques carry its own weight and this load."""
    robot = open_run("go2").robot
    time = 0.02 * np.arange(round(seconds / 0.02))
    ones = np.ones((len(time), 1))
    knee = (robot.mass + load) * 9.81 / 4 * 0.213 * np.sin(0.7)
    signals = {
        "joint_pos": robot.home,
        "joint_vel": np.zeros(12),
        "torque": np.tile([0, 0, knee], 4),
        "gyro": np.zeros(3),
        "quat": [1, 0, 0, 0],
        "accel": [0, 0, 9.81],
    }
    return Log("standing", {name: Signal(time, ones * value) for name, value in signals.items()})


def test_the_filter_rests_with_the_robot_over_its_blocks_and_knows_nothing_in_a_gap():
    log = standing(50)
    kept = np.r_[:1000, 1050:2500]
    log = log.having(**{n: Signal(s.time[kept], s.values[kept]) for n, s in log.signals.items()})
    velocity, source = Reference.of(open_run("go2")).velocity(resample(log, 0.02, (35, 0.5)))
    assert source == FILTER and np.isnan(velocity[1001:1049]).all()
    assert np.abs(velocity[kept]).max() < 1e-4


def test_leg_odometry_stands_in_without_an_accelerometer_or_a_filter_for_the_robot():
    run = open_run("go2")
    seen = resample(standing(2).having(accel=None), 0.02, (35, 0.5))
    assert Reference.of(run).velocity(seen)[1] == odometry.LEGS_ALONE
    elsewhere = replace(run, path=Path("mine"))
    assert Reference.of(elsewhere).weights is not None
    for config in (
        replace(run.config, robot="mine.urdf"),
        replace(run.config, task=replace(run.config.task, control_dt=0.01)),
    ):
        assert Reference.of(replace(elsewhere, config=config)).weights is None


@pytest.mark.parametrize("robot", ["a1", "go1"])
def test_every_shipped_robot_has_its_filter(robot):
    assert Reference.of(open_run(robot)).weights is not None


def test_a_log_that_no_robot_could_walk_gives_no_number_and_is_no_tare():
    log = samples.write(Path("walk"), samples.streams())
    result = rma.evaluate_log("go2", log)
    assert not result.readouts["payload"].trusted
    row = next(line for line in str(result).splitlines() if line.startswith("payload"))
    assert "not trusted" in row and f"{result.mean['payload']:.2f}" not in row
    with pytest.raises(rma.InputError, match="cannot be a tare"):
        rma.evaluate_log("go2", log, tare=log)


@pytest.mark.parametrize(
    ("name", "student", "reference"),
    [("walk-a", 0.11, 0.08), ("walk-b", 0.11, 0.08), ("raw-500hz", 0.13, 0.087)],
)
def test_the_shipped_student_reads_a_real_robot(public_logs, capsys, name, student, reference):
    walks = public_logs / "orl-go2"
    main(["logs", "eval", "go2", str(walks / name), "--tare", str(walks / "walk-a"), "--json"])
    result = json.loads(capsys.readouterr().out)
    assert result["rmse"]["vx"] <= student and result["readouts"]["vx"]["trusted"]
    errors = {method: rmse["vx"] for method, rmse in result["baselines"].items()}
    assert errors[FILTER] <= min(reference, errors[odometry.BLENDED])
    payload = result["readouts"]["payload"]
    assert payload["trusted"] and abs(payload["mean"]) < 0.6
    assert not result["readouts"]["delay"]["trusted"], "the gait is another controller's"
    with Path(result["trace"]).open() as file:
        row = next(csv.DictReader(file))
    assert float(row["payload_low"]) < float(row["payload"]) < float(row["payload_high"])


def test_the_wire_that_catches_a_real_robot_is_pointed_out(public_logs):
    result = rma.evaluate_log("go2", public_logs / "entangle-go2" / "back_both_wire2.csv")
    assert any(c.readout == "push_x" and c.after < c.before - 20 for c in result.changes)
    assert result.against_filter and "forward push" in Path(result.report).read_text("utf-8")
