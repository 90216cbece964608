"""The shipped student as a file: against JAX, in the vendor's model, and over DDS on loopback."""

import itertools
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path
from typing import get_args

import jax
import jax.numpy as jnp
import mujoco
import numpy as np
import onnx
import pytest

import rma
from envs.joints import JOINTS
from envs.robot import read_robot
from rma.config import DeployConfig, FaultName
from rma.deploy import go2, link, simulated, wire
from rma.deploy.launch import deploy_policy, pending_trials
from rma.deploy.policy import INPUTS, Policy, open_session
from rma.deploy.runner import Mode, Runner
from rma.deploy.safety import STAGES
from rma.deploy.trials import load_trials
from rma.export import graph, preflight
from rma.learn.config import StudentNetwork
from rma.learn.networks import elu
from rma.learn.residual import Residual
from rma.logs.rmalog import read_rmalog
from rma.pipeline import on_robot
from rma.pipeline.on_robot import evaluate_on_robot
from rma.runs import loading
from rma.runs.learners import joint_student
from rma.train.plan import plan_run
from tests.conftest import ROOT
from tests.deploy import mocks
from tests.envs import vendor

DOMAIN, SLOWDOWN = 2 + (os.getpid() + 50) % 99, 8
NO_SIMULATOR = (
    "import sys; sys.modules.update(dict.fromkeys(['jax', 'mujoco', 'scipy', 'pyarrow', "
    "'matplotlib', 'onnx', 'flax', 'jinja2'])); import rma.cli; rma.cli.main()"
)


@pytest.fixture(scope="module")
def file(once):
    def export(folder):
        exported = rma.export_policy("go2", folder / "go2.onnx")
        assert exported.largest_difference <= 1e-4
        return exported.file

    return once("exported", export)[1]


def test_the_file_keeps_its_contract(file):
    model = onnx.load(file)
    tensors = (*model.graph.input, *model.graph.output)
    shapes = {x.name: [d.dim_value for d in x.type.tensor_type.shape.dim] for x in tensors}
    info = {entry.key: json.loads(entry.value) for entry in model.metadata_props}
    joints = dict.fromkeys(("joint_pos", "joint_vel", "applied_target", "joint_target"), (12,))
    assert {name: tuple(shape) for name, shape in shapes.items()} == joints | {
        "gyro": (3,),
        "quat": (4,),
        "command": (3,),
        "state": (50 * (42 + 36) + 13,),
        "next_state": (50 * (42 + 36) + 13,),
        "latent": (8,),
        "estimates": (len(info["estimate_names"]),),
    }
    assert {x.type.tensor_type.elem_type for x in tensors} == {onnx.TensorProto.FLOAT}
    assert (info["kp"], info["kd"], info["control_dt"], info["format_version"]) == (
        35,
        0.5,
        0.02,
        1,
    )
    assert info["joint_names"] == [*JOINTS] and info["estimate_names"][:2] == [
        "friction",
        "payload",
    ]
    next(e for e in model.metadata_props if e.key == "format_version").value = "2"
    onnx.save(model, "newer.onnx")
    with pytest.raises(rma.InputError, match="format version 2"):
        Policy("newer.onnx")


@pytest.mark.parametrize(
    "settings",
    [
        {"method": "velocity"},
        {"method": "no-encoder"},
        {"method": "robust-history"},
        {"method": str(ROOT / "examples" / "recurrent.py")},
        {"latent_dim": 0},
        {"method": "concurrent", "network": {"predicts": "factors"}},
        {"network": {"limb_history": 0, "intervals": False}},
    ],
    ids=["velocity", "no-encoder", "history", "recurrent", "no z", "factors", "odometer"],
)
@pytest.mark.slow
def test_every_kind_of_student_exports_with_a_residual(file, settings):
    network = StudentNetwork(history=12, **settings.get("network", {}))
    config = rma.TeacherConfig(**{k: v for k, v in settings.items() if k != "network"})
    run = plan_run(None, replace(config, joint=replace(config.joint, network=network)))
    plan, source = loading.network_factory(run), loading.estimated_latent(run, joint_student(run))
    like = loading.student_shapes(run, joint_student(run))
    if source.odometer:
        like["odometer"] = jax.eval_shape(
            source.odometer.init, jax.random.key(0), np.zeros((1, 12, 42))
        )
    random = np.random.default_rng(0)
    params = jax.tree.map(lambda x: random.normal(0, 0.1, x.shape).astype("f"), like)
    params["residual"] = Residual(
        *jax.tree.map(np.float32, [random.normal(size=(6, 3)), 0.4, 0.01])
    )
    built = graph.build(run.task, plan.controller(source), params)
    Path("p.onnx").write_bytes(graph.to_onnx(built, {}))
    assert graph.largest_difference(built, Path("p.onnx"), graph.example_signals(run.task)) <= 1e-4


