"""Weights & Biases, offline. Every address that it knows is that of a listener on loopback."""

import json
import os
import select
import socket
import subprocess
import sys
from pathlib import Path

import pytest

import rma
from rma.cli import main
from tests.conftest import ROOT
from tests.train.counter import count_to

STOP_AND_RESUME = """
import contextlib, signal
from tests.train.counter import count_to
with contextlib.suppress(SystemExit):
    count_to(50, lambda count, _: count == 1 and signal.raise_signal(signal.SIGTERM))
count_to(50)
"""


def records(file):
    """W&B's file is a header, and then protocol buffers in LevelDB's log format."""
    from wandb.proto.wandb_internal_pb2 import Record

    data = file.read_bytes()[7:]
    assert len(data) < 32_000, "a record could span two blocks"
    while data:
        size = int.from_bytes(data[4:6], "little")
        yield Record.FromString(data[7 : 7 + size])
        data = data[7 + size :]


def test_offline_it_logs_every_update_of_every_start_and_calls_nobody(tmp_path, capfd):
    pytest.importorskip("wandb")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        address = f"http://127.0.0.1:{listener.getsockname()[1]}"
        names = ("WANDB_BASE_URL", "WANDB_X_STATS_COREWEAVE_METADATA_BASE_URL")
        names += ("HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy")
        folders = [f"WANDB_{name}_DIR" for name in ("CACHE", "CONFIG", "DATA")]
        environment = os.environ | dict.fromkeys(names, address)
        environment |= dict.fromkeys(folders, str(tmp_path / "home"))
        environment |= {"RMA_WANDB": "offline", "WANDB_MODE": "online", "WANDB_PROJECT": "legs"}
        environment["PYTHONPATH"] = os.pathsep.join([str(ROOT), *filter(None, sys.path)])
        subprocess.run([sys.executable, "-c", STOP_AND_RESUME], env=environment, check=True)
        assert not select.select([listener], [], [], 0)[0]
    assert "Traceback" not in capfd.readouterr().err

    starts = []
    for file in Path("wandb").glob("offline-run-*/*.wandb"):
        found = list(records(file))
        run = next(record.run for record in found if record.HasField("run"))
        assert (run.project, run.job_type) == ("legs", "count")
        assert run.run_group == run.display_name == f"{tmp_path.parent.name}/{tmp_path.name}"
        assert {item.key: item.value_json for item in run.config.update}["steps"] == "50"
        rows = [
            {"/".join(item.nested_key) or item.key: json.loads(item.value_json) for item in items}
            for items in (record.history.item for record in found if record.HasField("history"))
        ]
        starts.append([(row["_step"], row["reward/total"]) for row in rows])
    assert sorted(starts) == [[(10, 1), (20, 2)], [(30, 3), (40, 4), (50, 5)]]


def test_it_is_not_even_imported_unless_asked_for(monkeypatch):
    monkeypatch.delenv("RMA_WANDB", raising=False)
    monkeypatch.setitem(sys.modules, "wandb", None)
    assert count_to(20) == 2 and not Path("wandb").exists()


@pytest.mark.parametrize(
    ("mode", "message"), [("yes", "offline, online"), ("offline", r"\[wandb]")]
)
def test_a_wrong_mode_or_a_missing_extra_is_named(mode, message, monkeypatch):
    monkeypatch.setenv("RMA_WANDB", mode)
    monkeypatch.setitem(sys.modules, "wandb", None)
    with pytest.raises(rma.InputError, match=message):
        count_to(20)


def test_the_flag_holds_for_its_command_alone(monkeypatch):
    modes = []
    monkeypatch.delenv("RMA_WANDB", raising=False)
    monkeypatch.setattr(rma, "train_teacher", lambda *_: modes.append(os.getenv("RMA_WANDB")))
    main(["teacher", "--out", "run", "--wandb", "offline"])
    main(["teacher", "--out", "run"])
    assert modes == ["offline", ""]
