"""Phase 3: a student on a robot's log."""

import hashlib
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from envs.errors import InputError
from rma.calibrate.assess import Assessment, assess, trace_table
from rma.calibrate.replay import Trace, replay
from rma.files import write_csv
from rma.logs.log import Log
from rma.logs.read import read_log
from rma.phases import controllers
from rma.report import tables
from rma.report.page import write_log_page
from rma.runs.run import Run, open_run, require_writable


@dataclass(frozen=True)
class LogEvaluation(Assessment):
    trace: str
    report: str

    def __str__(self) -> str:
        warnings = "".join(f"warning: {warning}\n" for warning in self.warnings)
        summary = f"{tables.log_summary(self)}\n\n{tables.log_verdict(self)}"
        return f"{warnings}{summary}\n\n{self.trace}\n{self.report}"


@controllers.full_precision()
def evaluate_log(
    run: str | Path, log: str | Path, layout: str | Path = "orl", trace: str | Path | None = None
) -> LogEvaluation:
    """Replay the run's student over a log, and write its trace and a page about it."""
    opened, recording = open_run(run), read_log(log, layout)
    place = hashlib.sha256(bytes(Path(log).resolve())).hexdigest()[:6]  # Logs share names.
    folder = opened.output_folder / "logs" / f"{recording.name}-{place}"
    trace_file = Path(trace) if trace else folder / "trace.csv"
    require_writable(trace_file)
    for path in (trace_file, folder):
        if path.resolve().is_relative_to(Path(log).resolve()):
            raise InputError(f"{path} lies in the log's own folder, which is never written to")

    replayed, assessment = replay_and_assess(opened, recording)
    write_csv(trace_file, *trace_table(recording, replayed))
    write_log_page(folder / "report.html", opened, replayed, assessment)
    return LogEvaluation(
        **vars(assessment), trace=str(trace_file), report=str(folder / "report.html")
    )


def replay_and_assess(run: Run, log: Log) -> tuple[Trace, Assessment]:
    gains = run.robot.kp, run.robot.kd
    if log.gains and not np.allclose(log.gains, gains):
        warning = (
            f"recorded at kp, kd = {log.gains} and the student learnt at {gains}: the same load "
            "gives another position error, so the read-outs are biased"
        )
        log = replace(log, warnings=(*log.warnings, warning))
    trace = replay(*controllers.load_policy(run, "student"), log, run.config.task.control_dt)
    return trace, assess(log, trace)
