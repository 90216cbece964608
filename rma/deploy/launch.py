"""Run an exported policy on a Go2, or on the simulated one, and record its trials."""

import gc
import itertools
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import platformdirs

from envs.errors import InputError, unknown
from envs.settings import override
from rma.config import DeployConfig
from rma.deploy import go2, link, loop, operator, safety
from rma.deploy.policy import INPUTS, Policy
from rma.deploy.recorder import Recorder
from rma.deploy.runner import TICK, Runner
from rma.deploy.switcher import Switcher
from rma.deploy.trials import Entry, Trial, load_trials, require_gentle
from rma.files import exclusive, require_replaceable
from rma.logs.append import SUFFIX, begins_as_ours, has_rows
from rma.terminal import say

_ASK_EVERY = 0.25
# The vendor's runner listens for 0.2 s. DDS may need some of this time to find the other program.
_LISTEN_SECONDS = 1.0


@dataclass(frozen=True)
class Deployed:
    policy: str
    simulated: bool
    logs: list[str]
    failed: str | None
    """What ended it early."""

    def __str__(self) -> str:
        robot = "a SIMULATED robot" if self.simulated else "the robot"
        ending = f"stopped by {self.failed}" if self.failed else "lay down"
        return "\n".join([*self.logs, f"{robot} {ending}; {len(self.logs)} trials were recorded"])


class _Go2:
    def __init__(self, dds: link.Link) -> None:
        self.receive = dds.receiver(link.STATE, most=4)  # It sends two or three in a tick.
        self.send = dds.sender(link.COMMAND)
        self.switcher = Switcher(dds)
        self._other_commands = dds.receiver(link.COMMAND)
        self._asked = 0.0

    def has_other_publisher(self) -> bool:
        """Whether another program has sent a command since the last call."""
        return bool(self._other_commands())

    def vendor_is_active(self) -> bool:
        """It is taken to be, until the robot has said that it is not."""
        if time.monotonic() > self._asked + _ASK_EVERY:
            self._asked = time.monotonic()
            self.switcher.ask()
        return self.switcher.listen() != ""


def deploy_policy(
    file: str | Path,
    trials: str | Path | None = None,
    out: str | Path | None = None,
    config: DeployConfig = DeployConfig(),
) -> Deployed:
    """Trials that have a log in `out` are skipped. Without `trials`, the remote's sticks drive."""
    config = override(config, {}, "deploy")
    policy = Policy(file)
    place = f"{'real' if config.interface else 'simulated'}-{config.stage}"
    out = Path(out) if out else Path("runs/trials", policy.metadata.policy, place)
    _require_go2(policy, file)
    left = pending_trials(trials, out, config.only)
    for trial in left:
        if trial.chirp is not None:
            require_gentle(trial.chirp, np.array(policy.metadata.home), trial.name)
    if not left:
        raise InputError(f"every trial has a log in {out} already; choose another --out")
    say(f"trials that have no log in {out}: {', '.join(trial.name for trial in left)}")
    if config.interface:
        link.require_interface(config.interface)
        limp = " Its own controller will be switched off, and it will go limp." * config.release
        operator.confirm(
            f"This drives a REAL robot on {config.interface} with {file}, policy "
            f"{policy.metadata.policy}, at stage {config.stage}. It must lie on the floor or hang, "
            f"with everyone clear and the stop button in hand.{limp}",
            config.interface,
        )
    out.mkdir(parents=True, exist_ok=True)
    policy.step(policy.start(), **{name: np.zeros(size) for name, size in INPUTS.items()})  # Warm.

    domain = 0 if config.interface else config.domain
    robot_lock = platformdirs.user_cache_path("rma") / f"domain-{domain}"
    busy = "another rma deploy on this machine is driving that robot"
    with exclusive(robot_lock, busy), link.Link(config.interface, domain) as dds:
        robot = _Go2(dds)
        state = _first_state(robot, config)
        _require_no_other_publisher(robot)
        simulated = state.simulated or not config.interface
        recorder = Recorder(out)
        runner = Runner(policy, left, recorder, config.stage, config.remote, simulated)
        say(f"stage {config.stage}. B, select, or any key but s, a and l, stops the robot")
        gc.freeze()  # A full collection would take longer than a tick.
        with operator.caught_signals() as signals, operator.keyboard() as keys:
            loop.drive(runner, robot, state, loop.Clock(config.slowdown), keys, signals)
            recorder.close()
        gc.unfreeze()
    unwritten = f"logs that cannot be written ({recorder.error})" if recorder.error else None
    return Deployed(policy.metadata.policy, simulated, recorder.written, runner.fault or unwritten)


def pending_trials(trials: str | Path | None, out: Path, only: tuple[str, ...] = ()) -> list[Trial]:
    def is_new(name: str) -> bool:
        log = out / f"{name}{SUFFIX}"
        require_replaceable(log, "a log", begins_as_ours)
        return not has_rows(log)

    if trials is None:
        name = next(filter(is_new, (f"sticks-{number}" for number in itertools.count(1))))
        return [Trial(name, Entry("sticks"))]
    every = load_trials(trials)
    names = dict.fromkeys(trial.entry.name for trial in every)
    for name in set(only) - names.keys():
        raise unknown("trial", name, names)
    return [trial for trial in every if trial.entry.name in (only or names) and is_new(trial.name)]


def _require_go2(policy: Policy, file: str | Path) -> None:
    info = policy.metadata
    if not safety.is_for_go2(info):
        raise InputError(f"{file} is not for a Go2: its joints have other ranges")
    if not np.isclose(info.control_dt / TICK, max(round(info.control_dt / TICK), 1)):
        raise InputError(f"{file} has a control period that is no multiple of {TICK} s")


def _require_no_other_publisher(robot: _Go2) -> None:
    robot.has_other_publisher()  # What came before may be from the vendor's controller, now off.
    time.sleep(_LISTEN_SECONDS)
    if robot.has_other_publisher():
        raise InputError(
            f"another program is sending commands on {link.COMMAND[0]}; stop it first. "
            "No command was sent"
        )


def _first_state(robot: _Go2, config: DeployConfig) -> go2.State:
    """Once the robot is heard, and has said that its own controller is off. No command is sent."""
    give_up = time.monotonic() + config.wait
    messages: list[bytes] = []
    while time.monotonic() < give_up:
        active = robot.vendor_is_active()
        messages = robot.receive() or messages
        if messages and not active:
            try:
                return go2.read_state(messages[-1])
            except ValueError as error:
                raise InputError(f"the robot sends {error}") from error
        if robot.switcher.active and not config.release:
            break
        if robot.switcher.active:
            robot.switcher.ask(link.RELEASE_MODE)
        time.sleep(1 if robot.switcher.active else 0.05)
    if name := robot.switcher.active:
        advice = "it would not be released" if config.release else "lay it down, and add --release"
        raise InputError(f"the vendor's controller {name!r} is driving the robot; {advice}")
    if messages:
        raise InputError(
            "the robot does not say whether its own controller is on, so it is left be"
        )
    hint = "check the cable and the address" if config.interface else "start rma simulate-robot"
    raise InputError(f"no robot is heard on {config.interface or 'loopback'}; {hint}")
