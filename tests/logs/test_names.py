"""Columns by their names, and by a layout where those do not say enough."""

import tomllib
from pathlib import Path

import numpy as np
import pytest

import rma
from envs.errors import InputError
from rma.logs.inspect import convert_log, inspect_log
from rma.logs.names import meaning
from tests.logs import samples, trot

NAMES = {
    "FL_hip_q": ("joint_pos", "FL_hip", None),
    "br_calf_dq": ("joint_vel", "RR_calf", None),
    "front_left_thigh_pos": ("joint_pos", "FL_thigh", None),
    "rearLeftKneeTorque": ("torque", "RL_calf", None),
    "LF_HAA (deg)": ("joint_pos", "FL_hip", "deg"),
    "RH_KFE_target": ("applied_target", "RR_calf", None),
    "q3": ("joint_pos", 3, None),
    "jpos11_des": ("applied_target", 11, None),
    "Desired Joint 4 Angle": ("applied_target", 4, None),
    "gyro_x": ("gyro", "x", None),
    "qw": ("quat", "w", None),
    "pitch": ("rpy", "y", None),
    "cmd_vx": ("command", "x", None),
    "time_ms": ("time", None, "ms"),
    "Time [s]": ("time", None, "s"),
    "FR_hip_temp": None,
    "pos_x": None,
    "mocap_vx": None,
    "battery": None,
}


@pytest.mark.parametrize("name", NAMES)
def test_what_a_name_says(name):
    assert meaning(name) == NAMES[name]


def read(columns, layout=None, rate=None):
    if layout:
        Path("layout.toml").write_text(layout)
    return rma.read_log(samples.write_csv(Path("a.csv"), columns), layout and "layout.toml", rate)


@pytest.mark.parametrize(
    ("scale", "start"), [(1e3, 0), (1e9, 0), (1, 1.7e9), (1e3, 1.7e9), (1e9, 1.7e9)]
)
def test_time_in_any_unit_becomes_seconds_and_that_is_said(scale, start):
    columns = samples.named()
    log = read(columns | {"time": (columns["time"] + start) * scale})
    samples.assert_holds(log, start=start)
    assert any("time is in" in said for said in log.assumed) == (scale != 1)


@pytest.mark.parametrize("clock", [{}, {"step": np.arange(200)}, {"time": np.arange(200)}])
def test_a_log_without_a_clock_needs_a_rate(clock):
    columns = {name: values for name, values in samples.named().items() if name != "time"} | clock
    with pytest.raises(InputError, match="--rate"):
        read(columns)
    samples.assert_holds(read(columns, rate=50))


def test_numbered_joints_take_an_order_that_is_said_or_the_layouts():
    arrays = samples.signals()
    columns = {"t": arrays["time"]} | {f"q{i + 1}": arrays["joint_pos"][:, i] for i in range(12)}
    assert "FR, FL, RR, RL" in read(columns).assumed[0]
    log = read(columns, 'legs = ["FL", "FR", "RL", "RR"]')
    assert log.assumed == ()
    swapped = arrays["joint_pos"][:, [3, 4, 5, 0, 1, 2, 9, 10, 11, 6, 7, 8]]
    np.testing.assert_allclose(log.signals["joint_pos"].values, swapped, atol=1e-6)


def test_what_is_ambiguous_is_refused_by_name_until_a_layout_decides():
    columns = samples.named() | {"FR_hip_angle": np.arange(200.0)}
    with pytest.raises(InputError, match="'FR_hip_q' and 'FR_hip_angle' could both be joint_pos"):
        read(columns)
    samples.assert_holds(read(columns, 'ignore = ["fr_hip_angle"]'))
    del columns["FR_hip_angle"], columns["RL_calf_q"]
    with pytest.raises(InputError, match="lack RL_calf"):
        read(columns)