def test_the_shipped_graph_is_short(file):
    """A step's time follows the number of nodes, which is about 860 before they are folded."""
    assert len(onnx.load(file).graph.node) <= 190


def test_a_step_gives_what_a_plain_session_gives_and_leaves_earlier_outputs_alone(file):
    policy = Policy(file)
    random = np.random.default_rng(0)
    inputs = {name: random.normal(size=size).astype("f") for name, size in INPUTS.items()}
    first = policy.step(policy.start(), **inputs)
    second = policy.step(first["next_state"], **inputs)
    session = open_session(file)
    for found, state in (first, policy.start()), (second, first["next_state"]):
        wanted = session.run([*found], inputs | {"state": state})
        np.testing.assert_array_equal(np.concatenate([*found.values()]), np.concatenate(wanted))


@pytest.mark.parametrize("mask", [0, -np.inf])
def test_folding_changes_no_output(mask):
    def step(x, y):
        mixed = jnp.concatenate([x[::-1] * 3 - 1, y / 7, x[:2] + y[1:]]) - np.arange(9)
        hidden = elu(mixed.reshape(3, 3).T.ravel())
        scores = jnp.concatenate([2 * hidden[:3] + np.array([0, mask, 0]), y - 1]) / 2
        return mixed, jnp.exp(scores), x[:3] * y, 1 / (1 + y * y)

    built = graph.Graph(step, {"x": (4,), "y": (3,)}, ("mixed", "weights", "product", "quotient"))
    Path("p.onnx").write_bytes(graph.to_onnx(built, {}))
    x, y = np.float32([0.5, -1, 2, 0.1]), np.float32([-3, 0.2, 1])
    found = open_session("p.onnx").run(built.outputs, {"x": x, "y": y})
    for ours, theirs in zip(jax.jit(step)(x, y), found, strict=True):
        np.testing.assert_allclose(theirs, ours, rtol=1e-5, atol=1e-6)
    assert {"Gemm", "Elu"} <= {node.op_type for node in onnx.load("p.onnx").graph.node}


@pytest.mark.parametrize(
    "move",
    [lambda x: x[:, ::-1], lambda x: x[::-1], lambda x: x.T.reshape(x.shape), lambda x: x[-1:]],
    ids=["within rows", "whole rows", "across rows", "one row"],
)
def test_a_layer_takes_in_only_what_moves_within_its_rows(move):
    kernel = np.random.default_rng(0).normal(size=(20, 5)).astype("f")

    def step(x):
        return (elu(move(x.reshape(30, 20)) @ kernel + 1).ravel(),)

    Path("p.onnx").write_bytes(graph.to_onnx(graph.Graph(step, {"x": (600,)}, ("y",)), {}))
    x = np.random.default_rng(1).normal(size=600).astype("f")
    np.testing.assert_allclose(open_session("p.onnx").run(["y"], {"x": x}), step(x), atol=1e-4)


def test_a_graph_that_differs_is_not_kept(file, monkeypatch):
    monkeypatch.setattr(graph, "to_onnx", lambda *_: Path(file).read_bytes())
    load = loading.student_weights
    monkeypatch.setattr(
        loading, "student_weights", lambda run: jax.tree.map(lambda x: 1.001 * x, load(run))
    )
    with pytest.raises(rma.InputError, match="differs from JAX"):
        rma.export_policy("go2", "p.onnx")
    assert not any(Path().iterdir())


