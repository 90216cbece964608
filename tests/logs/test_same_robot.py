"""A student refuses the log of another robot."""

from dataclasses import replace

import pytest

from envs.errors import InputError
from envs.robots import load_robot
from rma.logs.log import Log, Signal
from rma.replay.resampling import resample
from rma.replay.same_robot import require_same_robot
from tests.logs import trot

GO2 = load_robot("go2")


def log_of(arrays):
    signals = {name: Signal(arrays["time"], values) for name, values in arrays.items()}
    log = Log("walk", signals, gains=(35, 0.5))
    return log.having(time=None, true_vel=None, velocity=signals["true_vel"])


def judged(log):
    return require_same_robot(resample(log, 0.02, (35, 0.5)), GO2, "go2").log


@pytest.mark.parametrize("mass", [0.5, 15, 27], ids=["hung", "bare", "loaded"])
def test_the_same_robot_passes(mass):
    assert judged(log_of(trot.signals(mass))).warnings == ()


KNEES_FORWARD = trot.signals() | {"joint_pos": -trot.signals()["joint_pos"]}
OTHERS = {
    "recorded on the robot a1": replace(log_of(trot.signals()), robot="a1"),
    r"carry 1[12]\.\d kg": log_of(trot.signals(11.5)),
    r"carry 5\d\.\d kg": log_of(trot.signals(50)),
    # The trot's feet are points, and leg odometry adds 7% for the rolling of a Go2's: 1.6 / 1.07.
    r"velocity, its legs are 1\.(4[7-9]|5[0-2]) times": log_of(trot.signals(size=1.6)),
    "calf is usually at 1": log_of(KNEES_FORWARD),
}


@pytest.mark.parametrize("cause", OTHERS)
def test_another_robot_is_refused_unless_the_layout_is_not_strict(cause):
    with pytest.raises(InputError, match=f"another robot's log.*{cause}"):
        judged(OTHERS[cause])
    assert "another robot's log" in judged(replace(OTHERS[cause], strict=False)).warnings[0]


def test_the_students_gains_are_assumed_only_if_the_weight_bears_them_out():
    arrays = trot.signals()

    def driven_at(kp):
        error = (arrays["torque"] + 0.5 * arrays["joint_vel"]) / kp
        log = log_of(arrays | {"applied_target": arrays["joint_pos"] + error})
        return replace(log.having(torque=None), gains=None)

    assert "gains are not known" in judged(driven_at(35)).warnings[0]
    with pytest.raises(InputError, match="does not give its PD gains"):
        judged(driven_at(60))
