"""Choose among candidates with a few real trials."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy import stats

from envs.errors import InputError
from envs.settings import override
from envs.tasks.walk.task import EPISODE_SECONDS
from envs.world import World
from envs.worlds import load_world
from rma.calibrate import gaussian_process, response_model, standin, summaries
from rma.config import SELECTION_ROBOTS, EvalConfig
from rma.evaluate.evaluation import evaluation_environment
from rma.evaluate.score import Interval
from rma.evaluate.walk import Walks
from rma.files import staged
from rma.logs.copies import distinct
from rma.logs.inspect import say_doubts
from rma.logs.log import require
from rma.logs.read import read_log
from rma.replay.reference import FILTER, Reference, has_true_velocity
from rma.replay.resampling import Resampled, resample
from rma.runs import loading
from rma.runs.run import Run, open_quadruped_run
from rma.terminal import progress, say

_Z = float(stats.norm.ppf(0.95))


@dataclass(frozen=True)
class Candidate:
    """Costs are tracking errors in m/s, with the time after a fall counted as 1."""

    run: str
    trials: int
    simulated_cost: float
    expected_cost: float
    expected_cost_interval: Interval
    disparity: float
    """Simulated less expected."""
    chance_of_best: float


@dataclass(frozen=True)
class Choice:
    best: str
    next_trial: str
    simulated: bool
    """The trials are."""
    velocity_from: str
    candidates: list[Candidate]

    def __str__(self) -> str:
        return str(summaries.choice(self))


@loading.full_precision()
def select_policy(
    runs: Sequence[str | Path],
    logs: Sequence[str | Path] = (),
    world: str | Path = "train",
    config: EvalConfig = EvalConfig(episodes=SELECTION_ROBOTS),
) -> Choice:
    """All trials follow the same commands, and so do `config.episodes` robots of `world`."""
    config = override(config, {}, "select")
    opened = [*map(open_quadruped_run, runs)]
    where = load_world(world)
    hashes = [loading.student_hash(run) for run in opened]
    if len(set(hashes)) < max(len(hashes), 2) or config.episodes < 2:
        raise InputError("give two candidates or more, each a policy of its own, and two episodes")
    if len(periods := {run.config.task.control_dt for run in opened}) > 1:
        raise InputError("the candidates must share one control period")
    dt = periods.pop()
    robot = opened[0].robot
    trials = []
    for log in distinct([read_log(path) for path in logs]):
        if log.policy not in hashes:
            raise InputError(f"{log.name} does not carry the hash of any of these candidates")
        require(log, ["command"], dt, "a selection")
        trials.append(resample(log, dt, (robot.kp, robot.kd)))
        say_doubts(log)
    reference = Reference.of(opened[0])
    trials = _whole(trials, reference)
    commands, costs, source = _costs(trials, reference, dt)
    tried = [hashes.index(str(trial.log.policy)) for trial in trials]

    simulated = []
    with progress("simulating the candidates", 0, len(opened)) as advance:
        for run in opened:
            simulated.append(_remembered(run, where, commands, config))
            advance(len(simulated), "")
    belief = gaussian_process.believe(np.array(simulated), [*zip(tried, costs, strict=True)])
    before = np.exp(np.log(simulated).mean(axis=1))
    margins = _Z * np.diag(belief.covariance) ** 0.5
    rows = zip(runs, before, np.exp(belief.mean), np.exp(margins), belief.chances(), strict=True)
    candidates = [
        Candidate(
            str(name), tried.count(row), sim, real, (real / by, real * by), sim - real, chance
        )
        for row, (name, sim, real, by, chance) in enumerate(rows)
    ]
    best, following = (str(runs[row]) for row in (belief.best, belief.next_trial()))
    return Choice(best, following, any(t.log.simulated for t in trials), source, candidates)


def simulated_costs(run: Run, world: World, commands: np.ndarray, config: EvalConfig) -> np.ndarray:
    """Equal seeds give every candidate the same robots."""
    task = evaluation_environment(run, world, config.engine)
    student = loading.load_policy(run, "student")
    signals, down = Walks(task, *student, config.episodes).whole(commands, config.seed)
    error = np.linalg.norm((signals["velocity"] - signals["command"])[..., :2], axis=-1)
    return gaussian_process.trial_cost(np.where(down, np.nan, error), len(commands))


def _remembered(run: Run, world: World, commands: np.ndarray, config: EvalConfig) -> np.ndarray:
    """The command is repeated after every trial, and simulating is all that takes time."""
    policy = loading.student_hash(run)
    key = hashlib.sha256(f"{policy}{world}{config}".encode() + commands.tobytes()).hexdigest()
    if not (file := run.output_folder / "select" / f"{key[:16]}.txt").exists():
        with staged(file) as scratch:
            np.savetxt(scratch, simulated_costs(run, world, commands, config))
    return np.loadtxt(file)


def _whole(trials: list[Resampled], reference: Reference) -> list[Resampled]:
    walks = [response_model.measure(reference, trial) for trial in trials]
    kept = []
    for trial, walk in zip(trials, walks, strict=True):
        if response_model.is_whole(walk, max(walks, key=lambda own: len(own.command))):
            kept.append(trial)
        else:
            say(f"left out: {trial.log.name} was broken off without a fall")
    return kept


def _costs(
    trials: list[Resampled], reference: Reference, dt: float
) -> tuple[np.ndarray, list[float], str]:
    """The commands, each trial's cost, and where its velocity came from."""
    if not trials:
        return standin.scripts(1, dt, seed=0)[:, 0], [], "no trial"
    walks = [response_model.measure(reference, trial) for trial in trials]
    longest = max(walks, key=lambda walk: len(walk.command))
    steps = len(longest.command)
    if longest.fell:
        steps = max(steps, round(EPISODE_SECONDS / dt))
    referenced = all(has_true_velocity(trial.log) for trial in trials)
    costs = []
    for trial, walk in zip(trials, walks, strict=True):
        if not response_model.same_commands(walk, longest):
            raise InputError(
                f"{trial.log.name} has other commands than the longest trial; candidates are "
                "compared on one trial, repeated"
            )
        if walk.labels != longest.labels:
            raise InputError(
                f"{trial.log.name} has another load or floor than the longest trial; candidates "
                "are compared on one trial, repeated"
            )
        signals = trial.signals
        error = (
            signals["velocity"] - signals["command"] if referenced else walk.measured - walk.command
        )
        sizes = np.linalg.norm(error[:, :2], axis=1)
        sizes = sizes[np.isfinite(sizes)]
        costs.append(float(gaussian_process.trial_cost(sizes, steps if walk.fell else len(sizes))))
    commands = np.pad(longest.command, ((0, steps - len(longest.command)), (0, 0)), "edge")
    estimate = FILTER if all(map(reference.can_filter, trials)) else "leg odometry"
    return commands.round(2), costs, "the reference velocity" if referenced else estimate
