"""Phase 1."""

from dataclasses import replace
from pathlib import Path

import jax

from envs.engines import resolve_engine
from envs.errors import InputError
from envs.robot import load_robot
from envs.settings import override
from envs.world import load_world
from rma.config import TeacherConfig
from rma.learn.ppo import PPO, PPOState
from rma.learn.protocol import Params
from rma.phases import controllers
from rma.phases.loop import Trained, train
from rma.runs.run import Run, RunRecord, create_run, is_run, open_run


@controllers.full_precision()
def train_teacher(out: str | Path, config: TeacherConfig = TeacherConfig()) -> Trained:
    """Train a teacher into the run folder `out`, or go on with the one that is there."""
    run = plan_run(Path(out), config)
    config = run.config
    teacher = controllers.controller(run, controllers.true_latent(run))
    ppo = PPO(controllers.training_task(run, config.engine), teacher, config.ppo)
    under_way = run.teacher.checkpoint_steps or run.teacher.trained_steps
    borrowed = None if under_way else _borrowed_weights(run, ppo)

    def initial_state() -> PPOState:
        state = ppo.init(jax.random.PRNGKey(config.seed))
        return ppo.starting_from(state, borrowed) if borrowed else state

    create_run(run)
    with run.teacher.locked():
        steps, start, diverged = train(
            "teacher", ppo, initial_state, run.teacher, config, run.path / "config.toml"
        )
    return Trained(str(out), steps, start, config.engine, diverged)


def plan_run(out: Path, config: TeacherConfig) -> Run:
    """The run that `config` describes, checked. Nothing is written yet."""
    config = override(config, {}, "teacher")
    config = replace(config, engine=resolve_engine(config.engine))  # type: ignore[arg-type]
    record = RunRecord(controllers.quantities("privileged value", config.privileged))
    if is_run(out) and (old := open_run(out)).config.privileged == config.privileged:
        record = old.record  # It keeps the normalisation that it started with.
    return Run(out, config, record, load_robot(config.robot), load_world(config.world))


def _borrowed_weights(run: Run, ppo: PPO) -> Params | None:
    if run.config.init_from is None:
        return None
    source = open_run(run.config.init_from)
    if source.record.privileged != run.record.privileged:
        names = " ".join(source.config.privileged)
        raise InputError(f"{source.path} does not fit: its privileged values are {names}")
    like = jax.eval_shape(lambda: ppo.weights(ppo.init(jax.random.PRNGKey(0))))
    return controllers.load_weights(source.teacher, like)
