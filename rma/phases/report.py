"""Everything that is measured of a finished run, on one page."""

from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np

from envs.engines import resolve_engine
from envs.errors import InputError
from envs.settings import override
from rma.calibrate.assess import Assessment
from rma.calibrate.replay import SENSORS, Trace
from rma.config import EvalConfig
from rma.evaluate.scenario import Recording, record_scenario
from rma.evaluate.score import Evaluation
from rma.files import write_json
from rma.logs.fetch import fetch_logs
from rma.logs.log import Log, Signal
from rma.logs.read import read_log
from rma.phases import controllers
from rma.phases.evaluation import evaluate_policy
from rma.phases.hardware import replay_and_assess
from rma.report import tables
from rma.report.page import write_run_page
from rma.runs.run import Run, open_run
from rma.terminal import say


@dataclass(frozen=True)
class Report:
    evaluations: list[Evaluation]
    log: Assessment
    report: str

    def __str__(self) -> str:
        parts = tables.log_summary(self.log), tables.log_verdict(self.log)
        return "\n\n".join(map(str, [*parts, tables.headline(self.evaluations), self.report]))


@controllers.full_precision()
def write_report(
    run: str | Path,
    log: str | Path | None = None,
    layout: str | Path = "orl",
    config: EvalConfig = EvalConfig(),
) -> Report:
    """Score the three policies in the training world and in `test`, and replay a log.

    The log `public` is a walk of a real Go2, fetched if need be. Without a log, or if that one
    cannot be had or used, a simulated recording takes its place, marked as such.
    """
    config = override(config, {}, "eval")
    opened = open_run(run)
    student = controllers.load_policy(opened, "student")
    if log == "public":
        replayed = _on_the_public_walk(opened)
    else:
        replayed = replay_and_assess(opened, read_log(log, layout)) if log else None

    engine = resolve_engine(config.engine)
    say(f"evaluation: {config.episodes:,} episodes for each policy and world, engine {engine}")
    evaluations = [
        evaluate_policy(run, policy, world, config)
        for world in (None, "test")
        for policy in controllers.POLICIES
    ]
    scenario = record_scenario(opened.robot, opened.world, engine, opened.config.task, *student)
    trace, assessment = replayed or replay_and_assess(opened, _simulated_log(scenario))

    page = opened.output_folder / "report.html"
    write_run_page(page, opened, evaluations, scenario, trace, assessment)
    report = Report(evaluations, assessment, str(page))
    write_json(page.with_suffix(".json"), asdict(report))
    return report


def _on_the_public_walk(run: Run) -> tuple[Trace, Assessment] | None:
    try:
        if run.config.robot != "go2":
            raise InputError(f"the public one is of a go2, not of {run.config.robot}")
        walk = next(folder for folder in fetch_logs().logs if folder.endswith("walk-b"))
        return replay_and_assess(run, read_log(walk, "orl"))
    except InputError as error:
        say(f"no real log: {error}; the report uses a simulated recording instead")
        return None


def _simulated_log(scenario: Recording) -> Log:
    """The whole walk of the robot that stayed up longest."""
    robot = scenario.upright.sum(axis=0).argmax()
    signals = {name: scenario.sensors[name] for name in SENSORS} | dict(scenario.truth)
    return Log(
        "simulated recording",
        {name: Signal(scenario.time, np.asarray(v)[:, robot]) for name, v in signals.items()},
        simulated=True,
    )
