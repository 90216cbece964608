"""Golden vectors, which the vendor's own code gave, and the DDS library as a second serialiser."""

import hashlib
import struct

import numpy as np
import pytest

from rma.deploy import go2, link, wire

HEAD = {"head": [0xFE, 0xEF], "level_flag": 0xFF}
STANDING = go2.Command(np.tile([0, 0.67, -1.3], 4), np.full(12, 60), np.full(12, 5))
SLOT = np.arange(20)
EVERY_FIELD = HEAD | {
    "frame_reserve": 3,
    "sn": [0x11223344, 0x55667788],
    "version": [1, 2],
    "bandwidth": 0xABCD,
    "motor_cmd.mode": SLOT + 1,
    "motor_cmd.q": SLOT / 8 - 1,
    "motor_cmd.dq": 2 - SLOT / 4,
    "motor_cmd.tau": SLOT / 2 - 3,
    "motor_cmd.kp": 20 + SLOT,
    "motor_cmd.kd": 0.5 + SLOT / 16,
    "motor_cmd.reserve": SLOT[:, None] + [1, 101, 201],
    "bms_cmd.off": 4,
    "bms_cmd.reserve": [5, 6, 7],
    "wireless_remote": range(10, 50),
    "led": range(100, 112),
    "fan": [200, 201],
    "gpio": 9,
    "reserve": 0xDEADBEEF,
}


@pytest.fixture
def types():
    pytest.importorskip("cyclonedds")
    return link.types()


def test_crcs_and_serialised_hashes():
    stopped = {
        "motor_cmd.mode": [1] * 20,
        "motor_cmd.q": [2.146e9] * 20,
        "motor_cmd.dq": [16e3] * 20,
    }
    a, c = (wire.encode("LowCmd", fields) for fields in (HEAD | stopped, EVERY_FIELD))
    b = go2.write_command(STANDING)
    assert wire.crc(struct.pack("<I", 0x12345678)) == 0xDF8A8A2B
    assert [struct.unpack("<I", m[-4:])[0] for m in (a, b, c)] == [
        0x06E577CD,
        0x8FE6977E,
        0xA1A24339,
    ]
    assert [hashlib.sha256(message).hexdigest() for message in (b, c)] == [
        "81bfd6579688905fc5138bf879ed1967a0ac167aab13a9f7589075bf2461ae6c",
        "cd410f89c45cfd1e7d3f9a919632f05b158527f999922e4c795163a2c267eda8",
    ]


def test_type_hashes(types):
    wanted = {
        "LowCmd": "52cc8eb0d427d692aa2b20a90540",
        "LowState": "08f239c471d3a27e67e7c7723184",
        "Request": "c47a4429fcbf539486498753c48f",
        "Response": "d1c32cc02214901a464a6c51325d",
    }
    assert {name: types[name].__idl__.get_type_id().value.hex() for name in wanted} == wanted


def test_a_state_is_read_as_the_library_reads_it(types):
    declared = types["LowState"].__idl__
    sample = declared.deserialize(wire.HEADER + bytes(1176))
    for slot, motor in enumerate(sample.motor_state):
        motor.q, motor.dq, motor.tau_est, motor.temperature = (
            slot,
            -slot,
            slot / 2,
            250 - 18 * slot % 220,
        )
    sample.imu_state.quaternion, sample.imu_state.gyroscope = [1, 2, 3, 4], [5, 6, 7]
    sample.tick, sample.bms_state.soc, sample.bit_flag = 123456, 77, 0x04
    sample.wireless_remote = struct.pack("<2xH5f16x", 1 << 9, 0.25, 0.5, 9, 9, 0.75)
    state = go2.read_state(declared.serialize(sample))
    np.testing.assert_array_equal(state[1:4], np.outer([1, -1, 0.5], range(12)))
    assert [*state.quat, *state.gyro, *state.sticks] == [1, 2, 3, 4, 5, 6, 7, 0.75, -0.25, -0.5]
    assert (state.tick, state.battery, state.buttons, state.remote_timed_out) == (
        123456,
        77,
        go2.B,
        False,
    )
    assert state.hottest == 124  # 142 and above are negative.


def test_without_an_interface_only_loopback_is_named():
    text = link.config(None)
    assert text.count("address=") == text.count('address="127.0.0.1"') == 2
    assert "<AllowMulticast>false<" in text


def test_a_motors_faults_are_read_from_where_the_library_writes_them(types):
    declared = types["LowState"].__idl__
    sample = declared.deserialize(wire.HEADER + bytes(1176))
    sample.bit_flag = 0x24
    for motor in sample.motor_state[:12]:
        motor.mode = 1
        motor.reserve = [0, 632]
    assert go2.read_state(declared.serialize(sample)).fault is None
    sample.motor_state[11].reserve = [0x100, 632]
    assert go2.read_state(declared.serialize(sample)).fault == "error 0x100 of the motor RL_calf"
