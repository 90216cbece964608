"""What the benchmark found. Speeds are in control steps per second."""

from dataclasses import astuple, dataclass

from rma.bench.clock import Solver, Spread
from rma.report.tables import Table


@dataclass(frozen=True)
class Timing:
    what: str
    environments: int
    steps_per_s: Spread
    compile_s: float


@dataclass(frozen=True)
class Benchmark:
    train_steps_per_s: float
    limit_steps_per_s: float
    """If a step cost only its bare physics and its bare learning."""
    mjx_env_steps_per_s: float
    """This and the peer's are each at their own best count of environments."""
    peer_steps_per_s: float | None
    ratios: dict[str, Spread]
    """Each taken within a round."""
    timings: list[Timing]
    solvers: dict[str, Solver]
    peak_memory_gb: dict[str, float]
    engine: str
    machine: str
    rounds: int

    def __str__(self) -> str:
        speeds = Table(
            f"On {self.machine}, training with engine {self.engine}: "
            f"the median of {self.rounds} rounds (lowest to highest)",
            ["what", "environments", "control steps/s", "compiling, s"],
            [
                [t.what, str(t.environments), f"{t.steps_per_s:,.0f}", f"{t.compile_s:.0f}"]
                for t in self.timings
            ],
        )
        ratios = [[name, f"{ratio:.2f}"] for name, ratio in self.ratios.items()]
        solvers = Table(
            "Physics in one control step",
            ["what", "steps", "of, s", "integrator", "solver", "iterations", "line search"],
            [[what, *map(str, astuple(solver))] for what, solver in self.solvers.items()],
        )
        memory = "; ".join(f"{what} {size:.1f} GB" for what, size in self.peak_memory_gb.items())
        parts = speeds, Table("Ratios", ["of", "ratio"], ratios), solvers, f"Peak memory: {memory}"
        return "\n\n".join(map(str, parts))
