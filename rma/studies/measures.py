"""How each of a study's tables gets its rows from a trained run."""

from collections.abc import Callable
from dataclasses import replace

from envs.tasks.walk.task import EPISODE_SECONDS
from envs.world import World
from rma.config import EvalConfig
from rma.evaluate import ablate, adaptation, score_tables
from rma.evaluate.episodes import Episodes, player
from rma.evaluate.evaluation import evaluation_environment, play
from rma.evaluate.score import action_error, score, table_two
from rma.evaluate.sweep_worlds import holding
from rma.logs.log import Log
from rma.replay import log_tables
from rma.replay.log_evaluation import replay_and_assess
from rma.report.seeds import Row
from rma.runs import loading
from rma.runs.run import Run
from rma.studies.grid import Cell, Measure, steps_of_other_gaits


def take(measure: Measure, cell: Cell, run: Run) -> list[Row]:
    if isinstance(measure.subject, Log):
        return [log_tables.record(replay_and_assess(run, measure.subject)[1])]
    return _IN_SIMULATION[measure.table](cell, run, measure.policy, measure.subject)


def _scores(cell: Cell, run: Run, policy: str, world: World) -> list[Row]:
    episodes = play(run, policy, world, cell.settings.eval)
    dt = run.config.task.control_dt
    steps = _total_steps(cell, run)
    row = _record(run, episodes) | {"action_error": action_error(episodes), "total_steps": steps}
    if (
        isinstance(world, World) and world.command
    ):  # The paper's metrics are of a walk straight ahead.
        row |= table_two(episodes, dt, round(EPISODE_SECONDS / dt))
    return [row]


def _budget(cell: Cell, run: Run, policy: str, world: World) -> list[Row]:
    config = _brief(cell)
    if policy == "student" and not run.method.one_phase:  # It exists only at the end.
        episodes = play(run, policy, world, config)
        return [{"total_steps": _total_steps(cell, run)} | _record(run, episodes)]
    rows = []
    play_with = None
    environment = evaluation_environment(run, world, config.engine, cell.settings.student.readouts)
    last = {run.teacher.trained_steps: run.teacher.weights_path}
    for steps, path in (run.teacher.snapshots | last).items():
        controller, params = loading.load_snapshot(run, policy, path)
        play_with = play_with or player(environment, controller, run.task.world, config.episodes)
        rows.append({"total_steps": steps} | _record(run, play_with(params, config.seed)))
    return rows


def _sweeps(cell: Cell, run: Run, policy: str, world: World) -> list[Row]:
    rows = []
    for name, values in cell.scoring.sweeps.items():
        low, high = loading.training_world(run, policy).extent[name]
        for value, held in zip(values, holding(world, world.table[name], values), strict=True):
            point = {"factor": name, "value": value, "trained_low": low, "trained_high": high}
            rows.append(point | _record(run, play(run, policy, held, _brief(cell))))
    return rows


def _adaptation(cell: Cell, run: Run, policy: str, world: World) -> list[Row]:
    student, params = loading.load_policy(run, policy)
    teacher = loading.network_factory(run).teacher
    config = cell.settings.eval
    dt = run.config.task.control_dt
    rows: list[Row] = []
    for name, change in adaptation.CHANGES.items():
        environment = evaluation_environment(run, adaptation.scripted(world, change), config.engine)
        trace = adaptation.trace(environment, dt, student, teacher, params, config.seed)
        rows += [{"change": name} | {key: round(x, 3) for key, x in row.items()} for row in trace]
    return rows


def _knock_out(cell: Cell, run: Run, policy: str, world: World) -> list[Row]:
    _, latents = ablate.sample_latents(run, policy, cell.settings.eval)
    return ablate.knock_out(run, policy, world, _brief(cell), latents)


def _meaning(cell: Cell, run: Run, policy: str, world: World) -> list[Row]:
    truth, _ = ablate.sample_latents(run, policy, cell.settings.eval)
    return ablate.meaning(run, truth, cell.settings.eval.seed)


def _total_steps(cell: Cell, run: Run) -> int:
    """Of the teacher, and of the student if the run was opened with one."""
    if not run.student_name or run.method.one_phase:
        return run.teacher.trained_steps
    other_gaits = steps_of_other_gaits(run, cell.settings.student)
    return run.teacher.trained_steps + run.student().folder.trained_steps + other_gaits


def _brief(cell: Cell) -> EvalConfig:
    return replace(cell.settings.eval, episodes=cell.scoring.extra_episodes)


def _record(run: Run, episodes: Episodes) -> Row:
    return score_tables.record(score(episodes, run.config.task.control_dt))


_IN_SIMULATION: dict[str, Callable[[Cell, Run, str, World], list[Row]]] = {
    "scores": _scores,
    "budget": _budget,
    "sweeps": _sweeps,
    "adaptation": _adaptation,
    "knock-out": _knock_out,
    "meaning": _meaning,
}
TABLES = (*_IN_SIMULATION, "logs")
