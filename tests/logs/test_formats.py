import pickle
import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from mcap.writer import CompressionType

import rma
from envs.errors import InputError
from rma.logs import rmalog
from rma.logs.formats import table
from rma.logs.inspect import convert_log
from tests.logs import samples, writers

ALL = pytest.mark.parametrize("write", writers.FILES + writers.BAGS)


@ALL
def test_every_format_gives_the_same_log_and_is_left_as_it_was(tmp_path, write):
    path = write(tmp_path, samples.signals())
    before = {file: file.read_bytes() for file in tmp_path.rglob("*") if file.is_file()}
    log = rma.read_log(path)
    samples.assert_holds(log, start=writers.EPOCH * (write in writers.BAGS))
    assert log.gains == (35, 0.5)
    assert [w for w in log.warnings if not w.startswith("foot_force: it never")] == []
    assert before == {file: file.read_bytes() for file in tmp_path.rglob("*") if file.is_file()}


@ALL
def test_every_format_refuses_a_log_past_the_limit(tmp_path, write, monkeypatch):
    path = write(tmp_path, samples.signals())
    monkeypatch.setattr(table, "MAX_ROWS", 150)
    with pytest.raises(InputError, match="over the limit"):
        rma.read_log(path)


def test_a_compressed_file_is_refused_by_its_header_alone(tmp_path):
    header = {"descr": "<f8", "fortran_order": False, "shape": (10**9, 12)}
    with zipfile.ZipFile("big.npz", "w") as archive, archive.open("q.npy", "w") as file:
        np.lib.format.write_array_header_1_0(file, header)
    with pytest.raises(InputError, match="over the limit"):
        rma.read_log("big.npz")
    assert table.MAX_ROWS > 3600 * 1000


@pytest.mark.parametrize(
    "suffix", ["csv", "npz", "h5", "parquet", "pt", "mat", "bag", "db3", "mcap", "rmalog", "xls"]
)
@pytest.mark.parametrize("content", [b"", bytes(range(256)) * 8], ids=["empty", "noise"])
def test_a_damaged_file_gets_one_message_that_names_it(suffix, content):
    Path(f"bad.{suffix}").write_bytes(content)
    with pytest.raises(InputError, match=f"bad.{suffix}"):
        rma.read_log(f"bad.{suffix}")


def test_code_in_a_pytorch_archive_is_not_run(tmp_path):
    class Marks:
        def __reduce__(self):
            return Path.touch, (tmp_path / "ran",)

    with zipfile.ZipFile("a.pt", "w") as archive:
        archive.writestr("a/data.pkl", pickle.dumps({"time": Marks()}))
    with pytest.raises(InputError, match="only plain tensors"):
        rma.read_log("a.pt")
    assert not (tmp_path / "ran").exists()


def test_unitrees_foot_forces_are_read_at_their_offset(tmp_path):
    arrays = samples.signals() | {"foot_force": np.arange(800).reshape(200, 4)}
    samples.assert_holds(
        rma.read_log(writers.mcap_unitree(tmp_path, arrays)), arrays, writers.EPOCH
    )


def test_odometry_in_a_bag_is_a_reference_that_is_marked_as_such(tmp_path):
    def messages(store, arrays):
        for topic, each, received in writers.standard_messages(store, arrays):
            yield topic, each, received
            if topic == "/imu/data":
                nose_down = {"pose": {"orientation": {"w": np.cos(0.25), "y": np.sin(0.25)}}}
                fields = {"pose": nose_down, "twist": {"twist": {"linear": {"x": 2.0}}}}
                odometry = writers.message(store, "nav_msgs/msg/Odometry", **fields)
                yield "/odom", replace(odometry, header=each.header), received

    log = rma.read_log(writers.ros2(tmp_path, samples.signals(), messages))
    assert log.signals["velocity"].values[9] == pytest.approx(
        [2 * np.cos(0.5), 0, -2 * np.sin(0.5)]
    )
    assert log.derived["velocity"] == "the robot's own odometry"


