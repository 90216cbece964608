"""One measurement of gpu_check.py, which starts each in a process of its own."""

import contextlib
import fcntl
import itertools
import signal
import statistics
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

import rma
from rma.cli.process import prepare_for_engines
from rma.config import PRESETS, Preset
from rma.files import write_json

COMPILING_SECONDS = 125
TIMING_SECONDS = 20

Job = Literal["device", "task", "peer", "teacher", "student", "score"]


def short_preset(smoke: bool) -> Preset:
    """The gpu preset's batch sizes, for a small share of its steps."""
    if smoke:
        return replace(PRESETS["smoke"], eval=rma.EvalConfig(episodes=2))
    gpu = PRESETS["gpu"]
    ppo = replace(gpu.teacher.ppo, curriculum_steps=2_000_000)
    return Preset(
        teacher=replace(gpu.teacher, steps=4_000_000, ppo=ppo),
        student=replace(gpu.student, steps=2_000_000),
        eval=rma.EvalConfig(episodes=500),
    )


def device() -> dict[str, Any]:
    from rma.runs.provenance import provenance

    found = provenance("auto", seed=0, from_step=0)
    return {name: found[name] for name in ("started", "commit", "device", "cores", "versions")}


def stepping(job: Job, engine: str, turns: Path, smoke: bool) -> dict[str, Any]:
    """Several of these compile at once. Each is then timed while the others wait."""
    from rma.bench import clock, peer, workloads
    from rma.runs.loading import full_precision

    config = short_preset(smoke).teacher
    count = config.ppo.environments
    with full_precision():
        with turn(turns, fcntl.LOCK_SH, 0 if smoke else COMPILING_SECONDS):
            began = time.monotonic()
            if job == "peer":
                work, _ = peer.stepping(count, engine)
            else:
                work, _ = workloads.mjx_stepping(config, count, engine)
            work()
            work()  # A program that is fed its own output may compile twice.
            start_seconds = time.monotonic() - began
        with turn(turns, fcntl.LOCK_EX, 0 if smoke else TIMING_SECONDS):
            speeds = [clock.steps_per_second(work, 0.1 if smoke else 0.8) for _ in range(5)]
    return {
        "environments": count,
        "steps_per_s": statistics.median(speeds),
        "rounds": speeds,
        "start_seconds": start_seconds,
    }


@contextlib.contextmanager
def turn(file: Path, lock: int, seconds: int) -> Iterator[None]:
    """Hold the lock. Unless `seconds` is 0, an alarm kills a process that hangs with it."""
    with file.open("a") as handle:
        fcntl.flock(handle, lock)
        signal.alarm(seconds)
        try:
            yield
        finally:
            signal.alarm(0)


def teacher(engine: Any, run: Path, smoke: bool) -> dict[str, Any]:
    config = replace(short_preset(smoke).teacher, engine=engine)
    finished = _teachers_folder(run)
    unfinished = finished.with_suffix(".partial")
    rma.train_teacher(unfinished, config)
    unfinished.rename(finished)
    return _training_speed(rma.load_run(finished).teacher_curves, config.ppo.environments)


def student(engine: Any, run: Path, smoke: bool) -> dict[str, Any]:
    """Of the new teacher, or of the shipped one if that part failed."""
    config = replace(short_preset(smoke).student, engine=engine)
    is_new = _teachers_folder(run).exists()
    rma.train_student(_teachers_folder(run) if is_new else "go2", config, out=run)
    figures = _training_speed(rma.load_run(run).student_curves, config.distil.environments)
    return figures | {"of_shipped_teacher": not is_new}


def _teachers_folder(run: Path) -> Path:
    return run.with_name("teacher")


def _training_speed(curves: list[dict[str, float]], environments: int) -> dict[str, Any]:
    """The median over updates, which leaves out those that compile or write a checkpoint."""
    speeds = [
        (after["steps"] - before["steps"]) / (after["seconds"] - before["seconds"])
        for before, after in itertools.pairwise(curves)
    ]
    return {
        "environments": environments,
        "steps_per_s": statistics.median(speeds),
        "start_seconds": curves[1]["seconds"],
        "steps": curves[-1]["steps"],
        "diverged": sum(row["task/diverged"] for row in curves),
    }


def score(engine: Any, run: str, smoke: bool) -> dict[str, Any]:
    config = replace(short_preset(smoke).eval, engine=engine)
    found = rma.evaluate_policy(run, "student", "test", config)
    names = ("episodes", "success_rate", "tracking_error", "diverged")
    return {name: getattr(found, name) for name in names}


def main(
    job: Job, out: Path, engine: rma.EngineName = "auto", run: str = "go2", smoke: bool = False
) -> None:
    prepare_for_engines({engine})
    if smoke and engine == "warp":
        from envs.engines.warp import require_warp

        require_warp().config.optimization_level = 0  # It compiles several times sooner.
    if job == "device":
        figures = device()
    elif job in ("task", "peer"):
        figures = stepping(job, engine, out.with_name("turns.lock"), smoke)
    elif job == "teacher":
        figures = teacher(engine, Path(run), smoke)
    elif job == "student":
        figures = student(engine, Path(run), smoke)
    else:
        figures = score(engine, run, smoke)
    write_json(out, figures)


if __name__ == "__main__":
    rma.script(main)
