"""The runner on a controlled clock."""

import itertools
import os
import select
import threading
from pathlib import Path

import mujoco
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import rma
from envs.robots import load_robot
from rma.calibrate.excite import write_chirp
from rma.config import ChirpConfig
from rma.deploy import go2, loop, operator, safety, wire
from rma.deploy.recorder import Recorder
from rma.deploy.remote import Remote
from rma.deploy.runner import Mode, Runner
from rma.deploy.trials import Entry, Trial, load_trials, require_gentle
from rma.logs.rmalog import read_rmalog
from tests.deploy import mocks
from tests.deploy.mocks import HOME, Bench, is_damping

WALK = Trial("walk", Entry("walk", payload=2.5), ((0.5, 0, 0, 0), (1.5, 1.0, 0, -1)))
STAGES = {"gantry": 0.35, "tethered": 0.6, "free": 0.9}


def drive(bench, trials=(WALK,), recorder=None, stage="gantry"):
    bench.policy, bench.signals = mocks.Policy(), []
    bench.recorder = recorder or mocks.Silent()
    bench.runner = Runner(bench.policy, trials, bench.recorder, stage, True, simulated=True)
    loop.drive(bench.runner, bench, mocks.state(), bench, lambda: bench.keys, bench.signals)
    return bench.runner


def fields(**changes):
    return lambda bench: bench.fields.update({k.replace("__", "."): v for k, v in changes.items()})


def hang(bench):
    bench.fields.update(mocks.HANGING)


FAULTS = {
    "silence": (lambda bench: setattr(bench, "silent", True), "stale state"),
    "a frozen clock": (fields(tick=1), "stale state"),
    "a motor timeout": (fields(bit_flag=0x84), "motor timeout"),
    "an MCU timeout": (fields(bit_flag=0x44), "microcontroller"),
    "a battery timeout": (fields(bit_flag=0x14), "battery timeout"),
    "a current fault": (fields(bit_flag=0x06), "current fault"),
    "a command timeout": (fields(bit_flag=0x05), "command timeout"),
    "a battery alarm": (fields(bms_state__status=11), "battery alarm"),
    "a motor that is off": (fields(motor_state__mode=[1] * 11 + [0]), "RL_calf, which is"),
    "a motor's error": (fields(motor_state__reserve=[0, 500, 4, 500]), "0x4 of the motor FR_thigh"),
    "another publisher": (lambda bench: setattr(bench, "other_publisher", True), "another program"),
    "tilt": (fields(imu_state__quaternion=[0.924, 0, 0.383, 0]), "tilt"),
    "a joint limit": (fields(motor_state__q=HOME + 1.3 * (np.arange(12) == 9)), "at its limit"),
    "heat": (fields(motor_state__temperature=[40] * 11 + [90]), "overheated motor"),
    "battery": (fields(bms_state__soc=9), "empty battery"),
    "a NaN": (fields(motor_state__dq=[np.nan]), "not finite"),
    "no attitude": (fields(imu_state__quaternion=0), "no attitude"),
    "a deadline": (lambda bench: setattr(bench, "time", bench.time + 0.021), "deadline"),
    "B": (fields(wireless_remote=mocks.remote(go2.B)), "stop button"),
    "a key": (lambda bench: setattr(bench, "keys", go2.B), "stop button"),
    "B with a timeout": (fields(wireless_remote=mocks.remote(go2.B), bit_flag=0x24), "stop button"),
    "a remote's timeout": (fields(bit_flag=0x20), "lost remote"),
    "a signal": (lambda bench: bench.signals.append("SIGTERM"), "SIGTERM"),
    "the vendor": (lambda bench: setattr(bench, "vendor", True), "vendor"),
    "a bad message": (lambda bench: setattr(bench, "receive", lambda: [b"x"]), "too short"),
}
OF_THE_POLICY = {
    "an exception": (lambda bench: setattr(bench.policy, "answer", lambda: 1 / 0), "ZeroDivision"),
    "a NaN target": (
        lambda bench: setattr(bench.policy, "answer", lambda: HOME * np.nan),
        "finite",
    ),
}
MOVING = [Mode.STAND_UP, Mode.HOLD, Mode.TRIAL, Mode.SETTLE, Mode.LIE_DOWN]


