"""What a log holds and what is wrong with it; a layout to start from; our own format."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from envs.errors import InputError
from envs.joints import JOINTS
from rma.files import write_text
from rma.logs import figures, rmalog
from rma.logs.checks.motors import fit_gains
from rma.logs.draft import draft_layout
from rma.logs.log import Log, needed_by_a_student, on_clock
from rma.logs.read import parse_and_check, read_log
from rma.terminal import say

_STEP = 0.02


@dataclass(frozen=True)
class Inspection:
    log: str
    simulated: bool
    samples: int
    """Rows of joint angles as parsed, repeats included. So is `joint_pos_mean`."""
    rate_hz: float
    """Of distinct samples, between gaps."""
    duration_s: float
    signals: list[str]
    joint_pos_mean: dict[str, float]
    gains: tuple[float, float] | None
    fitted_gains: dict[str, float] | None
    """From the torque: kp, kd, and what they leave of it, in N·m and as a share."""
    lacks: list[str]
    """What a student would need."""
    figures: dict[str, float]
    derived: dict[str, str]
    assumed: tuple[str, ...]
    warnings: tuple[str, ...]

    def __str__(self) -> str:
        fit = self.fitted_gains
        lines = [
            f"{self.log}{' (SIMULATED)' if self.simulated else ''}: {self.samples:,} samples over "
            f"{self.duration_s:.1f} s, at {self.rate_hz:.4g} Hz",
            f"signals: {', '.join(self.signals)}",
            "gains: " + ("kp {:g}, kd {:g}".format(*self.gains) if self.gains else "not known"),
            "the torque fits kp {kp:.1f}, kd {kd:.2f}, to {rms:.2f} N·m".format(**fit)
            if fit
            else "",
            *(
                f"{n.replace('_', ' ')}: {v:.3g} {figures.UNITS[n]}"
                for n, v in self.figures.items()
            ),
            f"a student would also need: {', '.join(self.lacks)}"
            if self.lacks
            else "a student can read it",
            *remarks(self.derived, self.assumed, self.warnings),
        ]
        return "\n".join(line.rstrip() for line in lines if line)


@dataclass(frozen=True)
class Written:
    log: str
    simulated: bool
    duration_s: float
    remarks: list[str]

    def __str__(self) -> str:
        kind = "a SIMULATED log" if self.simulated else "a log"
        return "\n".join([*self.remarks, f"{self.log}: {kind} of {self.duration_s:.1f} s"])


def inspect_log(
    log: str | Path,
    layout: str | Path | None = None,
    rate: float | None = None,
    draft: str | Path | None = None,
) -> Inspection:
    """A `draft` of a layout is written first, so also for a log that is then refused."""
    if draft is not None:
        require_outside(Path(draft), Path(log))
        if Path(draft).exists():
            raise InputError(f"{draft} exists; choose another name for the draft")
        write_text(Path(draft), draft_layout(Path(log)))
    parsed, checked = parse_and_check(Path(log), layout, rate)
    angles = checked.signals["joint_pos"]
    fit = fit_gains(checked)
    known = np.isfinite(parsed.values)
    mean = np.mean(parsed.values, axis=0, dtype=float, where=known)
    derived = dict(checked.derived)
    if checked.has("torque") and not checked.has("applied_target"):
        derived["applied_target"] = "the torque, at the gains of each student that reads the log"
    return Inspection(
        log=checked.name,
        simulated=checked.simulated,
        samples=len(parsed.time),
        rate_hz=1 / angles.period,
        duration_s=float(angles.time[-1] - angles.time[0]),
        signals=list(checked.signals),
        joint_pos_mean=dict(zip(JOINTS, mean.tolist(), strict=True)),
        gains=checked.gains,
        fitted_gains=fit._asdict() if fit else None,
        lacks=[name for name in needed_by_a_student(checked) if not checked.has(name)],
        figures=figures.figures(figures.sums(on_clock(checked, _STEP)[1], _STEP)),
        derived=derived,
        assumed=checked.assumed,
        warnings=checked.warnings,
    )


def convert_log(
    log: str | Path, out: str | Path, layout: str | Path | None = None, rate: float | None = None
) -> Written:
    """Write the checked log in our own format, with all that was assumed and found."""
    rmalog.require_new(Path(out))
    require_outside(Path(out), Path(log))
    return written(Path(out), read_log(log, layout, rate))


def written(path: Path, log: Log) -> Written:
    rmalog.write_log(path, log)
    return Written(
        str(path), log.simulated, log.seconds, remarks(log.derived, log.assumed, log.warnings)
    )


def remarks(
    derived: Mapping[str, str], assumed: Sequence[str], warnings: Sequence[str]
) -> list[str]:
    return [
        *(f"derived: {name}, from {source}" for name, source in derived.items()),
        *(f"assumed: {assumption}" for assumption in assumed),
        *(f"warning: {warning}" for warning in warnings),
    ]


def doubts(log: Log) -> list[str]:
    return [f"{log.name}: {line}" for line in (*remarks({}, log.assumed, ()), *log.warnings)]


def say_doubts(log: Log) -> None:
    for line in doubts(log):
        say(line)


def require_outside(path: Path, log: Path) -> None:
    if path.resolve().is_relative_to(log.resolve()):
        raise InputError(f"{path} lies in the log {log}, which is never written to")
