"""That `make gpu-check` survives its parts, and what it writes. Nothing here needs a GPU."""

import json
import subprocess
import sys
import time
from importlib.util import find_spec

import pytest

from benchmarks import gpu_check
from benchmarks.gpu_check import Part
from tests.conftest import ROOT

DEVICE = {
    "device": "Some GPU",
    "cores": 8,
    "started": "2030-01-02T03:04:05",
    "versions": {"jax": "1", "mujoco": "2"},
}
PROGRAMS = {
    "hangs": "import time; time.sleep(600)",
    "works": "open('works-auto.json', 'w').write('{\"steps\": 3}')",
    "raises": "import sys; print('ValueError: a bug\\nsome advice'); sys.exit(1)",
    "crashes": "import os; os._exit(7)",
}
TAKES_TURNS = """
import fcntl, pathlib, sys, time
from benchmarks.gpu_parts import turn

with turn(pathlib.Path("turns"), fcntl.LOCK_SH, 2):
    print("compiling", flush=True)
    time.sleep(float(sys.argv[1]))
with turn(pathlib.Path("turns"), fcntl.LOCK_EX, 2):
    print("timing", flush=True)
"""


def test_a_part_that_fails_or_hangs_loses_nothing_else(tmp_path):
    started = []

    def start(part):
        with (tmp_path / f"{part.name}.log").open("wb") as log:
            started.append(subprocess.Popen([sys.executable, "-c", PROGRAMS[part.job]], stdout=log))
        return started[-1]

    parts = tuple(Part(job, job) for job in PROGRAMS)
    ended = list(gpu_check.run_parts(parts, start, time.monotonic() + 3, tmp_path, tmp_path))
    assert {part.job: figures for part, figures in ended} == {
        "hangs": {"failed": "it ran out of time"},
        "works": {"steps": 3},
        "raises": {"failed": "ValueError: a bug"},
        "crashes": {"failed": "it ended with status 7"},
    }
    assert ended[-1][0].job == "hangs" and None not in [each.returncode for each in started]


def test_nothing_is_timed_while_another_part_compiles_or_until_that_is_killed(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    command = [sys.executable, "-c", TAKES_TURNS]
    with subprocess.Popen([*command, "600"], stdout=subprocess.PIPE, text=True) as hung:
        assert hung.stdout.readline() == "compiling\n"
        assert subprocess.check_output([*command, "0"], text=True) == "compiling\ntiming\n"
        assert hung.wait(timeout=0.2) == -14


def test_the_stages_end_within_eight_minutes():
    assert max(stage.deadline for stage in gpu_check.STAGES) < 8 * 60


@pytest.mark.parametrize("smoke", [False, True])
def test_only_a_real_check_writes_its_figures_into_the_docs(smoke, tmp_path):
    before = gpu_check.PAGE.read_text("utf-8")
    (page := tmp_path / "page.md").write_text(before, "utf-8")
    results = {
        "smoke": smoke,
        "seconds": 100,
        "device": DEVICE,
        "task-mjx": {"environments": 4096, "steps_per_s": 3000.0, "start_seconds": 40.2},
        "peer-mjx": {"environments": 4096, "steps_per_s": 2000.0, "start_seconds": 50},
        "task-warp": {"failed": "ValueError: /home/someone"},
    }
    gpu_check.write_results(results, tmp_path, page)

    text = (tmp_path / "results.md").read_text("utf-8")
    assert "| Our task, JAX back end | 4,096 | 3,000 | 40 |" in text and "1.50 times" in text
    assert "| Our task, Warp back end | not measured |" in text and "someone" not in text
    assert ("SMOKE" in text) == smoke
    after = page.read_text("utf-8")
    assert after == before if smoke else text in after
    assert gpu_check.BLOCK.sub("", after) == gpu_check.BLOCK.sub("", before)


def check(*flags):
    command = [sys.executable, ROOT / "benchmarks" / "gpu_check.py", "--out", "out", *flags]
    return subprocess.run(command, capture_output=True, text=True)


@pytest.mark.slow
def test_without_a_gpu_it_measures_nothing(monkeypatch, tmp_path):
    monkeypatch.setenv("JAX_PLATFORMS", "cpu")
    done = check()
    assert done.returncode == 2 and "JAX sees no GPU" in done.stderr
    assert not (tmp_path / "out" / "results.json").exists()


@pytest.mark.slow
def test_every_part_runs_at_the_smoke_size(tmp_path):
    if not find_spec("warp"):
        pytest.skip("needs the extra warp; run make test-warp TESTS=tests/bench")
    done = check("--smoke")
    assert done.returncode == 0, done.stderr
    assert "SMOKE" in done.stdout and "not measured" not in done.stdout
    results = json.loads((tmp_path / "out" / "results.json").read_text("utf-8"))
    assert not results["student-mjx-new"]["of_shipped_teacher"]
    c, warp = results["score-mujoco"], results["score-warp"]
    assert warp["success_rate"] == c["success_rate"] > 0 and not warp["diverged"]
    assert warp["tracking_error"] == pytest.approx(c["tracking_error"], rel=0.15)
