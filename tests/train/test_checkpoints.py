"""When the loop saves, how it stops, and what it shows meanwhile."""

import signal
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import pytest

from rma.runs.phase import PhaseFolder
from rma.train import checkpoints, signals
from rma.train.status import status
from tests.train.counter import count_to

FOLDER = PhaseFolder(Path())
DEFAULTS = {signal.SIGINT: signal.default_int_handler, signal.SIGTERM: signal.SIG_DFL}


@pytest.fixture(autouse=True)
def clock(monkeypatch):
    """It stands still until a test moves it. Signals have their default handlers."""
    clock = SimpleNamespace(now=0.0, monotonic=lambda: clock.now)
    monkeypatch.setattr(checkpoints, "time", clock)
    monkeypatch.setattr(signals, "time", clock)
    before = {number: signal.signal(number, handler) for number, handler in DEFAULTS.items()}
    yield clock
    for number, handler in before.items():
        signal.signal(number, handler)


def sending(*numbers, during):
    def meddle(count, progress):
        for number in numbers if count + 1 == during else ():
            signal.raise_signal(number)

    return meddle


@pytest.mark.parametrize(("seconds", "expected"), [(25, [30, 60, 80]), (1, [80])])
def test_checkpoints_come_each_minute_and_at_the_end(seconds, expected, clock, monkeypatch):
    saved = []
    monkeypatch.setattr(PhaseFolder, "save_checkpoint", lambda _, steps, *rest: saved.append(steps))
    count_to(80, lambda *_: setattr(clock, "now", clock.now + seconds))
    assert saved == expected


@pytest.mark.parametrize("during", [1, 4, 6])
@pytest.mark.parametrize("number", DEFAULTS)
def test_a_signal_loses_no_update(number, during):
    with pytest.raises(KeyboardInterrupt if number == signal.SIGINT else SystemExit) as stop:
        count_to(60, sending(number, number, during=during))  # Twice, as from `timeout`.
    assert number == signal.SIGINT or stop.value.code == 143
    assert FOLDER.checkpoint_steps == [10 * during] and not FOLDER.trained_steps
    assert {each: signal.getsignal(each) for each in DEFAULTS} == DEFAULTS

    repeated = []
    assert count_to(60, lambda count, progress: repeated.append(count)) == 6
    assert repeated == list(range(during, 6))
    assert [row["reward/total"] for row in FOLDER.curves()] == [1, 2, 3, 4, 5, 6]


def test_a_second_ctrl_c_stops_at_once(clock):
    def impatient(count, progress):
        signal.raise_signal(signal.SIGINT)
        clock.now += 1
        signal.raise_signal(signal.SIGINT)

    with pytest.raises(KeyboardInterrupt):
        count_to(60, impatient)
    assert not FOLDER.has_begun


def test_a_programs_own_handler_runs_after_the_checkpoint_and_may_let_training_go_on():
    seen = []
    signal.signal(signal.SIGTERM, lambda *_: seen.append(FOLDER.checkpoint_steps))
    assert count_to(60, sending(signal.SIGTERM, during=2)) == 6
    assert seen == [[20]]


def test_an_ignored_signal_stays_ignored():
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    assert count_to(60, sending(signal.SIGINT, during=2)) == 6
    assert FOLDER.checkpoint_steps == [60]


def test_a_signal_that_comes_after_the_last_update_is_not_lost():
    with pytest.raises(SystemExit), signals.HeldSignals():
        signal.raise_signal(signal.SIGTERM)


def test_another_thread_can_train():
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(count_to, 20).result() == 2


def test_the_progress_line_has_the_means_of_the_last_ten_updates():
    curves = [{"reward/total": n, "task/falls_per_episode_length": n == 19} for n in range(20)]
    assert status(curves) == "reward 14.5, failures 0.10"
    walking = curves[0] | {"task/tracking_error": 0.25}
    assert status([walking]) == "reward 0, falls 0.00, tracking error 0.25 m/s"