@pytest.mark.parametrize(
    ("name", "mode"),
    [
        *itertools.product(FAULTS | OF_THE_POLICY, [Mode.TRIAL]),
        *itertools.product(["silence", "B", "tilt", "a motor's error"], MOVING[:2] + MOVING[3:]),
    ],
)
def test_a_fault_ends_in_repeated_damping_within_two_control_periods(name, mode):
    (inject, reason), struck = (FAULTS | OF_THE_POLICY)[name], []

    def script(bench):
        if bench.runner.mode == mode and not struck:
            struck.append(bench.time)
            inject(bench)
        elif struck and bench.time > struck[0] + 0.1:
            bench.fields, bench.silent = {}, False  # Recovering must not bring it back.

    runner = drive(bench := Bench(script), [WALK._replace(commands=((0.1, 0.1, 0, 0),))])
    assert reason in runner.fault
    assert (
        not is_damping([message for at, message in bench.sent if at < struck[0]][-2])
        or mode == MOVING[0]
    )
    after = [message for at, message in bench.sent if at >= struck[0] + 0.04]
    assert len(after) > 200 and all(map(is_damping, {*after}))
    if mode in (Mode.TRIAL, Mode.SETTLE):
        fell = name in ("tilt", "a joint limit", "B", "B with a timeout", "a key")
        so_far = "success" if mode == Mode.SETTLE else None
        assert bench.recorder.outcomes == ["fall" if fell else so_far]


def once_in(mode, change, seconds=60):
    """A script that changes the robot's messages for `seconds`, from when `mode` begins."""

    def script(bench):
        if bench.runner.mode == mode and not hasattr(bench, "struck"):
            bench.struck = bench.time
        is_on = hasattr(bench, "struck") and bench.time < bench.struck + seconds
        bench.fields = change if is_on else {}

    return script


def lay_down_under_control(bench):
    """Its last stiff command was the crouch, and there was no damping on the way there."""
    sent = [message for at, message in bench.sent if at > bench.struck]
    stiff = list(itertools.takewhile(lambda message: not is_damping(message), sent))
    last = wire.decode("LowCmd", stiff[-1])["motor_cmd.q"][:12]
    # The mock's legs stay at home, so the stage's torque holds the calves' targets back.
    return bench.runner.mode == Mode.PASSIVE and (last[2::3] < HOME[2::3] - 0.2).all()


@pytest.mark.parametrize(
    ("change", "seconds", "warnings"),
    [
        ({"motor_state.temperature": [40] * 8 + [72, 40, 40, 78]}, 60, 1),
        ({"wireless_remote": 0}, 0.004, 0),
        ({"wireless_remote": 0, "bit_flag": 0x24}, 0.004, 0),
        ({"wireless_remote": 0}, 0.3, 0),
    ],
    ids=["warm calves", "one lost message", "one with the flag", "a short silence"],
)
def test_a_healthy_robot_finishes_its_trial(change, seconds, warnings):
    bench = Bench(once_in(Mode.TRIAL, change, seconds))
    assert drive(bench).fault is None
    assert bench.recorder.outcomes == ["success"]
    assert sum("78 °C" in remark for remark in bench.recorder.remarks) == warnings


@pytest.mark.parametrize(
    ("change", "mode", "reason", "outcomes"),
    [
        ({"motor_state.temperature": [80]}, Mode.TRIAL, "hot motor", [None]),
        ({"motor_state.temperature": [89]}, Mode.STAND_UP, "hot motor", []),
        ({"bms_state.soc": 19}, Mode.TRIAL, "low battery", [None]),
        (mocks.HANGING, Mode.STAND_UP, "must start on the floor", []),
        ({"motor_state.q": HOME - 0.5 * (np.arange(12) == 8)}, Mode.HOLD, "RR_calf, which", []),
    ],
    ids=["hot", "hot while standing up", "low battery", "in the air", "a leg that gives way"],
)
def test_it_lies_down_instead_of_dropping(change, mode, reason, outcomes):
    bench = Bench(once_in(mode, change))
    assert reason in drive(bench, [WALK, WALK]).fault
    assert lay_down_under_control(bench)
    assert bench.recorder.outcomes == outcomes
    assert bool(bench.policy.seen) == bool(outcomes)


