"""The whole chain at the smoke preset, and what can be done with the run that it leaves."""

import contextlib
import io
import json
import re
import shutil
from dataclasses import replace
from pathlib import Path
from unittest.mock import Mock

import jax
import numpy as np
import pytest
from tensorboardX.proto.event_pb2 import Event

import rma
from envs.tasks.walk.rewards import BONUSES, COSTS
from envs.worlds import load_world
from rma.cli import main
from rma.config import PRESETS
from rma.evaluate.evaluation import evaluation_environment
from rma.runs import arrays, loading
from rma.runs.run import create_run, open_run
from rma.runs.ship import ship_run
from rma.train.plan import plan_run
from tests.conftest import ROOT

SMOKE = PRESETS["smoke"]


@pytest.fixture(scope="module")
def smoke(once):
    """The run's folder, and what the command printed. It asks for a real log, which is absent."""

    def run_chain(folder):
        out = io.StringIO()
        err = io.StringIO()
        with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
            main(["run", "--out", str(folder / "<b>smoke"), "--preset", "smoke", "--real-log"])
        return out.getvalue(), err.getvalue()

    folder, printed = once("smoke", run_chain)
    return folder / "<b>smoke", *printed


@pytest.fixture
def run(smoke, tmp_path):
    return shutil.copytree(smoke[0], tmp_path / "run")


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and path.suffix != ".lock")
    return {path: path.read_bytes() for path in files}


def teacher_hash(run):
    return arrays.fingerprint(loading.teacher_weights(open_run(run)))


def test_the_terminal_ends_with_the_pages_table_and_its_path(smoke):
    folder, out, _ = smoke
    *_, table, path = out.strip().split("\n\n")
    assert path == str(folder / "report.html")
    page = (folder / "report.html").read_text(encoding="utf-8")
    rows = [re.split(r"\s{2,}", line) for line in table.splitlines()[3:]]
    assert len(rows) == 4
    for row in rows:
        assert "".join(f"<td>{cell}</td>" for cell in row) in page
    assert page.index("<th>teacher</th><th>student</th><th>no-adapt</th>") < page.index("<img")


def test_the_page_is_self_contained_and_keeps_names_as_text(smoke):
    page = (smoke[0] / "report.html").read_text(encoding="utf-8")
    links = re.findall(r'(?:src|href)="([^"]*)"', page)
    assert len(links) > 15 and all(link.startswith("data:") for link in links)
    assert "&lt;b&gt;smoke" in page and "<b>" not in page


def test_without_a_real_log_one_line_says_so_and_all_is_marked_simulated(smoke):
    folder, out, err = smoke
    assert len([line for line in err.splitlines() if "simulated recording" in line]) == 1
    assert "SIMULATED" in out and "real log" not in out
    assert "This recording is simulated" in (folder / "report.html").read_text(encoding="utf-8")
    assert json.loads((folder / "report.json").read_text())["log"]["simulated"] is True


def test_a_run_says_which_engine_and_precision_it_used(smoke):
    run = open_run(smoke[0])
    assert run.config.engine == run.student().config.engine == "mujoco"
    assert smoke[2].count("engine mujoco") == 3
    assert run.teacher.provenance()[0]["matmul_precision"] == "highest"


def test_tensorboard_has_every_reward_term_and_ppos_health(smoke):
    (file,) = (smoke[0] / "teacher" / "tensorboard").iterdir()
    records, tags = file.read_bytes(), set()
    while records:  # Each is a length, a checksum, an event and a checksum.
        end = 12 + int.from_bytes(records[:8], "little")
        tags |= {value.tag for value in Event.FromString(records[12:end]).summary.value}
        records = records[end + 4 :]
    assert {f"reward/{term.__name__}" for term in BONUSES + COSTS} <= tags
    assert {"ppo/kl", "ppo/clip_fraction", "ppo/explained_variance", "task/diverged"} <= tags


def test_the_same_command_again_changes_nothing(run):
    before = contents(run)
    trained = rma.train_teacher(run, SMOKE.teacher)
    assert (trained.steps, trained.resumed_from_step) == (1024, 1024)
    assert rma.train_teacher(run, replace(SMOKE.teacher, steps=10)).steps == 1024
    assert rma.train_student(run, SMOKE.student).resumed_from_step == 2304
    assert contents(run) == before


def test_a_run_with_other_settings_is_not_overwritten(run, tmp_path):
    before = contents(run)
    with pytest.raises(rma.InputError, match="latent_dim is 8, not 4"):
        rma.train_teacher(run, replace(SMOKE.teacher, latent_dim=4))
    (tmp_path / "train.toml").write_text((run / "world.toml").read_text().replace("12.0", "3"))
    with pytest.raises(rma.InputError, match=r"world\.factors\.payload\.range is"):
        rma.train_teacher(run, replace(SMOKE.teacher, world=str(tmp_path / "train.toml")))
    with pytest.raises(rma.InputError, match=r"seed is 0, not 1.*--name"):
        rma.train_student(run, replace(SMOKE.student, seed=1))
    assert contents(run) == before


@pytest.mark.slow
def test_an_interrupted_run_resumes_to_the_same_weights(smoke, tmp_path, monkeypatch):
    from rma.learn.ppo import PPO

    def interrupted(self, state, progress, update=PPO.update):
        if progress == 0.75:
            raise KeyboardInterrupt
        return update(self, state, progress)

    monkeypatch.setattr("rma.train.checkpoints.PERIOD_SECONDS", 0)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(PPO, "update", interrupted)
        rma.train_teacher("cut", SMOKE.teacher)
    assert rma.evaluate_policy("cut", config=SMOKE.eval).checkpoint_steps == 768
    with pytest.raises(rma.InputError, match="already 768 steps into training for 1,024"):
        rma.train_teacher("cut", replace(SMOKE.teacher, steps=1))
    assert rma.train_teacher("cut", SMOKE.teacher).resumed_from_step == 768
    assert teacher_hash("cut") == teacher_hash(smoke[0])
    assert [row["steps"] for row in open_run("cut").teacher.curves()] == [256, 512, 768, 1024]


