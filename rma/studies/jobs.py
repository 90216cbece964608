"""A study's cells as jobs, on Slurm or in local processes."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, as_completed
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from envs.errors import InputError, how_to_install
from rma.config import Jobs
from rma.studies.cells import CellCache, RowsOrFailure
from rma.studies.grid import Cell
from rma.studies.keys import code_fingerprint


def as_jobs(
    cells: list[Cell], cache: CellCache, config: Jobs, logs: Path
) -> Iterator[tuple[Cell, RowsOrFailure]]:
    """As each job ends. Cells that share a teacher are one job, so that it is trained once."""
    executor = _executor(config, logs)
    submitted = []

    def run(group: list[Cell]) -> list[tuple[Cell, RowsOrFailure]]:
        try:
            job = executor.submit(_work, group, cache)
        except RuntimeError as error:
            raise InputError(f"the queue did not take a job: {error}") from error
        submitted.append(job)
        if job.exception():
            return [(c, f"job {job.job_id} did not finish; see {job.paths.stderr}") for c in group]
        return job.result()

    groups = {cell.twin: [other for other in cells if other.twin == cell.twin] for cell in cells}
    pool = ThreadPoolExecutor(config.at_once)
    try:
        for ended in as_completed([pool.submit(run, group) for group in groups.values()]):
            yield from ended.result()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
        for job in submitted:
            if not job.done():
                job.cancel(check=False)


def _work(group: list[Cell], cache: CellCache) -> list[tuple[Cell, RowsOrFailure]]:
    if code_fingerprint() != cache.code:
        return [(cell, "the code was edited while its job waited") for cell in group]
    return [(cell, outcome) for cell in group for outcome in cache.outcomes(cell)]


def _executor(config: Jobs, logs: Path) -> Any:
    if not find_spec("submitit"):
        raise InputError(f"jobs need submitit: {how_to_install('cluster')}")
    import submitit

    try:
        executor = submitit.AutoExecutor(logs, cluster=config.on)
    except RuntimeError as error:
        raise InputError(f"this machine cannot submit to Slurm: {error}") from error
    executor.update_parameters(name="rma", timeout_min=config.minutes)
    if config.on == "slurm":
        executor.update_parameters(
            cpus_per_task=config.cores,
            gpus_per_node=config.gpus or None,
            mem_gb=config.memory_gb,
            slurm_partition=config.partition,
            slurm_account=config.account,
        )
    return executor
