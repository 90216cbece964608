"""Evaluation in simulation."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from envs.config import CORE_FACTORS
from envs.engines import resolve_engine
from envs.errors import InputError
from envs.settings import override
from envs.task import WalkTask
from envs.world import World
from envs.worlds import load_world
from rma.config import EvalConfig
from rma.evaluate.episodes import Episodes, run_episodes
from rma.evaluate.score import Evaluation, score, score_readouts, score_subset
from rma.learn.quantities import Quantity
from rma.phases import controllers
from rma.report import tables
from rma.runs.run import Run, open_run
from rma.terminal import progress


@dataclass(frozen=True)
class PolicyEvaluation(Evaluation):
    def __str__(self) -> str:
        parts = [tables.headline([self])]
        parts += [tables.inside_and_outside([self])] if self.outside_training else []
        parts += [tables.readouts(self)] if self.readouts else []
        return "\n\n".join(map(str, parts))


@controllers.full_precision()
def evaluate_policy(
    run: str | Path,
    policy: str = "student",
    world: str | Path | None = "test",
    config: EvalConfig = EvalConfig(),
) -> Evaluation:
    """Score `teacher`, `student` or `no-adapt`. A `world` of None is the run's training world."""
    config = override(config, {}, "eval")
    opened = open_run(run)
    where = opened.world if world is None else load_world(world).for_mass(opened.robot.mass)
    world_name = Path(world or opened.config.world).stem
    with progress(f"{policy} in {world_name}", 0, config.episodes) as advance:
        episodes = play(opened, policy, where, config, advance)

    readouts = _readouts(opened, policy)
    units = {q.name: q.unit for q in readouts} | {f"log_{q.name}": "" for q in readouts if q.log}
    inside, dt = np.asarray(episodes.inside), opened.config.task.control_dt
    return PolicyEvaluation(
        **vars(score(episodes, dt)),
        run=opened.name,
        policy=policy,
        world=world_name,
        engine=resolve_engine(config.engine),
        seed=config.seed,
        ranges={name: where.extent[name] for name in (*CORE_FACTORS, *where.active)},
        inside_training=score_subset(episodes, inside, dt),
        outside_training=score_subset(episodes, ~inside, dt),
        readouts=score_readouts(episodes, units),
    )


def play(
    run: Run,
    policy: str,
    world: World,
    config: EvalConfig,
    advance: Callable[[int, str], None] = lambda done, status: None,
) -> Episodes:
    controller, params = controllers.load_policy(run, policy)
    readouts = _readouts(run, policy)
    task = evaluation_task(run, world, config.engine, [quantity.name for quantity in readouts])
    logs = tuple(quantity.name for quantity in readouts if quantity.log)
    return run_episodes(
        task, controller, params, run.world, config.episodes, config.seed, logs, advance
    )


def evaluation_task(run: Run, world: World, engine: str, readouts: Sequence[str] = ()) -> WalkTask:
    """Every run is scored on the same episodes and commands, whatever it was trained on."""
    config = replace(
        run.config.task,
        episode_seconds=10.0,
        max_command=(1.2, 0.5, 1.2),
        standing_share=0.1,
        command_redraw=run.config.task.control_dt / 4,
    )
    try:
        world.physics_steps(config.control_dt, "control_dt")
    except InputError:  # The run's own step divides its control period.
        world = replace(world, physics_dt=min(world.physics_dt, run.world.physics_dt))
    return WalkTask(run.robot, world, engine, config, (*run.watched, *readouts))


def _readouts(run: Run, policy: str) -> tuple[Quantity, ...]:
    return run.student().record.readouts if policy == "student" else ()
