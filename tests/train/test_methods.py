"""Each method through training, a study and a log, at a scale that only proves the plumbing."""

import csv
import shutil
from dataclasses import replace
from pathlib import Path

import jax
import numpy as np
import pytest

import rma
from rma.config import PRESETS
from rma.runs import loading
from rma.runs.run import open_run
from rma.studies.grid import read_study
from tests.conftest import ROOT
from tests.logs import samples

SMOKE = PRESETS["smoke"]
# The sizes are those of the shipped studies at scale smoke, so that they share compiled programs.
STUDY = """
[grid]
teacher.method = ["gru.py", "a-rma", "robust-history"]

[teacher]
steps = 512
ppo = { environments = 16, rollout_steps = 16, minibatches = 2 }
joint.regression = { memory_steps = 100, batch_size = 32, gradient_steps = 4 }

[student]
steps = 1536
readouts = ["friction", "payload", "push", "velocity", "kp"] # The last is no core factor.
distil = { environments = 16, memory_steps = 100, batch_size = 32, gradient_steps = 4 }

[eval]
episodes = 4

[score]
worlds = ["validation"]
policies = ["student"]
"""


@pytest.fixture(scope="module")
def runs(once):
    def run_study(folder):
        shutil.copy(ROOT / "examples" / "recurrent.py", folder / "gru.py")
        (folder / "study.toml").write_text(STUDY)
        result = rma.run_study(folder / "study.toml", out=folder)
        assert not result.failed
        return {row["teacher.method"]: row["run"] for row in result.rows}

    return once("methods", run_study)[1]


@pytest.mark.slow
def test_a_users_recurrent_student_is_trained_in_a_study_and_reads_a_log(runs, tmp_path):
    weights = loading.student_weights(open_run(runs["gru.py"]))
    assert "GRUCell" in str(jax.tree.structure(weights["student"]))
    result = rma.evaluate_log(runs["gru.py"], samples.write(tmp_path / "log", samples.streams()))
    with Path(result.trace).open() as file:
        latent = [float(row["z0"]) for row in csv.DictReader(file)]
    assert len(latent) == 151 and np.isfinite(latent).all() and np.ptp(latent) > 0


@pytest.mark.slow
def test_a_run_never_runs_its_own_copy_of_a_method(runs):
    source = runs["gru.py"].rpartition(":")[0]
    theirs = shutil.copytree(source, Path("theirs").resolve())
    shutil.copy(theirs / "method.py.txt", theirs / "inside.py")
    config = theirs / "config.toml"
    config.write_text(
        config.read_text().replace(open_run(source).config.method, str(theirs / "inside.py"))
    )
    with pytest.raises(rma.InputError, match="save it outside the run"):
        open_run(theirs)


@pytest.mark.slow
def test_a_third_phase_has_half_the_students_steps_and_leaves_the_teacher(runs):
    run = open_run(runs["a-rma"])
    student = run.student()
    assert [row["steps"] for row in student.distilled.curves()] == [384, 768]
    assert [row["steps"] for row in student.folder.curves()] == [1024, 1280, 1536]
    tuned, teacher = (loading.load_policy(run, p)[1]["policy"] for p in ("student", "teacher"))
    jax.tree.map(np.testing.assert_array_equal, teacher, loading.teacher_weights(run)["policy"])
    assert not jax.tree.all(jax.tree.map(np.array_equal, tuned, teacher))
    shapes = loading.student_shapes(run, student)
    before, after = (
        phase.load_weights({"student": shapes["student"]})["student"]["params"]
        for phase in (student.distilled, student.folder)
    )
    same = {n: jax.tree.all(jax.tree.map(np.array_equal, before[n], after[n])) for n in before}
    assert {"backbone", "latent", "limb_branch", "limb_readouts"} <= same.keys()
    assert {name for name in same if not same[name]} == {"readouts", "doubt", "margins"}


@pytest.mark.slow
def test_the_history_baseline_has_no_teacher_and_no_second_phase(runs):
    run = runs["robust-history"].rpartition(":")[0]
    with pytest.raises(rma.InputError, match="has no teacher"):
        rma.evaluate_policy(run, "teacher")
    assert rma.train_student(run).steps == 512
    page = rma.write_report(run, config=rma.EvalConfig(episodes=4))
    assert "no-adapt" in str(page)


def test_the_baseline_gets_the_network_that_a_study_gives_its_students():
    Path("study.toml").write_text(
        '[grid]\nteacher.method = ["robust-history"]\nstudent.network.history = [10, 50]'
    )
    cells = read_study(Path("study.toml"), "cpu").cells
    assert [cell.settings.teacher.joint.network.history for cell in cells] == [10, 50]


@pytest.mark.slow
def test_ppos_gradient_reaches_a_baseline_whose_z_is_large(runs):
    controller, params = loading.load_policy(open_run(runs["robust-history"]), "student")
    student = jax.tree.map(np.array, params["student"])
    student["params"]["latent"]["bias"][:] = 1.5  # The two sides make this 1.5 √2.
    history = controller.start(1).history
    gradient = jax.grad(lambda s: controller.source.forward({"student": s}, history)[0, 0])
    assert gradient(student)["params"]["latent"]["bias"][0] > 0.01


@pytest.mark.slow
def test_a_teacher_cannot_start_from_a_run_that_has_none(runs):
    with pytest.raises(rma.InputError, match="only one has a teacher"):
        rma.train_teacher("run", replace(SMOKE.teacher, init_from=runs["robust-history"]))


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("METHOD = 3", "must set METHOD"),
        ("import rma\nMETHOD = rma.Method(tuning_share=2)", "line 2: ValueError: tuning_share"),
        ("import rma\nMETHOD = rma.Method(told=('luck',))", "luck"),
        (None, "robust-history"),
    ],
)
def test_a_bad_method_is_refused_before_anything_is_written(source, message):
    if source:
        Path("mine.py").write_text(source)
    with pytest.raises(rma.InputError, match=message):
        rma.train_teacher("run", replace(SMOKE.teacher, method="mine.py"))
    assert not Path("run").exists()
