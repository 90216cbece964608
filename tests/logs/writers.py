"""One recording in every format, each written by that format's own library or description."""

import pickle
import sys
import types
import zipfile
from collections import OrderedDict
from unittest import mock

import h5py
import numpy as np
import pyarrow as pa
import pyarrow.parquet
import scipy.io
from mcap.writer import Writer as McapWriter
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from envs.joints import JOINTS
from rma.logs.inspect import convert_log
from tests.logs import samples

EPOCH = 1_700_000_000
HEAD = "uint8[2] head;uint8 level_flag;uint8 frame_reserve;uint32[2] sn;uint32[2] version;uint16 bandwidth;"  # noqa: E501
UNITREE = {
    "IMUState": "float32[4] quaternion;float32[3] gyroscope;float32[3] accelerometer;"
    "float32[3] rpy;int8 temperature",
    "MotorState": "uint8 mode;float32 q;float32 dq;float32 ddq;float32 tau_est;float32 q_raw;"
    "float32 dq_raw;float32 ddq_raw;int8 temperature;uint32 lost;uint32[2] reserve",
    "BmsState": "uint8 version_high;uint8 version_low;uint8 status;uint8 soc;int32 current;"
    "uint16 cycle;int8[2] bq_ntc;int8[2] mcu_ntc;uint16[15] cell_vol",
    "LowState": HEAD + "IMUState imu_state;MotorState[20] motor_state;BmsState bms_state;"
    "int16[4] foot_force;int16[4] foot_force_est;uint32 tick;uint8[40] wireless_remote;"
    "uint8 bit_flag;float32 adc_reel;int8 temperature_ntc1;int8 temperature_ntc2;float32 power_v;"
    "float32 power_a;uint16[4] fan_frequency;uint32 reserve;uint32 crc",
    "MotorCmd": "uint8 mode;float32 q;float32 dq;float32 tau;float32 kp;float32 kd;"
    "uint32[3] reserve",
    "BmsCmd": "uint8 off;uint8[3] reserve",
    "LowCmd": HEAD + "MotorCmd[20] motor_cmd;BmsCmd bms_cmd;uint8[40] wireless_remote;"
    "uint8[12] led;uint8[2] fan;uint8 gpio;uint32 reserve;uint32 crc",
}
GO1 = {
    "IMU": UNITREE["IMUState"],
    "MotorState": "uint8 mode;float32 q;float32 dq;float32 ddq;float32 tauEst;int8 temperature",
    "LowState": "uint8 levelFlag;IMU imu;MotorState[20] motorState;int16[4] footForce;uint32 tick",
    "MotorCmd": "uint8 mode;float32 q;float32 dq;float32 tau;float32 Kp;float32 Kd",
    "LowCmd": "uint8 levelFlag;MotorCmd[20] motorCmd;uint32 crc",
}
"""The fields that are read, among others. The rest differ between the SDK's versions."""


def csv(path, arrays):
    return samples.write_csv(path / "a.csv", samples.named(arrays))


def tsv(path, arrays):
    (path / "a.tsv").write_text(samples.as_text(samples.named(arrays)).replace(",", "\t"))
    return path / "a.tsv"


def folder(path, arrays):
    (path / "a").mkdir()
    for name in arrays.keys() - {"time"}:
        columns = samples.named({"time": arrays["time"], name: arrays[name]})
        samples.write_csv(path / "a" / f"{name}.csv", columns)
    return path / "a"


def npz(path, arrays):
    np.savez_compressed(path / "a.npz", **arrays)
    return path / "a.npz"


def hdf5(path, arrays):
    with h5py.File(path / "a.h5", "w") as file:
        for name, values in arrays.items():
            file[f"imu/{name}" if name in ("quat", "gyro", "accel") else name] = values
    return path / "a.h5"


def parquet(path, arrays):
    pyarrow.parquet.write_table(pa.table(samples.named(arrays)), path / "a.parquet")
    return path / "a.parquet"


def parquet_of_lists(path, arrays):
    pyarrow.parquet.write_table(
        pa.table({n: v.tolist() for n, v in arrays.items()}), path / "a.parquet"
    )
    return path / "a.parquet"


