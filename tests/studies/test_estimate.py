"""The time that a study expects, as its cores and jobs change."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from rma.config import Jobs
from rma.studies.cells import CellCache
from rma.studies.estimate import forecast
from rma.studies.grid import read_study

# So long that compiling and scoring do not show.
STUDY = """
grid.seed = [0, 1, 2, 3]
teacher = { steps = 1_000_000_000, engine = "mujoco" }
score.policies = ["teacher"]
"""


@pytest.mark.parametrize(
    ("cores", "jobs", "speed_up"),
    [
        (2, Jobs(), 2),
        (16, Jobs(), 2),
        (1, Jobs(on="local", at_once=4), 1),
        (2, Jobs(on="local", at_once=4), 2),
        (16, Jobs(on="local", at_once=2), 4),
        (16, Jobs(on="local", at_once=8), 8),
        (1, Jobs(on="slurm", at_once=20, cores=1), 4),
    ],
)
def test_jobs_gain_no_more_than_the_cores_and_the_cells_allow(cores, jobs, speed_up, monkeypatch):
    Path("study.toml").write_text(STUDY)
    cells = read_study(Path("study.toml"), "cpu").cells

    def hours(cores, jobs):
        monkeypatch.setattr("rma.studies.estimate.usable_cores", lambda: cores)
        said = forecast(cells, CellCache(Path("cells"), "code"), jobs)
        return float(re.search(r"Expect about ([\d.]+) hours", said)[1])

    assert hours(1, Jobs()) / hours(cores, jobs) == pytest.approx(speed_up, rel=0.02)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux pins a process to cores")
def test_a_pinned_process_counts_only_its_own_core():
    program = (
        "import os; os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])\n"
        "from rma.cores import usable_cores; print(usable_cores())"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "1\n"
