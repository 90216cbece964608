"""The ablation of the latent, at the scale that only proves that it runs."""

import json
from pathlib import Path
from unittest import mock

import pytest

import rma
from rma.cli import main
from rma.config import Selection
from rma.evaluate.ablate import ablate_latent
from rma.studies.grid import read_study
from rma.studies.results import read_rows
from tests.conftest import ROOT
from tests.logs import samples

FILE = ROOT / "experiments" / "latent.toml"
ARMS = ("rma", "no-encoder", "knock-out", "teacher-without-payload", "student-without-imu")
"""One of each kind."""


@pytest.fixture(scope="module")
def smoke(study_once):
    def run(folder):
        log = samples.write(folder / "log", samples.streams())
        with mock.patch("rma.evaluate.latent._ROBOTS", 32):  # No figure of z is judged here.
            return rma.run_study(FILE, "smoke", out=folder, only=Selection(arms=ARMS), logs=[log])

    _, result = study_once("latent", run)
    assert not result.failed
    return result


@pytest.mark.slow
def test_it_reports_sizes_inputs_knock_outs_meaning_and_logs(smoke):
    assert [(row["method"], row["latent_dim"], row["policy"]) for row in smoke.rows] == [
        ("rma", 0, "teacher"),
        ("rma", 8, "student"),
        ("no-encoder", 19, "student"),
        ("teacher-without-payload", 8, "student"),
        ("student-without-imu", 8, "student"),
    ]
    assert all(row["action_error"] > 0 for row in smoke.rows[1:])
    folder = Path(smoke.report).parent
    counts = {n: len(read_rows(folder / f"{n}.csv", n)) for n in ("knock-out", "meaning", "logs")}
    assert counts == {"knock-out": 8 + 9, "meaning": 7 + 1, "logs": 4}
    assert {file.stem for file in folder.glob("figures/*.pdf")} == {
        "size",
        "knock-out",
        "components",
        "meaning",
    }
    assert "is enough among 0, 8" in str(smoke) and "NO EVIDENCE" in str(smoke)


@pytest.mark.slow
def test_a_run_without_z_has_nothing_to_ablate(smoke):
    with pytest.raises(rma.InputError, match="latent_dim is 0"):
        ablate_latent(smoke.rows[0]["run"])


@pytest.mark.usefixtures("optimised")
@pytest.mark.slow
def test_the_shipped_teacher_needs_its_z_and_all_its_components_give_it_back(capsys):
    main(["ablate", "go2", "--episodes", "8", "--json"])
    result = json.loads(capsys.readouterr().out)
    none, *_, every = (row for row in result["knock_out"] if row["change"] == "components")
    assert every["action_error"] < 1e-5 and none["action_error"] > 0.03
    assert none["tracking_error"] > 1.3 * every["tracking_error"]
    decoded = {row["factor"]: row.get("decoded") for row in result["meaning"]}
    assert decoded["push"] > 0.5 > decoded["motor_strength"]
    figures = {file.stem for file in Path(result["report"]).parent.glob("figures/*.pdf")}
    assert figures == {"knock-out", "components", "meaning", "coloured", "over-time"}
    held, kept = (table.splitlines() for table in result["summary"].split("\n\n")[:2])
    assert held[3].startswith("none ") and kept[3].startswith("all 8 "), "the baseline is first"


@pytest.mark.parametrize(
    ("only", "cells", "teachers"),
    [
        (Selection(), 18 + 3 + 3 + 9, 18 + 3 + 5),
        (Selection(dims=(2, 4), seeds=1), 2, 2),
        (Selection(arms=("rma", "student-without-imu"), dims=(8,), seeds=2), 4, 2),
    ],
)
def test_a_selection_picks_cells_and_equal_teachers_are_shared(only, cells, teachers):
    study = read_study(FILE, "cpu", only=only)
    assert (len(study.cells), len({cell.key for cell in study.cells})) == (cells, teachers)


def test_the_default_recipe_is_one_cell_in_all_studies_of_the_go2():
    keys = [
        {(c.key, c.student) for c in read_study(FILE.with_stem(name), "cpu").cells}
        for name in ("latent", "methods", "randomisation")
    ]
    assert len(set.intersection(*keys)) == 3
