"""A hardware success rate never flatters, and neither does a verdict on the read-outs."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import rma
from rma.deploy import go2
from rma.logs.log import Log, Signal
from rma.logs.rmalog import write_log
from rma.replay import gap
from rma.replay.outcomes import with_checked_outcome
from rma.replay.readout_checks import Reading, check_readouts
from rma.replay.resampling import resample
from rma.replay.trials import hardware_status
from rma.runs import loading
from rma.runs.run import open_run
from tests.logs import trot

GO2 = open_run("go2")
TIME = trot.signals()["time"]


def walk(rows=slice(None), outcome=None, **changes):
    arrays = trot.signals() | {"command": np.tile([0.5, 0, 0], (len(TIME), 1))} | changes
    signals = {
        name: Signal(TIME[rows], np.float32(values[rows]))
        for name, values in arrays.items()
        if name not in ("time", "true_vel")
    }
    return Log("walk", signals, gains=(35, 0.5), outcome=outcome)


def tipped(axis, degrees, start=4.0, end=np.inf):
    """The IMU's signals, as the trunk turns over in 0.4 s, and back again at `end`."""
    angle = np.radians(degrees) * np.clip(np.minimum(TIME - start, end - TIME) / 0.4, 0, 1)
    turn = Rotation.from_euler(axis, angle[:, None])
    quat = Rotation.from_quat(trot.signals()["quat"], scalar_first=True) * turn
    gyro = turn.inv().apply(trot.signals()["gyro"]) + np.gradient(turn.as_rotvec(), 0.02, axis=0)
    accel = turn.inv().apply(trot.signals()["accel"])
    return {"quat": quat.as_quat(scalar_first=True), "gyro": gyro, "accel": accel}


def folded(name, when):
    return {name: np.where(when[:, None], go2.CROUCH, trot.signals()[name])}


STILL = {"command": np.zeros((len(TIME), 3))}
ENDS = (TIME < 1) | (TIME > 6)


@pytest.mark.parametrize(
    ("changes", "outcome"),
    [
        ({}, "success"),
        (tipped("x", 25), "success"),
        (tipped("x", 90), "fall"),
        (tipped("y", -60, end=5), "fall"),
        (folded("joint_pos", TIME > 6), "fall"),
        (folded("joint_pos", TIME > 6) | STILL, "fall"),
        (folded("joint_pos", ENDS) | folded("applied_target", ENDS) | STILL, "success"),
        (folded("joint_pos", TIME >= 0) | folded("applied_target", TIME >= 0), None),
        ({"torque": 0.02 * trot.signals()["torque"]}, None),
        ({"rows": slice(20)}, None),
    ],
    ids=[
        *("upright", "on a slope", "rolled over", "pitched and set right", "collapsed"),
        *("collapsed at rest", "stood up and lay down", "never stood", "hung", "a moment"),
    ],
)
def test_a_claimed_success_is_checked_against_the_recording(changes, outcome):
    seen = resample(walk(outcome="success", **changes), 0.02, (35, 0.5))
    checked = with_checked_outcome(seen, GO2.robot)
    assert checked.outcome == outcome
    assert bool(checked.warnings) == (outcome != "success")


@pytest.fixture(scope="module")
def weights():
    return loading.student_weights(GO2)


@pytest.fixture
def measure(monkeypatch, weights):
    """`rma gap` on made-up walks that are taken for the policy's, with twins that stay up."""

    def twins(commands, seed):
        level = np.tile([1.0, 0, 0, 0], (len(commands), 1, 1))
        yield {"quat": level}, np.zeros((len(commands), 1), bool)

    monkeypatch.setattr(gap, "is_driven_by", lambda *_: True)
    monkeypatch.setattr(gap, "evaluation_environment", lambda *_: None)
    monkeypatch.setattr("rma.replay.log_plots.versions", lambda *_: [])
    monkeypatch.setattr(loading, "student_weights", lambda _: weights)
    monkeypatch.setattr(gap, "Walks", lambda *_: twins)

    def measure(logs, outcome="success"):
        for name, log in logs.items():
            write_log(Path(f"{name}.rmalog"), log, replace=True)
        paths = [f"{name}.rmalog" for name in logs]
        return gap.measure_gap("go2", paths, declare=True, outcome=outcome)

    return measure


