"""`rma bench`: compile everything, then time it all in turn, round after round."""

import contextlib
import resource
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import jax
import numpy as np
from jax.experimental.compilation_cache import compilation_cache

from envs.errors import InputError, how_to_install
from envs.settings import override
from rma.bench import peer
from rma.bench.clock import Solver, Spread, Work, compile_seconds, steps_per_second
from rma.bench.result import Benchmark, Timing
from rma.bench.workloads import Training, mjx_stepping
from rma.config import PRESETS, BenchConfig
from rma.cores import usable_cores
from rma.runs.loading import full_precision
from rma.terminal import say

Key = tuple[str, int]
"""What is timed, and with how many environments."""


@full_precision()
def benchmark(config: BenchConfig = BenchConfig()) -> Benchmark:
    """Of the default recipe on a CPU, and of the gpu preset on anything else."""
    config = override(config, {}, "bench")
    on_cpu = jax.default_backend() == "cpu"
    if not on_cpu and jax.device_count() > 1:
        raise InputError("the benchmark is of one device; choose it with CUDA_VISIBLE_DEVICES")
    teacher = PRESETS["quick" if on_cpu else "gpu"].teacher
    counts = config.environments or ((32, 256, 1024) if on_cpu else (1024, 4096, 16384))
    usual = teacher.ppo.environments
    works: dict[Key, Work] = {}
    compiling: dict[Key, float] = {}
    solvers: dict[str, Solver] = {}

    def add(what: str, count: int, work: Work) -> None:
        say(f"compiling: {what}, {count} environments")
        works[what, count] = work
        compiling[what, count] = compile_seconds(work)

    with tempfile.TemporaryDirectory() as scratch, _uncached(), contextlib.ExitStack() as stack:
        for count in dict.fromkeys((usual, *counts)):
            training = Training(teacher, count, Path(scratch))
            stack.callback(training.close)
            add("training", count, training.whole)
            if count == usual:
                solvers["training"] = training.solver
                memory = _peak_memory("training")
                add("bare physics", count, training.bare_physics())
                add("bare learner", count, training.bare_learner())
        if not peer.is_installed():
            say(f"the peer is left out; {how_to_install('peer')}")
        for count in dict.fromkeys(counts):
            work, solvers["MJX task"] = mjx_stepping(teacher, count)
            add("MJX task", count, work)
            if peer.is_installed():
                work, solvers["peer"] = peer.stepping(count)
                add("peer", count, work)
        speeds = _time_in_rounds(works, config)

    limit = 1 / (1 / speeds["bare physics", usual] + 1 / speeds["bare learner", usual])
    speeds["limit", usual] = limit
    train = speeds["training", usual]
    task = _best(speeds, "MJX task")
    other = None
    ratios = {"training / limit": train / limit}
    if peer.is_installed():
        other = _best(speeds, "peer")
        ratios |= {"training / peer": train / other, "MJX task / peer": task / other}
    order = ["training", "bare physics", "bare learner", "limit", "MJX task", "peer"]
    return Benchmark(
        train_steps_per_s=float(np.median(train)),
        limit_steps_per_s=float(np.median(limit)),
        mjx_env_steps_per_s=float(np.median(task)),
        peer_steps_per_s=None if other is None else float(np.median(other)),
        ratios={name: Spread.of(ratio.tolist()) for name, ratio in ratios.items()},
        timings=[
            Timing(*key, Spread.of(speeds[key].tolist()), compiling.get(key, 0.0))
            for key in sorted(speeds, key=lambda key: (order.index(key[0]), key[1]))
        ],
        solvers=solvers,
        peak_memory_gb=memory | _peak_memory("the whole benchmark"),
        engine=training.engine,
        machine=f"{jax.devices()[0].device_kind} ({usable_cores()} cores)",
        rounds=config.rounds,
    )


def _time_in_rounds(works: dict[Key, Work], config: BenchConfig) -> dict[Key, np.ndarray]:
    rounds = []
    for number in range(1, config.rounds + 1):
        say(f"round {number} of {config.rounds}")
        rounds.append([steps_per_second(work, config.seconds) for work in works.values()])
    return dict(zip(works, np.transpose(rounds), strict=True))


def _best(speeds: dict[Key, np.ndarray], what: str) -> np.ndarray:
    return max((each for key, each in speeds.items() if key[0] == what), key=np.median)


def _peak_memory(of: str) -> dict[str, float]:
    """So far, in GB."""
    unit = 1 if sys.platform == "darwin" else 1024
    peaks = {of: resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e9}
    if statistics := jax.devices()[0].memory_stats():
        peaks[f"{of}, on the device"] = statistics["peak_bytes_in_use"] / 1e9
    return peaks


@contextlib.contextmanager
def _uncached() -> Iterator[None]:
    """Or the compile times would be those of reading a file."""

    def use_cache(enabled: bool) -> None:
        jax.config.update("jax_enable_compilation_cache", enabled)
        compilation_cache.reset_cache()

    before = jax.config.values["jax_enable_compilation_cache"]
    use_cache(False)
    try:
        yield
    finally:
        use_cache(before)
