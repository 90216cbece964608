import numpy as np
import pytest

from envs.errors import InputError
from rma.logs.inspect import inspect_log
from rma.logs.log import Log, Signal, on_clock, require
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
    assert (log.simulated, log.gains) == (False, (35, 0.5))
    assert len(log.warnings) == 1 and "pitched by 8°" in log.warnings[0]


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
    assert f"it was moved {rows * 20:+d} ms" in log.warnings[0]
    targets = on_clock(log, 0.02)[1]["applied_target"]
    np.testing.assert_allclose(targets[3:-3], true[3:-3], atol=2e-6)


def test_sentinels_repeats_backward_stamps_and_gaps_leave_holes(tmp_path):
    tables = samples.streams()
    tables["command_history.csv"][20:23, 1:13] = 2.146e9
    rows = [*range(50), 49, 30, *range(50, 100), *range(110, 200)]
    tables["imu_history.csv"] = tables["imu_history.csv"][rows]
    log = read(tmp_path, tables)
    signals = on_clock(log, 0.02)[1]
    assert np.flatnonzero(np.isnan(signals["applied_target"][:, 0])).tolist() == [20, 21, 22]
    assert np.flatnonzero(np.isnan(signals["gyro"][:, 0])).tolist() == [50, 51, *range(100, 110)]
    for fault in ("stop sentinel", "repeat the one before", "go backward", "the longest 220 ms"):
        assert any(fault in warning for warning in log.warnings), fault


def test_a_dead_signal_is_missing(tmp_path):
    tables = samples.streams()
    tables["imu_history.csv"][:, 5:8] = 0
    with pytest.raises(InputError, match=r"walk has no gyro.*never changes"):
        require(read(tmp_path, tables), ["joint_pos", "gyro"], 0.02)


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
    with pytest.raises(InputError, match="gyro at 30 Hz, and a student needs 50 Hz"):
        require(read(tmp_path, tables), ["joint_pos", "gyro"], 0.02)


def test_epoch_nanoseconds_become_seconds(tmp_path):
    tables = samples.streams()
    for values in tables.values():
        values[:, 0] = (values[:, 0] + 1.7e9) * 1e9
    time, signals = on_clock(read(tmp_path, tables), 0.02)
    np.testing.assert_allclose(time - 1.7e9, np.arange(200) / 50, atol=1e-5)
    assert np.isfinite(signals["gyro"]).all()


def test_a_log_past_the_limits_is_refused(tmp_path):
    tables = samples.streams()
    tables["state_history.csv"][-1, 0] = 1e5
    with pytest.raises(InputError, match="over the limit of 4 hours"):
        on_clock(read(tmp_path, tables), 0.02)


def read_named(tmp_path, **changed):
    arrays = {name: v for name, v in (samples.signals() | changed).items() if v is not None}
    return read_log(samples.write_csv(tmp_path / "a.csv", samples.named(arrays)))


@pytest.mark.parametrize("name", ["joint_pos", "joint_vel", "applied_target", "gyro"])
def test_degrees_are_found_and_converted(tmp_path, name):
    log = read_named(tmp_path, **{name: np.degrees(samples.signals()[name])})
    samples.assert_holds(log)
    assert len(log.warnings) == 1 and log.warnings[0].startswith(f"{name} is in degrees")


def test_a_quaternion_that_contradicts_the_accelerometer(tmp_path):
    log = read_named(tmp_path, quat=np.roll(samples.signals()["quat"], -1, axis=1))
    samples.assert_holds(log)
    assert "agrees as xyzw" in log.warnings[0]
    with pytest.raises(InputError, match=r"differ on up by 180°.*signs = \{ accel = -1 \}"):
        read_named(tmp_path, accel=-samples.signals()["accel"])


def test_names_that_do_not_match_their_values(tmp_path):
    arrays, order = samples.signals(), [3, 4, 5, 0, 1, 2, *range(6, 12)]
    log = read_named(tmp_path, joint_vel=arrays["joint_vel"][:, order], torque=None)
    assert log.warnings[0].startswith("joint_vel does not match its names")
    with pytest.raises(InputError, match="a hip is bent further than a calf"):
        read_named(tmp_path, joint_pos=arrays["joint_pos"][:, ::-1], torque=None)