def test_a_draft_leads_to_a_layout_with_columns_units_and_a_quaternions_order():
    arrays = samples.signals()
    table = [arrays["time"], *np.degrees(arrays["joint_pos"].T), *np.roll(arrays["quat"], -1, 1).T]
    np.savetxt("a.csv", np.transpose(table), delimiter=",")
    with pytest.raises(InputError, match=r"no joint_pos.*--draft"):
        inspect_log("a.csv", draft="draft.toml")
    draft = Path("draft.toml").read_text()
    assert "# Not used: 16, from" in draft and tomllib.loads(draft) == {
        "format_version": 1,
        "streams": [{"columns": {}}],
    }
    filled = 'quat = "xyzw"\nunits = { joint_pos = "deg" }\n' + draft + "joint_pos = 1\nquat = 13\n"
    Path("draft.toml").write_text(filled)
    log = rma.read_log("a.csv", "draft.toml")
    samples.assert_holds(
        log.having(joint_vel=None), {n: arrays[n] for n in ("time", "joint_pos", "quat")}
    )
    assert log.warnings == ()
    with pytest.raises(InputError, match="exists"):
        inspect_log("a.csv", draft="draft.toml")


def test_the_draft_of_a_log_that_needs_none_changes_nothing():
    inspect_log(samples.write_csv(Path("a.csv"), samples.named()), draft="draft.toml")
    samples.assert_holds(rma.read_log("a.csv", "draft.toml"))


@pytest.mark.parametrize(
    ("layout", "message"),
    [
        ('legs = ["FL", "FL", "RL", "RR"]', "legs must be"),
        ("[[streams]]\ncolumns = { joints = 1 }", "unknown signal 'joints'"),
        ('[[streams]]\ncolumns = { gyro = "w" }', "unknown column 'w'"),
        ("[[streams]]\ncolumns = { gyro = 57 }", "has columns 0 to 58"),
    ],
)
def test_a_wrong_layout_is_refused_by_its_cause(layout, message):
    with pytest.raises(InputError, match=message):
        read(samples.named(), layout)


def test_a_trial_file_labels_a_log():
    Path("a.trial.toml").write_text(
        'outcome = "fall"\npayload = 2\n'
        "[[intervals]]\nstart = 1\nend = 2\npayload = 5\nfriction = 0.3"
    )
    log = read(samples.named())
    assert log.outcome == "fall"
    assert log.signals["payload"].values[[49, 50, 100, 101], 0].tolist() == [2, 5, 5, 2]
    assert log.signals["friction"].time[[0, -1]].tolist() == [1, 2]


def test_commands_that_are_seconds_apart_keep_their_time():
    Path("log").mkdir()
    Path("log/metadata.yaml").write_text("robot: go2")
    samples.write_csv(Path("log/state_history.csv"), samples.named())
    Path("log/command.csv").write_text("time,cmd_vx,cmd_vy,cmd_wz\n0,0,0,0\n1.5,1,0,0\n3.25,0,0,1")
    log = rma.read_log("log")
    assert log.signals["command"].time.tolist() == [0, 1.5, 3.25]
    samples.assert_holds(log.having(command=None))


def test_notes_settings_and_grams_beside_the_signals():
    columns = samples.named(samples.signals(6)) | {"payload (g)": np.full(300, 5000)}
    header, *rows = samples.as_text(columns).splitlines()
    noted = [f"{header},event", *(f"{row},{'push' * (i == 250)}" for i, row in enumerate(rows))]
    Path("a.csv").write_text("\n".join(noted))
    assert rma.read_log("a.csv").signals["payload"].values[0] == pytest.approx(5)
    np.savez("cmd_mocap.npz", **samples.signals(), kp=np.full(12, 35.0))
    samples.assert_holds(log := rma.read_log("cmd_mocap.npz"))
    assert "kp not used" in log.warnings[0]


def test_labels_count_from_the_first_row_although_it_was_dropped():
    arrays = samples.signals()
    arrays["joint_pos"][:50] = np.nan
    arrays["time"] += 1.7e9
    Path("a.trial.toml").write_text("[[intervals]]\nstart = 2\nend = 3\npayload = 5")
    log = read(samples.named(arrays))
    assert (log.signals["payload"].time[[0, -1]] - 1.7e9).tolist() == [2, 3]
    assert rma.read_log(convert_log("a.csv", "a.rmalog").log).start == log.start == 1.7e9


