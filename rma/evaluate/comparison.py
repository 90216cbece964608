"""Several runs on the same episodes, each against the first."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from envs.engines import resolve_engine
from envs.errors import InputError
from envs.settings import override
from envs.tasks.walk.task import WalkTask
from rma.config import EvalConfig
from rma.evaluate import paired
from rma.evaluate.evaluation import play
from rma.report.seeds import leaves_out
from rma.report.tables import METRICS, Table, figure
from rma.runs import loading
from rma.runs.newest import at_newest, default_policy
from rma.runs.run import Run, open_run
from rma.runs.user_files import TASK
from rma.terminal import progress, say

_TITLES = METRICS | {
    "yaw_rate_error": "yaw rate error, rad/s",
    "rms_torque": "RMS torque, N·m",
    "cost_of_transport": "cost of transport",
}


@dataclass(frozen=True)
class ComparedRun:
    run: str
    checkpoint_steps: int | None
    """Set if it had not finished training."""
    diverged: int
    scores: dict[str, paired.Estimate]
    differences: dict[str, paired.Estimate]
    """Its scores less those of the first run, which itself has none."""

    @property
    def title(self) -> str:
        unfinished = f" at {self.checkpoint_steps:,} steps" if self.checkpoint_steps else ""
        return self.run + unfinished


@dataclass(frozen=True)
class RunComparison:
    policy: str
    world: str
    engine: str
    seed: int
    episodes: int
    runs: list[ComparedRun]

    def __str__(self) -> str:
        return "\n\n".join(map(str, [self._scores(), *map(self._differences, self.runs[1:])]))

    def _scores(self) -> Table:
        title = (
            f"Policy {self.policy} in {self.world} ({self.engine}): "
            f"the same {self.episodes:,} episodes, 95% intervals"
        )
        diverged = sum(run.diverged for run in self.runs)
        if diverged:
            title += f"; {diverged} diverged, and count as failures"
        rows = [
            [_TITLES[name], *(_shown(run.scores[name], ".3f") for run in self.runs)]
            for name in self.runs[0].scores
        ]
        return Table(title, ["", *(run.title for run in self.runs)], rows)

    def _differences(self, run: ComparedRun) -> Table:
        rows = [
            [_TITLES[name], _shown(gap, "+.3f"), "yes" if leaves_out(gap.interval) else "no"]
            for name, gap in run.differences.items()
        ]
        title = f"{run.title} minus {self.runs[0].title}, paired by episode"
        return Table(title, ["", "difference", "told apart"], rows)


@loading.full_precision()
def compare_runs(
    runs: Sequence[str | Path],
    policy: str | None = None,
    world: str | Path | None = "test",
    config: EvalConfig = EvalConfig(),
) -> RunComparison:
    """Score one policy of each run: by default the students, or the teachers if one has none.

    A `world` of None is the first run's training world.
    """
    config = override(config, {}, "eval")
    if isinstance(runs, str | Path) or len(runs) < 2:
        raise InputError("a comparison needs a list of two runs or more")
    opened = [open_run(run) for run in runs]
    first = opened[0]
    for other in opened[1:]:
        _check_comparable(first, other)
        names = [run.task.world_name(world) for run in (first, other)] if world else []
        if len(set(names)) > 1:
            raise InputError(
                f"{world} means {names[0]} to {first.path} and {names[1]} to {other.path}; "
                "name a world that means the same to both"
            )
    if policy is None:
        policy = "teacher" if "teacher" in map(default_policy, opened) else "student"

    # Every world and policy is loaded first, so that a mistake does not wait for any episodes.
    worlds = [first.task.world if world is None else run.task.load_world(world) for run in opened]
    newest = [at_newest(run, policy) for run in opened]
    for run in newest:
        loading.load_policy(run, policy)

    joints = len(first.robot.joints) if isinstance(first.task, WalkTask) else None
    played = []
    compared: list[ComparedRun] = []
    for name, run, scored_in in zip(runs, newest, worlds, strict=True):
        with progress(str(name), 0, config.episodes) as advance:
            episodes = play(run, policy, scored_in, config, advance)
        played.append(episodes)
        compared.append(
            ComparedRun(
                run=str(name),
                checkpoint_steps=run.checkpoint_steps,
                diverged=int(episodes.diverged.sum()),
                scores=paired.estimates(episodes, joints),
                differences=paired.differences(episodes, played[0], joints) if compared else {},
            )
        )
    return RunComparison(
        policy=policy,
        world=first.task.world_name(world or first.config.world),
        engine=first.task.engine(resolve_engine(config.engine)),
        seed=config.seed,
        episodes=config.episodes,
        runs=compared,
    )


def _check_comparable(first: Run, other: Run) -> None:
    if not (isinstance(first.task, WalkTask) and isinstance(other.task, WalkTask)):
        if TASK.identity(first.config.task.name) != TASK.identity(other.config.task.name):
            raise InputError(
                f"{first.path} and {other.path} share no episodes, as their tasks differ: "
                f"{first.config.task.name} and {other.config.task.name}"
            )
    elif first.config.task.control_dt != other.config.task.control_dt:
        say(
            f"{first.path} and {other.path} differ in control_dt, so whatever is drawn during an "
            "episode differs too; the intervals still hold"
        )


def _shown(estimate: paired.Estimate, style: str) -> str:
    return figure(estimate.value, estimate.interval, style)
