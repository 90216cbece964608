"""A run that is still training, on the cart: it can be shown, and cannot be built on."""

import json
import shutil
import signal
from dataclasses import replace
from pathlib import Path

import jax
import numpy as np
import pytest

import rma
from rma.cli import main
from rma.config import PRESETS
from rma.runs import loading
from rma.runs.newest import at_newest
from rma.runs.run import open_run
from rma.train import loop
from tests.conftest import ROOT

SMOKE = PRESETS["smoke"]
TEACHER = replace(
    SMOKE.teacher,
    task=rma.TaskConfig(name=str(ROOT / "examples" / "cart.py")),
    steps=512,
    networks=rma.TeacherNetworks(encoder=(8,), policy=(8,), critic=(8,)),
)
STUDENT = replace(SMOKE.student, steps=1536)
FEW = rma.EvalConfig(episodes=4)


@pytest.fixture
def trained(once):
    """`trained(method)` gives a finished run, and copies it to `run`."""

    def trained(method):
        def train(folder):
            rma.train_teacher("run", replace(TEACHER, method=method))
            rma.train_student("run", STUDENT)

        finished = once(f"cart-{method}", train)[0] / "run"
        shutil.copytree(finished, "run")
        return open_run(finished)

    return trained


def remove(*paths):
    for path in paths:
        shutil.rmtree(Path("run", path))


def interrupt(train, *arguments):
    """Ctrl-C after the first update."""
    with pytest.MonkeyPatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(loop, "status", lambda curves: signal.raise_signal(signal.SIGINT) or "")
        train(*arguments)


def assert_same_policy(ours, theirs, policy):
    weights = [loading.load_policy(run, policy)[1] for run in (ours, theirs)]
    jax.tree.map(np.testing.assert_array_equal, *weights)


@pytest.mark.parametrize(
    ("method", "lost", "policy"),
    [
        ("rma", ["teacher/weights", "students"], "teacher"),
        ("rma", ["students/default/weights"], "student"),
        *(
            pytest.param(*case, marks=pytest.mark.slow)
            for case in [
                ("a-rma", ["students/default/weights"], "student"),
                ("concurrent", ["teacher/weights", "students"], "student"),
                ("robust-history", ["teacher/weights", "students"], "student"),
            ]
        ),
    ],
)
def test_the_last_checkpoint_gives_the_weights_that_training_left(method, lost, policy, trained):
    finished = trained(method)
    remove(*lost)
    newest = at_newest(open_run("run"))
    assert newest.checkpoint_steps == (512 if "students" in lost else 1536)
    assert newest.has_student == (policy == "student")
    remove(lost[0].replace("weights", "checkpoints"))  # It has been read, once and for all.
    for each in (policy, "no-adapt"):
        assert_same_policy(newest, finished, each)


@pytest.mark.slow
def test_a_rma_shows_its_distilled_student_until_tuning_has_a_checkpoint(trained):
    finished = trained("a-rma")
    distilled = finished.student().distilled
    expected = distilled.load_weights(loading.student_shapes(finished, finished.student()))
    remove("students/default/weights", "students/default/checkpoints")
    for lost in ([], ["students/default/distilled/weights"]):
        remove(*lost)
        newest = at_newest(open_run("run"), "student")
        weights = loading.student_weights(newest)
        assert newest.checkpoint_steps == 768
        assert loading.policy_hash(weights) == loading.policy_hash(expected)


@pytest.mark.slow
def test_a_method_of_one_phase_is_whole_before_its_student_is_copied(trained):
    finished = trained("concurrent")
    remove("students")
    newest = at_newest(open_run("run"), "student")
    assert newest.checkpoint_steps is None
    assert_same_policy(newest, finished, "student")


