"""A user's own study, at a scale that trains for one update."""

import csv
import shutil
from dataclasses import replace
from pathlib import Path

import pytest

import rma
from envs.world import Draw
from rma.config import Jobs
from rma.report import seeds
from rma.studies import origin
from rma.studies.grid import read_study
from rma.studies.publish import block, publish_results
from tests.conftest import ROOT

STUDY = """
[grid]
seed = [3]
eval.episodes = [2, 3]
teacher.world = ["=mine.toml"]

[teacher]
steps = 64
ppo = { environments = 8, rollout_steps = 8, minibatches = 1, epochs = 1 }

[score]
worlds = ["nominal"]
policies = ["teacher"]
"""


def write(folder, text=STUDY):
    (folder / "=mine.toml").write_text("[factors]\npayload = [0, 1]\n")
    (folder / "study.toml").write_text(text)
    return folder / "study.toml"


def rows(path):
    with Path(path).open(encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


@pytest.fixture(scope="module")
def first(study_once):
    def run(folder):
        return rma.run_study(write(folder), out=folder / "runs" / "studies")

    return study_once("study", run)


@pytest.fixture
def moved(first, tmp_path, monkeypatch):
    """The finished study in another folder, where any training or scoring fails its cell."""
    shutil.copytree(first[0], tmp_path, dirs_exist_ok=True)

    def refuse(*_):
        raise RuntimeError("computed again")

    for name in ("train_teacher", "take"):
        monkeypatch.setattr(f"rma.studies.cells.{name}", refuse)
    return tmp_path


def test_each_cell_gets_a_row_and_equal_teachers_are_trained_once(first):
    folder, result = first
    written = rows(result.table)
    assert not result.failed and [row["episodes"] for row in written] == ["2", "3"]
    contract = {"scale", "method", "latent_dim", "seed", "steps", "engine", "commit"}
    assert contract | {"success_rate", "tracking_error"} <= written[0].keys()
    assert (written[0]["seed"], written[0]["teacher.world"]) == ("3", "'=mine.toml")
    assert len(list(folder.glob("runs/studies/cells/*/run.toml"))) == 1
    alone = rma.evaluate_policy(written[1]["run"], "teacher", "nominal", rma.EvalConfig(episodes=3))
    assert float(written[1]["tracking_error"]) == pytest.approx(alone.tracking_error, rel=1e-5)
    assert not (folder / "results").exists(), "only publishing writes the reference"


def test_finished_cells_are_skipped(first, moved):
    again = rma.run_study("study.toml")
    assert not again.failed and str(again).split("\n\n")[0] == str(first[1]).split("\n\n")[0]


@pytest.mark.slow
def test_local_jobs_give_the_rows_of_one_process_and_a_failed_job_spares_the_rest(first, tmp_path):
    """The first cell is trained in a job. The second finds its run's folder taken."""
    file = write(tmp_path, STUDY.replace("[3]", "[3, 4]").replace("[2, 3]", "[2]"))
    blocked = tmp_path / "runs/studies/cells" / read_study(file, "cpu").cells[1].key
    blocked.mkdir(parents=True)
    (blocked / "notes.txt").touch()
    result = rma.run_study(file, stale="reuse", jobs=Jobs(on="local"))
    (row,) = result.rows
    assert row["tracking_error"] == pytest.approx(first[1].rows[0]["tracking_error"], rel=1e-5)
    assert [cell[-8:] for cell in result.failed] == ["seed = 4"]
    assert len(list(tmp_path.glob("runs/studies/study/cpu/jobs/*_log.err"))) == 2


def test_slurm_is_asked_for_what_the_flags_say_and_a_gpu_gets_mjx(tmp_path, monkeypatch):
    """Against stand-ins for its commands: this sbatch keeps its script, and refuses the job."""
    for name, body in {"srun": "", "sbatch": f'cat "$1" >> {tmp_path}/asked; exit 1'}.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{body}\n")
        (tmp_path / name).chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    jobs = Jobs(on="slurm", gpus=2, minutes=90, partition="long")
    with pytest.raises(rma.InputError, match="did not take a job"):
        rma.run_study(write(tmp_path), jobs=jobs)
    asked = (tmp_path / "asked").read_text().splitlines()
    assert {f"#SBATCH --{x}" for x in ("gpus-per-node=2", "time=90", "partition=long")} < set(asked)
    settings = read_study(tmp_path / "study.toml", "cpu", jobs.engine).cells[0].settings
    assert {settings.teacher.engine, settings.student.engine, settings.eval.engine} == {"mjx"}


def test_a_cell_is_keyed_on_its_worlds_contents_and_a_failure_spares_the_rest(moved):
    (moved / "other.toml").write_text("[factors]\npayload = [0, 2]\n")
    shutil.copy(moved / "=mine.toml", moved / "renamed.toml")
    write(moved, STUDY.replace('["=mine.toml"]', '["other.toml", "renamed.toml"]'))
    result = rma.run_study("study.toml")
    assert [row["teacher.world"] for row in result.rows] == ["renamed.toml"] * 2
    assert len(result.failed) == 2 and all("other.toml" in cell for cell in result.failed)


def test_a_cell_made_by_edited_code_is_never_reused_silently(moved, monkeypatch):
    monkeypatch.setattr("rma.studies.study.code_fingerprint", lambda: "edited")
    with pytest.raises(rma.InputError, match=r"has been edited.*--stale retrain"):
        rma.run_study("study.toml")
    assert len(rma.run_study("study.toml", stale="reuse").rows) == 2
    assert len(rma.run_study("study.toml", stale="retrain").failed) == 2
    assert len(list(moved.glob("runs/studies/cells/*-stale-*/run.toml"))) == 1


def test_publishing_merges_rows_and_missing_leaves_published_cells_out(moved):
    write(moved, STUDY.replace("[2, 3]", "[2]"))
    rma.run_study("study.toml")
    publish_results("study.toml")
    write(moved)
    result = rma.run_study("study.toml", missing=True)
    assert [row["episodes"] for row in result.rows] == [3] and "published success" in str(result)
    for _ in range(2):
        published = rows(publish_results("study.toml"))
    assert [row["episodes"] for row in published] == ["2", "3"] and "run" not in published[0]


def test_publishing_writes_the_manuals_block_from_the_rows(moved):
    page = moved / "page.md"
    page.write_text("Before.\n<!-- results: study cpu -->\nstale\n<!-- end -->\nAfter.\n")
    error = seeds.summary(rma.run_study("study.toml").rows[:1], "tracking_error")
    publish_results("study.toml", docs=moved)
    text = page.read_text(encoding="utf-8")
    assert f"| {error} |" in text and "stale" not in text and "Unfinished" not in text
    assert text.startswith("Before.") and text.endswith("After.\n")
    assert (moved / "figures" / "study-cpu-scores-0.png").is_file()


def test_rows_of_a_trial_do_not_replace_published_ones_nor_do_those_stand_in_for_failures(moved):
    table = Path(rma.run_study("study.toml").table)
    before = publish_results("study.toml").read_text()
    table.write_text(table.read_text().replace(rows(table)[0]["recipe"], "trial"))
    with pytest.raises(rma.InputError, match="of other settings"):
        publish_results("study.toml")
    assert (moved / "results" / "study.csv").read_text() == before
    assert "with published rows" in str(rma.run_study("study.toml", missing=True))
    shutil.rmtree("runs/studies/cells")
    failed = rma.run_study("study.toml")
    assert "Failed: " in str(failed) and "Differences" not in str(failed)
    assert "Failed: " in table.with_name("tables.tex").read_text()


def test_published_rows_of_other_settings_are_kept_but_do_not_count(moved):
    rma.run_study("study.toml")
    publish_results("study.toml")
    write(moved, STUDY.replace("steps = 64", "steps = 64\nlatent_dim = 2"))
    result = rma.run_study("study.toml", missing=True)
    assert len(result.failed) == 2 and not result.reference
    write(moved, STUDY + "[scales.one]\neval.episodes = 2")
    assert len(rma.run_study("study.toml", "one").rows) == 1, "a scale fixes a key of the grid"
    assert [row["scale"] for row in rows(publish_results("study.toml", "one"))] == [
        "cpu",
        "cpu",
        "one",
    ]


@pytest.fixture
def page(moved):
    """Gives the published study's block of the manual, by the code of that moment."""
    rma.run_study("study.toml")
    publish_results("study.toml")
    shutil.rmtree("runs")

    def text():
        origin._probe.cache_clear()
        return block(Path("study.toml"), "cpu")[0]

    yield text
    origin._probe.cache_clear()


def test_a_published_row_holds_through_an_edit_that_changes_no_behaviour(page, monkeypatch):
    monkeypatch.setattr("rma.studies.study.code_fingerprint", lambda: "edited")
    assert "STALE" not in page() and "Unfinished" not in page()
    assert not rma.run_study("study.toml", missing=True).rows


def test_a_published_row_is_stale_once_the_physics_has_changed(page, monkeypatch):
    real = origin.evaluation_environment

    def with_more_damping(run, world, engine):
        return real(run, replace(world, factors=world.factors | {"kd": Draw((1.02, 1.02))}), engine)

    monkeypatch.setattr(origin, "evaluation_environment", with_more_damping)
    assert "STALE: the physics or the task has changed" in page()
    again = rma.run_study("study.toml", missing=True)
    assert len(again.failed) == 2 and not again.reference, "both cells are run again"


@pytest.mark.parametrize(
    ("stored", "said"),
    [
        ('"teacher.ppo.discount": 0.5', "STALE: the default of teacher.ppo.discount has changed"),
        ('"teacher.ppo.since_removed": 0.5', None),
    ],
)
def test_a_published_row_is_stale_once_a_default_has_changed(page, stored, said):
    file = Path("results/study-origins.json")
    file.write_text(file.read_text().replace('"teacher.ppo.discount": 0.98', stored))
    assert said in page() if said else "STALE" not in page()


def test_a_published_row_of_another_world_or_of_no_origin_is_shown_as_stale(page):
    Path("results/study-origins.json").unlink()
    assert "STALE: the physics has changed" in page()
    Path("=mine.toml").write_text("[factors]\npayload = [0, 3]\n")
    assert "STALE: the study's settings or worlds have changed" in page()


@pytest.mark.parametrize(("scale", "cells"), [("cpu", 9), ("small", 3), ("smoke", 3)])
def test_the_randomisation_study_gives_every_world_the_same_budget(scale, cells):
    study = read_study(ROOT / "experiments" / "randomisation.toml", scale)
    assert len({cell.key for cell in study.cells}) == cells
    assert {cell.labels["teacher.world"] for cell in study.cells} == {"narrow", "train", "wide"}
    assert len({cell.settings.teacher.steps for cell in study.cells}) == 1
    assert list(study.cells[0].scoring.worlds) == ["nominal", "test", "harsh"]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("eval.episodes", "eval.episode", r"grid.*unknown key 'eval\.episode'.*episodes"),
        ("[2, 3]", "2", r"grid\.eval\.episodes: give a list"),
        ("[2, 3]", "[2, 2]", "a value is repeated"),
        ("[2, 3]", "[2, -1]", r"eval\.episodes.*greater than 0"),
        ("[3]", str(list(range(501))), "more than 1,000 cells"),
        ('"nominal"', '"moon"', "unknown world 'moon'"),
        ('["teacher"]', '["oracle"]', r"score\.policies.*teacher"),
        ("[score]", "[scores]", "unknown key 'scores'"),
        ("[score]", "[arms.a]\nteacher.step = 1\n[score]", r"arms\.a.*teacher\.step"),
        ("[score]", "[arms.a]\ngrid = 3\n[score]", r"arms\.a.*grid"),
        ("[score]", "[score]\nextras = ['budget']", "needs teacher.snapshots"),
        ("[score]", "[score]\nsweeps.fricton = [1]", "unknown factor 'fricton'"),
        ("[grid]", "extends = 'study.toml'\n[grid]", "extends no other"),
    ],
    ids=lambda value: value[:20],
)
def test_a_mistake_is_refused_before_any_cell_runs(tmp_path, old, new, message):
    with pytest.raises(rma.InputError, match=rf"study\.toml.*{message}"):
        rma.run_study(write(tmp_path, STUDY.replace(old, new)))
    assert not (tmp_path / "runs").exists()


@pytest.mark.parametrize(("world", "swept_in"), [("=mine.toml", "=mine"), ("train", "nominal")])
def test_a_sweep_never_meets_a_push_whose_cap_it_has_bypassed(tmp_path, world, swept_in):
    text = STUDY.replace("=mine.toml", world) + 'extras = ["sweeps"]\nsweeps.friction = [0.05]'
    cell = read_study(write(tmp_path, text), "cpu", "mujoco").cells[0]
    (sweep,) = [measure for measure in cell.measures if measure.table == "sweeps"]
    assert sweep.scored_in == swept_in and "push" not in sweep.subject.active