@pytest.mark.parametrize(("seconds", "outcome"), [(0.25, "success"), (60, "fall")])
def test_a_robot_that_is_lifted_stops_kicking_and_one_that_leaps_walks_on(seconds, outcome):
    bench = Bench(once_in(Mode.TRIAL, mocks.HANGING, seconds))
    runner = drive(bench)
    assert bench.recorder.outcomes == [outcome]
    assert runner.fault == (safety.LIFTED if outcome == "fall" else None)
    if runner.fault:
        assert all(is_damping(message) for at, message in bench.sent if at > bench.struck + 0.55)


def test_a_chirp_is_refused_on_the_floor():
    bench = Bench()
    runner = drive(bench, [Trial("c", Entry("c"), chirp=np.tile(HOME, (99, 1)))])
    assert "hang the robot" in runner.fault and not bench.recorder.outcomes


def test_the_legs_load_is_the_force_that_the_models_jacobian_gives():
    model = mujoco.MjModel.from_xml_string(load_robot("go2").mjcf)
    data = mujoco.MjData(model)
    data.qpos[7:] = np.tile([0, 0.75, -1.5], 4)  # Each foot is under its thigh's joint.
    mujoco.mj_forward(model, data)
    torque = np.zeros(model.nv)
    for leg, newtons in {"FR": 20, "FL": 30, "RR": 40, "RL": 60}.items():
        foot = data.geom(f"{leg}_foot")
        body = model.geom_bodyid[foot.id]
        mujoco.mj_applyFT(model, data, [5, 0, -newtons], np.zeros(3), foot.xpos, body, torque)
    state = mocks.state(**{"motor_state.q": data.qpos[7:], "motor_state.tau_est": torque[6:]})
    assert go2.leg_load(state) == pytest.approx(150, rel=0.02)


def test_a_silent_remote_ends_in_damping_after_half_a_second():
    bench = Bench(once_in(Mode.TRIAL, {"wireless_remote": 0}))
    assert drive(bench).fault == "a lost remote"
    last_stiff = max(at for at, message in bench.sent if not is_damping(message))
    assert last_stiff - bench.struck == pytest.approx(0.5, abs=0.02)


def test_a_remote_that_has_timed_out_is_not_obeyed():
    remote = Remote()
    remote.update(mocks.state(), 0.005)
    remote.update(mocks.state(wireless_remote=mocks.remote(go2.A, 1), bit_flag=0x24), 0.005)
    assert not (remote.pressed or remote.sticks.any())


def test_a_flag_that_is_always_set_is_overruled_only_by_a_remote_that_changes():
    remote = Remote()
    for _ in range(3):
        remote.update(mocks.state(wireless_remote=mocks.remote(), bit_flag=0x24), 0.005)
    assert remote.lost
    remote.update(mocks.state(wireless_remote=mocks.remote(go2.START), bit_flag=0x24), 0.005)
    assert not remote.lost


@pytest.mark.parametrize(
    ("change", "stands"),
    [
        ({"bit_flag": 0x24, "wireless_remote": 0}, True),
        ({"bit_flag": 0x25}, False),
        ({"motor_state.mode": 0}, False),
        ({"motor_state.temperature": 80}, False),
    ],
)
def test_what_keeps_a_passive_robot_down_does_not_end_the_session(change, stands):
    runner = Runner(mocks.Policy(), [WALK], mocks.Silent(), "free", False, True)
    assert runner.tick(mocks.state(**change), 0, 0, go2.START).kp.any() == stands
    assert runner.tick(mocks.state(), 0, 0, go2.START).kp.any() and not runner.fault


def test_a_fault_in_a_message_between_two_ticks_counts():
    def script(bench):
        if bench.runner.mode == Mode.STAND_UP:
            faulty = wire.encode("LowState", mocks.HEALTHY | {"bit_flag": 0x06})
            bench.receive = lambda: [faulty, *Bench.receive(bench)]

    assert "current fault" in drive(Bench(script)).fault


@pytest.mark.parametrize("buttons", [0, go2.START, go2.A])
def test_nothing_moves_without_a_press_of_start(buttons):
    """A button that was down before the runner started is no press."""
    runner = Runner(mocks.Policy(), [WALK], mocks.Silent(), "free", True, True)
    state = mocks.state(wireless_remote=mocks.remote(buttons))
    assert all(runner.tick(state, 0, 0) is go2.DAMPING for _ in range(100))
    assert runner.tick(state, 1, 0, go2.START) is go2.DAMPING
    assert runner.tick(state._replace(battery=5), 0, 0, go2.START) is go2.DAMPING
    assert runner.tick(state, 0, 0, go2.START).kp.any()