def test_an_mcap_recording_that_was_cut_off_keeps_its_past(tmp_path):
    path = writers.mcap(tmp_path, samples.signals())
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    log = rma.read_log(path)
    assert 80 < len(log.signals["joint_pos"].time) < 130 and "cut" in log.warnings[0]


def test_an_mcap_with_a_flipped_bit_is_refused(tmp_path):
    path = writers.mcap(tmp_path, samples.signals(0.5), compression=CompressionType.NONE)
    data = bytearray(path.read_bytes())
    data[data.index(samples.signals()["joint_pos"][9, 1].tobytes()) + 7] ^= 0x80  # Its sign.
    path.write_bytes(data)
    with pytest.raises(InputError, match=r"a\.mcap is damaged.*CRC"):
        rma.read_log(path)


def test_a_pose_or_a_twist_is_used_only_by_its_topics_name_or_a_layout(tmp_path):
    def messages(store, arrays):
        for topic, each, received in writers.standard_messages(store, arrays):
            yield topic, each, received
            if topic == "/imu/data":
                ahead = {"x": 1 + 0.8 * (received / 1e9 - writers.EPOCH)}
                place = {"position": ahead, "orientation": {"w": 1}}
                pose = writers.message(store, "geometry_msgs/msg/PoseStamped", pose=place)
                yield "/utlidar/robot_pose", replace(pose, header=each.header), received
                for name, speed in (("/cmd_vel", 0.5), ("/measured_twist", 3)):
                    twist = writers.message(store, "geometry_msgs/msg/Twist", linear={"x": speed})
                    yield name, twist, received

    path = writers.mcap(tmp_path, samples.signals(2), messages)
    log = rma.read_log(path)
    assert not log.has("velocity") and log.signals["command"].values[0, 0] == 0.5
    assert [w.split()[0] for w in log.warnings] == ["/utlidar/robot_pose", "/measured_twist"]
    Path("l.toml").write_text('[[streams]]\nfiles = ["/utlidar/robot_pose"]\ncolumns = {}')
    velocity = rma.read_log(path, "l.toml").signals["velocity"].values
    assert velocity[50, 0] == pytest.approx(0.8, abs=0.02)


def test_joint_states_from_several_publishers_are_sorted_out_and_merged(tmp_path):
    def messages(store, arrays):
        for topic, each, received in writers.standard_messages(store, arrays):
            if topic != "/joint_states":
                yield topic, each, received
                continue
            for half in (slice(6), slice(6, 12)):
                fields = ("name", "position", "velocity", "effort")
                yield topic, replace(each, **{f: getattr(each, f)[half] for f in fields}), received
            arm = writers.message(store, each.__msgtype__, name=["gripper"], position=[0.1])
            yield from [(topic, arm, received)] * 3

    log = rma.read_log(writers.mcap(tmp_path, samples.signals(1), messages))
    samples.assert_holds(log, samples.signals(1), writers.EPOCH)
    assert log.warnings == ("/joint_states: left out 150 messages with other fields",)


def test_a_low_state_is_stamped_by_its_tick_even_where_that_overflows(tmp_path):
    arrays = samples.signals()
    rows = np.arange(200)
    jittery = {"time": arrays["time"] + rows % 4 * 0.004, "tick": (20 * rows - 1000) % 2**32}
    log = rma.read_log(writers.mcap_unitree(tmp_path, arrays | jittery))
    time = log.signals["joint_pos"].time - writers.EPOCH
    np.testing.assert_allclose(time, arrays["time"], atol=1e-5)


