"""The shipped student on logs: replay, odometry, recording, co-training and the gap."""

import csv
import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import rma
from rma.cli import main
from rma.evaluate.record import record_log
from rma.learn.config import DistilConfig, ReplayConfig
from rma.logs import figures
from rma.logs.log import Log, Signal
from rma.logs.rmalog import write_log
from rma.replay import odometry
from rma.replay.gap import measure_gap
from rma.replay.resampling import resample
from rma.replay.starts import pick_starts
from rma.runs.run import SHIPPED, open_run
from tests.logs import samples

ROBOT, GAINS = open_run("go2").robot, (35, 0.5)
FEW = rma.EvalConfig(episodes=4)
BRIEF = rma.CotrainConfig(
    steps=1024,
    replay=ReplayConfig(steps=2500),
    distil=DistilConfig(
        environments=8,
        rollout_steps=64,
        memory_steps=128,
        batch_size=32,
        gradient_steps=400,
        learning_rate=1e-3,
    ),
)


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    folder = tmp_path_factory.mktemp("recorded")
    (folder / "load.toml").write_text("[factors]\npayload = { range = [4, 4] }")
    return Path(record_log("go2", folder / "own.rmalog", folder / "load.toml").log)


def rewritten(path, name, without=(), **changes):
    log = replace(rma.read_log(path).having(**dict.fromkeys(without)), **changes)
    write_log(Path(f"{name}.rmalog"), log)
    return f"{name}.rmalog"


def made_up(gains=GAINS, **changes):
    arrays = {n: v for n, v in (samples.signals() | changes).items() if v is not None}
    time = arrays.pop("time")
    return Log("made-up", {n: Signal(time, v) for n, v in arrays.items()}, gains=gains)


def test_targets_at_other_gains_or_with_feedforward_or_none_give_the_same_torque():
    arrays = samples.signals()
    angle, speed, torque = arrays["joint_pos"], arrays["joint_vel"], arrays["torque"]
    kp = np.linspace(20, 60, 200)[:, None] * np.ones(12)
    logs = [
        made_up((70, 2), applied_target=angle + (torque + 2 * speed) / 70),
        made_up(applied_target=arrays["applied_target"] - 0.1, feedforward=0 * angle + 3.5),
        made_up(None, applied_target=angle + torque / kp, target_vel=speed, kp=kp, kd=kp / 20),
        made_up(None, applied_target=None),
    ]
    for log in logs:
        seen = resample(log, 0.02, GAINS)
        np.testing.assert_allclose(
            seen.signals["applied_target"], arrays["applied_target"], atol=1e-6
        )
        assert "applied_target" in seen.log.derived
    assert resample(made_up(), 0.02, GAINS).log.derived == {}
    assert (
        "gains are not known" in resample(made_up(None, torque=None), 0.02, GAINS).log.warnings[0]
    )


def test_a_recording_reads_as_the_truth_that_it_carries(recorded):
    log, result = rma.read_log(recorded), rma.evaluate_log("go2", recorded)
    assert (log.simulated, log.outcome, log.warnings) == (True, "success", ())
    assert result.simulated and result.windows == 1000 - 49 and result.unvalidated == []
    assert result.mean["payload"] == pytest.approx(4, abs=1.5) and result.ood_share < 0.1
    assert result.rmse["vx"] < 0.15 < 0.3 < result.rmse_of_zero["vx"]
    blended, alone = (result.baselines[n]["vx"] for n in (odometry.BLENDED, odometry.LEGS_ALONE))
    assert blended < min(alone, result.rmse_of_zero["vx"] / 2)


def test_readouts_are_unvalidated_until_a_log_is_labelled():
    log = samples.write(Path("walk"), samples.streams())
    bare, loaded = rma.evaluate_log("go2", log), rma.evaluate_log("go2", log, payload=5)
    assert {"payload", "friction", "push_x"} <= set(bare.unvalidated) and "unvalidated" in str(bare)
    with Path(loaded.trace).open() as file:
        read = np.array([float(row["payload"]) for row in csv.DictReader(file)])
    assert loaded.rmse["payload"] == pytest.approx(np.sqrt(np.mean((read - 5) ** 2)), abs=1e-4)
    assert set(bare.unvalidated) - set(loaded.unvalidated) == {"payload"}
    with pytest.raises(rma.InputError, match="never written to"):
        rma.evaluate_log("go2", log, trace=log / "state_history.csv")