def walk_in_the_vendors_model(policy, friction, load, delay):
    """Plain MuJoCo at 2 ms, with torque motors. Gives the mean error for each command."""
    text = re.sub(
        r'<asset>.*</asset>|<geom class="visual"[^>]*>', "", vendor.mjcf(), flags=re.DOTALL
    )
    floor = '<worldbody><geom type="plane" size="0 0 1"/>'
    model = mujoco.MjModel.from_xml_string(text.replace("<worldbody>", floor))
    model.geom_friction[model.geom_priority == 1, 0] = friction
    model.body("base_link").mass += load
    data, info = mujoco.MjData(model), policy.metadata
    mujoco.mj_setConst(model, data)
    assert model.body_mass.sum() == pytest.approx(15.206 + load) and model.opt.timestep == 0.002
    mujoco.mj_resetDataKeyframe(model, data, 0)
    dofs = np.array([model.joint(f"{name}_joint").dofadr[0] for name in JOINTS])
    state, sent, errors = policy.start(), [np.array(info.home)] * 8, []
    for command in np.repeat(
        [(0.5, 0, 0), (1, 0, 0), (0, 0.4, 0), (-0.6, 0, 0), (0.5, 0, 0.8)], 200, 0
    ):
        joints = {"joint_pos": data.qpos[dofs + 1], "joint_vel": data.qvel[dofs]}
        imu = {"gyro": data.qvel[3:6], "quat": data.qpos[3:7]}
        output = policy.step(state, **joints, **imu, command=command, applied_target=sent[-1])
        state = output["next_state"]
        for _ in range(10):
            sent = [*sent[1:], output["joint_target"]]
            arrived = sent[-1 - round(delay / 0.002)]
            data.ctrl = info.kp * (arrived - data.qpos[dofs + 1]) - info.kd * data.qvel[dofs]
            mujoco.mj_step(model, data)
        axes = data.body("base_link").xmat.reshape(3, 3)
        assert axes[2, 2] > np.cos(np.radians(41)) and data.qpos[2] > 0.17
        errors.append(np.linalg.norm((data.qvel[:3] @ axes)[:2] - command[:2]))
    return np.reshape(errors, (-1, 200))[:, 50:].mean(axis=1)


@pytest.mark.parametrize(
    "conditions", [*itertools.product((0.2, 0.8), (0, 8), (0, 0.014))], ids=str
)
def test_the_file_walks_in_the_vendors_model(file, conditions):
    errors = walk_in_the_vendors_model(Policy(file), *conditions)
    print(conditions, errors.round(3), errors.mean().round(3))
    assert errors.mean() <= 0.15


@pytest.mark.parametrize(
    ("check", "signal_name", "rows", "value"),
    [
        ("falls", "down", slice(90, None), 1),
        ("tracking", "error", slice(None), 0.5),
        ("action_rate", "target", slice(None, None, 2), 1),
        ("torque_peaks", "asked_torque", slice(2), 23),
        ("stage_torque", "asked_torque", slice(30), 9),
        ("heating", "torque", slice(None), 12),
        ("joint_limits", "angle", slice(1), -1.04),
        ("joint_speed", "speed", slice(1), 18),
        ("inference_time", "seconds", slice(5), 0.01),
    ],
)
def test_each_check_of_the_preflight_can_fail(file, monkeypatch, check, signal_name, rows, value):
    shapes = {"down": (), "error": (), "target": (12,), "torque": (8, 12), "angle": (12,)}
    shapes["asked_torque"] = shapes["speed"] = (8, 12)
    seen = {name: np.zeros((100, 2, *shape)) for name, shape in (shapes | {"seconds": ()}).items()}
    seen["angle"] += mocks.HOME
    seen[signal_name][rows, 1] = value
    monkeypatch.setattr(preflight, "_drive", lambda *_: (seen, seen["seconds"]))
    policy = Policy(file)
    checks = preflight.check(policy, read_robot(policy.metadata.robot), STAGES["gantry"], 0)
    assert [name for name, own in checks.items() if not own.passed] == [check]


@pytest.mark.slow
def test_trials_with_a_load_that_the_stage_cannot_carry_are_not_run(file, monkeypatch):
    """With 6 kg the shipped policy passes at stage free, as the whole chain below shows."""
    pytest.importorskip("cyclonedds")
    monkeypatch.setattr(on_robot, "write_policy", lambda run, out: "exported")
    check = on_robot.preflight
    monkeypatch.setattr(on_robot, "preflight", lambda _, config: check(file, config))
    result = evaluate_on_robot("go2", "readouts", stage="gantry")
    assert not result.logs
    assert re.search("stage_torque.* at gantry with 4 kg; choose a later stage", result.failed[0])


