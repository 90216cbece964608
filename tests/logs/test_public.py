"""The traps of the public logs, each found by the checks alone."""

import re
import shutil

import numpy as np
import pytest

import rma
from rma.logs.inspect import inspect_log

MARKER = r"not the trunk's: it fits 0\.2\d m ahead and pitched by [678]°"
TRAPS = {
    ("orl-go2/walk-a", "orl", None): [r"moved \+20 ms.* 0\.5\d N·m, not 3\.", MARKER, "negative w"],
    ("orl-go2/walk-b", "orl", None): [MARKER],
    ("orl-go2/treadmill", "orl", None): ["moved -40 ms", "as on a treadmill"],
    ("orl-go2/raw-500hz", "orl", None): ["57 gaps.* 608 ms", "2,330 of 7,145 .*stop sentinel"],
    ("orl-go2/raw-joints", "orl", None): ["would also need: gyro, quat"],
    ("dls-go2/traj_0.pt", "dls", None): ["4,698 samples", "too slow", "derived: joint_vel"],
    ("genesis-go2", "genesis", 200): ["kp 20, kd 0.5", r"the rate is 2[23]\d Hz, not 200"],
    ("mrss-go1", "mrss", 50): ["counts steps", "assumed: legs"],
    ("entangle-go2", "entangle", None): ["foot_force does not match", "derived: applied_target"],
}


@pytest.mark.parametrize(("name", "layout", "rate"), TRAPS)
def test_its_traps_are_found(public_logs, name, layout, rate):
    if not (public_logs / name).exists():
        pytest.skip(f"needs {name} among the public logs")
    text = str(inspect_log(public_logs / name, layout, rate))
    assert [trap for trap in TRAPS[name, layout, rate] if not re.search(trap, text)] == []


@pytest.mark.parametrize("name", ["walk-a", "walk-b"])
def test_a_walks_gains_are_recovered_and_its_reference_follows_the_command(public_logs, name):
    log = rma.read_log(public_logs / "orl-go2" / name)
    assert log.gains == pytest.approx((35, 0.5), rel=0.07)
    assert any("shifted" in warning for warning in log.warnings) == (name == "walk-a")
    velocity, command = log.signals["velocity"].values, log.signals["command"].values
    rows = min(len(velocity), len(command))
    assert np.corrcoef(velocity[4:rows, 0], command[: rows - 4, 0])[0, 1] > 0.95


def test_motion_capture_that_is_late_is_moved_back(public_logs, tmp_path):
    folder = shutil.copytree(public_logs / "orl-go2" / "walk-b", tmp_path / "late")
    table = np.loadtxt(folder / "vicon_history.csv", delimiter=",")
    table[:, 0] += 0.5
    (folder / "vicon_history.csv").chmod(0o644)
    np.savetxt(folder / "vicon_history.csv", table, delimiter=",")
    start = rma.read_log(folder).signals["velocity"].time[0]
    assert start == pytest.approx(table[0, 0] - 0.5, abs=0.021)
