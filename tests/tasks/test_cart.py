"""A brax Env in a file of the user's own, through every command that is for any task."""

import json
import os
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnxruntime
import pytest

import rma
from envs.settings import override
from rma.cli import main
from tests.conftest import ROOT

TEACHER = {
    "steps": 150_000,
    "latent_dim": 2,
    "networks": {"policy": [64, 64], "critic": [64, 64]},
    "ppo": {"environments": 64},
}
STUDENT = rma.StudentConfig(
    steps=60_000,
    network=rma.StudentNetwork(history=10, head=(64, 64)),
    distil=rma.DistilConfig(environments=64),
)
FEW = rma.EvalConfig(episodes=64)
STUDY = """
[grid]
teacher.latent_dim = [0, 1]

[teacher]
task = "mine.py"
steps = 128
ppo = { environments = 8, rollout_steps = 8, minibatches = 1, epochs = 1 }

[eval]
episodes = 4

[score]
policies = ["teacher"]
"""


def teacher(task, **more):
    return override(rma.TeacherConfig(task=task), TEACHER | more, "test")


def refusal(words, capsys):
    with pytest.raises(SystemExit, match="2"):
        main(words)
    (line,) = capsys.readouterr().err.splitlines()
    return line


@pytest.fixture(scope="module")
def run(once):
    def train(folder):
        shutil.copy(ROOT / "examples" / "cart.py", folder / "mine.py")
        rma.train_teacher(folder / "run", teacher(folder / "mine.py"))
        rma.train_student(folder / "run", STUDENT)

    folder, _ = once("cart", train)
    return str(folder / "run")


def test_the_report_shows_a_student_that_has_learnt_to_adapt(run):
    report = rma.write_report(run, "public", config=FEW)
    returns = {(each.world, each.policy): each.episode_return for each in report.evaluations}
    assert len(returns) == 6 and max(returns.values()) < 200, "an episode earns 200 at most"
    assert returns["train", "student"] > returns["train", "no-adapt"] + 20
    assert returns["test", "no-adapt"] < returns["train", "no-adapt"], "test is wider"
    student = report.evaluations[1]
    assert min(readout.r2 for readout in student.readouts.values()) > 0.8
    assert (student.engine, student.tracking_error, report.log) == ("brax", None, None)
    page = Path(report.report).read_text()
    assert f"{returns['test', 'student']:.4g}" in page and "m/s" not in page


def test_the_run_records_what_a_brax_env_cannot_have(run):
    config = rma.load_run(run).teacher
    assert config.privileged == rma.load_run(run).student.readouts == ("mass", "friction")
    assert not (config.networks.symmetric or config.ppo.retry_share or config.ppo.curriculum_steps)


def test_ablation_finds_that_the_return_needs_z(run, capsys):
    main(["ablate", run, "--json"])
    found = json.loads(capsys.readouterr().out)
    kept = [row["episode_return"] for row in found["knock_out"] if row["change"] == "components"]
    assert kept[-1] > kept[0] + 20
    assert {row["factor"] for row in found["meaning"]} > {"mass", "friction"}
    assert "return" in found["summary"] and "rad" not in found["summary"]


def test_the_exported_graph_acts_as_the_loaded_policy(run, capsys):
    rma.export_policy(run, "cart.onnx")
    session = onnxruntime.InferenceSession("cart.onnx")
    policy = rma.load_run(run).policy()
    state, their_state = policy.start(1), np.zeros(session.get_inputs()[-1].shape, np.float32)
    for sensed in np.random.default_rng(0).normal(size=(15, 3)).astype(np.float32):
        decision, state = policy.step(state, {"state": sensed[None]})
        outputs = ["action", "next_state", "estimates"]
        action, their_state, estimates = session.run(outputs, {"obs": sensed, "state": their_state})
        np.testing.assert_allclose(action, decision.action[0], atol=1e-4)
    assert estimates[0] == pytest.approx(decision.readouts["mass"].item(), abs=1e-3)
    assert "only for a quadruped's walk" in refusal(["preflight", "cart.onnx"], capsys)


