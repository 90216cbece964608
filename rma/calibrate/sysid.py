"""Identification: from logs to a robot's parameters, and to a world around them."""

import itertools
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from envs.errors import InputError
from envs.robot import Robot
from envs.robots import load_robot
from envs.settings import override
from envs.world import World
from envs.worlds import load_world, world_text
from rma.calibrate import summaries, windows, worlds
from rma.calibrate.identify import Estimate, Evidence, identify
from rma.calibrate.playback import Parameters, Playback, nominal
from rma.calibrate.windows import Windows
from rma.config import FitConfig
from rma.files import write_text
from rma.logs.copies import distinct
from rma.logs.inspect import doubts, require_outside
from rma.logs.log import Log
from rma.logs.read import read_log
from rma.report import findings
from rma.runs import loading
from rma.runs.guards import require_writable
from rma.runs.run import open_quadruped_run
from rma.terminal import progress, say

IN_AIR = "in the air"
WALKING = "walking"
_MOST_WINDOWS = {IN_AIR: 40, WALKING: 96}
_FEWEST_WINDOWS = {IN_AIR: 4, WALKING: 20}


@dataclass(frozen=True)
class Identification:
    logs: dict[str, str]
    """Whether each is in the air or walking."""
    simulated: bool
    heldout_rmse: dict[str, float]
    """Of the joints' angles, nominal and fitted."""
    heldout_rmse_by_kind: dict[str, dict[str, float]]
    parameters: dict[str, Estimate]
    undetermined: list[str]
    trained_in: str
    outside_training: list[str]
    warnings: list[str]
    world: str
    fitted_world: str
    report: str
    to_train: str

    def __str__(self) -> str:
        return "\n".join([
            str(summaries.identification(self)),
            "",
            f"To train in it: {self.to_train}",
            f"The fitted robot alone, for rma gap --world: {self.fitted_world}",
            self.report,
        ])  # fmt: skip


class Fit(NamedTuple):
    parameters: Parameters
    estimates: dict[str, Estimate]
    kinds: list[str]
    """Of each log."""
    held_out: dict[str, Evidence]
    """By kind."""
    more_load: float
    """By the labels, how much more the heaviest walk carried than the lightest."""


@loading.full_precision()
def identify_robot(
    logs: Sequence[str | Path],
    out: str | Path | None = None,
    layout: str | Path | None = None,
    rate: float | None = None,
    config: FitConfig = FitConfig(),
) -> Identification:
    """`out` is a new TOML file for the calibrated world. By default it goes in runs/sysid."""
    config = override(config, {}, "sysid")
    robot, base, base_name = robot_and_world(config)
    recordings, file = read_for_fit(logs, layout, rate, robot, out, "sysid")
    fit = fit_logs(recordings, robot, config.held_out)

    errors = {
        kind: own.playback.errors(own.windows, [nominal(robot), fit.parameters])
        for kind, own in fit.held_out.items()
    }
    names = ("nominal", "fitted")
    result = Identification(
        logs={log.name: kind for log, kind in zip(recordings, fit.kinds, strict=True)},
        simulated=any(log.simulated for log in recordings),
        heldout_rmse=rms(names, np.hstack([own.reshape(2, -1) for own in errors.values()])),
        heldout_rmse_by_kind={kind: rms(names, own) for kind, own in errors.items()},
        parameters=fit.estimates,
        undetermined=[name for name, estimate in fit.estimates.items() if estimate.undetermined],
        trained_in=base_name,
        outside_training=worlds.outside(base, fit.estimates),
        warnings=warnings_of(recordings),
        world=str(file),
        fitted_world=str(file.with_suffix(".fitted.toml")),
        report=str(file.with_suffix(".html")),
        to_train=_command(config, file),
    )
    shown = summaries.identification(result) + summaries.replays(fit.held_out, errors)
    findings.write_page(Path(result.report), "Identification", shown, summaries.REPLAY_NOTE)
    header = [
        f"Fitted to {'SIMULATED logs' if result.simulated else 'logs'} {[*result.logs]}.",
        f"Not determined by them: {', '.join(result.undetermined) or 'none'}.",
        f"Outside the ranges of {base_name!r}: {', '.join(result.outside_training) or 'none'}.",
    ]
    walks = [log for log, kind in zip(recordings, fit.kinds, strict=True) if kind == WALKING]
    carried = min((log.label("payload") or 0 for log in walks), default=0)
    write_world(Path(result.fitted_world), worlds.fitted(fit.estimates, carried), header[:2])
    write_world(file, worlds.calibrated(base, fit.estimates, carried, fit.more_load), header)
    return result


def robot_and_world(config: FitConfig) -> tuple[Robot, World, str]:
    if config.run:
        run = open_quadruped_run(config.run)
        return run.robot, run.world, run.name
    robot = load_robot(config.robot or "go2")
    return robot, load_world("train").for_mass(robot.mass), "train"


