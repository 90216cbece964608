"""Two virtual devices, and two processes on loopback, against one device."""

import ipaddress
import os
import socket
import subprocess
import sys
from pathlib import Path

import jax
import numpy as np
import pytest

from rma.runs import loading
from rma.runs.phase import PhaseFolder
from rma.runs.run import open_run
from rma.train import devices
from tests.conftest import ROOT

# This method has all that is ever placed on devices: robots, recent falls and a replay buffer.
ONE_UPDATE = """-m rma teacher --engine mjx --method concurrent --steps 64 --ppo.environments 8
--ppo.rollout-steps 8 --ppo.minibatches 2 --ppo.epochs 1 --joint.regression.memory-steps 8
--joint.regression.batch-size 16 --joint.regression.gradient-steps 2 --out"""
LEARN_THE_TOY = """
import sys, jax, numpy as np
from rma.cli.process import Hosts
if sys.argv[1:]:
    Hosts(2, int(sys.argv[4]), sys.argv[6]).join()
from rma.learn.ppo import PPO
from rma.train import devices
from tests.learn import toy
from tests.learn.test_learning import KEY, PPO_CONFIG, WINDS

ppo = PPO(toy.Wind(), toy.PLAN, toy.PLAN.teacher, PPO_CONFIG)
state, update = ppo.init(KEY), devices.over_devices(ppo.update, "mjx", 64)
for number in range(60):
    state, _ = jax.block_until_ready(update(state, number / 60))
assert state.rollout.age.addressable_shards[0].data.shape == (32,)
targets = toy.play(toy.TEACHER, ppo.weights(devices.gather(state)), WINDS).targets
np.testing.assert_allclose(targets[:, 0], -WINDS, atol=0.1)
"""


def start(arguments, device_count=1):
    settings = {
        "JAX_NUM_CPU_DEVICES": str(device_count),
        "JAX_PLATFORMS": "cpu",
        "PYTHONPATH": str(ROOT),
    }
    command = [sys.executable, *map(str, arguments)]
    return subprocess.Popen(command, env=os.environ | settings, stderr=subprocess.PIPE, text=True)


def finish(*processes, status=0):
    try:
        said = [process.communicate(timeout=600)[1] for process in processes]
    finally:
        for process in processes:
            process.kill()
    assert [process.returncode for process in processes] == [status] * len(processes), said
    return said


def on_two(what, arguments, status=0):
    if what == "devices":
        return finish(start(arguments, device_count=2), status=status)
    if not ipaddress.ip_address(socket.gethostbyname(socket.gethostname())).is_loopback:
        pytest.skip("JAX's CPU collectives listen on this machine's name, which is not loopback")
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    flags = [["--hosts.count", 2, "--hosts.index", i, "--hosts.address", address] for i in (0, 1)]
    return finish(*(start([*arguments, *each]) for each in flags), status=status)


@pytest.fixture(scope="module")
def alone(once):
    folder, _ = once("one-device", lambda _: finish(start([*ONE_UPDATE.split(), "run"])))
    return open_run(folder / "run")


@pytest.mark.slow
@pytest.mark.parametrize("what", ["devices", "hosts"])
def test_one_update_is_that_of_one_device_and_opens_here(what, alone):
    assert "on 2 cpu devices" in on_two(what, [*ONE_UPDATE.split(), "run"])[0]
    run = open_run("run")
    assert len(run.teacher.provenance()) == 1
    for name, value in alone.teacher.curves()[0].items():
        if name != "seconds":
            assert run.teacher.curves()[0][name] == pytest.approx(value, rel=2e-3, abs=1e-4), name
    ours, theirs = (loading.student_weights(each) for each in (run, alone))
    for name in ("encoder", "policy", "student"):  # An update moves a weight by about 4e-4.
        for (path, a), b in zip(
            jax.tree.leaves_with_path(ours[name]), jax.tree.leaves(theirs[name]), strict=True
        ):
            # Symmetry cancels some last biases, and Adam scales their rounding up to a full step.
            cancelled = path[-1].key == "bias" and path[-2].key != "even"
            # The read-outs are refitted after the update, on long walks that rounding drives apart.
            refitted = path[1].key.removeprefix("limb_") in ("readouts", "doubt", "margins")
            if not cancelled and not refitted:
                np.testing.assert_allclose(a, b, atol=1e-5, err_msg=str(path))


@pytest.mark.parametrize("what", ["devices", "hosts"])
@pytest.mark.slow
def test_it_learns(what):
    on_two(what, ["-c", LEARN_THE_TOY])


def test_robots_that_cannot_be_shared_out_are_refused(tmp_path):
    said = on_two("hosts", [*ONE_UPDATE.split(), "run", "--ppo.environments", 9], status=2)
    assert all("9 environments cannot be shared evenly by 2 devices" in each for each in said)
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("cores", "robots", "used"), [(2, 256, 2), (12, 256, 8), (32, 16, 16), (4, 9, 3), (4, 7, 1)]
)
def test_mjx_takes_as_many_cores_as_share_the_robots_evenly(cores, robots, used, monkeypatch):
    monkeypatch.setattr(jax, "device_count", lambda: cores)
    assert devices.device_count("mjx", robots) == used
    assert devices.device_count("mujoco", robots) == 1
    devices.require_fit("mjx", robots)


@pytest.mark.slow
def test_a_mistake_that_the_first_host_meets_stops_both(tmp_path):
    (tmp_path / "notes.txt").touch()
    first, second = on_two("hosts", [*ONE_UPDATE.split(), tmp_path], status=2)
    assert "is not a run" in first and "host 0 has stopped" in second


DISAGREE = """
import signal, sys
from pathlib import Path
from rma.cli.process import Hosts
index = int(sys.argv[4])
Hosts(2, index, sys.argv[6]).join()
from rma.train import checkpoints
from tests.train.counter import count_to

def meddle(count, progress):
    checkpoints.PERIOD_SECONDS = 0 if (index, count) == (1, 2) else 1e6
    if (index, count) == (1, 5):
        signal.raise_signal(signal.SIGTERM)

count_to(100, meddle)
"""


@pytest.mark.slow
def test_the_clock_or_the_signal_of_one_host_makes_both_save():
    Path("config.toml").write_text("steps = 100")
    on_two("hosts", ["-c", DISAGREE], status=143)
    assert PhaseFolder(Path()).checkpoint_steps == [30, 60]


STEP_MANY_ROBOTS = """
import jax, numpy as np
from rma.cli.process import give_mjx_every_core
from rma.cores import usable_cores
give_mjx_every_core()
assert jax.device_count() == usable_cores()

from envs.engines.mjx import _over_robots
robots = np.arange(3.0 * 101, dtype=np.float32).reshape(101, 3)
sums = jax.jit(lambda x: _over_robots(lambda row: row.sum(), 4, x))(robots)
np.testing.assert_array_equal(sums, robots.sum(axis=1))
assert len(sums.sharding.device_set) == min(usable_cores(), 25)
"""


def test_outside_training_mjx_shares_any_number_of_robots_among_the_cores():
    settings = {"JAX_PLATFORMS": "cpu", "PYTHONPATH": str(ROOT)}
    subprocess.run([sys.executable, "-c", STEP_MANY_ROBOTS], env=settings, check=True)
