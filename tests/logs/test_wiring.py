"""A log that is wired wrongly is corrected, or refused with the layout that mends it."""

import re
from pathlib import Path

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from envs.errors import InputError
from rma.logs.read import read_log
from tests.logs import samples, trot

TRUE = {name: values for name, values in trot.signals().items() if name != "true_vel"}
OF_JOINTS = ("joint_pos", "joint_vel", "torque", "applied_target")
ATTITUDE = Rotation.from_quat(TRUE["quat"], scalar_first=True)
LEFT_FIRST = np.r_[3:6, 0:3, 9:12, 6:9]


def read(arrays, layout=""):
    Path("layout.toml").write_text(layout)
    present = {name: values for name, values in arrays.items() if values is not None}
    return read_log(samples.write_csv(Path("a.csv"), samples.named(present)), "layout.toml")


def joints(columns=slice(None), signs=1):
    return {name: (TRUE[name] * signs)[:, columns] for name in OF_JOINTS}


def mounted(*degrees):
    turn = Rotation.from_euler("xyz", degrees, degrees=True)
    vectors = {name: turn.inv().apply(TRUE[name]) for name in ("gyro", "accel")}
    return vectors | {"quat": (ATTITUDE * turn).as_quat(scalar_first=True)}


def assert_is_true(log, names=(*OF_JOINTS, "gyro", "accel", "quat")):
    for name in filter(log.has, names):
        time, values = log.signals[name]
        rows = np.rint(time * 50).astype(int)
        expected = TRUE[name][rows[rows >= 0]]
        values = values[rows >= 0]
        if name == "quat":
            values = values * np.sign(np.sum(values * expected, axis=1, keepdims=True))
        np.testing.assert_allclose(values, expected, atol=2e-3, err_msg=name)


@pytest.mark.parametrize("rows", [400, 60, 10])
def test_a_sound_log_has_no_warning(rows):
    assert read({name: values[:rows] for name, values in TRUE.items()}).warnings == ()


def late(*names):
    return {name: TRUE[name][np.r_[0, 0, :398]] for name in names}


CORRECTED = {
    "speeds negated": ({"joint_vel": -TRUE["joint_vel"]}, "joint_vel .* sign is reversed"),
    "torque negated": ({"torque": -TRUE["torque"]}, "torque .* sign is reversed"),
    "torque left first": ({"torque": TRUE["torque"][:, LEFT_FIRST]}, "torque .* FL_hip is FR_hip"),
    "gyro negated": ({"gyro": -TRUE["gyro"]}, "gyro .* sign is reversed"),
    "gyro's axes swapped": ({"gyro": TRUE["gyro"][:, [1, 0, 2]]}, "gyro .* y is x"),
    "gyro in the world": ({"gyro": ATTITUDE.apply(TRUE["gyro"])}, "gyro is in the world's frame"),
    "attitude inverted": ({"quat": TRUE["quat"] * [1, -1, -1, -1]}, "quat .* was inverted"),
    "gyro late": (late("gyro"), "gyro is shifted .* -40 ms"),
    "IMU late": (late("quat", "gyro", "accel"), "the IMU is shifted .* -40 ms"),
    "accelerometer turned": ({"accel": TRUE["accel"] * [-1, -1, 1]}, "accel is not used"),
}


@pytest.mark.parametrize("fault", CORRECTED)
def test_one_signal_against_the_others_is_corrected_and_that_is_said(fault):
    change, remark = CORRECTED[fault]
    log = read(TRUE | change)
    assert_is_true(log)
    assert len(log.warnings) == 1 and re.match(remark, log.warnings[0])
    assert log.gains == (35, 0.5)


REFUSED = {
    "IMU turned": (mounted(0, 0, 90), "the IMU is turned by 90°"),
    "IMU upside down": (mounted(180, 0, 0), "the IMU is rolled by -?180°"),
    "IMU backward, without torque": (mounted(0, 0, 180) | {"torque": None}, "turned by 180°"),
    "left first": (joints(LEFT_FIRST), "FL is FR"),
    "hips first": (joints(np.arange(12).reshape(4, 3).T.ravel()), "a hip is bent further"),
    "pitch joints negated": (joints(signs=[1, -1, -1] * 4), "reversed for FR_thigh, FR_calf"),
    "one hip negated": (joints(signs=[1] * 9 + [-1, 1, 1]), "reversed for RL_hip\\."),
    "torque negated, without targets": (
        {"torque": -TRUE["torque"], "applied_target": None},
        "the torque's sign is reversed",
    ),
}


@pytest.mark.parametrize("fault", REFUSED)
def test_legs_against_the_imu_are_refused_with_the_lines_that_mend_them(fault):
    change, cause = REFUSED[fault]
    with pytest.raises(InputError, match=cause) as refusal:
        read(TRUE | change)
    log = read(TRUE | change, str(refusal.value).partition("\n")[2])
    assert_is_true(log)
    assert log.warnings == ()


def test_the_lines_include_what_a_wrong_layout_said():
    arrays = TRUE | joints(LEFT_FIRST, [-1, 1, 1] + [1] * 9)
    wrong = 'relabel = ["RR", "RL", "FR", "FL"]\nsigns = { joints = [1,1,1, 1,1,1, 1,1,1, -1,1,1] }'
    with pytest.raises(InputError, match="in another order") as refusal:
        read(arrays, wrong)
    assert_is_true(read(arrays, str(refusal.value).partition("\n")[2]))


def test_an_imu_of_another_walk_is_refused_unless_the_layout_is_not_strict():
    time = TRUE["time"][:, None]
    yaw = 0.3 * np.sin(4.3 * time)
    arrays = TRUE | {
        "quat": Rotation.from_euler("z", yaw).as_quat(scalar_first=True),
        "gyro": [0, 0, 1.29] * np.cos(4.3 * time) + 0.01 * np.sin(time * [20, 23, 0]),
        "accel": trot.GRAVITY + np.sin(time * [5, 6, 25]),
    }
    with pytest.raises(InputError, match=r"do not tell one story.*strict = false"):
        read(arrays)
    assert "do not tell one story" in read(arrays, "strict = false").warnings[0]


def test_an_imu_that_leans_throughout_is_reported():
    (warning,) = read(TRUE | mounted(0, 18, 0)).warnings
    assert "a pitch of 18°" in warning and "imu = { " in warning


def test_spikes_are_reported_and_do_not_hide_swapped_legs():
    speeds = TRUE["joint_vel"][:, LEFT_FIRST]
    speeds[:5] = 500
    log = read(TRUE | {"joint_vel": speeds})
    assert_is_true(log)
    assert "FL_hip is FR_hip" in log.warnings[0] and "5 of 400 rows with spikes" in log.warnings[1]


@pytest.mark.parametrize(
    ("layout", "message"),
    [
        ("imu = { yaw = 90 }", "in radians"),
        ("signs = { joints = [1, -1] }", "3 or 12, not 2"),
        ("signs = { joint = -1 }", "unknown signal in signs"),
        ('relabel = ["FL", "FL", "RL", "RR"]', "relabel must be"),
    ],
)
def test_a_wrong_wiring_in_a_layout_is_refused_by_its_cause(layout, message):
    with pytest.raises(InputError, match=message):
        read(TRUE, layout)