def test_files_that_a_layout_does_not_name_are_read_by_their_names_or_reported():
    arrays = {n: samples.signals()[n] for n in ("time", "joint_pos", "quat", "gyro", "accel")}
    samples.write(Path("log"), {"angles.csv": np.c_[arrays["time"], arrays["joint_pos"]]})
    imu = {name: values for name, values in arrays.items() if name != "joint_pos"}
    samples.write_csv(Path("log/imu.csv"), samples.named(imu))
    samples.write_csv(Path("log/old.csv"), samples.named())
    Path("l.toml").write_text('[[streams]]\nfiles = ["angles.csv"]\ncolumns = { joint_pos = 1 }')
    log = rma.read_log("log", "l.toml")
    samples.assert_holds(log.having(joint_vel=None), arrays)
    assert len(log.warnings) == 1 and log.warnings[0].startswith("old.csv is not used: both")


def test_tau_beside_tau_est_is_the_feedforward():
    columns = samples.named()
    for name in [name for name in columns if name.endswith("_tau")]:
        columns[f"{name}_est"] = columns[name] + 2
        columns[name] = np.full(200, 2.0)
    expected = samples.signals() | {"feedforward": np.full((200, 12), 2.0)}
    expected["torque"] = expected["torque"] + 2
    samples.assert_holds(read(columns), expected)


def test_a_clash_is_named_once_for_all_joints():
    columns = samples.named()
    columns |= {f"{name[:-2]}_angle": np.arange(200.0) for name in columns if name.endswith("_q")}
    with pytest.raises(InputError, match="joint_pos, and likewise 11 more") as refusal:
        read(columns)
    samples.assert_holds(read(columns, str(refusal.value).splitlines()[-1]))


def test_a_unit_typed_in_the_cells_is_named_as_the_cause():
    header, *rows = samples.as_text(samples.named()).splitlines()
    Path("a.csv").write_text("\n".join([header, *(f"{row} m/s2" for row in rows)]))
    log = rma.read_log("a.csv")
    assert not log.has("accel") and len(log.warnings) == 1
    assert "'accel_z' of a.csv holds '9.80" in log.warnings[0] and "A unit" in log.warnings[0]


@pytest.mark.parametrize(("usual", "other"), [(".", ","), (",", ".")])
def test_mixed_decimal_marks_are_refused_by_their_line(usual, other):
    lines = samples.as_text(samples.named()).replace(",", ";").replace(".", usual).splitlines()
    lines[6] = lines[6].replace(usual, other, 1)
    Path("a.csv").write_text("\n".join(lines))
    with pytest.raises(InputError, match=f"line 7: '0{other}1000000' has .* decimal mark"):
        rma.read_log("a.csv")


@pytest.mark.parametrize(
    ("signal", "factor", "message"),
    [("time", 0.5, r"the rate is 5\d Hz, not 100"), ("gyro", 3, "times the turning of quat")],
)
def test_a_wrong_rate_or_scale_is_refused(signal, factor, message):
    arrays = trot.signals() | {signal: factor * trot.signals()[signal]}
    with pytest.raises(InputError, match=message):
        read(samples.named(arrays))


def test_a_marker_ahead_of_the_trunk_is_corrected_for_without_a_layout():
    arrays = trot.signals()
    place, turn = trot.pose(arrays["time"])
    command = np.c_[arrays["true_vel"][:, :2], arrays["gyro"][:, 2]]
    columns = samples.named({n: v for n, v in arrays.items() if n != "true_vel"})
    marker = np.c_[place + turn.apply([0.25, 0, 0]), arrays["quat"], command]
    names = "mocap_x mocap_y mocap_z mocap_qw mocap_qx mocap_qy mocap_qz cmd_vx cmd_vy cmd_wz"
    log = read(columns | dict(zip(names.split(), marker.T, strict=True)))
    assert "was corrected for that" in log.warnings[-1]
    error = log.signals["velocity"].values - arrays["true_vel"]
    assert np.abs(error[20:-20, :2]).max() < 0.05