def test_three_falls_are_not_four_successes(measure):
    for name in ("one/trial.toml", "two/walk.rmalog.trial.toml"):
        Path(name).parent.mkdir()
        Path(name).write_text('outcome = "fall"')
    result = measure(
        {
            "copy": walk(slice(0, 99)),
            "tipped": walk(slice(200, 400), **tipped("x", 90, start=7)),
            "one/walk": walk(slice(0, 100)),
            "two/walk": walk(slice(100, 200)),
        }
    )
    assert "stayed up in 0 of 3 trials" in result.hardware and result.trials == 3
    assert result.real["tilt"] < 10  # Like its twins', a log's figures end at its fall.
    said = "\n".join(result.warnings)
    assert "tips to" in said and "one/walk.rmalog: copy repeats it" in said


def test_a_later_copy_can_make_a_stored_trial_a_fall_but_not_a_success(measure):
    assert "1 of 1" in measure({"a": walk(slice(200))}).hardware
    assert "1 of 1" in measure({"cut": walk(slice(5, 150))}).hardware
    assert "0 of 1" in measure({"longer": walk(slice(250), **tipped("x", 90))}).hardware
    assert "0 of 1" in measure({"a": walk(slice(200), "success")}).hardware
    assert "1 of 2" in measure({"b": walk(slice(300, 400))}).hardware


def test_only_its_own_label_file_takes_back_a_stored_fall(measure):
    assert "0 of 1" in measure({"a": walk()}, "fall").hardware
    Path("a.trial.toml").write_text('outcome = "success"')
    assert "1 of 1" in measure({"a": walk()}, None).hardware


def test_a_copy_does_not_take_a_trial_off_the_rope(measure):
    measure({"a": replace(walk(), stage="gantry")})
    assert "rope do not count, and it has 1" in measure({"b": walk()}).hardware


def test_no_success_is_stored_beside_a_report_of_a_fall_that_has_no_log(measure):
    Path("wlak.trial.toml").write_text('outcome = "fall"')
    with pytest.raises(rma.InputError, match=r"wlak\.trial\.toml reports a fall"):
        measure({"walk": walk()})
    assert not [*GO2.gap_folder.glob("*.json")]


def test_trials_of_the_first_release_are_kept_and_count_once_they_are_checked(measure):
    logs = {"a": walk(slice(100)), "b": walk(slice(100, 400), **tipped("x", 90, start=7))}
    logs["copy"] = walk(slice(99))
    policy = measure({"new": walk(slice(10, 20))}, None).policy
    trial = {"simulated": False, "outcome": "success", "world": "nominal", "twins_upright": 1.0}
    trial |= {"logged": {}, "twins": {}, "note": "", "stage": None}
    trials = {log.fingerprint: trial | {"log": name} for name, log in logs.items()}
    stored = {"policy": policy, "run": "go2", "first_tried": "2026", "trials": trials}
    (GO2.gap_folder / f"{policy}.json").write_text(json.dumps(stored))
    assert "not validated" in hardware_status(GO2)
    assert "unchecked trials, with 3 of 3" in hardware_status(GO2)

    result = measure({"b": logs["b"]}, None)
    assert "up in 0 of 1" in result.hardware and "with 2 of 2" in result.hardware
    assert ", unchecked" in Path(result.report).read_text(encoding="utf-8")
    result = measure(logs, None)
    assert "up in 1 of 2" in result.hardware and "unchecked" not in result.hardware


def reading(payload, friction, read_payload, read_friction, strength=1.0):
    mean = {"payload": read_payload, "friction": read_friction, "motor_strength_FR_calf": strength}
    return Reading(payload, friction, "ice" if read_friction < 0.5 else "a mat", mean)


def verdicts(*readings):
    return [(check.readout, check.followed) for check in check_readouts(readings, 16)[:2]]


def test_a_load_that_is_partly_read_as_weak_motors_is_still_weighed():
    light, heavy = reading(0, 0.9, 16 * 1.05 - 16, 1, 1.05), reading(4, 0.9, 3, 1, 0.95)
    check = check_readouts([light, heavy], 16)[0]
    assert check.followed and check.read == pytest.approx(4)
    assert "2.2 kg from the payload read-out alone" in check.evidence


def test_each_verdict_can_go_either_way_or_be_withheld():
    mat = reading(0, 0.9, 0, 0.8)
    assert verdicts(mat, reading(4, 0.9, 2.3, 0.8)) == [("payload", False), ("friction", None)]
    assert verdicts(mat, reading(0, 0.3, 0, 0.35)) == [("payload", None), ("friction", True)]
    assert verdicts(mat, reading(0, 0.3, 0, 0.7))[1] == ("friction", False)
    assert verdicts(mat, reading(0, None, 0, 0.35))[1] == ("friction", None)
    assert verdicts(mat, reading(0.5, 0.9, 0, 0.8))[0] == ("payload", None)