@pytest.mark.slow
def test_more_steps_train_on_and_the_earlier_student_is_kept(run, capsys):
    old_teacher = teacher_hash(run)
    old_student = arrays.fingerprint(loading.student_weights(open_run(run)))
    main(["teacher", f"--out={run}", f"--config={run}/config.toml", "--steps", "1.5e3", "--json"])
    result = json.loads(capsys.readouterr().out)
    assert (result["steps"], result["resumed_from_step"]) == (1536, 1024)
    assert open_run(run).config.steps == 1500 and teacher_hash(run) != old_teacher
    with pytest.raises(rma.InputError, match="has trained on since its student learnt"):
        rma.evaluate_policy(run, "student")
    with pytest.raises(rma.InputError, match="has trained on since its student learnt"):
        ship_run(run, "shipped")

    rma.train_student(run, replace(SMOKE.student, steps=1))
    assert open_run(run).student().record.teacher_hash == teacher_hash(run)
    kept = open_run(f"{run}:default-{old_teacher[:8]}")
    assert arrays.fingerprint(loading.student_weights(kept)) == old_student


def test_a_published_run_has_the_weights_and_no_training_state(run, tmp_path):
    open_run(run).teacher.add_provenance({"command": "rma teacher --out '/home/me/my run'"})
    shipped = ship_run(run, tmp_path / "shipped")
    assert open_run(shipped).teacher.provenance()[-1] == {"command": "rma teacher --out 'my run'"}
    assert teacher_hash(shipped) == teacher_hash(run)
    assert not [*shipped.rglob("checkpoints"), *shipped.rglob("tensorboard")]
    with pytest.raises(rma.InputError, match="no checkpoint to train on from"):
        rma.train_teacher(shipped, replace(SMOKE.teacher, steps=5000))
    with pytest.raises(rma.InputError, match="exists"):
        ship_run(run, shipped)


def test_a_run_can_be_started_in_the_folder_that_the_user_stands_in():
    create_run(plan_run(Path(), SMOKE.teacher))
    assert open_run(Path.cwd()).config.steps == 1024


def test_a_run_with_an_unusual_control_period_can_be_scored_in_test():
    Path("fine.toml").write_text("physics_dt = 0.005")
    task = replace(SMOKE.teacher.task, control_dt=0.025)
    run = plan_run(None, replace(SMOKE.teacher, world="fine.toml", task=task))
    assert evaluation_environment(run, load_world("test"), "mujoco").world.physics_dt == 0.005


@pytest.mark.slow
def test_the_baseline_without_a_latent_trains_and_has_a_student():
    cart = rma.TaskConfig(name=str(ROOT / "examples" / "cart.py"))
    rma.train_teacher("blind", replace(SMOKE.teacher, task=cart, latent_dim=0, steps=1))
    rma.train_student("blind", replace(SMOKE.student, steps=1), name="tiny")
    student = rma.evaluate_policy("blind:tiny", "student", "train", rma.EvalConfig(episodes=4))
    teacher = rma.evaluate_policy("blind", "teacher", "train", rma.EvalConfig(episodes=4))
    assert student.episode_return == pytest.approx(teacher.episode_return, rel=0.02)


@pytest.mark.slow
def test_a_student_can_start_from_another(run):
    still = replace(SMOKE.student.distil, learning_rate=1e-12)
    config = replace(SMOKE.student, steps=1, seed=7, distil=still, init_from=str(run))
    rma.train_student(run, config, "warm")
    old, new = (loading.student_weights(open_run(name)) for name in (run, f"{run}:warm"))
    for before, after in zip(*(jax.tree.leaves(w["student"]) for w in (old, new)), strict=True):
        np.testing.assert_allclose(after, before, atol=1e-6)


@pytest.mark.slow
def test_the_page_fits_a_phone_and_asks_nothing_of_the_network(smoke, page):
    page.set_viewport_size({"width": 360, "height": 740})
    page.goto((smoke[0] / "report.html").as_uri())
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    drawn = page.evaluate("[...document.images].map(i => i.naturalWidth > 0 && i.alt !== '')")
    assert len(drawn) > 10 and all(drawn)


def test_a_run_whose_making_was_cut_off_is_made_again(monkeypatch):
    planned = plan_run(Path("cut"), SMOKE.teacher)
    with monkeypatch.context() as patch, pytest.raises(OSError, match="full"):
        patch.setattr("rma.runs.run.write_text", Mock(side_effect=OSError("full")))
        create_run(planned)
    create_run(planned)
    assert open_run("cut").robot.mjcf == planned.robot.mjcf


def test_damaged_weights_say_how_to_get_them_back(run):
    before = teacher_hash(run)
    (run / "teacher/weights/1024/manifest.ocdbt").write_bytes(b"")
    with pytest.raises(rma.InputError, match=r"1024 is damaged.*move it away"):
        teacher_hash(run)
    shutil.rmtree(run / "teacher/weights/1024")
    rma.train_teacher(run, SMOKE.teacher)
    assert teacher_hash(run) == before


def test_a_second_process_is_refused_and_changes_nothing(run):
    before = contents(run)
    with open_run(run).teacher.locked(), pytest.raises(rma.InputError, match="another process"):
        rma.run_all(run, replace(SMOKE, teacher=replace(SMOKE.teacher, steps=5000)))
    assert contents(run) == before
