"""`--init-from` makes another run's settings the defaults."""

import os
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import rma
from envs.settings import override
from rma.cli.commands import COMMANDS
from rma.config import PRESETS
from rma.runs.run import create_run, open_run, resume_run
from rma.train.plan import plan_run
from tests.conftest import ROOT
from tests.envs import vendor

SOURCE = {
    "latent_dim": 3,
    "engine": "mjx",
    "steps": 7000,
    "networks": {"policy": [32, 16], "initial_std": 0.9},
    "ppo": {"epochs": 5, "adam_rate": 0.001},
    "task": {"gait_hz": 2.5},
    "overrides": {"kp": 50},
}


def settings(line):
    name, *flags = line.split()
    return COMMANDS[name].from_flags(name, flags).settings


def begin(out, config):
    run = plan_run(Path(out), config)
    create_run(run)
    run.teacher.write_curves([{"steps": 1}])
    return run


@pytest.fixture
def source():
    return begin("source", override(rma.TeacherConfig(), SOURCE, "test")).config


def test_all_is_taken_over_but_the_engine_and_the_privileged_list(source):
    expected = replace(source, init_from="source", engine="auto", privileged=None)
    assert settings("teacher --out new --init-from source") == expected
    assert settings("teacher --out new --init_from=source") == expected
    assert rma.teacher_config_from("source") == expected
    assert settings("teacher --out new --init-from None") == rma.TeacherConfig()


def test_a_file_overrides_the_run_and_flags_override_both_even_with_the_usual_default(source):
    Path("mine.toml").write_text('init_from = "source"\nseed = 4\n[ppo]\nepochs = 7\nclip = 0.1')
    config = settings(
        "teacher --out new --config mine.toml --ppo.epochs 2 --ppo.adam-rate None "
        "--networks.min-std 0.7"  # Only the source's initial_std allows this.
    )
    assert (config.latent_dim, config.seed, config.ppo.clip) == (3, 4, 0.1)
    assert (config.ppo.epochs, config.ppo.adam_rate, config.networks.min_std) == (2, None, 0.7)


def test_another_robot_does_not_get_the_overrides_of_the_first(source):
    assert settings("teacher --out new --init-from source --robot go2").overrides.kp == 50
    assert settings("teacher --out new --init-from source --robot a1").overrides.kp is None


def test_the_same_command_resumes_when_the_source_is_gone(source):
    line = "teacher --out new --init-from source --ppo.adam-rate None"
    begin("new", settings(line))
    shutil.rmtree("source")
    for again in (line, "teacher --out new --config new/config.toml"):
        assert resume_run(plan_run(Path("new"), settings(again))).config.latent_dim == 3


def test_the_sources_copies_stand_in_for_an_edited_world_and_a_lost_robot():
    Path("dog.urdf").write_text(vendor.urdf())
    Path("heavy.toml").write_text("[factors]\npayload = { range = [1, 2] }")
    overrides = rma.RobotOverrides(kp=44, kd=1.25)
    old = begin("old", rma.TeacherConfig(robot="dog.urdf", world="heavy.toml", overrides=overrides))
    Path("heavy.toml").write_text("[factors]\npayload = { range = [5, 6] }")
    Path("dog.urdf").unlink()
    new = plan_run(Path("new"), settings("teacher --out new --init-from old"))
    assert new.world.extent["payload"] == pytest.approx(old.world.extent["payload"])
    for name in ("mass", "kp", "kd", "home", "max_torque", "max_speed", "height"):
        ours, theirs = (getattr(run.robot, name) for run in (new, old))
        np.testing.assert_allclose(ours, theirs, rtol=1e-4, err_msg=name)


def test_a_student_takes_over_another_students_settings():
    shipped = open_run("go2").student().config
    assert shipped.steps != rma.StudentConfig.steps
    expected = replace(shipped, init_from="go2", engine="auto", seed=9)
    assert settings("student run --init-from go2 --seed 9") == expected


def test_a_presets_own_sizes_hold_over_the_sources(source):
    teacher = settings("run --preset smoke --teacher.init-from source").teacher
    assert (teacher.latent_dim, teacher.ppo.epochs) == (3, 5)
    assert (teacher.steps, teacher.ppo.environments) == (1024, 16)
    for name, preset in PRESETS.items():
        assert settings(f"run --preset {name}") == preset


FROM_THE_FLAGS = """
import os
from rma.cli.commands import Teacher
flags = "--out new --init-from cart --engine mujoco".split()
assert Teacher.from_flags("teacher", flags).settings.latent_dim == 3
from jax._src import xla_bridge
assert os.environ["JAX_PLATFORMS"] == "cpu" and not xla_bridge.backends_are_initialized()
"""


@pytest.mark.slow
def test_reading_the_source_leaves_the_choice_of_devices_and_hosts_open():
    begin("cart", rma.TeacherConfig(task=str(ROOT / "examples" / "cart.py"), latent_dim=3))
    environment = {name: value for name, value in os.environ.items() if name != "JAX_PLATFORMS"}
    environment["PYTHONPATH"] = str(ROOT)
    subprocess.run([sys.executable, "-c", FROM_THE_FLAGS], env=environment, check=True)