def test_it_stands_walks_records_and_lies_down(tmp_path):
    modes, recorder = [], Recorder(tmp_path)
    bench = Bench(lambda bench: modes.append(bench.runner.mode))
    assert drive(bench, recorder=recorder).fault is None
    recorder.close()
    visited = [mode for mode, _ in itertools.groupby(modes)]
    assert visited == [Mode.PASSIVE, *MOVING[:4], Mode.HOLD, Mode.LIE_DOWN, Mode.PASSIVE]

    commands = np.array([seen["command"] for seen in bench.policy.seen])
    np.testing.assert_allclose(np.abs(commands).max(axis=0), [0.3, 0, 0.3])
    assert (
        np.abs(np.diff(commands, axis=0)).max() == pytest.approx(0.01) and not commands[-40:].any()
    )
    assert [seen["state"][0] for seen in bench.policy.seen] == [*range(len(commands))]
    np.testing.assert_allclose(
        [seen["applied_target"] for seen in bench.policy.seen[:2]], [HOME, HOME + 0.05]
    )
    facts = read_rmalog(tmp_path / "walk.rmalog")
    assert (facts.policy, facts.outcome, facts.simulated) == ("abc", "success", True)
    np.testing.assert_allclose(facts.signals["command"].time, 0.02 * np.arange(100))
    np.testing.assert_allclose(facts.signals["command"].values, commands[:100], atol=1e-6)
    assert (facts.signals["payload"].values == 2.5).all()


def test_a_chirp_is_played_and_logged_at_every_tick(tmp_path):
    write_chirp("chirp.csv", config=ChirpConfig(6, amplitude=0.1))
    Path("t.toml").write_text('[[trials]]\nname = "c"\nchirp = "chirp.csv"')
    (trial,), recorder = load_trials("t.toml"), Recorder(tmp_path)
    require_gentle(trial.chirp, HOME, "c")
    Path("chirp.csv").write_text(Path("chirp.csv").read_text().upper().replace(",", "; ") + ";;\n")
    np.testing.assert_array_equal(load_trials("t.toml")[0].chirp, trial.chirp)
    Path("chirp.csv").write_text("A title\n" + Path("chirp.csv").read_text().replace(".", ","))
    np.testing.assert_array_equal(load_trials("t.toml")[0].chirp, trial.chirp)
    assert drive(Bench(hang), [trial], recorder).fault is None
    recorder.close()
    log = read_rmalog(tmp_path / "c-1.rmalog")
    np.testing.assert_allclose(
        log.signals["applied_target"].values, trial.chirp.repeat(4, 0), atol=1e-6
    )
    assert log.policy is None
    with pytest.raises(rma.InputError, match="start from the policy's home pose"):
        require_gentle(trial.chirp + 0.3, HOME, "c")


def test_a_stuck_or_full_disk_does_not_hold_up_control(tmp_path):
    released = threading.Event()

    class Stuck(Recorder):
        def _begin(self, name, facts):
            released.wait(60)
            raise OSError("no space left")

    recorder = Stuck(tmp_path)
    assert drive(Bench(), recorder=recorder).fault is None and recorder.error is None
    released.set()
    recorder.close()
    assert "no space" in str(recorder.error)


ANY = st.floats(width=32)
NEAR = st.floats(-1, 1, width=32)


