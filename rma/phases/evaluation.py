"""Evaluation in simulation."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from envs.config import TaskConfig
from envs.settings import override
from envs.task import WalkTask
from envs.world import load_world
from rma.config import EvalConfig
from rma.evaluate.episodes import run_episodes
from rma.evaluate.score import Evaluation, score, score_readouts, score_subset
from rma.phases import controllers
from rma.report import tables
from rma.runs.run import open_run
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
    where = opened.world if world is None else load_world(world)
    world_name = Path(world or opened.config.world).stem
    task = WalkTask(opened.robot, where, config.engine, evaluation_task(opened.config.task))
    controller, params = controllers.load_policy(opened, policy)
    readouts = opened.student().record.readouts if policy == "student" else ()
    logs = tuple(quantity.name for quantity in readouts if quantity.log)
    units = {q.name: q.unit for q in readouts} | {f"log_{name}": "" for name in logs}

    with progress(f"{policy} in {world_name}", 0, config.episodes) as advance:
        episodes = run_episodes(
            task, controller, params, opened.world, config.episodes, config.seed, logs, advance
        )
    inside, dt = np.asarray(episodes.inside), task.config.control_dt
    return PolicyEvaluation(
        **vars(score(episodes, dt)),
        run=opened.name,
        policy=policy,
        world=world_name,
        engine=task.simulator.engine.name,
        seed=config.seed,
        ranges=dict(where.bounds),
        inside_training=score_subset(episodes, inside, dt),
        outside_training=score_subset(episodes, ~inside, dt),
        readouts=score_readouts(episodes, units),
    )


def evaluation_task(trained: TaskConfig) -> TaskConfig:
    """Every run is scored on the same episodes and commands, whatever it was trained on."""
    return replace(
        trained,
        episode_seconds=10.0,
        max_command=(1.2, 0.5, 1.2),
        standing_share=0.1,
        command_redraw=trained.control_dt / 4,
    )
