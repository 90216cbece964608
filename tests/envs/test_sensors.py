"""Each fault of the sensors, alone, against a closed form or MuJoCo's own sensor."""

import mujoco
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from envs.geometry import gravity_direction
from tests.envs.rigs import FRICTIONLESS, GO2, Rig, stacked

SWING = GO2.home + 0.3 * np.sin(0.3 * np.arange(40))[:, None]
TILTED = Rotation.from_euler("xyz", [10, -20, 70], degrees=True)
TUMBLING = {
    "qpos": [0, 0, 5, *TILTED.as_quat(scalar_first=True), *GO2.home],
    "qvel": [0, 0, 0, 1, -2, 0.5, *np.zeros(12)],
}


def test_an_encoders_offset_misplaces_the_joint_while_it_reads_as_on_target():
    rig, offset = Rig("encoder_offset", robot=FRICTIONLESS), np.linspace(-0.05, 0.05, 12)[None]
    state = rig.hold(rig.start(height=50, encoder_offset=offset), 150)
    np.testing.assert_allclose(state.sensors["joint_pos"][0], GO2.home, atol=1e-3)
    np.testing.assert_allclose(state.physics.qpos[0, 7:], GO2.home - offset[0], atol=1e-3)


def test_an_encoder_reports_the_nearest_count():
    rig, step = Rig("encoder_step"), np.array([0, 0.001, 0.01, 0.1])
    state = rig.course(rig.start(encoder_step=step), SWING)[-1]
    read, true = np.array(state.sensors["joint_pos"]), state.physics.qpos[:, 7:]
    counts = read[1:] / step[1:, None]
    np.testing.assert_allclose(counts, counts.round(), atol=1e-3)
    assert (np.abs(read - true) <= step[:, None] / 2 + 1e-6).all()


def test_a_misaligned_imu_reads_what_mujocos_does_on_a_turned_site():
    rig, turn = Rig("imu_misalignment"), np.array([[0.1, -0.2, 0.3]])
    start = rig.start(**TUMBLING, imu_misalignment=turn)
    spec = mujoco.MjSpec.from_string(GO2.mjcf)
    spec.site("imu").quat = Rotation.from_rotvec(turn[0]).as_quat(scalar_first=True)
    for kind in (mujoco.mjtSensor.mjSENS_GYRO, mujoco.mjtSensor.mjSENS_FRAMEQUAT):
        spec.add_sensor(type=kind, objtype=mujoco.mjtObj.mjOBJ_SITE, objname="imu")
    data = mujoco.MjData(model := spec.compile())
    data.qpos, data.qvel = TUMBLING["qpos"], TUMBLING["qvel"]
    mujoco.mj_forward(model, data)
    ours = np.hstack([start.sensors["gyro"][0], start.sensors["quat"][0]])
    np.testing.assert_allclose(ours, data.sensordata, atol=1e-5)
    up = data.site("imu").xmat.reshape(3, 3)[2]
    np.testing.assert_allclose(start.sensors["accel"][0], 9.81 * up, atol=1e-4)


def test_biases_add_and_the_attitude_follows_the_accelerometer():
    rig, bias = Rig("gyro_bias", "accel_bias"), np.array([[0.3, -0.2, 0.1]])
    sensors = rig.start(**TUMBLING, gyro_bias=bias, accel_bias=bias).sensors
    np.testing.assert_allclose(sensors["gyro"][0], [1.3, -2.2, 0.6], atol=1e-6)
    accel = TILTED.inv().apply([0, 0, 9.81]) + bias[0]
    np.testing.assert_allclose(sensors["accel"][0], accel, atol=1e-4)
    down = -accel / np.linalg.norm(accel)
    np.testing.assert_allclose(gravity_direction(sensors["quat"][0]), down, atol=1.5e-3)


def test_the_gyro_drifts_as_the_root_of_time():
    rig = Rig("gyro_drift", period=0.02, count=200, hung=True)
    states = stacked(rig.course(rig.start(gyro_drift=0.1), [GO2.home] * 99))
    error = states.sensors["gyro"] - states.physics.qvel[..., 3:6]
    np.testing.assert_allclose(error[[23, 98]].std(axis=(1, 2)), 0.1 * np.sqrt([0.5, 2]), rtol=0.1)


def test_the_imu_rings_when_feet_land_and_then_fades():
    rig = Rig("imu_vibration", period=0.02, count=200)
    states = stacked(
        rig.course(rig.start(height=GO2.reach + 0.03, imu_vibration=4), [GO2.home] * 30)
    )
    shake = (states.sensors["accel"] - states.readings.accel).std(axis=(1, 2))
    rises = np.diff(states.readings.foot_force[:, 0], axis=0, prepend=0).clip(0).sum(axis=1)
    envelope = np.convolve(rises / (16.085 * 9.81), np.exp(-np.arange(30) / 2))[:30]
    assert shake[0] == 0 and shake.max() > 2 > 10 * shake[-1]
    np.testing.assert_allclose(shake, 4 * envelope, rtol=0.12, atol=1e-4)
    gyro = (states.sensors["gyro"] - states.physics.qvel[..., 3:6]).std(axis=(1, 2))
    np.testing.assert_allclose(gyro, 0.2 * envelope, rtol=0.12, atol=1e-4)


def test_readings_are_exactly_their_delay_old():
    steps_late, fine = np.array([0, 1, 3, 6]), Rig(dt=0.005, count=1)
    rig = Rig("sensor_delay", dt=0.005, period=0.02)
    seen = rig.course(rig.start(sensor_delay=0.005 * steps_late), SWING[:5])[-1].sensors
    true = stacked(fine.course(fine.start(), np.repeat(SWING[:5], 4, axis=0))).sensors
    for name in ("joint_pos", "joint_vel", "gyro", "quat", "accel"):
        np.testing.assert_allclose(seen[name], true[name][-1 - steps_late, 0], atol=1e-4)


def test_a_dropped_packet_repeats_the_last_one_whole():
    rig = Rig("dropout", count=100, hung=True)
    states = stacked(rig.course(rig.start(dropout=0.3), SWING))
    read, speed = states.sensors["joint_pos"], states.sensors["joint_vel"]
    fresh = (read == states.physics.qpos[..., 7:]).all(axis=2)[1:]
    assert 1 - fresh.mean() == pytest.approx(0.3, abs=0.025)
    for signal in (read, speed):
        np.testing.assert_array_equal((signal[1:] == signal[:-1]).all(axis=2), ~fresh)
    np.testing.assert_allclose(states.sensors["applied_target"][:, 0], SWING, rtol=1e-6)
