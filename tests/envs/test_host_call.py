"""The call from a compiled program to C MuJoCo: its cache, its errors and its end."""

import copy
import os
import subprocess
import sys

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from envs.engines.host_call import call_host
from envs.engines.threaded import ThreadedEngine
from envs.scene import build_model
from tests.conftest import ROOT
from tests.envs.rigs import GO2

DROP_A_ROBOT = """
import jax, numpy as np
from envs.engines import make_engine
from envs.engines.base import Forces, Physics
from envs.robots import load_robot
from envs.scene import build_model

events = []
jax.monitoring.register_event_listener(lambda name, **_: events.append(name.rpartition("/")[2]))
robot = load_robot("go2")
model = build_model(robot, 0.01)
physics = Physics(np.float32([[0, 0, 1, 1, 0, 0, 0, *robot.home]]), np.zeros((1, 18), np.float32))
forces = Forces(physics.qvel, np.zeros((1, 3), np.float32), None)
physics, *_ = jax.jit(make_engine("mujoco", model).step)({}, physics, forces)
print(events.count("cache_hits"), np.asarray(physics.qvel)[0, 2])
"""
ENDLESS = """
import os, signal, sys, threading, time, jax, jax.numpy as jnp
from envs.engines.host_call import call_host

jax.config.update("jax_cpu_enable_async_dispatch", sys.argv[1] != "inline")
running = threading.Event()

def note(x):
    running.set()
    return x

def step(x):
    # Most of the time passes outside Python, so a signal waits for the start of the next call.
    return call_host("note", note, x, jax.lax.fori_loop(0, 100, lambda _, x: jnp.cos(x) / 2, x))

def interrupt():
    running.wait()
    time.sleep(0.1)
    os.kill(os.getpid(), signal.SIGINT)

if sys.argv[2] == "interrupt":
    signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Thread(target=interrupt).start()
# XLA runs a program inline if it looks cheap, and judges that by the arithmetic of one turn.
result = jax.jit(lambda x: jax.lax.while_loop(lambda x: x[0] < 2, step, x))(jnp.zeros(4000))
if sys.argv[2] == "interrupt":
    result.block_until_ready()
running.wait()
"""


def python(*arguments, **variables):
    environment = os.environ | {"PYTHONPATH": str(ROOT)} | variables
    command = [sys.executable, "-c", *arguments]
    return subprocess.run(command, env=environment, capture_output=True, text=True, timeout=120)


def test_a_second_process_loads_the_program_from_the_cache(tmp_path):
    cache = {
        "JAX_COMPILATION_CACHE_DIR": str(tmp_path),
        "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0",
    }
    first, second = (python(DROP_A_ROBOT, **cache).stdout.split() for _ in range(2))
    assert (first[0], second[0]) == ("0", "1")
    assert first[1] == second[1] and float(second[1]) == pytest.approx(-9.81 * 0.01, rel=1e-3)


def test_any_change_to_the_model_makes_another_engine():
    model = build_model(GO2, 0.01)
    heavier, slower = copy.copy(model), copy.copy(model)
    heavier.body_mass[1] += 1e-9
    slower.opt.timestep = 0.005
    models = (model, build_model(GO2, 0.01), heavier, slower)
    first, again, *others = map(ThreadedEngine.of, models)
    assert first == again and len({first, *others}) == 3


def test_one_name_serves_any_shapes_types_and_trees():
    def double(tree):
        return jax.tree.map(lambda x: x + x, tree)

    matrix = np.arange(6, dtype=np.float32).reshape(2, 3)
    trees = [matrix, matrix.T, {"a": np.int32([1, 2]), "b": None}, {"c": np.int32([1, 2])}]
    for tree in [*trees, np.float32(3), np.zeros((0, 2), np.float32)]:
        found = jax.jit(lambda tree: call_host("double", double, tree, tree))(tree)
        jax.tree.map(np.testing.assert_array_equal, found, double(tree))


@pytest.mark.parametrize("error", [ValueError("größer"), MemoryError(), KeyboardInterrupt()])
def test_an_exception_fails_the_program_and_spares_the_next(error):
    def checked(x):
        if x[0] < 0:
            raise error
        return x

    program = jax.jit(lambda x: call_host(repr(error), checked, x, x) + 1)
    for _ in range(2):  # JAX dispatches a program's later calls in another way.
        with pytest.raises(RuntimeError, match=f"{type(error).__name__}: {error}"):
            program(-jnp.ones(2)).block_until_ready()
        assert program(jnp.ones(2)).tolist() == [2, 2]


@pytest.mark.parametrize("dispatch", ["inline", "background"])
def test_ctrl_c_stops_a_program(dispatch):
    done = python(ENDLESS, dispatch, "interrupt")
    assert done.returncode in (1, -2) and "KeyboardInterrupt" in done.stderr
    assert "ignored" not in done.stderr


def test_python_can_exit_while_a_program_runs():
    done = python(ENDLESS, "background", "leave")
    assert (done.returncode, done.stderr) == (0, "")