@pytest.mark.slow
def test_a_study_finds_the_task_beside_it_and_compares_returns(tmp_path):
    folder = tmp_path / "elsewhere"
    folder.mkdir()
    shutil.copy(ROOT / "examples" / "cart.py", folder / "mine.py")
    (folder / "study.toml").write_text(STUDY)
    result = rma.run_study(folder / "study.toml")
    assert not result.failed and "return" in result.summary and "m/s" not in result.summary
    assert [0 < row["episode_return"] < 200 for row in result.rows] == [True, True]


@pytest.mark.parametrize(
    "words",
    [
        "sweep RUN --factor friction",
        "sweep RUN",
        "record RUN",
        "play RUN",
        "video RUN",
        "logs eval RUN walk.csv",
        "cotrain RUN --logs walk.csv --out more",
        "gap RUN walk.csv",
        "finetune RUN --out more --stand-in stand-in-a",
        "real2sim RUN --stand-ins stand-in-a",
        "select RUN go2",
        "sysid walk.csv --run RUN --out fitted.toml",
        "eval-hardware RUN",
    ],
)
def test_a_command_for_quadrupeds_says_so_in_one_line(run, words, capsys):
    line = refusal([run if word == "RUN" else word for word in words.split()], capsys)
    assert "only for quadrupeds" in line and "mine.py" in line
    assert not [*Path().iterdir()]


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ({"robot": "a1"}, "robot is only for quadrupeds"),
        ({"task": {"gait_hz": 2}}, "task.gait_hz is only for quadrupeds"),
        ({"world": "rough"}, "unknown world 'rough'; choose from: train, test"),
        ({"privileged": ["payload"]}, "unknown privileged value 'payload'.*friction, mass"),
    ],
)
def test_a_setting_that_would_do_nothing_is_refused(setting, message):
    with pytest.raises(rma.InputError, match=message):
        rma.train_teacher("run", override(teacher(ROOT / "examples" / "cart.py"), setting, "test"))
    assert not Path("run").exists()


def test_a_bare_env_is_a_task_and_is_scored_in_the_one_world_that_it_has():
    source = (ROOT / "examples" / "cart.py").read_text()
    Path("bare.py").write_text(source + "TASK = Cart()\n")
    rma.train_teacher("run", teacher("bare.py", steps=1))
    assert rma.load_run("run").teacher.privileged == ("friction", "mass")
    assert rma.evaluate_policy("run", "teacher", config=FEW).world == "train"


def test_a_co_author_opens_the_run_with_their_own_copy_of_the_file(run, monkeypatch):
    theirs = shutil.copytree(run, Path("theirs").resolve())
    original = rma.load_run(run).teacher.task.name
    config = theirs / "config.toml"
    config.write_text(config.read_text().replace(original, "/nowhere/mine.py"))
    source = Path(original).read_text()
    Path("mine.py").write_text(source.replace("\n", "\r\n") + "# Mine now.\r\n", newline="")
    (theirs / "mine.py").write_text(source)
    Path("other.py").write_text(source.replace("FORCE = 20", "FORCE = 21"))

    # Not the working folder unasked, not the run's own folder, and not other code.
    for places in ([], [theirs], [theirs / "task.py.txt"], [Path("other.py").resolve()]):
        monkeypatch.setenv("RMA_PATH", os.pathsep.join(map(str, places)))
        with pytest.raises(rma.InputError, match=r"not there as it was\. Set RMA_PATH"):
            rma.load_run(theirs)
    assert rma.train_teacher(theirs, teacher("mine.py")).resumed_from_step >= TEACHER["steps"]
    for place in (".", "mine.py"):
        monkeypatch.setenv("RMA_PATH", place)
        assert rma.load_run(theirs).teacher.task.name == str(Path("mine.py").resolve())
    with pytest.raises(rma.InputError, match=r"other settings: task\.name differs"):
        rma.train_teacher(theirs, replace(teacher("other.py"), steps=10**6))