def torch(path, arrays):
    """As `torch.save` lays it out. The public chirp tests a file that PyTorch itself wrote."""
    module = types.ModuleType("torch")
    module.DoubleStorage = type("DoubleStorage", (), {"__module__": "torch"})
    module._rebuild_tensor_v2 = rebuild = lambda: None
    rebuild.__module__, rebuild.__qualname__ = "torch._utils", "_rebuild_tensor_v2"

    class Index(pickle.Pickler):
        def persistent_id(self, item):
            return ("storage", module.DoubleStorage, *item, "cpu", 0) if type(item) is set else None

        def reducer_override(self, item):
            if not isinstance(item, np.ndarray):
                return NotImplemented
            key = next(name for name in arrays if arrays[name] is item)
            strides = (1, len(item))[: item.ndim]  # Column by column, as after a transpose.
            return rebuild, ({key}, 0, item.shape, strides, False, OrderedDict())

    with zipfile.ZipFile(path / "a.pt", "w") as archive:
        fakes = mock.patch.dict(sys.modules, {"torch": module, "torch._utils": module})
        with fakes, archive.open("a/data.pkl", "w") as file:
            Index(file, protocol=2).dump(arrays)
        for name, values in arrays.items():
            archive.writestr(f"a/data/{name}", values.tobytes(order="F"))
    return path / "a.pt"


def torch_of_numpy(path, arrays):
    arrays = arrays | {"gyro": np.asfortranarray(arrays["gyro"], ">f8"), "rate": np.float64(50)}
    with zipfile.ZipFile(path / "a.pt", "w") as archive:
        archive.writestr("a/data.pkl", pickle.dumps(arrays, protocol=2))
    return path / "a.pt"


def matlab(path, arrays):
    """With the IMU in a struct, whose samples are columns."""
    imu = {name: arrays[name].T for name in ("quat", "gyro", "accel")}
    rest = {name: values for name, values in arrays.items() if name not in imu}
    scipy.io.savemat(path / "a.mat", rest | {"imu": imu, "note": "a walk"}, do_compression=True)
    return path / "a.mat"


def matlab_hdf5(path, arrays):
    """Version 7.3 is HDF5 behind a header, with every array transposed."""
    with h5py.File(path / "a.mat", "w", userblock_size=512) as file:
        for name, values in arrays.items():
            file[name] = np.atleast_2d(values.T)
    with (path / "a.mat").open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")
    return path / "a.mat"


def rmalog(path, arrays):
    return type(path)(convert_log(csv(path, arrays), path / "a.rmalog").log)


def message(store, kind, **fields):
    """With zeros in every field that is not given. A dictionary stands for a nested message."""

    def filled(form, detail, given):
        if form.name == "BASE":
            return given if given is not None else "" if detail[0] == "string" else 0
        if form.name == "NAME":
            return message(store, detail, **(given or {}))
        (inner, what), size = detail
        if inner.name == "NAME":
            return [message(store, what, **each) for each in [*(given or []), *[{}] * size][:size]]
        if what[0] == "string":
            return given or []
        return np.array(np.zeros(size) if given is None else given, what[0])

    described = store.fielddefs[kind][1]
    return store.types[kind](**{n: filled(*form, fields.get(n)) for n, form in described})


