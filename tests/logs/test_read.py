import numpy as np
import pytest

from envs.errors import InputError
from rma.logs import table
from rma.logs.log import on_clock
from rma.logs.read import read_log
from tests.logs import samples


def read(tmp_path, tables):
    return read_log(samples.write(tmp_path / "walk", tables), "orl")


def test_each_signal_comes_from_its_columns(tmp_path):
    tables = samples.streams()
    log = read(tmp_path, tables)
    state, imu = tables["state_history.csv"], tables["imu_history.csv"]
    expected = {
        "joint_pos": state[:, 1:13],
        "joint_vel": state[:, 13:25],
        "applied_target": tables["command_history.csv"][:, 1:13],
        "quat": imu[:, 1:5],
        "gyro": imu[:, 5:8],
    }
    for name, values in expected.items():
        np.testing.assert_allclose(log.signals[name].values, values, atol=2e-6)
    assert (log.warnings, log.simulated, log.gains) == ((), False, (35, 0.5))


def test_motion_capture_gives_the_trunks_velocity_not_the_markers(tmp_path):
    velocity = read(tmp_path, samples.streams()).signals["velocity"].values[10:-10]
    np.testing.assert_allclose(velocity, np.tile([samples.SPEED, 0, 0], (180, 1)), atol=0.005)


def test_motion_capture_and_commands_are_optional(tmp_path):
    tables = samples.streams()
    del tables["vicon_history.csv"], tables["policy_command_history.csv"]
    assert not {"velocity", "command"} & read(tmp_path, tables).signals.keys()


@pytest.mark.parametrize("rows", [-2, 1])
def test_targets_that_are_rows_off_are_put_back(tmp_path, rows):
    tables = samples.streams()
    true = tables["command_history.csv"][:, 1:13].copy()
    tables["command_history.csv"][:, 1:] = np.roll(tables["command_history.csv"][:, 1:], -rows, 0)
    log = read(tmp_path, tables)
    assert log.warnings == (
        f"joint targets were moved by {rows * 20:+d} ms, to fit the logged torque",
    )
    targets = on_clock(log, ["joint_pos"], 0.02)[1]["applied_target"]
    np.testing.assert_allclose(targets[3:-3], true[3:-3], atol=2e-6)


def test_sentinels_repeats_backward_stamps_and_gaps_leave_holes(tmp_path):
    tables = samples.streams()
    tables["command_history.csv"][20:23, 1:13] = 2.146e9
    rows = [*range(50), 49, 30, *range(50, 100), *range(110, 200)]
    tables["imu_history.csv"] = tables["imu_history.csv"][rows]
    log = read(tmp_path, tables)
    signals = on_clock(log, ["joint_pos"], 0.02)[1]
    assert np.flatnonzero(np.isnan(signals["applied_target"][:, 0])).tolist() == [20, 21, 22]
    assert np.flatnonzero(np.isnan(signals["gyro"][:, 0])).tolist() == list(range(100, 110))
    assert "gyro: dropped 2 rows whose time does not advance" in log.warnings


def test_a_dead_signal_is_missing(tmp_path):
    tables = samples.streams()
    tables["imu_history.csv"][:, 5:8] = 0
    with pytest.raises(InputError, match=r"walk has no gyro.*gyro never changes"):
        on_clock(read(tmp_path, tables), ["joint_pos", "gyro"], 0.02)


def test_a_standing_robots_constant_targets_are_kept(tmp_path):
    tables = samples.streams()
    tables["command_history.csv"][:, 1:13] = [0, 0.8, -1.5] * 4
    assert read(tmp_path, tables).signals["applied_target"].values[-1, 2] == -1.5


def test_a_marker_out_of_sight_leaves_the_velocity_alone(tmp_path):
    tables = samples.streams()
    tables["vicon_history.csv"][[60, 120, 121], 1:] = 0
    velocity = read(tmp_path, tables).signals["velocity"].values[10:-10, 0]
    np.testing.assert_allclose(velocity, samples.SPEED, atol=0.005)


def test_a_log_slower_than_the_controller_is_refused(tmp_path):
    tables = samples.streams()
    tables["imu_history.csv"][:, 0] *= 50 / 30
    with pytest.raises(InputError, match="gyro at 30 Hz, and this student needs 50 Hz"):
        on_clock(read(tmp_path, tables), ["joint_pos", "gyro"], 0.02)