def test_missing_speeds_are_the_slope_and_are_marked(tmp_path):
    log = read_named(tmp_path, joint_vel=None)
    assert log.derived["joint_vel"] == "the slope of joint_pos"
    true = samples.signals()["joint_vel"]
    np.testing.assert_allclose(log.signals["joint_vel"].values[1:-1], true[1:-1], atol=0.04)


def test_a_fast_log_of_slow_data_reports_the_rate_of_distinct_samples(tmp_path):
    arrays = {name: np.repeat(values, 10, axis=0) for name, values in samples.signals().items()}
    arrays["time"] = np.arange(2000) / 500
    found = inspect_log(samples.write_csv(tmp_path / "a.csv", samples.named(arrays)))
    assert (found.samples, found.rate_hz) == (2000, pytest.approx(50))
    assert found.joint_pos_mean["FL_thigh"] == pytest.approx(arrays["joint_pos"][:, 4].mean())


def test_one_dead_channel_is_named(tmp_path):
    gyro = samples.signals()["gyro"] * [1, 0, 1]
    assert read_named(tmp_path, gyro=gyro).warnings == (
        "gyro: dead channels, which never change: y",
    )


def test_a_log_of_joints_alone_still_gets_its_figures(tmp_path):
    arrays = {n: v for n, v in samples.signals().items() if n not in ("quat", "gyro", "accel")}
    found = inspect_log(samples.write_csv(tmp_path / "a.csv", samples.named(arrays)))
    assert found.lacks == ["gyro", "quat"] and found.gains == (35, 0.5)
    assert found.figures["joint_error"] == pytest.approx(0.1 * 2 / np.pi, rel=0.01)


def test_small_angles_in_degrees_are_told_by_the_gyro(tmp_path):
    time = samples.signals()["time"]
    rpy, gyro = 3 * np.sin(9 * time), np.radians(27) * np.cos(9 * time)
    columns = samples.named({n: samples.signals()[n] for n in ("time", "joint_pos")})
    columns |= dict.fromkeys(("roll", "pitch", "yaw"), rpy) | {f"gyro_{a}": gyro for a in "xyz"}
    found = inspect_log(samples.write_csv(tmp_path / "a.csv", columns))
    assert found.figures["tilt"] == pytest.approx(3 * np.sqrt(2) * 2 / np.pi, rel=0.03)


def test_a_first_stamp_from_before_the_clock_was_set_is_dropped(tmp_path):
    time = np.r_[0, 1.7e9 + samples.signals()["time"][1:]]
    rest = {name: values[1:] for name, values in samples.signals().items()}
    samples.assert_holds(read_named(tmp_path, time=time), rest, start=1.7e9)


def test_a_marker_that_is_held_is_a_gap_and_one_that_never_moves_is_no_reference(tmp_path):
    tables = samples.streams()
    tables["vicon_history.csv"][100:120, 1:] = tables["vicon_history.csv"][100, 1:]
    velocity = on_clock(read(tmp_path, tables), 0.02)[1]["velocity"][10:-10, 0]
    assert np.isnan(velocity).sum() == 19 and np.nanmax(abs(velocity - samples.SPEED)) < 0.05
    tables["vicon_history.csv"][:, 1:] = tables["vicon_history.csv"][0, 1:]
    assert not read(tmp_path, tables).has("velocity")


def test_motion_capture_with_y_up_is_no_reference(tmp_path):
    tables = samples.streams()
    x, y, z, w, i, j, k = tables["vicon_history.csv"][:, 1:].T
    tables["vicon_history.csv"][:, 1:] = np.transpose([x, z, -y, w, i, k, -j])
    log = read(tmp_path, tables)
    assert not log.has("velocity") and "z axis does not point up" in log.warnings[0]


def test_a_label_holds_throughout_though_rows_were_dropped_or_its_last_block_was_cut():
    time = np.arange(100) / 50
    joints = Signal(np.delete(time, [7, 8]), np.zeros((98, 12)))

    def label(rows, value=4.0):
        load = Signal(time[rows], np.ones((100, 1))[rows] * value)
        return Log("walk", {"joint_pos": joints, "payload": load}).label("payload")

    assert label(slice(None)) == label(slice(90)) == 4
    assert (
        label(slice(50)) is label(np.r_[:20, 80:100]) is label(slice(None), time[:, None]) is None
    )
