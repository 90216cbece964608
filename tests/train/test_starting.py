"""Starting from another run, starting again, and starts that cannot fit."""

import re
import shutil
from dataclasses import replace
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import rma
from envs.settings import read_toml
from envs.tasks.quantities import pack
from rma.config import PRESETS
from rma.files import write_toml
from rma.runs import loading
from rma.runs.phase import PhaseFolder
from rma.runs.run import SHIPPED, create_run, open_run, resume_run
from rma.train import warm_start
from rma.train.plan import plan_run
from tests.envs import vendor
from tests.train.counter import count_to

SMOKE = PRESETS["smoke"]
GO2 = replace(open_run("go2").config, privileged=None, init_from="go2", engine="mujoco")


def started_from_go2(**settings):
    """A learner, and its state before the first update."""
    run = plan_run(None, replace(GO2, ppo=SMOKE.teacher.ppo, **settings))
    factory = loading.network_factory(run)
    environment = loading.training_environment(run, "mujoco")
    learner = run.method.first_phase(environment, factory, run.config.ppo, None, None)
    key = jax.random.PRNGKey(0)
    like = jax.eval_shape(lambda: learner.weights(learner.init(key)))
    weights = warm_start.initial_weights(run, like)
    assert jax.tree.map(np.shape, weights) == jax.tree.map(lambda leaf: leaf.shape, like)
    return run, learner, weights


def decisions(run, learner, weights, truth):
    """The mean action and the value, for some observation."""
    observation = jnp.linspace(-1, 1, run.task.spec.input_size)[None]
    latent = learner.factory.teacher.latent(weights, truth)
    action, _ = learner.controller.action_moments(weights, observation, latent)
    statistics = weights["critic_statistics"]
    extras = (learner._critic_extras(truth) - statistics.mean) / statistics.std
    inputs = observation, pack(run.record.privileged, truth), extras
    return np.append(action, learner._value(weights["critic"], inputs))


@pytest.mark.slow
def test_a_teacher_for_rough_ground_is_told_the_terrain_and_starts_as_its_source(capsys):
    flat = started_from_go2()
    rough = started_from_go2(world="rough")
    assert rough[0].privileged == (*flat[0].privileged, "terrain")
    assert "was not told terrain" in capsys.readouterr().err
    shuffled = started_from_go2(world="rough", privileged=rough[0].privileged[::-1])

    start = jax.eval_shape(lambda: rough[1].environment.reset(jax.random.PRNGKey(0), 1, 1.0))
    random = np.random.default_rng(0)
    truth = {name: random.uniform(0.1, 0.5, x.shape) for name, x in start.observation.truth.items()}
    for other in (rough, shuffled):
        np.testing.assert_allclose(decisions(*other, truth), decisions(*flat, truth), atol=1e-4)


def test_what_the_source_was_not_told_on_purpose_stays_hidden():
    create_run(plan_run(Path("blind"), rma.TeacherConfig(privileged=("payload",))))
    run = plan_run(None, rma.TeacherConfig(world="rough", init_from="blind"))
    assert run.privileged == ("payload", "terrain")


def die_halfway(count, progress):
    if progress > 0.5:
        raise KeyboardInterrupt


def test_the_stored_count_of_steps_is_always_that_of_the_weights():
    file = Path("config.toml")
    write_toml(file, {"steps": 15})
    count_to(15)
    with pytest.raises(KeyboardInterrupt):
        count_to(95, die_halfway)
    assert (read_toml(file)["steps"], PhaseFolder(Path()).trained_steps) == (15, 20)
    count_to(35)
    assert (read_toml(file)["steps"], PhaseFolder(Path()).trained_steps) == (35, 40)
    write_toml(file, {"steps": 95})  # As version 0.1.0 left it.
    count_to(35)
    assert read_toml(file)["steps"] == 40


@pytest.mark.slow
def test_training_that_cannot_fit_is_refused_and_leaves_nothing():
    ppo = replace(SMOKE.teacher.ppo, environments=10**6, rollout_steps=10**4)
    with pytest.raises(rma.InputError, match=r"needs about [\d,.]+ GB of memory"):
        rma.train_teacher("huge", replace(SMOKE.teacher, ppo=ppo))
    assert not Path("huge").exists()

    run = shutil.copytree(SHIPPED / "go2", Path("run"))
    distil = rma.DistilConfig(environments=10**6, memory_steps=10**5)
    with pytest.raises(rma.InputError, match="GB of memory"):
        rma.train_student(run, rma.StudentConfig(distil=distil, other_gait_steps=600), "huge")
    assert open_run(run).student_names == ["default"]


def test_a_run_that_has_learnt_nothing_takes_corrected_settings():
    create_run(plan_run(Path("run"), rma.TeacherConfig(latent_dim=900, privileged=("push",))))
    corrected = plan_run(Path("run"), rma.TeacherConfig(latent_dim=9))
    create_run(resume_run(corrected))
    assert open_run("run").config == corrected.config

    corrected.teacher.write_curves([{"steps": 1}])
    with pytest.raises(rma.InputError, match="latent_dim is 9, not 8"):
        resume_run(plan_run(Path("run"), rma.TeacherConfig()))


def test_a_run_resumes_with_its_own_copy_of_a_robot_that_is_now_rebuilt_otherwise():
    Path("dog.urdf").write_text(vendor.urdf())
    config = rma.TeacherConfig(robot="dog.urdf")
    planned = plan_run(Path("run"), config)
    create_run(planned)
    planned.teacher.write_curves([{"steps": 1}])
    older = re.sub(r"\s*<geom[^>]*_stand_in[^>]*>", "", planned.robot.mjcf)
    older = older.replace(f"0 0 {planned.robot.height:g} ", "0 0 0.25 ")
    Path("run/robot.xml").write_text(older)
    assert resume_run(planned).robot.height == 0.25

    Path("dog.urdf").write_text(vendor.urdf().replace('value="1"', 'value="2"'))
    with pytest.raises(rma.InputError, match="robot differs"):
        resume_run(plan_run(Path("run"), config))
