"""Signals, a full disk and a damaged checkpoint: each ends in the same weights, or one message.

RMA_KILLS=20 kills so many times, across teacher, student, tuning, co-training and a study.
"""

import os
import random
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import orbax.checkpoint as ocp
import pytest

import rma
from rma.runs import arrays
from rma.runs.phase import PhaseFolder
from tests.conftest import ROOT

KILLS = int(os.environ.get("RMA_KILLS", 2))
COMMAND = [sys.executable, str(ROOT / "tests/train/survivor.py"), *["--whole"] * (KILLS > 2)]


@pytest.fixture(scope="module")
def start(tmp_path_factory):
    # A cache of its own, since a kill or a full disk can cut an entry short.
    cache = {"JAX_COMPILATION_CACHE_DIR": str(tmp_path_factory.mktemp("compiled"))}

    def start(folder, *limits):
        Path(folder).mkdir(exist_ok=True)
        output = {"stderr": subprocess.PIPE, "text": True}
        return subprocess.Popen([*COMMAND, *limits], cwd=folder, env=os.environ | cache, **output)

    return start


def finish(process, status=0):
    said = process.communicate()[1]
    assert process.returncode == status and "Traceback" not in said, said
    return said


def stored(folder):
    """All final weights and snapshots, and the steps of every curve."""
    trees = [*folder.rglob("weights/[0-9]*"), *folder.rglob("snapshots/[0-9]*")]
    with ocp.StandardCheckpointer() as reader:
        found = {path: arrays.fingerprint(reader.restore(path.resolve())) for path in trees}
    for path in folder.rglob("metrics.csv"):
        found[path] = [line.split(",")[0] for line in path.read_text().splitlines()]
    return {path.relative_to(folder): value for path, value in found.items()}


@pytest.fixture(scope="module")
def alone(start, tmp_path_factory):
    """Its folder, and the moments that its checkpoints were written, in order."""
    folder, seen = tmp_path_factory.mktemp("alone"), {}
    process = start(folder)
    while process.poll() is None:
        seen |= dict.fromkeys(milestones(folder))
        time.sleep(0.02)
    finish(process)
    return folder, [*seen]


def milestones(folder):
    """Folders and files of any phase, as soon as their writing begins."""
    for parent, folders, files in os.walk(folder):
        if Path(parent).name in ("checkpoints", "weights", "snapshots"):
            files, folders[:] = [name.partition(".")[0] for name in folders], []
        wanted = (name for name in files if name.isdecimal() or name.endswith(".toml"))
        yield from (Path(parent, name).relative_to(folder) for name in wanted)


@pytest.mark.timeout(1800 + 60 * KILLS)
@pytest.mark.slow
def test_killed_at_random_moments_it_ends_with_the_weights_of_a_run_left_alone(start, alone):
    chance, (reference, order), folder = random.Random(0), alone, Path("cut")
    for place in sorted(chance.sample(range(len(order) - 2), KILLS)):
        process, before = start(folder), {*milestones(folder)}
        while process.poll() is None and not {*milestones(folder)} - before & {*order[place:]}:
            time.sleep(0.002)
        time.sleep(chance.choice([0, 0.03, 0.3]) * chance.random())
        process.kill()
        print(f"killed after {order[place]}")
        finish(process, -9)
    finish(start(folder))
    assert len(stored(reference)) >= 5 and stored(folder) == stored(reference)


@pytest.mark.slow
def test_sigterm_and_ctrl_c_save_a_run_that_can_be_scored_and_ends_the_same(start, alone):
    """No checkpoint is due by the clock. The first signal comes while the update compiles."""
    teacher = PhaseFolder(Path("stopped/run/teacher"))
    reached = 0
    for number in (signal.SIGTERM, signal.SIGINT):
        starts = len(teacher.provenance())
        process = start("stopped", "--period", "1e6")
        while process.poll() is None and len(teacher.provenance()) == starts:
            time.sleep(0.002)
        process.send_signal(number)
        said = finish(process, status=128 + number)
        steps = max(teacher.checkpoint_steps)
        assert steps > reached and f"saved at {steps:,} steps" in said
        assert teacher.curves()[-1]["steps"] == steps
        score = rma.evaluate_policy("stopped/run", config=rma.EvalConfig(episodes=2))
        assert score.checkpoint_steps == steps
        reached = steps
    finish(start("stopped"))
    assert stored(Path("stopped")) == stored(alone[0])


@pytest.mark.slow
def test_a_full_disk_is_one_message_and_the_run_goes_on_once_there_is_room(start, alone):
    said = finish(start("full", "--largest-file", "100000"), status=2)
    assert said.splitlines()[-1].endswith("File too large") and "run/teacher" in said
    finish(start("full"))
    assert stored(Path("full")) == stored(alone[0])


@pytest.mark.slow
def test_one_flipped_bit_in_the_newest_checkpoint_is_found_and_made_good(start, alone):
    teacher = shutil.copytree(alone[0], Path("flipped")) / "run" / "teacher"
    shutil.rmtree(teacher / "weights")
    largest = max(teacher.glob("checkpoints/2048/**/d/*"), key=lambda path: path.stat().st_size)
    data = bytearray(largest.read_bytes())
    data[len(data) // 2] ^= 1
    largest.write_bytes(data)
    said = finish(start("flipped"))
    assert "2048 is damaged" in said and "resuming from 1,792" in said
    assert stored(Path("flipped")) == stored(alone[0])