def test_a_trace_counts_from_the_first_row_and_another_robots_log_is_refused():
    arrays = samples.signals()
    arrays["joint_pos"][:25] = np.nan
    arrays["time"] += 1.7e9
    path = samples.write_csv(Path("late.csv"), samples.named(arrays))
    with Path(rma.evaluate_log("go2", path).trace).open() as file:
        first = next(csv.DictReader(file))
    assert float(first["elapsed"]) == pytest.approx((25 + 49) / 50, abs=1e-4)
    with pytest.raises(rma.InputError, match="recorded on the robot a1"):
        rma.evaluate_log("go2", rewritten(path, "other", robot="a1"))


def test_students_are_compared_on_many_logs_and_names_stay_text(capsys):
    shutil.copytree(SHIPPED / "go2", "copy")
    samples.write_csv(Path("=1+<b>.csv"), samples.named())
    Path("=1+<b>.trial.toml").write_text('note = "@x <script>"')
    samples.write_csv(
        Path("blind.csv"), {n: v for n, v in samples.named().items() if "gyro" not in n}
    )
    with pytest.raises(SystemExit, match="1"):
        main(["logs", "eval", "go2", "=1+<b>.csv", "blind.csv", "--compare", "copy", "--json"])
    result = json.loads(capsys.readouterr().out)
    assert [r["run"] for r in result["results"]] == ["go2", "copy"]
    assert len(result["failed"]) == 1 and "blind has no gyro" in result["failed"][0]
    with Path(result["table"]).open() as file:
        assert {(r["log"], r["note"]) for r in csv.DictReader(file)} == {
            ("'=1+<b>", "'@x <script>")
        }
    for page in (result["report"], result["results"][0]["report"]):
        text = Path(page).read_text(encoding="utf-8")
        assert "&lt;b&gt;" in text and "<b>" not in text and "<script>" not in text
        assert "not validated on hardware" in text