def standard_messages(store, arrays):
    """The joints come in another order than ours, under the names of the vendor's URDF."""
    order = np.argsort(JOINTS)
    names = [f"{JOINTS[i]}_joint" for i in order]
    for row, time in enumerate(arrays["time"]):
        now, nanoseconds = {n: v[row] for n, v in arrays.items()}, round(time * 1e9)
        header = {"stamp": {"sec": EPOCH + nanoseconds // 10**9, "nanosec": nanoseconds % 10**9}}
        joints = {"header": header, "name": names}
        fields = {"position": "joint_pos", "velocity": "joint_vel", "effort": "torque"}
        axes = {"orientation": "quat", "angular_velocity": "gyro", "linear_acceleration": "accel"}
        imu = {f: dict(zip("wxyz"[-len(now[n]) :], now[n], strict=True)) for f, n in axes.items()}
        for topic, kind, values in (
            ("/joint_states", "JointState", joints | {f: now[n][order] for f, n in fields.items()}),
            ("/joint_targets", "JointState", joints | {"position": now["applied_target"][order]}),
            ("/imu/data", "Imu", {"header": header} | imu),
        ):
            # Received a little later, by a varying amount.
            received = EPOCH * 10**9 + nanoseconds + row % 3 * 10**6
            yield topic, message(store, f"sensor_msgs/msg/{kind}", **values), received


def unitree_messages(store, arrays):
    for kind, text in UNITREE.items():
        store.register(get_types_from_msg(text.replace(";", "\n"), f"unitree_go/msg/{kind}"))
    for row, time in enumerate(arrays["time"]):
        now, received = {n: v[row] for n, v in arrays.items()}, EPOCH * 10**9 + round(time * 1e9)
        motors = zip(now["joint_pos"], now["joint_vel"], now["torque"], strict=True)
        state = {
            "imu_state": {
                "quaternion": now["quat"],
                "gyroscope": now["gyro"],
                "accelerometer": now["accel"],
            },
            "motor_state": [{"q": q, "dq": dq, "tau_est": tau} for q, dq, tau in motors],
            "foot_force": now.get("foot_force"),
            "tick": now.get("tick"),
        }
        commands = [{"mode": 1, "q": q, "kp": 35, "kd": 0.5} for q in now["applied_target"]]
        yield "/lowstate", message(store, "unitree_go/msg/LowState", **state), received
        yield "/lowcmd", message(store, "unitree_go/msg/LowCmd", motor_cmd=commands), received


def go1_messages(store, arrays):
    for kind, text in GO1.items():
        name = f"unitree_legged_msgs/msg/{kind}"
        store.register(get_types_from_msg(text.replace(";", "\n"), name))
    for row, time in enumerate(arrays["time"]):
        now = {name: values[row] for name, values in arrays.items()}
        motors = zip(now["joint_pos"], now["joint_vel"], now["torque"], strict=True)
        state = {
            "imu": {
                "quaternion": now["quat"],
                "gyroscope": now["gyro"],
                "accelerometer": now["accel"],
            },
            "motorState": [{"q": q, "dq": dq, "tauEst": tau} for q, dq, tau in motors],
            "tick": 20 * row,
        }
        command = {"motorCmd": [{"q": q, "Kp": 35, "Kd": 0.5} for q in now["applied_target"]]}
        for topic, kind, fields in (("/state", "LowState", state), ("/cmd", "LowCmd", command)):
            each = message(store, f"unitree_legged_msgs/msg/{kind}", **fields)
            yield topic, each, EPOCH * 10**9 + round(time * 1e9)


def write_bag(writer, store, messages, serialise):
    connections = {}
    with writer:
        for topic, each, received in messages:
            kind = each.__msgtype__
            if topic not in connections:
                connections[topic] = writer.add_connection(topic, kind, typestore=store)
            writer.write(connections[topic], received, serialise(each, kind))


def ros1(path, arrays, messages=standard_messages):
    store = get_typestore(Stores.ROS1_NOETIC)
    write_bag(
        rosbag1.Writer(path / "a.bag"),
        store,
        messages(store, arrays),
        store.serialize_ros1,
    )
    return path / "a.bag"


def ros1_go1(path, arrays):
    return ros1(path, arrays, go1_messages)


def ros2(path, arrays, messages=standard_messages):
    store = get_typestore(Stores.ROS2_HUMBLE)
    write_bag(
        rosbag2.Writer(path / "a", version=8), store, messages(store, arrays), store.serialize_cdr
    )
    return path / "a"


def ros2_unitree(path, arrays):
    return ros2(path, arrays, unitree_messages)


def db3_alone(path, arrays):
    return next(ros2_unitree(path, arrays).glob("*.db3")).rename(path / "a.db3")


def mcap(path, arrays, messages=standard_messages, **options):
    store, channels = get_typestore(Stores.ROS2_HUMBLE), {}
    with (path / "a.mcap").open("wb") as file:
        writer = McapWriter(file, chunk_size=4096, **options)
        writer.start("ros2")
        for topic, each, received in messages(store, arrays):
            kind = each.__msgtype__
            if topic not in channels:
                schema = writer.register_schema(kind, "ros2msg", b"")
                channels[topic] = writer.register_channel(topic, "cdr", schema)
            writer.add_message(
                channels[topic], received, bytes(store.serialize_cdr(each, kind)), received
            )
        writer.finish()
    return path / "a.mcap"


def mcap_unitree(path, arrays):
    return mcap(path, arrays, unitree_messages)


FILES = [csv, tsv, folder, npz, hdf5, parquet, parquet_of_lists, torch, rmalog]
FILES += [torch_of_numpy, matlab, matlab_hdf5]
BAGS = [ros1, ros1_go1, ros2, ros2_unitree, db3_alone, mcap, mcap_unitree]
