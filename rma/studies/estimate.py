"""What is left of a study, and roughly how long it will take."""

from collections.abc import Sequence

import jax

from envs.tasks.walk.task import EPISODE_SECONDS
from rma.config import Jobs
from rma.cores import usable_cores
from rma.evaluate import awr
from rma.report.tables import Table
from rma.studies.cells import CellCache
from rma.studies.grid import Cell, Measure

# Microseconds a step on one core of an AMD EPYC, in C MuJoCo on level ground.
_TEACHER = 72
_STUDENT = 200
_CONCURRENT = 200
_HISTORY = 340
_PLAYING = 100
_MORE_ON_UNEVEN_GROUND = 150
_MORE_IN_MJX = 290
_COMPILING_SECONDS = 15
_GPU_SPEED_UP = 30  # Unmeasured: MuJoCo Playground reports 2 microseconds a step on an RTX 4090.


def forecast(cells: Sequence[Cell], cache: CellCache, jobs: Jobs) -> str:
    """Work that is in the cache, or that an earlier cell does, costs nothing."""
    on_gpu = jobs.gpus > 0 if jobs.on != "here" else jax.default_backend() != "cpu"
    counted: set[object] = set()
    parts = []
    for cell in cells:
        left = {key: cost for key, cost in _work(cell, cache).items() if key not in counted}
        counted |= left.keys()
        parts.append(left.values())
    job_count = len({cell.twin for cell, own in zip(cells, parts, strict=True) if own})
    at_once = 1 if jobs.on == "here" else min(jobs.at_once, job_count or 1)
    cores = jobs.cores if jobs.on == "slurm" else usable_cores() / at_once
    pace = _GPU_SPEED_UP if on_gpu else min(cores, 2)  # More add little to one job.
    compiling = _COMPILING_SECONDS / min(cores, 1)
    seconds = [sum(cost / pace + compiling for cost in own) for own in parts]
    rows = [
        [str(cell), _duration(each) if each else "done, or shared"]
        for cell, each in zip(cells, seconds, strict=True)
    ]
    basis = "a guess, as no GPU has been timed" if on_gpu else "an older CPU takes twice as long"
    total = f"Expect about {_duration(sum(seconds) / at_once)} ({basis})."
    return f"{Table('To do', ['cell', 'time'], rows)}\n{total}"


def _work(cell: Cell, cache: CellCache) -> dict[object, float]:
    """Seconds of one core, for each part that is not in the cache."""
    settings = cell.settings
    method = cell.run.method
    more = _MORE_ON_UNEVEN_GROUND * ("terrain" in cell.run.task.ranges(cell.run.task.world))
    more += _MORE_IN_MJX * (settings.teacher.engine == "mjx")
    first = _TEACHER if not method.one_phase else _CONCURRENT if method.has_teacher else _HISTORY
    work: dict[object, float] = {}
    for measure in cell.measures:
        file = cache.rows_file(cell, measure)
        if file.exists():
            continue
        if not cache.has_teacher(cell):
            work[cell.twin] = settings.teacher.steps * (first + more)
        if cell.trains_student(measure) and not cache.is_trained(cell, measure):
            work[cell.key, cell.student] = settings.student.steps * (_STUDENT + more)
        for part, steps in enumerate(_steps_played(cell, measure)):
            work[file, part] = steps * (_PLAYING + more)
    return {key: microseconds / 1e6 for key, microseconds in work.items()}


def _steps_played(cell: Cell, measure: Measure) -> list[float]:
    """By each program that it compiles."""
    teacher = cell.settings.teacher
    length = EPISODE_SECONDS / teacher.task.control_dt
    brief = length * cell.scoring.extra_episodes
    return {
        "scores": [
            length * cell.settings.eval.episodes,
            *[awr.SAMPLES] * (measure.policy == "awr"),
        ],
        "budget": [brief * (teacher.snapshots + 1)],
        "sweeps": [brief] * sum(map(len, cell.scoring.sweeps.values())),
        "knock-out": [0, brief * (2 * teacher.latent_dim + 1)],
    }.get(measure.table, [0])


def _duration(seconds: float) -> str:
    return f"{seconds / 3600:,.1f} hours" if seconds > 5400 else f"{seconds / 60:.1f} minutes"