def test_a_replay_without_variation_is_the_log_and_one_with_it_avoids_gaps():
    plain = ReplayConfig(splice=0, tempo=0, stride=0, posture=0)
    starts, arrays = pick_starts([made_up()], ROBOT, 0.02, 20, 30, plain, 0), samples.signals()
    rows = np.abs(arrays["joint_pos"] - starts.qpos[:, None, 7:]).sum(axis=2).argmin(axis=1)
    early = rows < 170  # Those at the very end go on from elsewhere.
    expected = arrays["applied_target"][rows[early, None] + np.arange(21)]
    np.testing.assert_allclose(starts.targets[early], expected, atol=1e-6)
    torn = made_up(time=arrays["time"] + (np.arange(200) // 40) * 0.5)
    assert np.isfinite(pick_starts([torn], ROBOT, 0.02, 30, 200, ReplayConfig(), 0).targets).all()


@pytest.mark.slow
def test_cotraining_learns_from_replays_and_labels_and_leaves_its_parent_alone(recorded):
    """Only replays can teach the velocity, and only the false label a payload beyond theirs."""
    parent = shutil.copytree(SHIPPED / "go2", Path("parent"))
    before = {path: path.read_bytes() for path in parent.rglob("*") if path.is_file()}
    bare = rewritten(recorded, "bare", ("velocity", "payload", "friction", "push", "command"))
    Path("bare.trial.toml").write_text("payload = 40")
    assert rma.cotrain(parent, [bare], "child", config=BRIEF).resumed_from_step == 0
    assert before == {path: path.read_bytes() for path in parent.rglob("*") if path.is_file()}

    result = rma.evaluate_log("child", recorded)
    assert result.cotrained_on_it and result.rmse["vx"] < result.rmse_of_zero["vx"] / 2
    assert result.mean["payload"] > 15
    assert rma.cotrain(parent, [bare], "child", config=BRIEF).resumed_from_step == 1024
    with pytest.raises(rma.InputError, match="other settings"):
        rma.cotrain(parent, [recorded], "child", config=BRIEF)
    with pytest.raises(rma.InputError, match="writes a new run"):
        rma.cotrain(parent, [bare], parent, config=BRIEF)
    with pytest.raises(rma.InputError, match="was co-trained"):
        rma.train_student("child")


def test_the_figures_of_motion_in_closed_form():
    rows, tilt = np.ones((10, 1)), np.radians(10)
    signals = {
        "velocity": rows * [0.6, 0.8, 5],
        "command": rows * [0.3, 0.4, 9],
        "quat": rows * [np.cos(tilt / 2), 0, -np.sin(tilt / 2), 0],
        "torque": rows * [2, -2],
        "joint_vel": rows * [3, 3],
        "joint_pos": rows * [0, 0],
        "applied_target": np.arange(10)[:, None] * [0.01, -0.03],
    }
    signals["velocity"][3] = np.nan
    expected = {
        "tracking_error": 0.5,
        "tilt": 10,
        "torque": 2,
        "action_rate": 1,
        "joint_error": 0.09,
        "cost_of_transport": 6 / (2 * 9.81),
    }
    assert figures.figures(figures.sums(signals, 0.02, mass=2)) == pytest.approx(expected)


def test_a_simulated_log_has_almost_no_gap_and_validates_nothing(recorded):
    gap = measure_gap("go2", [recorded, recorded], config=FEW)
    assert gap.simulated and gap.trials == 1 and len(gap.sim2real_gap) == 6
    for name, difference in gap.sim2real_gap.items():
        assert difference == gap.simulation[name] - gap.real[name]
        assert abs(difference) < 0.1 * gap.real[name], name
    assert "not validated on hardware" in gap.hardware and "SIMULATED" in str(gap)


@pytest.mark.slow
def test_only_a_policys_own_real_trials_validate_it(recorded):
    """Its own simulated walk, with the marks taken off, stands in for a robot's log."""
    with pytest.raises(rma.InputError, match="recorded under policy other"):
        measure_gap("go2", [rewritten(recorded, "a", policy="other")], declare=True)
    foreign = samples.write(Path("foreign"), samples.streams())
    with pytest.raises(rma.InputError, match="--declare"):
        measure_gap("go2", [foreign])
    slip = measure_gap("go2", [foreign], declare=True, outcome="success", config=FEW)
    assert "does not look like" in slip.warnings[-1] and "not validated" in slip.hardware

    log = replace(rma.read_log(recorded), simulated=False, policy=None, outcome=None)
    for name, outcome, start in (("b", "success", 0), ("c", "fall", 7), ("d", None, 14)):
        part = {n: s.rows((s.time >= start) & (s.time < start + 6)) for n, s in log.signals.items()}
        write_log(Path(f"{name}.rmalog"), replace(log, signals=part, outcome=outcome))
    roped = measure_gap(
        "go2", [rewritten("b.rmalog", "roped", stage="gantry")], declare=True, config=FEW
    )
    shutil.rmtree(open_run("go2").gap_folder)  # Or b would be known to have hung on a rope.
    assert roped.hardware.endswith(
        "not validated on hardware. Trials on a rope do not count, and it has 1."
    )
    with pytest.raises(rma.InputError, match="all real or all simulated"):
        measure_gap("go2", ["b.rmalog", recorded], declare=True)
    gap = measure_gap("go2", ["b.rmalog", "c.rmalog", "d.rmalog"], declare=True, config=FEW)
    assert (gap.trials, gap.with_outcome, gap.sim2real_gap["success_rate"]) == (3, 2, 0.5)
    assert gap.real_success_interval == pytest.approx((0.0945, 0.9055), abs=1e-4)
    assert "stayed up in 1 of 2 trials" in rma.evaluate_log("go2", foreign).hardware
    again = measure_gap("go2", ["c.rmalog"], declare=True, outcome="success", config=FEW)
    assert again.real["success_rate"] == 0 and "1 of 2 trials" in again.hardware
    assert "Over versions" in Path(gap.report).read_text(encoding="utf-8")


@pytest.mark.parametrize(("name", "most"), [("walk-a", 0.09), ("walk-b", 0.10)])
def test_a_real_walk_is_flagged_and_odometry_is_as_good_as_is_known(public_logs, name, most):
    result = rma.evaluate_log("go2", public_logs / "orl-go2" / name)
    assert not result.simulated and result.ood_share > 0.5
    assert (
        result.baselines[odometry.BLENDED]["vx"] < most and 0.55 < result.rmse_of_zero["vx"] < 0.76
    )
    page = Path(result.report).read_text(encoding="utf-8")
    assert f"{result.rmse['vx']:.2f} m/s" in page and "another controller" in page
