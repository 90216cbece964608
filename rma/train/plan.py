"""From a teacher's config to the run that it describes."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import jax
import jax.numpy as jnp

from envs.engines import resolve_engine
from envs.errors import InputError
from envs.robot import Robot
from envs.settings import override
from envs.tasks.quantities import Quantity
from envs.tasks.task import Setup, Task
from rma.config import TeacherConfig
from rma.learn.methods import Method
from rma.runs import loading
from rma.runs.migrations import as_it_began
from rma.runs.run import Run, RunRecord, has_begun, open_run, read_record
from rma.runs.user_files import METHOD, TASK, blaming, load_method, load_task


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


def try_one_step(run: Run) -> None:
    """Trace a user's task, so that a mistake in it is named before a folder is tied to its code."""
    if run.config.task.name in TASK.built_in:
        return
    environment = loading.training_environment(run, run.config.engine)
    key = jax.random.PRNGKey(0)
    targets = run.task.spec.targets(jnp.zeros((2, run.task.spec.action_size)))
    with blaming(run.config.task.name):
        jax.eval_shape(lambda: environment.step(key, environment.reset(key, 2, 1.0), targets, 1.0))
