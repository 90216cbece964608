"""What users wrote and stored with a release still works. Nothing in v1/ is ever rewritten."""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
import pytest

import rma
from envs.settings import read_toml
from envs.worlds import load_world
from rma.deploy.policy import INPUTS, Policy
from rma.files import write_toml
from rma.logs.layout import load_layout
from rma.runs.run import resume_run
from rma.train.plan import plan_run
from tests.released import program_v1
from tests.released.surface import surface

HERE = Path(__file__).parent
TENTH_TARGETS = [
    *(0.007758, 0.794229, -1.499681, 0.009556, 0.786929, -1.512302),
    *(0.026805, 0.799399, -1.466151, -0.018581, 0.81452, -1.477095),
]


@pytest.fixture(autouse=True)
def _samples(tmp_path):
    shutil.copytree(HERE / "v1", tmp_path, dirs_exist_ok=True)


def test_no_name_argument_or_flag_is_gone():
    released = {
        line for file in HERE.glob("surface_v*.txt") for line in file.read_text().splitlines()
    }
    assert len(released) > 500 and not released - set(surface())


def test_a_program_of_the_first_release_resumes_its_run_and_reads_its_files():
    program_v1.main()


def test_a_run_that_left_a_setting_at_its_default_of_then_resumes_with_it():
    stored = rma.load_run("run").teacher
    assert (stored.ppo.target_kl, stored.ppo.max_learning_rate) == (0.03, 3e-3)
    write_toml(Path("run/config.toml"), read_toml(Path("run/config.toml")) | {"steps": 5_000_000})
    ppo = rma.PPOConfig(environments=4, rollout_steps=4, minibatches=1)
    given = replace(stored, steps=rma.TeacherConfig.steps, ppo=ppo)

    resumed = resume_run(plan_run(Path("run"), given)).config
    assert (resumed.steps, resumed.ppo) == (5_000_000, stored.ppo)
    with pytest.raises(rma.InputError, match=r"target_kl is 0\.03, not 0\.04"):
        resume_run(plan_run(Path("run"), replace(given, ppo=replace(ppo, target_kl=0.04))))


def test_the_stored_run_and_its_export_answer_the_stored_log_as_they_did():
    log = rma.read_log("walk.rmalog")
    assert (log.fingerprint, log.policy) == ("792b38fc55767c1c", "d2e12092c82adf40")
    assert (log.simulated, log.outcome, log.gains) == (True, "success", (35, 0.5))
    ours, exported = rma.load_run("run").policy(), Policy("policy.onnx")
    state, their_state = ours.start(1), exported.start()
    for row in range(10):
        signals = {name: log.signals[name].values[row] for name in INPUTS}
        decision, state = ours.step(state, {name: x[None] for name, x in signals.items()})
        targets, their_state, *_ = exported.step(their_state, **signals).values()
    np.testing.assert_allclose([decision.action[0], targets], [TENTH_TARGETS] * 2, atol=1e-5)
    assert decision.readouts["payload"][0, 0] == pytest.approx(6.1541, abs=1e-3)
    with pytest.raises(rma.InputError, match="batch of 1: joint_pos takes 12 values for each"):
        ours.step(state, signals)
    with pytest.raises(rma.InputError, match="also needs the signal 'friction'"):
        teacher = rma.load_run("run").policy("teacher")
        teacher.step(teacher.start(1), {name: x[None] for name, x in signals.items()})


def test_the_stored_world_and_layout_mean_what_they_did():
    world = load_world("world.toml")
    assert world.extent["payload"] == (0, 3) and world.factors["motor_strength"].calf == (1, 1.1)
    assert (world.physics_dt, world.noise.gyro, world.noise.accel) == (0.005, 0.05, 0.2)
    log = rma.read_log("log.csv", layout="layout.toml")
    time, angles = log.signals["joint_pos"]
    assert time[-1] == pytest.approx(0.19) and log.gains == (25, 0.5)
    in_our_order = [-5, 45, -90, 5, 45, -90, -5, 55, -90, 5, 55, -90]
    np.testing.assert_allclose(np.degrees(angles.mean(axis=0)), in_our_order, atol=1e-3)


READERS = {
    "run/run.toml": lambda: rma.load_run("run"),
    "run/world.toml": lambda: rma.load_run("run"),
    "world.toml": lambda: load_world("world.toml"),
    "layout.toml": lambda: load_layout("layout.toml"),
    "walk.rmalog": lambda: rma.read_log("walk.rmalog"),
    "policy.onnx": lambda: Policy("policy.onnx"),
}


@pytest.mark.parametrize("name", READERS)
def test_a_newer_file_is_refused_by_name_before_its_new_keys_mislead(name):
    if name.endswith(".onnx"):
        model = onnx.load(name)
        next(entry for entry in model.metadata_props if entry.key == "format_version").value = "99"
        onnx.save(model, name)
    else:
        data = Path(name).read_bytes().replace(b'"version": 1', b'"version": 99', 1)
        Path(name).write_bytes(data.replace(b"format_version = 1", b"format_version = 99\nnew = 1"))
    named = name.removesuffix("/run.toml")
    with pytest.raises(rma.InputError, match=f"{named} has format version 99.*upgrade rma"):
        READERS[name]()
