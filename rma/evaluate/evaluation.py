"""Score a run's policy in a simulated world."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import jax
import numpy as np

from envs.engines import resolve_engine
from envs.settings import override
from envs.tasks.environment import Environment
from envs.tasks.quantities import Quantity
from rma.config import EvalConfig
from rma.evaluate import awr, score_tables
from rma.evaluate.episodes import Episodes, player
from rma.evaluate.first_estimate import FirstEstimate
from rma.evaluate.score import Evaluation, score, score_readouts, score_subset
from rma.learn.networks import Params
from rma.runs import loading
from rma.runs.newest import at_newest, default_policy
from rma.runs.run import Run, open_run
from rma.terminal import progress


@dataclass(frozen=True)
class PolicyEvaluation(Evaluation):
    def __str__(self) -> str:
        tables = [score_tables.headline([self])]
        if self.outside_training:
            tables.append(score_tables.inside_and_outside([self]))
        if self.readouts:
            tables.append(score_tables.readouts(self))
        return "\n\n".join(map(str, tables))


def evaluate_policy(
    run: str | Path,
    policy: str | None = None,
    world: str | Path | None = "test",
    config: EvalConfig = EvalConfig(),
) -> Evaluation:
    """Score `teacher`, `student` or `no-adapt`. A `world` of None is the run's training world.

    The default is the student, or the teacher while there is none. A phase that has not finished
    training is taken from its newest checkpoint.
    """
    config = override(config, {}, "eval")
    opened = open_run(run)
    policy = policy or default_policy(opened)
    newest = at_newest(opened, policy)
    evaluation = score_policy(newest, policy, world, config)
    return replace(evaluation, checkpoint_steps=newest.checkpoint_steps)


@loading.full_precision()
def score_policy(
    opened: Run, policy: str, world: str | Path | None, config: EvalConfig
) -> Evaluation:
    task = opened.task
    scored_in = task.world if world is None else task.load_world(world)
    world_name = task.world_name(world or opened.config.world)
    with progress(f"{policy} in {world_name}", 0, config.episodes) as advance:
        episodes = play(opened, policy, scored_in, config, advance)

    readouts = _readouts(opened, policy)
    units = {q.name: q.unit for q in readouts} | {f"log_{q.name}": "" for q in readouts if q.log}
    dt = opened.config.task.control_dt
    ranges = task.ranges(scored_in)
    inside = np.asarray(episodes.inside)
    return PolicyEvaluation(
        **vars(score(episodes, dt)),
        run=opened.name,
        policy=policy,
        world=world_name,
        engine=task.engine(resolve_engine(config.engine)),
        seed=config.seed,
        ranges=ranges,
        # A task that knows no ranges cannot say which episodes lay within those of training.
        inside_training=score_subset(episodes, inside, dt) if ranges else None,
        outside_training=score_subset(episodes, ~inside, dt) if ranges else None,
        readouts=score_readouts(episodes, units),
    )


def play(
    run: Run,
    policy: str,
    world: Any,
    config: EvalConfig,
    advance: Callable[[int, str], None] = lambda done, status: None,
) -> Episodes:
    """Of a run's own three policies, or of one of the paper's baselines."""
    controller, params = _load_in(run, policy, world, config)
    readouts = _readouts(run, policy)
    # The true z means nothing to a policy that was distilled together with its own z.
    taught = policy == "student" and run.method.has_teacher and not run.method.trains_policy
    play_with = player(
        evaluation_environment(run, world, config.engine, [q.name for q in readouts]),
        controller,
        loading.training_world(run, policy),
        config.episodes,
        log_scaled=tuple(q.name for q in readouts if q.log),
        reference=loading.network_factory(run).teacher if taught else None,
        advance=advance,
    )
    return play_with(params, config.seed)


def evaluation_environment(
    run: Run, world: Any, engine: str, readouts: Sequence[str] = ()
) -> Environment:
    """Its truth holds what the run's teacher reads, and the `readouts`."""
    return run.task.evaluation_environment(world, engine, (*run.watched, *readouts))


def _load_in(run: Run, policy: str, world: Any, config: EvalConfig) -> tuple[Any, Params]:
    if policy == "awr":  # No adaptation, but with the z that a search in this world finds.
        controller, params = loading.load_policy(run, "no-adapt")
        return controller, params | {"latent_mean": _searched_latent(run, world, config)}
    if policy == "first-estimate":
        student, params = loading.load_policy(run, "student")
        return FirstEstimate(student, loading.network_factory(run).latent_size), params
    return loading.load_policy(run, policy)


def _searched_latent(run: Run, world: Any, config: EvalConfig) -> np.ndarray:
    """For the reward that the policy was trained on, over episodes that no score is taken from."""
    controller, params = loading.load_policy(run, "no-adapt")
    starts = loading.training_environment(run, config.engine).reset(
        jax.random.PRNGKey(0), 1024, 1.0
    )
    latents = loading.network_factory(run).teacher.latent(params, starts.observation.truth)

    environment = evaluation_environment(run, world, config.engine)
    count = max(awr.SAMPLES // (awr.ROUNDS * awr.CANDIDATES * environment.episode_steps), 1)
    try_out = player(environment, controller, run.task.world, count)
    first_round = awr.ROUNDS * run.config.seed

    def gain(latent: np.ndarray, number: int) -> float:
        seed = -1 - (first_round + number) % 2**31  # No evaluation's seed is negative.
        return float(try_out(params | {"latent_mean": latent}, seed).metrics["reward"].sum())

    return awr.search(gain, params["latent_mean"], np.std(latents, axis=0), run.config.seed)


def _readouts(run: Run, policy: str) -> tuple[Quantity, ...]:
    return run.student().record.readouts if policy == "student" else ()
