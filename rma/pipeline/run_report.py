"""Everything that is measured of a finished run, on one page."""

from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np

from envs.engines import resolve_engine
from envs.errors import InputError
from envs.settings import override
from rma.config import EvalConfig
from rma.evaluate import scenario, score_tables
from rma.evaluate.closed_loop import ClosedLoop
from rma.evaluate.evaluation import evaluation_environment, score_policy
from rma.evaluate.scenario import Recording, record_episodes, record_scenario
from rma.evaluate.score import Evaluation
from rma.files import write_json
from rma.logs.fetch import fetch_logs
from rma.logs.log import Log, Signal
from rma.logs.read import read_log
from rma.pipeline.run_page import write_run_page
from rma.replay import log_tables
from rma.replay.assess import Assessment
from rma.replay.log_evaluation import replay_and_assess
from rma.replay.resampling import SENSORS, resample
from rma.replay.trials import hardware_status
from rma.runs import loading
from rma.runs.run import Run, open_run
from rma.terminal import say

_PLOTTED_EPISODES = 4


@dataclass(frozen=True)
class Report:
    evaluations: list[Evaluation]
    log: Assessment | None
    """None for a task whose student cannot read a quadruped's log."""
    cotrained: Assessment | None
    """Of the same log, by the student once co-trained."""
    hardware: str
    report: str

    def __str__(self) -> str:
        scores = score_tables.headline(self.evaluations)
        if self.log is None:
            return f"{scores}\n\n{self.report}"
        when = "After co-training: " if self.cotrained else ""
        verdict = f"{when}{log_tables.verdict(self.cotrained or self.log)} {self.hardware}"
        parts = [*log_tables.summary(self.log, self.cotrained), verdict]
        return "\n\n".join(map(str, [*parts, scores, self.report]))


@loading.full_precision()
def write_report(
    run: str | Path,
    log: str | Path | None = None,
    layout: str | Path | None = None,
    config: EvalConfig = EvalConfig(),
    cotrained: str | Path | None = None,
) -> Report:
    """Score the three policies in the training world and in `test`, and replay a log.

    The log `public` is a walk of a real Go2, fetched if need be. Without a log, or if that one
    cannot be had or used, a simulated recording takes its place, marked as such. The student of
    the run `cotrained` is shown beside this one on that log. A task that cannot read a
    quadruped's log has none in its report.
    """
    config = override(config, {}, "eval")
    opened = open_run(run)
    task = opened.task
    if log == "public" and not opened.reads_logs:
        log = None
    if log or cotrained:
        loading.require_log_reader(opened)
    controller, params = loading.load_policy(opened, "student")
    readers = [opened, *([open_run(cotrained)] if cotrained else [])] if opened.reads_logs else []
    path = public_walk(opened, "walk-b") if log == "public" else log
    given_log = read_log(path, layout) if path else None
    on_log = [replay_and_assess(reader, given_log) for reader in readers] if given_log else []

    engine = task.engine(resolve_engine(config.engine))
    say(f"evaluation: {config.episodes:,} episodes for each policy and world, engine {engine}")
    has_test = task.world_name("test") != task.world_name("train")
    evaluations = [
        [score_policy(opened, policy, world, config) for policy in loading.policies(opened)]
        for world in ([None, "test"] if has_test else [None])
    ]
    if scenario.suits(task):
        recording = record_scenario(opened.quadruped, engine, controller, params)
    else:
        readouts = opened.student().config.readouts
        environment = evaluation_environment(opened, task.world, engine, readouts)
        recording = record_episodes(ClosedLoop(environment, controller), params, _PLOTTED_EPISODES)
    on_log = on_log or [replay_and_assess(r, _simulated_log(opened, recording)) for r in readers]

    page = opened.output_folder / "report.html"
    status = hardware_status(opened)
    write_run_page(page, opened, evaluations, recording, on_log, status)
    report = Report(
        evaluations=[evaluation for in_world in evaluations for evaluation in in_world],
        log=on_log[0][1] if on_log else None,
        cotrained=on_log[1][1] if cotrained else None,
        hardware=status,
        report=str(page),
    )
    write_json(page.with_suffix(".json"), asdict(report))
    return report


def public_walk(run: Run, name: str) -> str | None:
    """Its folder, if it can be had and suits this run. If not, one line says why."""
    try:
        if run.config.robot != "go2":
            raise InputError(f"the public one is of a go2, not of {run.config.robot}")
        folder = next(folder for folder in fetch_logs().logs if folder.endswith(name))
        on_its_clock = resample(
            read_log(folder), run.config.task.control_dt, (run.robot.kp, run.robot.kd)
        )
        on_its_clock.ends(run.student().config.network.history)
    except InputError as error:
        say(f"no real log: {error}; the report uses a simulated recording instead")
        return None
    return folder


def _simulated_log(run: Run, scenario: Recording) -> Log:
    """The whole walk of the robot that stayed up longest."""
    robot = scenario.upright.sum(axis=0).argmax()
    signals = {name: scenario.sensors[name] for name in (*SENSORS, "accel")} | dict(scenario.truth)
    time = run.config.task.control_dt * np.arange(len(scenario.time))
    return Log(
        "of a scripted walk",
        {name: Signal(time, np.asarray(v)[:, robot]) for name, v in signals.items()},
        simulated=True,
        gains=(run.robot.kp, run.robot.kd),
    )
