"""Phase 1."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import jax

from envs.config import CORE_FACTORS
from envs.engines import resolve_engine
from envs.errors import InputError
from envs.robot import Robot
from envs.robots import load_robot_with_notes
from envs.settings import override
from envs.worlds import load_world
from rma.config import StudentConfig, TeacherConfig
from rma.learn.config import StudentNetwork
from rma.learn.joint import JointTraining
from rma.learn.networks import Params
from rma.learn.ppo import PPO
from rma.runs import loading
from rma.runs.hosts import leader_first, leads
from rma.runs.method_file import load_method, locate_method
from rma.runs.run import Run, RunRecord, create_run, is_run, open_run
from rma.terminal import say
from rma.train import devices
from rma.train.catalogue import summarise_robot
from rma.train.loop import Trained, train
from rma.train.student import joint_student, store_joint_student


def train_teacher(out: str | Path, config: TeacherConfig = TeacherConfig()) -> Trained:
    """Train a teacher into the run folder `out`, or go on with the one that is there."""
    return train_planned(*plan_run(Path(out), config))


@loading.full_precision()
def train_planned(run: Run, notes: Sequence[str] = ()) -> Trained:
    config, student = run.config, joint_student(run)
    devices.require_fit(config.engine, config.ppo.environments)
    learner = run.method.first_phase(
        loading.training_task(run, config.engine),
        loading.network_factory(run),
        config.ppo,
        loading.estimated_latent(run, student),
        config.joint.regression,
    )
    under_way = run.teacher.checkpoint_steps or run.teacher.trained_steps
    borrowed = None if under_way else _borrowed_weights(run, learner)
    begin = partial(learner.init, jax.random.PRNGKey(config.seed), borrowed)

    with leader_first():
        create_run(run)
    if notes and not under_way:
        say(str(summarise_robot(config.robot, run.robot, [*notes])))
    with run.teacher.locked():
        steps, start, diverged = train(
            "teacher",
            learner,
            begin,
            run.teacher,
            config,
            run.path / "config.toml",
            watch=partial(_keep_snapshot, run, learner),
        )
        if run.method.one_phase:
            store_joint_student(run)
    return Trained(str(run.path), steps, start, config.engine, diverged)


def plan_run(
    out: Path | None, config: TeacherConfig, robot: Robot | None = None
) -> tuple[Run, list[str]]:
    """The run that `config` describes, checked, and notes on its robot. Nothing is written yet.

    A `robot` is an earlier run's copy, for which the file need no longer be there.
    """
    config = override(config, {"method": locate_method(config.method)}, "teacher")
    method = load_method(config.method)
    if not (method.has_teacher or config.latent_dim):
        raise InputError(f"{config.method} needs a latent_dim above 0, to carry its history")
    if not method.has_teacher and config.joint.network.predicts == "factors":
        raise InputError(f"{config.method} has no encoder to make z of estimated factors")
    robot, notes = (robot, []) if robot else load_robot_with_notes(config.robot, config.overrides)
    world = load_world(config.world).for_mass(robot.mass)
    # A run keeps the normalisation that its networks started with.
    earlier = out if out and is_run(out) else config.init_from
    kept = open_run(earlier) if earlier else None
    usual = (*CORE_FACTORS, "terrain") if "terrain" in world.active else CORE_FACTORS
    names = config.privileged or (kept.privileged if kept and config.init_from else usual)
    privileged = loading.quantities("privileged value", names, robot.mass)
    told = method.told if method.encodes else (*names, *method.told)
    record = RunRecord(privileged, loading.quantities("value to tell the policy", told, robot.mass))
    if kept and kept.watched == (*names, *told):
        record = kept.record
    engine = resolve_engine(config.engine)
    config = replace(config, engine=engine, privileged=names)  # type: ignore[arg-type]
    if not method.encodes:
        config = replace(config, latent_dim=0)
    return Run(out or Path(), config, record, robot, world), notes


def sharing_network(teacher: TeacherConfig, student: StudentConfig) -> TeacherConfig:
    """Where both are set together, the student's network also holds for a method of one phase."""
    if (
        student.network == StudentNetwork()
        or not load_method(locate_method(teacher.method)).one_phase
    ):
        return teacher
    if teacher.joint.network not in (StudentNetwork(), student.network):
        raise InputError("student.network and teacher.joint.network differ; set only the first")
    return replace(teacher, joint=replace(teacher.joint, network=student.network))


def _keep_snapshot(run: Run, learner: PPO | JointTraining, steps: int, state: Any) -> None:
    parts = run.config.snapshots + 1
    last, now = (at * parts // run.config.steps for at in (steps - learner.steps_per_update, steps))
    if last < now < parts:
        actor = devices.gather(learner.actor(state))
        if leads():
            run.teacher.save_snapshot(steps, actor)


def _borrowed_weights(run: Run, learner: PPO | JointTraining) -> Params | None:
    if run.config.init_from is None:
        return None
    source = open_run(run.config.init_from)
    if source.record.privileged != run.record.privileged:
        names = " ".join(source.privileged)
        raise InputError(f"{source.path} does not fit: its privileged values are {names}")
    if source.method.has_teacher != run.method.has_teacher:
        raise InputError(
            f"{source.path} does not fit: of {source.config.method} and {run.config.method}, "
            "only one has a teacher"
        )
    state: Any = jax.eval_shape(learner.init, jax.random.PRNGKey(0))
    like = jax.eval_shape(learner.weights, state)
    if not source.method.one_phase:
        like = {
            name: shapes for name, shapes in like.items() if name not in ("student", "familiar")
        }
    return source.teacher.load_weights(like)
