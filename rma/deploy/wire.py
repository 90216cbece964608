"""Unitree's low-level messages as bytes. The table below is their one declaration."""

import functools
import re
import zlib
from collections import defaultdict
from collections.abc import Iterator, Mapping

import numpy as np
from numpy.typing import ArrayLike

HEADER = bytes([0, 1, 0, 0])
"""Plain CDR, little-endian."""
_PREAMBLE = "head:u1[2] level_flag:u1 frame_reserve:u1 sn:u4[2] version:u4[2] bandwidth:u2"
TYPES = {
    "IMUState": "quaternion:f4[4] gyroscope:f4[3] accelerometer:f4[3] rpy:f4[3] temperature:u1",
    "MotorState": "mode:u1 q:f4 dq:f4 ddq:f4 tau_est:f4 q_raw:f4 dq_raw:f4 ddq_raw:f4 "
    "temperature:u1 lost:u4 reserve:u4[2]",
    "BmsState": "version_high:u1 version_low:u1 status:u1 soc:u1 current:i4 cycle:u2 bq_ntc:u1[2] "
    "mcu_ntc:u1[2] cell_vol:u2[15]",
    "LowState": f"{_PREAMBLE} imu_state:IMUState motor_state:MotorState[20] bms_state:BmsState "
    "foot_force:i2[4] foot_force_est:i2[4] tick:u4 wireless_remote:u1[40] bit_flag:u1 adc_reel:f4 "
    "temperature_ntc1:u1 temperature_ntc2:u1 power_v:f4 power_a:f4 fan_frequency:u2[4] reserve:u4 "
    "crc:u4",
    "MotorCmd": "mode:u1 q:f4 dq:f4 tau:f4 kp:f4 kd:f4 reserve:u4[3]",
    "BmsCmd": "off:u1 reserve:u1[3]",
    "LowCmd": f"{_PREAMBLE} motor_cmd:MotorCmd[20] bms_cmd:BmsCmd wireless_remote:u1[40] "
    "led:u1[12] fan:u1[2] gpio:u1 reserve:u4 crc:u4",
}
_REVERSED_BITS = bytes(int(f"{byte:08b}"[::-1], 2) for byte in range(256))

Layout = dict[str, tuple[np.dtype, np.ndarray]]
"""For each dotted path, its type and the places of all its bytes."""


def fields(kind: str) -> Iterator[tuple[str, str, int]]:
    """Each one's name, type and count, which is 0 if it is no array."""
    for name, own, count in re.findall(r"(\w+):(\w+)(?:\[(\d+)\])?", TYPES[kind]):
        yield name, own, int(count or 0)


def encode(kind: str, values: Mapping[str, ArrayLike]) -> bytes:
    """With its CRC. What is not given is zero, and so are the motors after those given."""
    checked = _pack(_layout(kind, as_c_struct=True), values)[:-4]
    return HEADER + _pack(_layout(kind, as_c_struct=False), {**values, "crc": crc(checked)})


def decode(kind: str, message: bytes) -> dict[str, np.ndarray]:
    layout, payload = _layout(kind, as_c_struct=False), np.frombuffer(message, np.uint8)[4:]
    if message[:2] != HEADER[:2] or len(payload) <= layout["crc"][1][-1]:
        raise ValueError(f"a {kind} that is too short, or is not plain little-endian CDR")
    return {path: payload[places].view(dtype) for path, (dtype, places) in layout.items()}


def crc(data: bytes) -> int:
    """CRC-32/MPEG-2 over little-endian words, by way of zlib's reflected one."""
    reflected = np.frombuffer(data, "<u4").byteswap().tobytes().translate(_REVERSED_BITS)
    return int(f"{zlib.crc32(reflected) ^ 0xFFFFFFFF:032b}"[::-1], 2)


def _pack(layout: Layout, values: Mapping[str, ArrayLike]) -> bytes:
    payload = np.zeros(layout["crc"][1][-1] + 1, np.uint8)
    for path, value in values.items():
        dtype, places = layout[path]
        own = np.array(value, dtype).ravel().view(np.uint8)
        payload[places[: len(own)]] = own
    return payload.tobytes()


@functools.cache
def _layout(kind: str, as_c_struct: bool) -> Layout:
    """CDR aligns each number. The CRC is of the C struct, which aligns each inner struct too."""
    dtypes, places = {}, defaultdict[str, list[int]](list)

    def lay(kind: str, prefix: str, end: int) -> int:
        for name, own, count in fields(kind):
            for _ in range(count or 1):
                if own in TYPES:
                    widest = max(int(inner[1]) for _, inner, _ in fields(own))
                    word = widest if as_c_struct else 1
                    end = lay(own, f"{prefix}{name}.", end + -end % word)
                    end += -end % word
                else:
                    dtypes[prefix + name] = dtype = np.dtype(f"<{own}")
                    end += -end % dtype.itemsize + dtype.itemsize
                    places[prefix + name] += range(end - dtype.itemsize, end)
        return end

    lay(kind, "", 0)
    return {path: (dtype, np.array(places[path])) for path, dtype in dtypes.items()}
