"""The runner's states, one tick at a time. It has no clock and no network of its own.

passive → stand up → hold ⇄ trial → settle → hold → lie down → passive, and from each: damping.
"""

from collections.abc import Sequence
from enum import StrEnum

import numpy as np

from rma.deploy import go2, safety
from rma.deploy.go2 import DAMPING, Command, State
from rma.deploy.policy import INPUTS, Policy
from rma.deploy.recorder import Recorder
from rma.deploy.trials import CHIRP_DT, Trial

TICK = 0.005
_STIFF = np.full(12, 60.0), np.full(12, 5.0)  # The gains that the vendor stands up with.
_SETTLE_SECONDS = 1.0
_DEAD_STICK = 0.1
_TICKS_A_REMARK = 200
_FADE_IN_TICKS = 100  # A folded leg may read past its range, and must not be jerked back into it.


class Mode(StrEnum):
    PASSIVE = "passive"
    STAND_UP = "standing up"
    HOLD = "holding"
    TRIAL = "in a trial"
    SETTLE = "coming to a stop"
    LIE_DOWN = "lying down"
    DAMPING = "damping"


class Runner:
    def __init__(
        self,
        policy: Policy,
        trials: Sequence[Trial],
        recorder: Recorder,
        stage: str,
        needs_remote: bool,
        simulated: bool,
    ) -> None:
        self.mode, self.trials = Mode.PASSIVE, list(trials)
        self.fault: str | None = None
        self._policy, self._info, self._recorder = policy, policy.metadata, recorder
        self._stage, self._needs_remote, self._simulated = stage, needs_remote, simulated
        self._home, self._period = np.array(self._info.home), round(self._info.control_dt / TICK)
        self._gains = np.full(12, self._info.kp), np.full(12, self._info.kd)
        self._ticks, self._buttons = 0, ~0  # A button that is down from the first is no press.
        self._said: tuple[str | None, int] = "nothing yet", -_TICKS_A_REMARK
        self._poses: list[tuple[float, np.ndarray]] = []
        self._setup: object = None
        self._must_lie_down, self._latest = False, 0.0
        self._outcome: str | None = None
        self._labels: dict[str, list[float]] = {}
        self._memory, self._command = policy.start(), np.zeros(3)
        self._target = self._applied = self._home

    @property
    def finished(self) -> bool:
        return self.mode == Mode.DAMPING or (self.mode == Mode.PASSIVE and not self.trials)

    def tick(self, state: State, age: float, late: float, keys: int = 0) -> Command:
        """`age` is the state's and `late` this tick's, in seconds. `keys` are as buttons."""
        pressed = keys | (state.buttons & ~self._buttons)
        self._buttons = state.buttons if state.has_remote else ~0
        self._latest = max(self._latest, age, late)
        upright = self.mode in (Mode.HOLD, Mode.TRIAL, Mode.SETTLE)
        fault = safety.fault(state, age, late, upright, self._needs_remote)
        if (keys | state.buttons) & (go2.B | go2.SELECT):
            self.damp(safety.STOP)
        elif self.mode == Mode.PASSIVE:
            self._wait(state, fault, pressed)
        elif fault:
            self.damp(fault)
        else:
            self._obey(state, pressed)
        wanted = None if self.mode in (Mode.PASSIVE, Mode.DAMPING) else self._wanted(state)
        if wanted is not None and not np.isfinite(wanted).all():
            self.damp("a target that is not finite")
        command = DAMPING
        if wanted is not None and self.mode not in (Mode.PASSIVE, Mode.DAMPING):
            command = safety.limited(wanted, state, safety.STAGES[self._stage])
        if self.mode == Mode.TRIAL and self.trials[0].chirp is not None:
            self._record(state, command.target)
        self._applied, self._ticks = command.target, self._ticks + 1
        return command

    def damp(self, reason: str) -> None:
        """There is no way back, short of starting the program again."""
        if self.mode != Mode.DAMPING:
            was, self.mode, self.fault = self.mode, Mode.DAMPING, reason
            if was in (Mode.TRIAL, Mode.SETTLE):
                self._outcome = "fall" if reason in safety.FALLS else self._outcome
                self._close_log(f"it was ended by {reason}")
            self._recorder.say(f"DAMPING: {reason}")

    def _wait(self, state: State, fault: str | None, pressed: int) -> None:
        start, (last, when) = pressed & go2.START, self._said
        is_news = fault != last and (last is None or self._ticks >= when + _TICKS_A_REMARK)
        if self.trials and (is_news or (start and fault)):
            ready = f"next: {self.trials[0]}. Start, or s: stand up"
            self._recorder.say(f"cannot stand: {fault}" if fault else ready)
            self._said = fault, self._ticks
        if start and not fault and self.trials:
            self._setup, self._must_lie_down = self.trials[0].setup, False
            self._move(Mode.STAND_UP, state.joint_pos, (1.0, go2.CROUCH), (2.5, self._home))

    def _obey(self, state: State, pressed: int) -> None:
        if self.mode == Mode.TRIAL and pressed & go2.X:
            trial = self.trials[0]
            self._end_trial("success" if not trial.commands and trial.chirp is None else None)
        elif pressed & go2.X:
            self._must_lie_down = True
        if self.mode == Mode.HOLD and self._moved and (pressed & go2.A or self._must_lie_down):
            self.trials = [] if self._recorder.error else self.trials
            if self._must_lie_down or not self._can_go_on:
                self._move(Mode.LIE_DOWN, self._applied, (2.0, go2.CROUCH))
            else:
                self._begin_trial(state)

    def _wanted(self, state: State) -> Command:
        time = self._ticks * TICK
        if self.mode == Mode.TRIAL and (chirp := self.trials[0].chirp) is not None:
            if (row := int(time / CHIRP_DT + 1e-6)) < len(chirp):
                return Command(chirp[row], *self._gains)
            self._end_trial("success")
        if self.mode in (Mode.TRIAL, Mode.SETTLE):
            if self._ticks % self._period == 0:
                self._step_policy(state)
            if self.mode != Mode.HOLD:
                return Command(self._target, *self._gains)
        times, poses = zip(*self._poses, strict=True)
        pose = np.array([np.interp(self._ticks * TICK, times, own) for own in np.transpose(poses)])
        share = min((self._ticks + 1) / _FADE_IN_TICKS, 1) if self.mode == Mode.STAND_UP else 1
        if self._moved and self.mode == Mode.STAND_UP:
            self._hold(self._home)
        elif self._moved and self.mode == Mode.LIE_DOWN:
            self.mode, self._said = Mode.PASSIVE, ("nothing yet", 0)
        return Command(pose, share * _STIFF[0], _STIFF[1])

    def _step_policy(self, state: State) -> None:
        stage, wanted = safety.STAGES[self._stage], self._wanted_command(state)
        self._command = stage.eased(self._command, wanted, self._info)
        if self.mode == Mode.TRIAL:
            self._record(state, self._applied, command=self._command)
        elif self._command.any():
            self._ticks = 0
        elif self._ticks * TICK >= _SETTLE_SECONDS:
            self._close_log()
            # From the targets that give the same torque at the stiffer gains.
            self._hold(
                state.joint_pos + (self._applied - state.joint_pos) * self._info.kp / _STIFF[0]
            )
            return
        sensors = {name: getattr(state, name) for name in INPUTS if name in State._fields}
        outputs = self._policy.step(
            self._memory, **sensors, command=self._command, applied_target=self._applied
        )
        self._target, self._memory = outputs["joint_target"], outputs["next_state"]

    def _wanted_command(self, state: State) -> np.ndarray:
        if self.mode == Mode.TRIAL and not self.trials[0].commands:
            return state.sticks * (np.abs(state.sticks) > _DEAD_STICK) * self._info.max_command
        if self.mode == Mode.TRIAL:
            if (command := self.trials[0].command_at(self._ticks * TICK)) is not None:
                return command
            self._end_trial("success")
        return np.zeros(3)

    def _begin_trial(self, state: State) -> None:
        trial, simulated = self.trials[0], self._simulated or state.simulated
        self._recorder.begin(
            trial.name,
            simulated=simulated,
            gains=(self._info.kp, self._info.kd),
            policy=self._info.policy if trial.chirp is None else None,
            note=f"{trial}; stage {self._stage}",
            floor=trial.entry.floor,
            stage=self._stage,
        )
        friction = trial.entry.friction or (trial.entry.simulated_friction if simulated else None)
        labels = {"payload": trial.entry.payload, "friction": friction}
        self._labels = {name: [value] for name, value in labels.items() if value is not None}
        self.mode, self._ticks, self._outcome, self._latest = Mode.TRIAL, 0, None, 0.0
        self._memory, self._command = self._policy.start(), np.zeros(3)
        self._recorder.say(f"{trial.name}: X, or l, ends it")

    def _end_trial(self, outcome: str | None) -> None:
        """A walk's outcome is written once the robot has stopped, as it can still fall."""
        self._outcome = outcome
        if self.trials.pop(0).chirp is None:
            self.mode, self._ticks = Mode.SETTLE, self._ticks % self._period
        else:
            self._close_log()
            self._hold(self._applied)

    def _close_log(self, *warnings: str) -> None:
        if self._latest > 2 * TICK:
            warnings += (f"a row is up to {1e3 * self._latest:.0f} ms off its stamp",)
        self._recorder.end(outcome=self._outcome, warnings=warnings)

    def _record(self, state: State, target: np.ndarray, **more: np.ndarray) -> None:
        names = "joint_pos", "joint_vel", "torque", "gyro", "quat", "accel"
        sensors = {name: getattr(state, name) for name in names}
        self._recorder.add(
            self._ticks * TICK, **sensors, applied_target=target, **more, **self._labels
        )

    def _hold(self, start: np.ndarray) -> None:
        self._move(Mode.HOLD, start, (0.5, self._home))
        if self._recorder.error:
            self._recorder.say(f"logs cannot be written: {self._recorder.error}")
        go = f"next: {self.trials[0]}. A, or a: go. X, or l" if self._can_go_on else "A, or a"
        self._recorder.say(f"{go}: lie down")

    @property
    def _can_go_on(self) -> bool:
        """A load, a floor or a rope is changed only while the robot lies."""
        return (
            bool(self.trials) and self.trials[0].setup == self._setup and not self._recorder.error
        )

    def _move(self, mode: Mode, start: np.ndarray, *poses: tuple[float, np.ndarray]) -> None:
        self.mode, self._ticks, self._poses = mode, 0, [(0.0, start), *poses]

    @property
    def _moved(self) -> bool:
        return self._ticks * TICK >= self._poses[-1][0]
