"""What one factor does to a policy, and which factors cost it the most."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from envs.engines import resolve_engine
from envs.errors import InputError
from envs.settings import override
from envs.world import World
from rma.config import SWEEP_EPISODES, EvalConfig
from rma.evaluate import score_tables, sweep_page, sweep_worlds
from rma.evaluate.episodes import Episodes
from rma.evaluate.evaluation import play
from rma.evaluate.score import Interval, Score, ratio_interval, score
from rma.files import write_records
from rma.replay.trials import hardware_status
from rma.runs import loading
from rma.runs.run import Run, open_run
from rma.terminal import progress


@dataclass(frozen=True)
class Sweep:
    run: str
    policy: str
    world: str
    engine: str
    factor: str
    unit: str
    training_range: Interval
    points: list[sweep_worlds.Point]
    table: str
    report: str

    def __str__(self) -> str:
        summary = sweep_page.sweep_table(self.factor, self.unit, self.points, self.training_range)
        return f"{summary}\n\n{self.table}\n{self.report}"


@dataclass(frozen=True)
class Ranking:
    run: str
    policy: str
    world: str
    engine: str
    nominal: Score
    effects: list[sweep_worlds.Effect]
    """The costliest first."""
    table: str
    report: str

    def __str__(self) -> str:
        summary = sweep_page.ranking_table(self.world, self.nominal, self.effects)
        return f"{summary}\n\n{self.table}\n{self.report}"


@loading.full_precision()
def sweep_factor(
    run: str | Path,
    factor: str,
    values: Sequence[float] = (),
    policy: str = "student",
    world: str | Path | None = None,
    config: EvalConfig = EvalConfig(episodes=SWEEP_EPISODES),
) -> Sweep:
    """Score a policy with `factor` held at each value, and the others as `world` draws them."""
    config = override(config, {}, "sweep")
    opened = open_run(run)
    task = opened.with_factors
    world = world or task.sweep_world
    row = task.factor(factor, "factor")
    if not all(map(math.isfinite, values)):
        raise InputError("values: each must be a finite number")
    dt = opened.config.task.control_dt
    usual = [task.world, *(task.fitted(task.load_world(n)) for n in ("test", task.ranking_world))]
    values = sorted(set(values)) or sweep_worlds.usual_values(row, usual)
    base = task.load_world(world)
    worlds = sweep_worlds.holding(base, row, values)
    if factor.startswith("payload_") and not any(base.extent["payload"]):
        raise InputError(f"{world} has no load to move; choose a --world with a payload")

    played = _play_each(opened, policy, worlds, config, f"{policy} against {factor}")
    points = [
        sweep_worlds.Point(**vars(score(episodes, dt)), value=value)
        for value, episodes in zip(values, played, strict=True)
    ]
    name = task.world_name(world)
    trained = loading.training_world(opened, policy).extent[factor]
    table, report = _files(opened, f"{policy}-{factor}-in-{name}")
    result = Sweep(
        opened.name, policy, name, resolve_engine(config.engine), factor, row.unit, trained,
        points, str(table), str(report),
    )  # fmt: skip
    write_records(table, [{factor: point.value} | score_tables.record(point) for point in points])
    sweep_page.write_sweep_page(
        report,
        **vars(result),
        about=row.about,
        log=row.log,
        hardware=hardware_status(opened, policy),
    )
    return result


@loading.full_precision()
def rank_effects(
    run: str | Path,
    policy: str = "student",
    world: str | Path | None = None,
    config: EvalConfig = EvalConfig(episodes=SWEEP_EPISODES),
) -> Ranking:
    """Switch on each factor of `world` alone, and rank them by the reward lost."""
    config = override(config, {}, "sweep")
    opened = open_run(run)
    task = opened.with_factors
    world = world or task.ranking_world
    source = task.fitted(task.load_world(world))
    dt = opened.config.task.control_dt
    if "command" not in task.signal_sizes:
        raise InputError(f"{opened.path} has the paper's task, which tracks no command")
    course = sweep_worlds.course_factors(source)
    ranked = [name for name in source.factors if name in task.factors and name not in course]
    if not ranked:
        raise InputError(
            f"{world} draws no factors, so there is nothing to rank; try {task.ranking_world}"
        )
    alone = {name: sweep_worlds.alone(source, name, task.world.physics_dt) for name in ranked}
    # Each is compared at its own physics step, so that it is not charged for the step.
    without = {name: sweep_worlds.switched_off(each, name) for name, each in alone.items()}
    coarsest = max(each.physics_dt for each in alone.values())
    worlds = [replace(source, factors=course, events=(), physics_dt=coarsest)]
    for each in (*without.values(), *alone.values()):
        if each not in worlds:
            worlds.append(each)
    played = _play_each(opened, policy, worlds, config, f"{policy} against each effect")

    trained_in = loading.training_world(opened, policy)
    effects = []
    for name in alone:
        episodes = played[worlds.index(alone[name])]
        before = _earned(played[worlds.index(without[name])], task.ranked_by)
        lost = before - _earned(episodes, task.ranked_by)
        effect = sweep_worlds.Effect(
            **vars(score(episodes, dt)),
            factor=name,
            unit=task.world.table[name].unit,
            range=source.bounds[name],
            training_range=trained_in.extent[name] if name in trained_in.active else None,
            reward_lost=float(lost.sum() / before.sum()) if before.any() else 0.0,
            reward_lost_interval=ratio_interval(lost, before),
        )
        effects.append(effect)
    effects.sort(key=lambda effect: -effect.reward_lost)
    table, report = _files(opened, f"{policy}-effects-of-{task.world_name(world)}")
    result = Ranking(
        opened.name, policy, task.world_name(world), resolve_engine(config.engine),
        score(played[0], dt), effects, str(table), str(report),
    )  # fmt: skip
    write_records(table, [_effect_record(effect) for effect in effects])
    sweep_page.write_ranking_page(report, **vars(result), hardware=hardware_status(opened, policy))
    return result


def _play_each(
    run: Run, policy: str, worlds: Sequence[World], config: EvalConfig, label: str
) -> list[Episodes]:
    played = []
    with progress(label, 0, len(worlds)) as advance:
        for world in worlds:
            played.append(play(run, policy, world, config))
            advance(len(played), "")
    return played


def _earned(episodes: Episodes, metrics: Sequence[str]) -> np.ndarray:
    """Summed over each episode, so a failure forfeits the rest."""
    return np.sum([episodes.metrics[name] for name in metrics], axis=0)


def _effect_record(effect: sweep_worlds.Effect) -> dict[str, object]:
    low, high = effect.reward_lost_interval or (None, None)
    return {
        "factor": effect.factor,
        "from": effect.range[0],
        "to": effect.range[1],
        "reward_lost": effect.reward_lost,
        "reward_lost_low": low,
        "reward_lost_high": high,
    } | score_tables.record(effect)


def _files(run: Run, name: str) -> tuple[Path, Path]:
    folder = run.output_folder / "sweeps"
    return folder / f"{name}.csv", folder / f"{name}.html"
