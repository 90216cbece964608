"""Phase 3: students on robots' logs."""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from envs.errors import InputError
from envs.settings import parse
from rma.files import require_replaceable, write_columns, write_records
from rma.logs.inspect import remarks, require_outside
from rma.logs.log import Log
from rma.logs.read import read_log
from rma.logs.trial import Labels, with_labels
from rma.replay import log_tables, pages
from rma.replay.assess import Assessment, assess, trace_columns
from rma.replay.odometry import baselines
from rma.replay.reference import FILTER, Reference
from rma.replay.resampling import resample
from rma.replay.same_robot import require_same_robot
from rma.replay.trace import Trace, replay
from rma.replay.trials import hardware_status
from rma.runs import loading
from rma.runs.guards import require_writable
from rma.runs.run import Run, open_quadruped_run

_TRACE_HEADER = re.compile(rb"time,.*ood_score,odometry_vx,.*,simulated(,elapsed.*)?\n")


@dataclass(frozen=True)
class LogEvaluation(Assessment):
    hardware: str
    trace: str
    report: str

    def __str__(self) -> str:
        verdict = f"{log_tables.verdict(self)} {self.hardware}"
        parts = [
            *log_tables.summary(self),
            *log_tables.changes(self),
            verdict,
            f"{self.trace}\n{self.report}",
        ]
        said = remarks(self.derived, self.assumed, self.warnings)
        return "\n".join([*said, "\n\n".join(map(str, parts))])


@dataclass(frozen=True)
class LogComparison:
    results: list[LogEvaluation]
    failed: list[str]
    """Why each log that was refused was."""
    table: str
    report: str

    def __str__(self) -> str:
        said = [
            f"{r.log}: {line}" for r in self.results for line in remarks({}, r.assumed, r.warnings)
        ]
        lines = [*dict.fromkeys(said), *(f"refused: {why}" for why in self.failed)]
        status = dict.fromkeys(f"{result.run}: {result.hardware}" for result in self.results)
        table = str(log_tables.comparison(self.results))
        return "\n".join([*lines, table, "", *status, self.table, self.report])


@loading.full_precision()
def evaluate_log(
    run: str | Path,
    log: str | Path,
    layout: str | Path | None = None,
    rate: float | None = None,
    *,
    payload: float | None = None,
    trace: str | Path | None = None,
    tare: str | Path | None = None,
) -> LogEvaluation:
    """Replay the run's student over a log, and write its trace and a page about it.

    `payload` is the load in kg that the robot is known to have carried. `tare` is a log of the
    same robot without a load, whose payload read-out is taken as zero.
    """
    opened = open_quadruped_run(run)
    recording = _read(log, layout, rate, _labels(payload))
    zero = _zero_of_payload(opened, read_log(tare, layout, rate)) if tare else None
    return _evaluate(opened, recording, Path(log), trace, zero)


@loading.full_precision()
def compare_on_logs(
    runs: Sequence[str | Path],
    logs: Sequence[str | Path],
    layout: str | Path | None = None,
    rate: float | None = None,
    *,
    payload: float | None = None,
    tare: str | Path | None = None,
) -> LogComparison:
    """Every run's student on every log. One that is refused does not stop the others."""
    if not runs or not logs:
        raise InputError("a comparison needs a run and a log")
    opened = [open_quadruped_run(run) for run in runs]
    labels = _labels(payload)
    for run in opened:
        run.student()
    unloaded = read_log(tare, layout, rate) if tare else None
    zeros = [_zero_of_payload(run, unloaded) if unloaded else None for run in opened]
    results = []
    failed = []
    for path in logs:
        try:
            log = _read(path, layout, rate, labels)
        except InputError as error:
            failed.append(str(error))
            continue
        for run, zero in zip(opened, zeros, strict=True):
            try:
                results.append(_evaluate(run, log, Path(path), None, zero))
            except InputError as error:
                failed.append(str(error))
    failed = list(dict.fromkeys(failed))
    if not results:
        raise InputError("\n".join(failed))
    folder = opened[0].output_folder / "logs" / f"comparison-{_tag(*(r.report for r in results))}"
    table = folder / "comparison.csv"
    report = folder / "report.html"
    write_records(table, [log_tables.record(result) for result in results])
    pages.write_comparison_page(report, results, failed, {r.run: r.hardware for r in results})
    return LogComparison(results, failed, str(table), str(report))


def replay_and_assess(run: Run, log: Log, tare: float | None = None) -> tuple[Trace, Assessment]:
    loading.require_log_reader(run)
    student = loading.load_policy(run, "student")
    seen = resample(log, run.config.task.control_dt, (run.robot.kp, run.robot.kd))
    seen.ends(student[0].source.history_length)
    if log.policy != loading.policy_hash(student[1]):
        seen = require_same_robot(seen, run.robot, run.config.robot)
    others = baselines(run.robot, seen)
    reference = Reference.of(run)
    if reference.can_filter(seen):
        others = {FILTER: reference.velocity(seen)[0]} | others
    trace = replay(*student, seen, others).tared(tare or 0.0)
    was_seen = log.fingerprint in run.student().record.seen_logs
    return trace, assess(run.name, seen.log, trace, was_seen, tare)


def _zero_of_payload(run: Run, unloaded: Log) -> float:
    """What this student reads on that log, beyond any load that it is labelled with."""
    label = unloaded.label("payload")
    if label is None and unloaded.has("payload"):
        raise InputError(f"{unloaded.name} cannot be a tare, as its load changes or is not known")
    read = replay_and_assess(run, unloaded)[1].readouts["payload"]
    if not read.trusted:
        raise InputError(
            f"{unloaded.name} cannot be a tare: {run.name} trusts its payload in only "
            f"{read.trusted_share:.0%} of the windows. Record the robot as it walks on a floor"
        )
    return read.mean - (label or 0.0)


def _labels(payload: float | None) -> Labels:
    return parse(Labels, {"payload": payload}, "logs eval")


def _read(path: str | Path, layout: str | Path | None, rate: float | None, labels: Labels) -> Log:
    return with_labels(read_log(path, layout, rate), labels)


def _evaluate(
    run: Run, log: Log, source: Path, trace: str | Path | None, tare: float | None
) -> LogEvaluation:
    folder = run.output_folder / "logs" / f"{log.name[:100]}-{_tag(source)}"  # Logs share names.
    trace_file = Path(trace) if trace else folder / "trace.csv"
    report = folder / "report.html"
    require_writable(trace_file)
    for path in (trace_file, folder):
        require_outside(path, source)
    if trace:
        require_replaceable(trace_file, "a trace", _TRACE_HEADER.match)
    replayed, assessment = replay_and_assess(run, log, tare)
    status = hardware_status(run)
    write_columns(trace_file, trace_columns(replayed, log.simulated))
    pages.write_log_page(report, replayed, assessment, status)
    return LogEvaluation(
        **vars(assessment), hardware=status, trace=str(trace_file), report=str(report)
    )


def _tag(*paths: str | Path) -> str:
    return hashlib.sha256(b"".join(bytes(Path(path).resolve()) for path in paths)).hexdigest()[:6]