def read_for_fit(
    paths: Sequence[str | Path],
    layout: str | Path | None,
    rate: float | None,
    robot: Robot,
    out: str | Path | None,
    folder: str,
) -> tuple[list[Log], Path]:
    """The distinct logs, and the world's file. None is replaced, as it may have been edited."""
    if not paths:
        raise InputError("give one log or more")
    if out and (Path(out).suffix != ".toml" or _is_taken(Path(out))):
        raise InputError(f"{out} must be a new file that ends in .toml, with no page of its name")
    logs = usable([read_log(path, layout, rate) for path in paths], robot)
    names = (f"{logs[0].name}{f'-{n}' * (n > 1)}.toml" for n in itertools.count(1))
    free = (path for name in names if not _is_taken(path := Path("runs", folder, name)))
    file = Path(out) if out else next(free)
    require_writable(file)
    for given in paths:
        require_outside(file, Path(given))
    return logs, file


def usable(logs: Sequence[Log], robot: Robot) -> list[Log]:
    """One trial that is of no use does not spoil the others."""
    kept = []
    refusals = []
    for log in logs:
        try:
            windows.is_in_air(own := windows.replayable(log, robot), robot)
            kept.append(own)
        except InputError as error:
            refusals.append(error)
    if not kept:
        raise refusals[0]
    for refusal in refusals:
        say(f"left out: {refusal}")
    return distinct(kept)


def fit_logs(logs: Sequence[Log], robot: Robot, held_out: float) -> Fit:
    kinds = [IN_AIR if windows.is_in_air(log, robot) else WALKING for log in logs]
    fitted = dict[str, Evidence]()
    scored = dict[str, Evidence]()
    for kind in dict.fromkeys(kinds):
        own = [log for log, each in zip(logs, kinds, strict=True) if each == kind]
        if not (parts := _windows(own, robot, kind, held_out)):
            reason = (
                f"{', '.join(log.name for log in own)}: too little time {kind} with targets, "
                f"steady gains and no gap. It takes about 10 s. {windows.RECORD_INSTEAD}"
            )
            if kind == [*dict.fromkeys(kinds)][-1] and not fitted:
                raise InputError(reason)
            say(f"left out: {reason}")
            continue
        playback = Playback(robot, kind == IN_AIR)
        fitted[kind], scored[kind] = (Evidence(playback, part) for part in parts)
    joints_from = IN_AIR if IN_AIR in fitted else WALKING
    exact = all(
        windows.has_exact_stamps(log)
        for log, kind in zip(logs, kinds, strict=True)
        if kind == joints_from
    )
    done = itertools.count(1)
    with progress("fitting", 0, 15 * len(fitted)) as advance:
        found = identify(
            robot, fitted.get(IN_AIR), fitted.get(WALKING), exact, lambda: advance(next(done), "")
        )
    more_load = max(float(own.windows.load.max()) for own in (*fitted.values(), *scored.values()))
    return Fit(*found, kinds, scored, more_load)


def warnings_of(logs: Sequence[Log]) -> list[str]:
    return [line for log in logs for line in doubts(log)]


def rms(names: Sequence[str], errors: Sequence[np.ndarray] | np.ndarray) -> dict[str, float]:
    return {n: float(np.sqrt(np.mean(own**2))) for n, own in zip(names, errors, strict=True)}


def write_world(file: Path, world: World, header: Sequence[str]) -> None:
    write_text(file, "".join(f"# {line}\n" for line in header) + world_text(world))


def _windows(logs: list[Log], robot: Robot, kind: str, held_out: float) -> list[Windows]:
    """Those to fit and those held out, if there are enough."""
    cuts = [found for log in logs if (found := windows.cut(log, robot, kind == IN_AIR, held_out))]
    held = np.concatenate([[], *(found.held_out for found in cuts)]) > 0
    if (~held).sum() < _FEWEST_WINDOWS[kind] or not held.any():
        return []
    whole = Windows(*map(np.concatenate, zip(*cuts, strict=True)))
    whole = whole._replace(load=(whole.load - whole.load.min()) * (kind == WALKING))
    return [whole.rows(chosen).at_most(_MOST_WINDOWS[kind]) for chosen in (~held, held)]


def _is_taken(file: Path) -> bool:
    return any(file.with_suffix(suffix).exists() for suffix in (".toml", ".fitted.toml", ".html"))


def _command(config: FitConfig, world: Path) -> str:
    """--init-from takes only the weights, so the robot has to be named as well."""
    robot: list[object] = ["--robot", config.robot] if config.robot else []
    if config.run:
        robot = [
            "--config",
            open_quadruped_run(config.run).path / "config.toml",
            "--engine",
            "auto",
        ]
    words = ["--init-from", config.run or "RUN", *robot, "--world", world]
    settings = "--steps 1.5e6 --ppo.curriculum-steps 0"
    return f"rma teacher --out NEW {shlex.join(map(str, words))} {settings}"