def test_an_unfinished_teacher_is_scored_and_nothing_is_built_on_it(capsys):
    interrupt(rma.train_teacher, "run", TEACHER)
    main(["eval", "run", "--episodes", "4", "--json"])
    out, err = capsys.readouterr()
    result = json.loads(out)
    assert (result["policy"], result["checkpoint_steps"]) == ("teacher", 256)
    assert "run/teacher has not finished training; taking its checkpoint at 256 steps" in err

    for refused in (
        lambda: rma.train_student("run", STUDENT),
        lambda: rma.train_student("run", STUDENT, out="new"),
        lambda: rma.train_teacher("new", replace(TEACHER, init_from="run")),
        lambda: rma.load_run("run").policy("teacher"),
        lambda: rma.export_policy("run", "new.onnx"),
    ):
        with pytest.raises(rma.InputError, match="has not finished training"):
            refused()
    assert not list(Path().glob("new*"))


def test_an_unfinished_student_is_scored_and_exported_but_not_shipped(trained):
    trained("rma")
    remove("students")
    interrupt(rma.train_student, "run", STUDENT)
    score = rma.evaluate_policy("run", config=FEW)
    assert score.policy == "student" and "unfinished, at 384 steps" in str(score)
    assert rma.evaluate_policy("run", "teacher", config=FEW).checkpoint_steps is None
    assert "unfinished, at 384 steps" in str(rma.export_policy("run", "policy.onnx"))
    for refused in (lambda: rma.ship_run("run", "shipped"), lambda: rma.write_report("run")):
        with pytest.raises(rma.InputError, match="has not finished training"):
            refused()


def test_a_student_without_a_checkpoint_leaves_the_teacher_to_show(trained):
    trained("rma")
    remove("students/default/weights", "students/default/checkpoints")
    assert not at_newest(open_run("run")).has_student
    assert rma.evaluate_policy("run", config=FEW).policy == "teacher"
    with pytest.raises(rma.InputError, match="has no checkpoint yet"):
        rma.evaluate_policy("run", "student", config=FEW)


def test_a_teacher_that_trains_on_is_shown_without_the_student_that_it_has_left_behind(trained):
    finished = trained("rma")
    interrupt(rma.train_teacher, "run", replace(TEACHER, steps=2048))
    newest = at_newest(open_run("run"))
    assert (newest.checkpoint_steps, newest.has_student) == (768, False)
    assert_same_policy(at_newest(open_run("run"), "student"), finished, "student")
    _, named = loading.load_policy(at_newest(open_run("run:default")), "teacher")
    before = loading.teacher_weights(finished)
    assert loading.policy_hash(named, "teacher") == loading.policy_hash(before, "teacher")


def test_a_student_in_a_new_run_is_the_one_that_the_old_run_would_get(trained):
    finished = trained("rma")
    interrupt(rma.train_student, "run", STUDENT, None, "new")
    assert rma.train_student("run", STUDENT, out="new").resumed_from_step == 384
    assert_same_policy(open_run("new"), finished, "student")
    with pytest.raises(rma.InputError, match="run has another teacher"):
        rma.train_student("go2", out="run")


def test_runs_of_another_task_are_compared_by_their_returns(trained):
    finished = trained("rma")
    remove("teacher/weights", "teacher/checkpoints/512", "students")
    interrupt(rma.train_teacher, "run", TEACHER)
    comparison = rma.compare_runs([finished.path, "run"], config=FEW)
    first, second = comparison.runs
    assert comparison.policy == "teacher" and "run at 256 steps" in str(comparison)
    alone = [rma.evaluate_policy(run.run, "teacher", config=FEW) for run in (first, second)]
    gap = alone[1].episode_return - alone[0].episode_return
    assert second.differences["episode_return"].value == pytest.approx(gap, abs=1e-4)
    with pytest.raises(rma.InputError, match="share no episodes"):
        rma.compare_runs(["go2", "run"])


@pytest.mark.slow
def test_the_first_releases_checkpoints_of_a_quadruped_open_in_the_viewer(capsys):
    finished = open_run(ROOT / "tests/released/v1/run")
    shutil.copytree(finished.path, "run")
    remove("students/default/weights")
    assert loading.student_hash(at_newest(open_run("run"))) == loading.student_hash(finished)
    remove("students", "teacher/weights")
    main(["play", "run", "--seconds", "0.1", "--port", "18751"])
    assert "run/teacher has not finished training; taking" in capsys.readouterr().err
