"""Evaluation in simulation."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import jax
import numpy as np

from envs.config import CORE_FACTORS
from envs.engines import resolve_engine
from envs.errors import InputError
from envs.recipes import make_task
from envs.settings import override
from envs.tasks.quantities import Quantity
from envs.tasks.walk.environment import WalkTask
from envs.world import World
from envs.worlds import load_world
from rma.config import EvalConfig
from rma.evaluate import awr, score_tables
from rma.evaluate.episodes import EPISODE_SECONDS, MAX_COMMAND, Episodes, player
from rma.evaluate.score import Evaluation, score, score_readouts, score_subset
from rma.runs import loading
from rma.runs.run import Run, open_run
from rma.terminal import progress


@dataclass(frozen=True)
class PolicyEvaluation(Evaluation):
    def __str__(self) -> str:
        parts = [score_tables.headline([self])]
        parts += [score_tables.inside_and_outside([self])] if self.outside_training else []
        parts += [score_tables.readouts(self)] if self.readouts else []
        return "\n\n".join(map(str, parts))


@loading.full_precision()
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
    """`awr` is no-adapt, with the z that a search in this world finds."""
    controller, params = loading.load_policy(run, "no-adapt" if policy == "awr" else policy)
    if policy == "awr":
        params = params | {"latent_mean": _searched_latent(run, world, config)}
    readouts = _readouts(run, policy)
    task = evaluation_task(run, world, config.engine, [quantity.name for quantity in readouts])
    logs = tuple(quantity.name for quantity in readouts if quantity.log)
    taught = policy == "student" and run.method.has_teacher
    teacher = loading.network_factory(run).teacher if taught else None
    return player(
        task,
        controller,
        run.world,
        config.episodes,
        log_scaled=logs,
        reference=teacher,
        advance=advance,
    )(params, config.seed)


def evaluation_task(run: Run, world: World, engine: str, readouts: Sequence[str] = ()) -> WalkTask:
    """Every run is scored on the same episodes and commands, whatever it was trained on."""
    config = replace(
        run.config.task,
        episode_seconds=EPISODE_SECONDS,
        max_command=MAX_COMMAND,
        standing_share=0.1,
        command_redraw=run.config.task.control_dt / 4,
    )
    try:
        world.physics_steps(config.control_dt, "control_dt")
    except InputError:  # The run's own step divides its control period.
        world = replace(world, physics_dt=min(world.physics_dt, run.world.physics_dt))
    return make_task(run.robot, world, engine, config, (*run.watched, *readouts))


def _searched_latent(run: Run, world: World, config: EvalConfig) -> np.ndarray:
    """For the reward that the policy was trained on, over episodes that no score is taken from."""
    controller, params = loading.load_policy(run, "no-adapt")
    task, key = evaluation_task(run, world, config.engine), jax.random.PRNGKey(0)
    truth = loading.training_task(run, config.engine).reset(key, 1024).observation.truth
    spread = np.std(loading.network_factory(run).teacher.latent(params, truth), axis=0)
    count = max(awr.SAMPLES // (awr.ROUNDS * awr.CANDIDATES * task.episode_steps), 1)
    try_out, first = player(task, controller, run.world, count), awr.ROUNDS * run.config.seed

    def gain(latent: np.ndarray, number: int) -> float:
        seed = -1 - (first + number) % 2**31  # No evaluation's seed is negative.
        return float(try_out(params | {"latent_mean": latent}, seed).metrics["reward"].sum())

    return awr.search(gain, params["latent_mean"], spread, run.config.seed)


def _readouts(run: Run, policy: str) -> tuple[Quantity, ...]:
    return run.student().record.readouts if policy == "student" else ()