def test_epoch_nanoseconds_become_seconds(tmp_path):
    tables = samples.streams()
    for values in tables.values():
        values[:, 0] = (values[:, 0] + 1.7e9) * 1e9
    time, signals = on_clock(read(tmp_path, tables), ["joint_pos"], 0.02)
    np.testing.assert_allclose(time - 1.7e9, np.arange(200) / 50, atol=1e-5)
    assert np.isfinite(signals["gyro"]).all()


def test_a_log_past_the_limits_is_refused(tmp_path, monkeypatch):
    tables = samples.streams()
    tables["state_history.csv"][-1, 0] = 1e9
    with pytest.raises(InputError, match="over the limit of 4 hours"):
        on_clock(read(tmp_path, tables), ["joint_pos"], 0.02)
    monkeypatch.setattr(table, "MAX_BYTES", 1000)
    with pytest.raises(InputError, match=r"state_history\.csv is over the limit"):
        read(tmp_path, tables)


CLEAN = "0.0,1.5,-2.25\n0.02,3.0,4e-3\n0.04,5.0,6.0\n"
SAVED = {
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "crlf": CLEAN.replace("\n", "\r\n").encode(),
    "semicolons": CLEAN.replace(",", ";").replace(".", ",").encode(),
    "tabs": CLEAN.replace(",", "\t").encode(),
    "spaces": CLEAN.replace(",", " , ").encode(),
    "quoted": "".join(
        f'"{line.replace(",", chr(34) + "," + chr(34))}"\n' for line in CLEAN.split()
    ).encode(),
    "empty rows": ("\n" + CLEAN.replace("\n", "\n,,\n\n")).encode(),
    "empty rows and semicolons": (CLEAN.replace(",", ";") + "\n" * 30).encode(),
    "title and header": f"Lauf über Gras; 3°\ntime,a,b\n{CLEAN}".encode("cp1252"),
    "trailing commas": CLEAN.replace("\n", ",\n").encode(),
    "cut short": (CLEAN + "0.06,7").encode(),
    "cut in a number": (CLEAN + "0.06,7.0,-").encode(),
}


@pytest.mark.parametrize("form", SAVED)
def test_a_file_as_people_save_it(tmp_path, form):
    (tmp_path / "a.csv").write_bytes(SAVED[form])
    values, warnings = table.read_table(tmp_path / "a.csv", 3)
    assert values.tolist() == [[0, 1.5, -2.25], [0.02, 3, 0.004], [0.04, 5, 6]]
    assert bool(warnings) == form.startswith(("title", "cut"))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no rows of numbers"),
        ("0,1\n1,2\n", "has 2 columns, and its layout needs 3"),
        ("0,1,2\n1,x,3\n2,3,4\n", "line 2: .*'x'"),
        ("0,1,2\n1,3\n2,3,4\n", "line 2: 2 columns"),
    ],
)
def test_a_broken_file_is_refused_by_line_and_cause(tmp_path, text, message):
    (tmp_path / "a.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        table.read_table(tmp_path / "a.csv", 3)


def test_the_public_walks_traps_are_found(public_logs):
    logs = {n: read_log(public_logs / "orl-go2" / n, "orl") for n in ("walk-a", "walk-b")}
    assert logs["walk-b"].warnings == ()
    assert logs["walk-a"].warnings == (
        "joint targets were moved by +20 ms, to fit the logged torque",
    )
    for log in logs.values():
        velocity, command = log.signals["velocity"].values, log.signals["command"].values
        assert np.corrcoef(velocity[4:, 0], command[:-4, 0])[0, 1] > 0.95
        assert abs(np.corrcoef(velocity[:, 1] - command[:, 1], command[:, 2])[0, 1]) < 0.6


def test_the_treadmills_motion_capture_is_no_reference(public_logs):
    if not (public_logs / "orl-go2" / "treadmill").is_dir():
        pytest.skip("needs the lab's treadmill run")
    log = read_log(public_logs / "orl-go2" / "treadmill", "orl")
    assert "velocity" not in log.signals
    assert "-40 ms" in log.warnings[0] and "treadmill" in log.warnings[1]