def over_dds(file, script, *flags, vendor_name=""):
    """The runner in a process that cannot import a simulator, against a robot that stands still."""
    pytest.importorskip("cyclonedds")
    Path("t.toml").write_text('[[trials]]\nname = "t"\ncommands = [[60, 0.2, 0, 0]]')
    words = ["deploy", file, "--trials", "t.toml", "--out", ".", "--json", "--wait", 60, *flags]
    words += ["--domain", DOMAIN, "--slowdown", SLOWDOWN]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "stdin": subprocess.DEVNULL}
    command, bench = [sys.executable, "-c", NO_SIMULATOR, *map(str, words)], mocks.Bench()
    with link.Link(None, DOMAIN) as dds, subprocess.Popen(command, text=True, **pipes) as runner:
        publish, commands = dds.sender(link.STATE), dds.receiver(link.COMMAND)
        respond, requests = dds.sender(link.RESPONSE), dds.receiver(link.REQUEST, most=16)
        send_command = dds.sender(link.COMMAND)
        began = time.monotonic()
        while runner.poll() is None:
            bench.time = (time.monotonic() - began) / SLOWDOWN
            for request in requests():
                vendor_name = "" if request.header.identity.api_id == 1003 else vendor_name
                respond(simulated._response(request, vendor_name))
            for message in commands():
                assert not vendor_name and simulated.read_command(message) is not None
                bench.send(message)
            script(bench, runner) if bench.time < 20 else runner.kill()
            if bench.other_publisher:
                send_command(go2.write_command(go2.DAMPING))
            for message in bench.receive():
                publish(message)
            time.sleep(0.01)
        return bench, runner.returncode, *runner.communicate()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("inject", "reason"),
    [
        (lambda bench, _: setattr(bench, "silent", True), "stale"),
        (lambda bench, _: bench.fields.update({"imu_state.quaternion": [0.7, 0.7, 0, 0]}), "tilt"),
        (lambda bench, _: bench.fields.update(wireless_remote=mocks.remote(go2.B)), "stop"),
        (lambda _, runner: runner.send_signal(signal.SIGINT), "SIGINT"),
        (lambda bench, _: bench.fields.update(simulated.FAULTS["motor-error"]), "error 0x1"),
        (lambda bench, _: bench.fields.update(simulated.FAULTS["mcu-timeout"]), "microcontroller"),
        (lambda bench, _: setattr(bench, "other_publisher", True), "another program"),
    ],
    ids=["stale", "tilt", "stop", "signal", "motor", "flag", "publisher"],
)
def test_a_fault_over_dds(file, inject, reason):
    struck = []

    def script(bench, runner):
        if not struck and bench.sent and not mocks.is_damping(bench.sent[-1][1]):
            struck.append(bench.time)
            inject(bench, runner)

    bench, code, out, _ = over_dds(file, script, "--release", vendor_name="ai")
    assert code == 1 and reason in json.loads(out)["failed"]
    after = [message for at, message in bench.sent if at > struck[0] + 0.04]
    assert len(after) > 100 and all(map(mocks.is_damping, {*after}))


@pytest.mark.slow
def test_nothing_is_sent_while_the_vendors_controller_is_on(file):
    bench, code, _, err = over_dds(file, lambda *_: None, vendor_name="normal")
    assert code == 2 and re.search("'normal' is driving.*--release", err) and not bench.sent


@pytest.mark.slow
def test_nothing_is_sent_while_another_program_sends_commands(file):
    bench, code, _, err = over_dds(file, lambda bench, _: setattr(bench, "other_publisher", True))
    assert code == 2 and "another program is sending commands" in err and not bench.sent