@settings(deadline=None, derandomize=True, max_examples=80)
@given(
    st.sampled_from([*STAGES]),
    st.sampled_from([1, 520, 620]),
    st.lists(
        st.tuples(
            arrays(float, 12, elements=NEAR | NEAR.map(lambda x: x / 2))
            | arrays(float, 12, elements=ANY),
            arrays(float, 12, elements=NEAR.map(lambda x: 40 * x))
            | arrays(float, 12, elements=ANY),
            arrays(float, 12, elements=st.floats(-9, 9)) | arrays(float, 12, elements=ANY),
            st.sampled_from([0, 0, go2.A, go2.X, go2.START]),
            arrays(float, 3, elements=NEAR) | arrays(float, 3, elements=ANY),
        ),
        min_size=4,
        max_size=12,
    ),
)
def test_no_inputs_give_a_command_past_the_soft_limits(stage, ticks, moments):
    policy, calm = mocks.Policy(), mocks.state()
    runner = Runner(policy, [Trial("sticks", Entry("sticks"))], mocks.Silent(), stage, True, True)
    for _ in range(ticks):
        runner.tick(calm, 0, 0, go2.START | go2.A)
    for offset, speed, answer, keys, sticks in moments:
        policy.answer = lambda answer=answer: answer
        state = calm._replace(joint_pos=HOME + 0.6 * offset, joint_vel=speed, sticks=sticks)
        message = go2.write_command(runner.tick(state, 0, 0, keys))
        got = wire.decode("LowCmd", message)
        q, kp, kd = (got[f"motor_cmd.{name}"][:12].astype(float) for name in ("q", "kp", "kd"))
        assert np.isfinite([q, kp, kd]).all() and (kp >= 0).all() and (kd >= 0).all()
        if not is_damping(message):
            assert (q > go2.LOWEST + 0.049).all() and (q < go2.HIGHEST - 0.049).all()
            torque = kp * (q - state.joint_pos) - kd * speed
            assert (np.abs(torque) <= 1.001 * STAGES[stage] * go2.PEAK_TORQUE).all()
    assert all(np.abs(seen["command"]).max() <= 1.2 for seen in policy.seen)


def test_a_gentle_command_passes_unchanged():
    wanted = go2.Command(HOME + 0.1, np.full(12, 35.0), np.full(12, 0.5))
    np.testing.assert_allclose(
        safety.limited(wanted, mocks.state(), safety.STAGES["gantry"]), wanted
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('[[trials]]\nname = "../up"\ncommands = [[1, 0, 0, 0]]', "name"),
        ('[[trials]]\nname = "wet tiles"\ncommands = [[1, 0, 0, 0]]', "no spaces.*'wet-tiles'"),
        ('[[trials]]\nname = "a"', "either commands or a chirp"),
        ('[[trials]]\nname = "a"\ncommands = [[1e9, 0, 0, 0]]', "600 s at most"),
        ('[[trials]]\nname = "a"\ncommands = [[1, nan, 0, 0]]', "finite"),
        ('[[trials]]\nname = "a"\nchirp = "t.toml"', "not a chirp"),
        ('commands = [[1, 0, 0, 0]]\ntrials = [{name = "a"}, {name = "A"}]', "same name"),
    ],
)
def test_a_wrong_file_of_trials(text, message):
    Path("t.toml").write_text(text)
    with pytest.raises(rma.InputError, match=message):
        load_trials("t.toml")


def test_the_shipped_trials_cross_loads_with_floors():
    labels = {(trial.entry.payload, trial.entry.floor) for trial in load_trials("readouts")}
    assert len(labels) == len({load for load, _ in labels}) * len({f for _, f in labels}) == 4


def test_it_lies_down_before_a_trial_with_another_load():
    short = WALK._replace(commands=((0.1, 0, 0, 0),))
    modes, trials = [], [short, short, short._replace(entry=Entry("heavy", payload=5))]
    drive(Bench(lambda bench: modes.append(bench.runner.mode)), trials)
    visited = [mode for mode, _ in itertools.groupby(modes) if mode in (Mode.TRIAL, Mode.PASSIVE)]
    assert visited == [Mode.PASSIVE, Mode.TRIAL, Mode.TRIAL, Mode.PASSIVE, Mode.TRIAL, Mode.PASSIVE]


def test_a_chirp_that_is_cut_short_has_no_outcome():
    def script(bench):
        hang(bench)
        bench.keys = go2.X * (bench.runner.mode == Mode.TRIAL)

    drive(bench := Bench(script), [Trial("c", Entry("c"), chirp=np.tile(HOME, (99, 1)))])
    assert bench.recorder.outcomes == [None]


def test_keys_at_a_terminal(monkeypatch):
    typed, terminal = os.openpty()
    with os.fdopen(terminal) as stdin, os.fdopen(typed, "wb", buffering=0) as keyboard:
        monkeypatch.setattr("sys.stdin", stdin)
        monkeypatch.setattr(operator, "_REPEAT_SECONDS", 60)
        monkeypatch.setattr(operator.time, "monotonic", lambda: 100.0)
        with operator.keyboard() as keys:
            found = [keys()]
            for key in b"a", b"a", b" ", b"\x13", b"l":  # Held down; then space, Ctrl-S and l.
                keyboard.write(key)
                select.select([stdin], [], [], 5)
                found.append(keys())
    assert found == [0, go2.A, 0, go2.B, go2.B, go2.X]
