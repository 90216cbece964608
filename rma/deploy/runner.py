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
from rma.deploy.remote import Remote
from rma.deploy.trials import CHIRP_DT, Trial

TICK = 0.005
# The gains that the vendor stands up with.
_STIFF_KP = np.full(12, 60.0)
_STIFF_KD = np.full(12, 5.0)
_SETTLE_SECONDS = 1.0
_DEAD_STICK = 0.1
_TICKS_A_REMARK = 200
_NOTHING_SAID = "nothing yet"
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
        self.mode = Mode.PASSIVE
        self.trials = list(trials)
        self.fault: str | None = None
        """What ended the session early, whether in damping or by lying down."""

        self._policy = policy
        self._info = policy.metadata
        self._recorder = recorder
        self._stage = stage
        self._needs_remote = needs_remote
        self._simulated = simulated
        self._home = np.array(self._info.home)
        self._gains = np.full(12, self._info.kp), np.full(12, self._info.kd)
        self._ticks_a_step = round(self._info.control_dt / TICK)

        self._remote = Remote()
        self._ticks = 0
        """Since this mode began."""
        self._poses: list[tuple[float, np.ndarray]] = []
        """The seconds and joint angles that a move without the policy passes through."""
        self._setup: object = None
        self._must_lie_down = False
        self._applied = self._home

        self._last_remark: str | None = _NOTHING_SAID
        # The first remark waits, as the robot reports a command timeout until ours arrive.
        self._next_remark_tick = _TICKS_A_REMARK // 2
        self._warned_of_heat = False

        # Of the trial that is under way.
        self._outcome: str | None = None
        self._labels: dict[str, list[float]] = {}
        self._worst_lag = 0.0
        self._policy_state = policy.start()
        self._command = np.zeros(3)
        self._target = self._home
        self._lift = safety.LiftDetector(self._info.control_dt)

    @property
    def finished(self) -> bool:
        if self.mode == Mode.PASSIVE:
            return not self.trials or self.fault is not None
        return self.mode == Mode.DAMPING

    def tick(self, state: State, age: float, late: float, keys: int = 0) -> Command:
        """`age` is the state's and `late` this tick's, in seconds. `keys` are as buttons."""
        self._remote.update(state, TICK)
        pressed = keys | self._remote.pressed
        self._worst_lag = max(self._worst_lag, age, late)
        self._warn_of_heat(state)

        upright = self.mode in (Mode.HOLD, Mode.TRIAL, Mode.SETTLE)
        fault = safety.fault(state, age, late, upright)
        if not fault and self._needs_remote and self._remote.lost:
            fault = "a lost remote"
        # The stop button counts even in a message that is otherwise not believed.
        if (keys | state.buttons) & (go2.B | go2.SELECT):
            self.damp(safety.STOP)
        elif self.mode == Mode.PASSIVE:
            self._wait(state, fault or safety.reason_to_rest(state), pressed)
        elif fault:
            self.damp(fault)
        else:
            self._obey(state, pressed)

        command = self._limited_command(state)
        if self.mode == Mode.TRIAL and self.trials[0].chirp is not None:
            self._record(state, command.target)
        self._applied = command.target
        self._ticks += 1
        return command

    def damp(self, reason: str) -> None:
        """There is no way back, short of starting the program again."""
        if self.mode == Mode.DAMPING:
            return
        was_recording = self.mode in (Mode.TRIAL, Mode.SETTLE)
        self.mode = Mode.DAMPING
        self.fault = reason
        if was_recording:
            if reason in safety.FALLS:
                self._outcome = "fall"
            self._close_log()
        self._recorder.say(f"DAMPING: {reason}")

    def _rest(self, reason: str) -> None:
        """End the session gently: come to a stop, and lie down."""
        self.fault = reason
        self._must_lie_down = True
        self._recorder.say(f"LYING DOWN: {reason}")
        if self.mode == Mode.TRIAL:
            self._end_trial(None)

    def _warn_of_heat(self, state: State) -> None:
        if state.hottest >= safety.WARM and not self._warned_of_heat:
            self._warned_of_heat = True
            self._recorder.say(
                f"warning: a motor is at {state.hottest} °C. At {safety.HOT}, the robot lies down"
            )

    def _wait(self, state: State, obstacle: str | None, pressed: int) -> None:
        """While passive: say what keeps the robot from standing, or stand up when asked to."""
        if self.finished:
            return
        start = pressed & go2.START
        may_speak = self._last_remark is None or self._ticks >= self._next_remark_tick
        if (obstacle != self._last_remark and may_speak) or (start and obstacle):
            ready = f"next: {self.trials[0]}. Start, or s: stand up"
            self._recorder.say(f"cannot stand: {obstacle}" if obstacle else ready)
            self._last_remark = obstacle
            self._next_remark_tick = self._ticks + _TICKS_A_REMARK
        if start and not obstacle:
            self._setup = self.trials[0].setup
            self._must_lie_down = False
            self._move(Mode.STAND_UP, state.joint_pos, (1.0, go2.CROUCH), (2.5, self._home))

    def _obey(self, state: State, pressed: int) -> None:
        reason = safety.reason_to_rest(state)
        if reason and not self.fault:
            self._rest(reason)

        if self.mode == Mode.TRIAL and pressed & go2.X:
            trial = self.trials[0]
            is_open_ended = not trial.commands and trial.chirp is None
            self._end_trial("success" if is_open_ended else None)
        elif pressed & go2.X:
            self._must_lie_down = True

        if self.mode == Mode.HOLD and self._moved and (pressed & go2.A or self._must_lie_down):
            if self._recorder.error:
                self.trials = []
            if self._must_lie_down or not self._can_go_on:
                self._move(Mode.LIE_DOWN, self._applied, (2.0, go2.CROUCH))
            else:
                self._begin_trial(state)

    def _limited_command(self, state: State) -> Command:
        if self.mode in (Mode.PASSIVE, Mode.DAMPING):
            return DAMPING
        wanted = self._wanted(state)
        if not np.isfinite(wanted).all():
            self.damp("a target that is not finite")
        if self.mode in (Mode.PASSIVE, Mode.DAMPING):
            return DAMPING
        return safety.limited(wanted, state, safety.STAGES[self._stage])

    def _wanted(self, state: State) -> Command:
        """From the chirp, the policy or the move that is under way. Each may end in this tick."""
        chirp = self.trials[0].chirp if self.mode == Mode.TRIAL else None
        if chirp is not None:
            row = int(self._ticks * TICK / CHIRP_DT + 1e-6)
            if row < len(chirp):
                return Command(chirp[row], *self._gains)
            self._end_trial("success")

        if self.mode in (Mode.TRIAL, Mode.SETTLE):
            if self._ticks % self._ticks_a_step == 0:
                self._step_policy(state)
            if self.mode != Mode.HOLD:
                return Command(self._target, *self._gains)

        times, poses = zip(*self._poses, strict=True)
        pose = np.array([np.interp(self._ticks * TICK, times, own) for own in np.transpose(poses)])
        share = min((self._ticks + 1) / _FADE_IN_TICKS, 1) if self.mode == Mode.STAND_UP else 1
        if self._moved and self.mode == Mode.STAND_UP:
            self._hold(self._home)
        elif self._moved and self.mode == Mode.LIE_DOWN:
            self.mode = Mode.PASSIVE
            self._last_remark = _NOTHING_SAID
            self._next_remark_tick = 0
        return Command(pose, share * _STIFF_KP, _STIFF_KD)

    def _step_policy(self, state: State) -> None:
        if self._lift.is_lifted(state):
            self.damp(safety.LIFTED)
            return
        stage = safety.STAGES[self._stage]
        self._command = stage.eased(self._command, self._wanted_command(), self._info)
        if self.mode == Mode.TRIAL:
            self._record(state, self._applied, command=self._command)
        elif self._command.any():
            self._ticks = 0  # Settling counts from when the command has reached zero.
        elif self._ticks * TICK >= _SETTLE_SECONDS:
            self._close_log()
            # From the targets that give the same torque at the stiffer gains.
            error = self._applied - state.joint_pos
            self._hold(state.joint_pos + error * self._info.kp / _STIFF_KP)
            return
        sensors = {name: getattr(state, name) for name in INPUTS if name in State._fields}
        outputs = self._policy.step(
            self._policy_state, **sensors, command=self._command, applied_target=self._applied
        )
        self._target = outputs["joint_target"]
        self._policy_state = outputs["next_state"]

    def _wanted_command(self) -> np.ndarray:
        if self.mode != Mode.TRIAL:
            return np.zeros(3)
        if not self.trials[0].commands:
            sticks = self._remote.sticks
            return sticks * (np.abs(sticks) > _DEAD_STICK) * self._info.max_command
        command = self.trials[0].command_at(self._ticks * TICK)
        if command is None:
            self._end_trial("success")
            return np.zeros(3)
        return command

    def _begin_trial(self, state: State) -> None:
        trial = self.trials[0]
        reason = safety.reason_not_to_start(state, self._home, must_hang=trial.chirp is not None)
        if reason:
            self._rest(reason)
            return
        simulated = self._simulated or state.simulated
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
        self.mode = Mode.TRIAL
        self._ticks = 0
        self._outcome = None
        self._worst_lag = 0.0
        self._policy_state = self._policy.start()
        self._lift = safety.LiftDetector(self._info.control_dt)
        self._command = np.zeros(3)
        self._recorder.say(f"{trial.name}: X, or l, ends it")

    def _end_trial(self, outcome: str | None) -> None:
        """A walk's outcome is written once the robot has stopped, as it can still fall."""
        self._outcome = outcome
        if self.trials.pop(0).chirp is None:
            self.mode = Mode.SETTLE
            self._ticks %= self._ticks_a_step
        else:
            self._close_log()
            self._hold(self._applied)

    def _close_log(self) -> None:
        warnings = []
        if self.fault:
            warnings.append(f"it was ended by {self.fault}")
        if self._worst_lag > 2 * TICK:
            warnings.append(f"a row is up to {1e3 * self._worst_lag:.0f} ms off its stamp")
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
        if not self._must_lie_down:
            go = f"next: {self.trials[0]}. A, or a: go. X, or l" if self._can_go_on else "A, or a"
            self._recorder.say(f"{go}: lie down")

    @property
    def _can_go_on(self) -> bool:
        """A load, a floor or a rope is changed only while the robot lies."""
        return (
            bool(self.trials) and self.trials[0].setup == self._setup and not self._recorder.error
        )

    def _move(self, mode: Mode, start: np.ndarray, *poses: tuple[float, np.ndarray]) -> None:
        self.mode = mode
        self._ticks = 0
        self._poses = [(0.0, start), *poses]

    @property
    def _moved(self) -> bool:
        return self._ticks * TICK >= self._poses[-1][0]
