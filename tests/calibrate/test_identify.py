"""Identification, against a robot that is simulated without any of our simulator."""

import json
from dataclasses import replace
from pathlib import Path

import jax
import mujoco
import numpy as np
import pytest

import rma
from envs.joints import JOINTS, PARTS
from envs.robots import load_robot
from envs.worlds import load_world, world_text
from rma.calibrate import chirp, windows, worlds
from rma.calibrate.actuator import train_actuator
from rma.calibrate.excite import write_chirp
from rma.calibrate.identify import UNKNOWNS, Estimate
from rma.calibrate.sysid import identify_robot
from rma.cli import main
from rma.config import ChirpConfig, RecordConfig
from rma.evaluate.record import record_log
from rma.logs.log import Log, Signal
from rma.logs.read import read_log
from rma.logs.rmalog import write_log
from rma.replay.gap import _with_labels
from tests.logs import samples

GO2 = load_robot("go2")
TRUTH = {
    "armature": (0.02, 0.03, 0.015),
    "damping": (0.3, 0.2, 0.5),
    "joint_friction": (0.5, 0.3, 0.7),
}
STRENGTH, DELAY = 0.8, 0.013


def hung_log(targets, kp=25, kd=0.8, dt=0.0005):
    """Plain MuJoCo, with the trunk welded to the world, logged at 250 Hz."""
    spec = mujoco.MjSpec.from_string(GO2.mjcf)
    spec.delete(spec.keys[0])
    spec.delete(spec.joints[0])
    model = spec.compile()
    model.opt.timestep = dt
    fields = model.dof_armature, model.dof_damping, model.dof_frictionloss
    for field, values in zip(fields, TRUTH.values(), strict=True):
        field[:] = np.tile(values, 4)
    data, rows = mujoco.MjData(model), []
    data.qpos = targets[0]
    for step in range(len(targets) * 40):
        if step % 8 == 0:
            rows.append([data.qpos.copy(), data.qvel.copy(), targets[step // 40]])
        arrived = targets[max(step - round(DELAY / dt), 0) // 40]
        data.qfrc_applied = STRENGTH * (kp * (arrived - data.qpos) - kd * data.qvel)
        mujoco.mj_step(model, data)
    rows = np.array(rows) + np.random.default_rng(0).normal(
        0, [[0.002], [0.1], [0]], np.shape(rows)
    )
    names, time = ("joint_pos", "joint_vel", "applied_target"), 0.004 * np.arange(len(rows))
    signals = {name: Signal(time, rows[:, row]) for row, name in enumerate(names)}
    return Log("hung", signals, simulated=True, gains=(kp, kd))


@pytest.fixture(scope="module")
def short_chirp():
    return hung_log(chirp.chirp(GO2, 12, 10, 0.3, 3))


@pytest.mark.slow
def test_known_parameters_are_found_and_become_a_world(short_chirp, capsys):
    write_log(Path("hung.rmalog"), short_chirp)
    main(["sysid", "hung.rmalog", "--run", "go2", "--json"])
    result = json.loads(capsys.readouterr().out)
    found = {name: own["value"] for name, own in result["parameters"].items()}
    world = load_world(result["world"])
    scales = {"armature": 0.01, "damping": 0.1, "joint_friction": 1}
    for name, values in TRUTH.items():
        draw = world.factors[name]
        for part, value in zip(PARTS, values, strict=True):
            assert found[f"{name}_{part}"] == pytest.approx(value, rel=0.15)
            own = 0.2 if name == "joint_friction" else 0
            drawn = own + np.mean(draw.parts[part]) * scales[name]
            assert drawn == pytest.approx(found[f"{name}_{part}"], rel=1e-3)
    assert found["motor_strength"] == pytest.approx(STRENGTH, rel=0.05)
    assert found["delay"] == pytest.approx(DELAY, abs=0.002)
    assert result["heldout_rmse"]["fitted"] < 0.004 < 0.03 < result["heldout_rmse"]["nominal"]
    assert result["undetermined"] == ["added_mass"] and result["simulated"]
    assert {*result["outside_training"]} == {f"{n}_{part}" for n in TRUTH for part in PARTS} - {
        "joint_friction_thigh"  # train draws up to 0.35 N·m.
    }
    assert not world.smooth_joints
    assert world.factors["payload"].range == (0, 12)
    assert world.factors["delay"].range == (0.01, 0.02)
    assert "SIMULATED" in Path(result["report"]).read_text(encoding="utf-8")


@pytest.mark.slow
def test_the_real_chirp(public_logs):
    result = identify_robot([public_logs / "dls-go2" / "traj_0.pt"], layout="dls")
    assert result.heldout_rmse["fitted"] <= 0.013 < 0.02 < result.heldout_rmse["nominal"]
    assert {"armature_hip", "delay"} <= {*result.undetermined} and not result.simulated


@pytest.mark.slow
def test_a_load_is_weighed_from_walking():
    Path("load.toml").write_text("physics_dt = 0.0025\n[factors]\npayload = 5")
    log = record_log("go2", "walk.rmalog", "load.toml", config=RecordConfig(10)).log
    Path("walk.trial.toml").write_text("payload = 3")  # The other 2 kg are the robot's own.
    result = identify_robot([log])
    mass = result.parameters["added_mass"]
    assert mass.interval[0] < 5 < mass.interval[1] < mass.interval[0] + 4
    assert result.logs == {"walk": "walking"} and "motor_strength" in result.undetermined
    fitted, walk = load_world(result.fitted_world), read_log(log)
    assert fitted.bounds["payload"][0] == pytest.approx(mass.value - 3, abs=1e-3)
    assert _with_labels(fitted, walk).bounds["payload"][0] == pytest.approx(mass.value, abs=1e-3)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda log: log.having(applied_target=None), "no joint targets.*rma excite"),
        (lambda log: replace(log, gains=None), "does not give its PD gains.*layout"),
        (lambda log: hung_log(np.tile(GO2.home, (100, 1))), "too little motion.*rma excite"),
        (
            lambda log: log.having(**{n: s.rows(s.time < 3) for n, s in log.signals.items()}),
            "too little time in the air.*rma excite",
        ),
    ],
)
def test_a_useless_log_is_refused_with_what_to_record(short_chirp, change, message):
    write_log(Path("bad.rmalog"), change(short_chirp))
    with pytest.raises(rma.InputError, match=message):
        identify_robot(["bad.rmalog"])
    assert not Path("runs").exists()


@pytest.mark.parametrize("gains", [(25, 0.5), (35, 2)])
def test_gains_that_the_torque_contradicts_are_refused(gains):
    """As a layout states them, as a converted log stores them, and over our own recorder's."""
    path = samples.write_csv(Path("walk.csv"), samples.named())
    Path("wrong.toml").write_text(f"gains = {list(gains)}")
    fault = r"the torque fits gains of \(35\.0, 0\.5\), not the stated"
    with pytest.raises(rma.InputError, match=fault):
        identify_robot([path], layout="wrong.toml")
    write_log(Path("stored.rmalog"), replace(read_log(path), gains=gains, derived={}))
    with pytest.raises(rma.InputError, match=f"{fault}.*motor strength"):
        identify_robot(["stored.rmalog"])
    write_log(Path("ours.rmalog"), replace(read_log(path), simulated=True))
    with pytest.raises(rma.InputError, match="was recorded with gains of"):
        identify_robot(["ours.rmalog"], layout="wrong.toml")


def test_a_torque_that_lags_its_angles_does_not_contradict_the_true_gains():
    arrays = samples.signals()
    arrays["torque"] = arrays["torque"] + 35 * 0.01 * arrays["joint_vel"]  # Angles of 10 ms ago.
    Path("true.toml").write_text("gains = [35, 0.5]")
    log = read_log(samples.write_csv(Path("walk.csv"), samples.named(arrays)), "true.toml")
    assert windows.replayable(log, GO2).gains == (35, 0.5)


def test_no_window_spans_a_gap_or_the_split(short_chirp):
    log = short_chirp.having(
        **{n: s.rows((s.time < 3) | (s.time > 3.2)) for n, s in short_chirp.signals.items()}
    )
    clock = Signal(time := log.signals["joint_pos"].time, np.tile(time[:, None], 12))
    found = windows.cut(log.having(joint_pos=clock), GO2, in_air=True, held_out=1 / 3)
    first, last = found.qpos[:, 7], found.angles[:, -1, 0]
    assert not ((first < 3.2) & (last > 3)).any()
    assert last[~found.held_out].max() < 8 <= first[found.held_out].min() + 0.004


@pytest.mark.parametrize("name", ["go2", "a1", "go1"])
def test_the_chirp_keeps_within_the_joints_limits(name):
    result = write_chirp("chirp.csv", name, config=ChirpConfig(amplitude=3))
    robot, table = load_robot(name), np.genfromtxt("chirp.csv", delimiter=",", names=True)
    targets = np.column_stack([table[f"{joint}_target"] for joint in JOINTS])
    low, high = mujoco.MjModel.from_xml_string(robot.mjcf).jnt_range[1:].T
    assert (targets > low + 0.1).all() and (targets < high - 0.1).all()
    assert np.abs(np.diff(targets, axis=0)).max() / 0.02 < 2 * 3
    np.testing.assert_allclose(targets[[0, -1]], [robot.home] * 2, atol=1e-5)
    assert len(targets) == 1200 and result.seconds == 24


def test_each_part_draws_from_its_own_range():
    Path("w.toml").write_text("[factors]\ndamping = { hip = [1, 2], thigh = 3, calf = [5, 6] }")
    drawn = load_world("w.toml").draw(jax.random.PRNGKey(0), 500)["damping"].reshape(-1, 3)
    np.testing.assert_allclose(
        [drawn.min(axis=0), drawn.max(axis=0)], [[1, 3, 5], [2, 3, 6]], atol=0.01
    )
    Path("w.toml").write_text("[factors]\npayload = { range = [0, 3], hip = [1, 2] }")
    with pytest.raises(rma.InputError, match="not a factor that each joint has"):
        load_world("w.toml")


@pytest.mark.parametrize("name", ["harsh", "paper-test", "stand-in-b"])
def test_a_written_world_reads_back_the_same(name):
    Path("w.toml").write_text(world_text(load_world(name)))
    assert load_world("w.toml") == load_world(name)


def test_the_payloads_range_is_kept_and_starts_at_the_measured_robot():
    nominal = [0.01] * 3 + [0.1] * 3 + [0] * 3 + [1, 0, 0]
    found = {
        u.name: Estimate("", n, n, (n, n), None) for u, n in zip(UNKNOWNS, nominal, strict=True)
    }
    found["added_mass"] = replace(found["added_mass"], value=2, interval=(1, 3))
    found["armature_hip"] = Estimate("", 0.01, 0.004, (0.001, 0.2), "other values fit as well")
    base = load_world("train").for_mass(GO2.mass)
    heaviest = base.bounds["payload"][1]
    world = worlds.calibrated(base, found)
    assert world.factors["payload"].range == pytest.approx((1, 1 + heaviest), abs=1e-3)
    assert worlds.calibrated(world, found).factors["payload"] == world.factors["payload"]
    labelled = worlds.calibrated(base, found, carried=2)
    assert labelled.factors["payload"].range == pytest.approx((-1, heaviest), abs=1e-3)
    assert world.factors["com_forward"] == base.factors["com_forward"]
    assert world.factors["armature"].hip == (0.1, 1.5)
    assert worlds.outside(load_world("nominal"), found) == ["added_mass"]


def test_an_uncertain_value_outside_training_is_named_and_trained_on():
    found = {u.name: Estimate("", 0.1, 0.1, (0, 1), "unknown") for u in UNKNOWNS}
    found["motor_strength"] = Estimate("", 1, 1, (0.2, 3), "unknown")
    found["delay"] = Estimate("", 0, 0.035, (0.02, 0.05), "unknown")
    base = load_world("train")
    assert worlds.outside(base, found) == ["delay"]
    world = worlds.calibrated(base, found)
    assert world.factors["delay"].range == (0, 0.045)
    assert world.factors["motor_strength"] == base.factors["motor_strength"]


@pytest.mark.slow
@pytest.mark.usefixtures("optimised")
def test_a_network_has_the_real_motors_torque_better_than_pd(public_logs):
    result = train_actuator([public_logs / "orl-go2" / "walk-b"], "motors.toml")
    torque = result.heldout_torque_rmse
    assert torque["network"] < 0.8 * torque["fitted model"] < 0.8 * torque["ideal PD"]
    assert load_world("motors.toml").actuator.kp == 35 and not result.simulated