def test_our_own_format_keeps_facts_survives_a_cut_and_is_never_replaced(tmp_path, monkeypatch):
    monkeypatch.setattr(rmalog, "_BLOCK_ROWS", 50)
    log = rma.read_log(writers.csv(tmp_path, samples.signals()))
    log = replace(log, simulated=True, policy="abc", outcome="fall", note="glätte\n2")
    rmalog.write_log(path := tmp_path / "a.rmalog", log)
    assert replace(rma.read_log(path), signals={}) == replace(log, signals={})
    with pytest.raises(InputError, match="never replaced"):
        convert_log("a.csv", path)
    path.write_bytes(path.read_bytes()[:-10])
    cut = rma.read_log(path)
    assert sorted(len(signal.time) for signal in cut.signals.values()) == [150] + [200] * 6
    assert "incomplete" in cut.warnings[0]
    path.write_bytes(path.read_bytes().replace(b'"version": 2', b'"version": 3'))
    with pytest.raises(InputError, match="format version 3"):
        rma.read_log(path)


def test_our_own_format_is_as_the_docs_describe_it():
    angles = samples.signals()["joint_pos"][:3]
    Path("a.rmalog").write_bytes(
        b'{"format": "rmalog", "version": 1}\n{"facts": {"outcome": "fall"}}\n'
        + b'{"signal": "joint_pos", "rows": 3, "size": 12}\n'
        + np.array([5, 5.02, 5.04], "<f8").tobytes()
        + angles.astype("<f4").tobytes()
        + b'{"facts": {"outcome": "success"}}\n'
    )
    log = rma.read_log("a.rmalog")
    assert log.outcome == "success" and log.signals["joint_pos"].time[2] == 5.04
    np.testing.assert_allclose(log.signals["joint_pos"].values, angles, atol=1e-6)


CLEAN = samples.as_text(samples.named())
HEADER, ROWS = CLEAN.split("\n", 1)
SAVED = {
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "utf-16 with tabs": CLEAN.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
    "crlf": CLEAN.replace("\n", "\r\n").encode(),
    "cr": CLEAN.replace("\n", "\r").encode(),
    "semicolons": CLEAN.replace(",", ";").replace(".", ",").encode(),
    "sep line": ("sep=;\n" + CLEAN.replace(",", ";")).encode(),
    "spaces": CLEAN.replace(",", " , ").encode(),
    "savetxt": ("# " + CLEAN.replace(",", " ")).encode(),
    "quoted": "".join('"' + line.replace(",", '","') + '"\n' for line in CLEAN.split()).encode(),
    "empty rows": ("\n" + CLEAN.replace("\n", "\n,,\n\n")).encode(),
    "title": f"Lauf über Gras; 3°, März\n\n{CLEAN}".encode("cp1252"),
    "upper case": f"{HEADER.upper()}\n{ROWS}".encode(),
    "reversed columns": samples.as_text(dict(reversed(samples.named().items()))).encode(),
    "a column of text": (
        f"mode,{HEADER}\n" + "".join(f"trot,{r}\n" for r in ROWS.split())
    ).encode(),
    "trailing commas": CLEAN.replace("\n", ",\n").encode(),
    "no last newline": CLEAN.rstrip().encode(),
    "cut short": (CLEAN + "4.0,7").encode(),
    "cut in a number": (CLEAN + ROWS.split()[-1].rpartition(",")[0] + ",-").encode(),
}


@pytest.mark.parametrize("form", SAVED)
def test_a_file_as_people_save_it(form):
    Path("a.csv").write_bytes(SAVED[form])
    log = rma.read_log("a.csv")
    samples.assert_holds(log)
    cut = ("a.csv: dropped the last row, which is incomplete",)
    assert log.warnings == (cut if form.startswith("cut") else ())


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda row: "x" + row[row.index(",") :], "line 6: 'x' is not a number"),
        (lambda row: row[: row.rindex(",")], "line 6: 58 columns, where other rows have 59"),
    ],
)
def test_a_broken_row_is_refused_by_line_and_cause(change, message):
    lines = CLEAN.split()
    Path("a.csv").write_text("\n".join([*lines[:5], change(lines[5]), *lines[6:]]))
    with pytest.raises(InputError, match=message):
        rma.read_log("a.csv")
