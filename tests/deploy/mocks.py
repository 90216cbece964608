"""A policy, a robot and a clock that do as a test says."""

import numpy as np

from envs.joints import JOINTS
from rma.deploy import go2, wire
from rma.deploy.policy import Metadata

HOME = np.tile([0, 0.8, -1.5], 4)
HEALTHY = {
    "bit_flag": 0x04,
    "motor_state.mode": [1] * 12,
    "motor_state.reserve": [0, 500] * 12,  # No error flags, and the link's rate.
    "motor_state.tau_est": [2, -0.5, 5] * 4,  # It stands on the floor.
    "imu_state.quaternion": [1, 0, 0, 0],
    "motor_state.q": HOME,
    "motor_state.temperature": [40] * 12,
    "bms_state.soc": 80,
    "bms_state.status": 8,
    "wireless_remote": [0x55, 0x51],
}
HANGING = {"motor_state.tau_est": [0.8, 0.5, -0.3] * 4}


def remote(buttons=0, forward=0.0):
    return [0x55, 0x51, buttons & 0xFF, buttons >> 8, *[0] * 16, *np.float32(forward).tobytes()]


def state(**fields):
    return go2.read_state(wire.encode("LowState", HEALTHY | fields))


def is_damping(message):
    got = wire.decode("LowCmd", message)
    still = not np.any([got[f"motor_cmd.{name}"][:12] for name in ("kp", "dq", "tau")])
    return still and (got["motor_cmd.kd"][:12] > 0).all()


class Policy:
    metadata = Metadata(
        JOINTS, HOME, 35, 0.5, 0.02, (), (1.2, 0.5, 1.2), go2.LOWEST, go2.HIGHEST, "abc", ""
    )

    def __init__(self):
        self.seen, self.answer = [], lambda: HOME + 0.05

    def start(self):
        return np.zeros(1)

    def step(self, state, **inputs):
        self.seen.append(inputs | {"state": state})
        return {"joint_target": self.answer(), "next_state": state + 1}


class Silent:
    """A recorder that keeps only outcomes and remarks."""

    error = None

    def __init__(self):
        self.outcomes = []
        self.remarks = []

    def say(self, remark):
        self.remarks.append(remark)

    def begin(self, *_, **__):
        pass

    add = begin

    def end(self, outcome, **_):
        self.outcomes.append(outcome)


class Bench:
    """The robot and the clock in one. Its operator presses start and A by turns."""

    def __init__(self, script=lambda bench: None):
        self.time, self.sent, self.script = 0.0, [], script
        self.fields, self.silent, self.vendor, self.keys = {}, False, False, 0
        self.other_publisher = False

    def now(self):
        return self.time

    def wait_until(self, moment):
        self.time = max(self.time, moment)
        self.script(self)
        assert self.time < 60

    def receive(self):
        button = (go2.START, 0, go2.A, 0)[int(self.time * 10) % 4]
        fields = HEALTHY | {"tick": round(1000 * self.time), "wireless_remote": remote(button)}
        return [] if self.silent else [wire.encode("LowState", fields | self.fields)]

    def send(self, message):
        self.sent.append((self.time, message))

    def vendor_is_active(self):
        return self.vendor

    def has_other_publisher(self):
        return self.other_publisher
