"""Phase 1: PPO trains the policy, and the encoder that makes z of the privileged values."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp

from envs.engines import resolve_engine
from envs.errors import InputError
from envs.robot import Robot
from envs.settings import override
from envs.tasks.quantities import Quantity
from envs.tasks.task import Setup, Task
from rma.config import TeacherConfig
from rma.learn.joint import JointTraining
from rma.learn.methods import Method
from rma.learn.ppo import PPO
from rma.runs import loading
from rma.runs.hosts import leader_first, leads
from rma.runs.learners import first_phase
from rma.runs.migrations import as_it_began
from rma.runs.run import Run, RunRecord, create_run, has_begun, open_run, read_record, resume_run
from rma.runs.user_files import METHOD, TASK, blaming, load_method, load_task
from rma.terminal import say
from rma.train import devices, warm_start
from rma.train.catalogue import summarise_robot
from rma.train.joint_student import store_joint_student
from rma.train.loop import Trained, train
from rma.train.memory import require_memory
from rma.train.student import budget_of


def train_teacher(out: str | Path, config: TeacherConfig = TeacherConfig()) -> Trained:
    """Train a teacher into the run folder `out`, or go on with the one that is there."""
    return train_planned(plan_run(Path(out), config))


def plan_run(out: Path | None, config: TeacherConfig, robot: Robot | None = None) -> Run:
    """The run that `config` describes, checked and with every setting resolved. Nothing is written.

    A `robot` is an earlier run's copy, for which the file need no longer be there.
    """
    config = override(config, {}, "teacher")
    if out and has_begun(out):
        config = as_it_began(config, out / "config.toml")
    files = {"method": METHOD.locate(config.method), "task": TASK.locate(config.task.name)}
    config = override(config, files | {"engine": resolve_engine(config.engine)}, "teacher")
    method = load_method(config.method)
    task = load_task(Setup(config.task, robot or config.robot, config.world, config.overrides))
    config = _fitted(config, method, task)

    record = _record(out, config, method, task)
    privileged = tuple(quantity.name for quantity in record.privileged)
    return Run(out or Path(), replace(config, privileged=privileged), record, task)


@loading.full_precision()
def train_planned(run: Run) -> Trained:
    with leader_first():
        resuming = has_begun(run.path)
        run = resume_run(run)
    config = run.config
    budget = budget_of(run, config)
    _try_one_step(run)
    devices.require_fit(budget.engine, config.ppo.environments)
    learner = first_phase(run)
    under_way = run.teacher.checkpoint_steps or run.teacher.trained_steps
    weights = None
    if config.init_from and not under_way:
        state = jax.eval_shape(learner.init, jax.random.PRNGKey(0))
        weights = warm_start.initial_weights(run, jax.eval_shape(learner.weights, state))
    initial_state = partial(learner.init, jax.random.PRNGKey(config.seed), weights)
    if not under_way:  # The loop checks this too, but by then there is a folder.
        require_memory(learner.update, initial_state, budget.engine)

    with run.teacher.locked():
        with leader_first():
            if not resuming:
                create_run(run)
        if run.task.notes and not under_way:
            say(str(summarise_robot(config.robot, run.robot, [*run.task.notes])))
        steps, start, diverged = train(
            "teacher",
            learner,
            initial_state,
            run.teacher,
            budget,
            run.path / "config.toml",
            watch=partial(_keep_snapshot, run, learner),
        )
        if run.method.one_phase:
            store_joint_student(run)
    return Trained(str(run.path), steps, start, budget.engine, diverged)


def _record(out: Path | None, config: TeacherConfig, method: Method, task: Task) -> RunRecord:
    """What the teacher is told. Networks keep the normalisation that they started with."""
    usual = task.privileged
    earlier = RunRecord(privileged=())
    if out and has_begun(out):
        earlier = read_record(out)
        if config.init_from:
            usual = tuple(quantity.name for quantity in earlier.privileged)
    elif config.init_from:
        source = open_run(config.init_from, offered=[config.method, config.task.name])
        earlier = source.record
        # What its own task would have told it, and did not, was hidden on purpose.
        considered = (*source.privileged, *source.task.privileged)
        usual = (*source.privileged, *(name for name in usual if name not in considered))

    privileged = config.privileged or usual
    told = method.told if method.encodes else (*privileged, *method.told)
    kept = {(each.name, each.size): each for each in (*earlier.privileged, *earlier.told)}

    def quantities(kind: str, names: Sequence[str]) -> tuple[Quantity, ...]:
        return tuple(kept.get((new.name, new.size), new) for new in task.quantities(kind, names))

    return RunRecord(
        privileged=quantities("privileged value", privileged),
        told=quantities("value to tell the policy", told),
    )


def _fitted(config: TeacherConfig, method: Method, task: Task) -> TeacherConfig:
    """Without what this method or this task cannot have, so that the run says what was done."""
    if not method.has_teacher and not config.latent_dim:
        raise InputError(f"{config.method} needs a latent_dim above 0, to carry its history")
    if not method.has_teacher and config.joint.network.predicts == "factors":
        raise InputError(f"{config.method} has no encoder to make z of estimated factors")
    if not method.encodes:
        config = replace(config, latent_dim=0)
    if not task.spec.has_mirror:
        config = replace(config, networks=replace(config.networks, symmetric=False))
    for name in ("privileged_lag", "privileged_noise"):
        if getattr(config.ppo, name) is None:
            config = override(config, {"ppo": {name: getattr(task, name)}}, "teacher")
    config = replace(config, ppo=replace(config.ppo, minibatches=config.ppo.minibatch_count))
    if not task.has_curriculum:
        config = replace(config, ppo=replace(config.ppo, curriculum_steps=0, retry_share=0))
    return config


def _try_one_step(run: Run) -> None:
    """Trace a user's task, so that a mistake in it is named before a folder is tied to its code."""
    if run.config.task.name in TASK.built_in:
        return
    environment = loading.training_environment(run, run.config.engine)
    key = jax.random.PRNGKey(0)
    targets = run.task.spec.targets(jnp.zeros((2, run.task.spec.action_size)))
    with blaming(run.config.task.name):
        jax.eval_shape(lambda: environment.step(key, environment.reset(key, 2, 1.0), targets, 1.0))


def _keep_snapshot(run: Run, learner: PPO | JointTraining, steps: int, state: Any) -> None:
    """Training is cut into even parts, and the policy is kept at the end of all but the last."""
    parts = run.config.snapshots + 1
    done_before = (steps - learner.steps_per_update) * parts // run.config.steps
    done_now = steps * parts // run.config.steps
    if done_before < done_now < parts:
        actor = devices.gather(learner.actor(state))
        if leads():
            run.teacher.save_snapshot(steps, actor)