def test_every_fault_that_can_be_asked_of_the_simulated_robot_has_its_effect():
    assert set(get_args(FaultName)) == {*simulated.FAULTS, "stale", "vendor", "publisher"}
    harmless = {"warm", "remote-blip", "remote"}  # For as long as this test lasts.
    for name, fields in simulated.FAULTS.items():
        trials = load_trials("readouts")
        runner = Runner(mocks.Policy(), trials, mocks.Silent(), "free", True, True)
        runner.tick(mocks.state(), 0, 0, go2.START)
        for _ in range(8):
            runner.tick(mocks.state(**fields), 0, 0)
        assert (runner.fault is None) == (name in harmless), name
        assert (runner.mode == Mode.DAMPING) == (name not in {*harmless, "hot", "low-battery"})


@pytest.mark.slow
def test_a_recording_survives_a_kill(file):
    def script(_, runner):
        if Path("t-1.rmalog").exists() and Path("t-1.rmalog").stat().st_size > 8000:
            runner.kill()

    assert over_dds(file, script)[1] == -signal.SIGKILL
    log = read_rmalog(Path("t-1.rmalog"))
    assert len(log.signals["joint_pos"].time) >= 20 and log.outcome is None and log.simulated


def test_without_cyclonedds_it_says_so_before_any_work(monkeypatch):
    monkeypatch.setitem(sys.modules, "cyclonedds", None)
    monkeypatch.setattr(on_robot, "write_policy", None)
    with pytest.raises(rma.InputError, match=r"needs cyclonedds.*Python 3\.14"):
        evaluate_on_robot("go2")


def test_an_interface_needs_an_operators_word(file, monkeypatch):
    monkeypatch.setattr(link, "require_interface", lambda name: None)
    monkeypatch.setattr(link, "Link", None)  # So that this test can never open one.
    config = DeployConfig(interface="made-up")
    with pytest.raises(rma.InputError, match="operator at a terminal"):
        deploy_policy(file, config=config)
    typed = type("Terminal", (), {"isatty": lambda _: True, "readline": lambda _: "yes\n"})
    monkeypatch.setattr(sys, "stdin", typed())
    with pytest.raises(rma.InputError, match="not confirmed"):
        deploy_policy(file, config=config)


def test_the_simulated_robot_ignores_a_wrong_crc():
    message = go2.write_command(go2.Command(mocks.HOME, np.full(12, 20), np.ones(12)))
    np.testing.assert_allclose(simulated.read_command(message), [mocks.HOME, [20] * 12, [1] * 12])
    assert simulated.read_command(message[:40] + b"\1" + message[41:]) is None
    assert wire.decode("LowCmd", message)["bms_cmd.off"] == 0


@pytest.mark.slow
def test_the_whole_chain_on_the_simulated_robot(monkeypatch, capfd):
    pytest.importorskip("cyclonedds")
    monkeypatch.setattr("rma.pipeline.on_robot._SLOWDOWN", 5.0)
    Path("t.toml").write_text('[[trials]]\nname = "t"\npayload = 3\ncommands = [[3, 0.5, 0, 0]]')
    result = evaluate_on_robot("go2", "t.toml")
    assert not result.failed and result.gap.simulated and result.gap.real["success_rate"] == 1
    assert abs(result.gap.sim2real_gap["torque"]) < 0.15 * result.gap.real["torque"]
    assert "not validated on hardware" in result.gap.hardware
    assert 1 < float(re.search(r"walked ([\d.]+) m", capfd.readouterr().err)[1]) < 2.5
    Path(result.logs[0]).with_suffix(".trial.toml").write_text('outcome = "fall"')
    assert "a fall in" in evaluate_on_robot("go2", "t.toml").failed[0]
    Path(result.logs[0]).with_suffix(".trial.toml").write_text('outcome = "fal"')
    assert "cannot be read" in evaluate_on_robot("go2", "t.toml").failed[0]
    assert "Did the read-outs follow the labels?" in str(result)


def test_a_log_that_was_cut_off_before_its_first_rows_leaves_its_trial_to_do():
    Path("t.toml").write_text('[[trials]]\nname = "t"\nrepeats = 2\ncommands = [[1, 0, 0, 0]]')
    Path("t-1.rmalog").write_bytes(b'{"format": "rmalog", "version": 1}\n')
    shutil.copy(ROOT / "tests/released/v1/walk.rmalog", "t-2.rmalog")
    assert [trial.name for trial in pending_trials("t.toml", Path())] == ["t-1"]
