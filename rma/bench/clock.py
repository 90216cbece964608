"""Timing that keeps compilation apart, and gives every figure its spread."""

import statistics
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import mujoco

Work = Callable[[], int]
"""Does a little, waits until it is done, and returns the control steps that it stands for."""


@dataclass(frozen=True)
class Spread:
    median: float
    low: float
    high: float

    @staticmethod
    def of(values: Sequence[float]) -> "Spread":
        return Spread(statistics.median(values), min(values), max(values))

    def __format__(self, spec: str) -> str:
        return f"{self.median:{spec}} ({self.low:{spec}} to {self.high:{spec}})"


@dataclass(frozen=True)
class Solver:
    physics_steps: int
    """In one control step."""
    timestep: float
    integrator: str
    solver: str
    iterations: int
    ls_iterations: int

    @staticmethod
    def of(options: mujoco.MjOption, control_dt: float) -> "Solver":
        return Solver(
            round(control_dt / options.timestep),
            options.timestep,
            mujoco.mjtIntegrator(options.integrator).name.removeprefix("mjINT_").lower(),
            mujoco.mjtSolver(options.solver).name.removeprefix("mjSOL_").lower(),
            options.iterations,
            options.ls_iterations,
        )


def compile_seconds(work: Work) -> float:
    """What two calls take beyond a third. A program fed its own output may compile twice."""
    times = [time.perf_counter()]
    for _ in range(3):
        work()
        times.append(time.perf_counter())
    return max((times[2] - times[0]) - 2 * (times[3] - times[2]), 0)


def steps_per_second(work: Work, seconds: float) -> float:
    began = time.perf_counter()
    steps = work()
    while time.perf_counter() - began < seconds:
        steps += work()
    return steps / (time.perf_counter() - began)
