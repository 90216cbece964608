"""Phase 1: PPO trains the policy, and the encoder that makes z of the privileged values."""

from functools import partial
from pathlib import Path
from typing import Any

import jax

from rma.config import TeacherConfig
from rma.learn.joint import JointTraining
from rma.learn.ppo import PPO
from rma.runs import loading
from rma.runs.hosts import leader_first, leads
from rma.runs.learners import first_phase
from rma.runs.run import Run, create_run, has_begun, resume_run
from rma.terminal import say
from rma.train import devices, warm_start
from rma.train.catalogue import summarise_robot
from rma.train.joint_student import store_joint_student
from rma.train.loop import Trained, train
from rma.train.memory import require_memory
from rma.train.plan import plan_run, try_one_step
from rma.train.student import budget_of


def train_teacher(out: str | Path, config: TeacherConfig = TeacherConfig()) -> Trained:
    """Train a teacher into the run folder `out`, or go on with the one that is there."""
    return train_planned(plan_run(Path(out), config))


@loading.full_precision()
def train_planned(run: Run) -> Trained:
    with leader_first():
        resuming = has_begun(run.path)
        run = resume_run(run)
    config = run.config
    budget = budget_of(run, config)
    try_one_step(run)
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


def _keep_snapshot(run: Run, learner: PPO | JointTraining, steps: int, state: Any) -> None:
    """Training is cut into even parts, and the policy is kept at the end of all but the last."""
    parts = run.config.snapshots + 1
    done_before = (steps - learner.steps_per_update) * parts // run.config.steps
    done_now = steps * parts // run.config.steps
    if done_before < done_now < parts:
        actor = devices.gather(learner.actor(state))
        if leads():
            run.teacher.save_snapshot(steps, actor)
