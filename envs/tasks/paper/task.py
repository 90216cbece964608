"""The task `paper`: the walk's robots and worlds, with the paper's inputs and rewards."""

from dataclasses import replace

import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from envs import geometry
from envs.config import TaskConfig
from envs.robot import Robot
from envs.simulator import SimState
from envs.tasks.environment import Metrics, Observation, Signals
from envs.tasks.paper import rewards
from envs.tasks.spec import InputGroup, Spec
from envs.tasks.task import Setup
from envs.tasks.walk.environment import CONTACT_FORCE, FALL_TILT, WalkEnvironment
from envs.tasks.walk.motion import Motion
from envs.tasks.walk.observations import joint_groups, walk_spec
from envs.tasks.walk.task import Walk, WalkTask

_MIRRORED_ATTITUDE = np.array([-1, 1], np.float32)


def paper_spec(robot: Robot, config: TaskConfig) -> Spec:
    """The policy and the student both see the state (30) and the last action (12), and no more."""

    def read_attitude(signals: Signals) -> Array:
        return 5 * geometry.roll_and_pitch(geometry.gravity_direction(signals["quat"]))

    def read_last_action(signals: Signals) -> Array:
        return (signals["applied_target"] - robot.home) / config.action_scale

    groups = (
        *joint_groups(robot),
        InputGroup("imu", 2, read_attitude, lambda seen: seen * _MIRRORED_ATTITUDE),
        InputGroup("contact", len(robot.feet), lambda seen: seen["contact"], geometry.swap_sides),
        InputGroup("last_action", len(robot.joints), read_last_action, geometry.mirror_joints),
    )
    walk = walk_spec(robot, config)
    return replace(walk, history_groups=groups, policy_groups=groups, limbs=None)


class PaperEnvironment(WalkEnvironment):
    def observe(self, sim: SimState, command: Array) -> Observation:
        contact = (sim.readings.foot_force > CONTACT_FORCE).astype(float)
        truth = self.simulator.truth(sim)
        if not self.config.published:  # The critic needs the trunk's rates to see a fall coming.
            truth = {**truth, "gyro": sim.physics.qvel[:, 3:6]}
        return Observation({**sim.sensors, "contact": contact}, command, truth)

    def reward(self, motion: Motion, difficulty: ArrayLike) -> tuple[Array, Metrics]:
        total, terms = rewards.reward(rewards.Step.of(motion), difficulty)
        if self.config.published:
            return total, terms
        roll = self._fall.roll or FALL_TILT
        pitch = self._fall.pitch or FALL_TILT
        alive = self.config.alive_bonus * rewards.margin(motion, roll, pitch, self._lowest)
        return rewards.never_negative(total, difficulty) + alive, terms | {"alive": alive}


class PaperTask(WalkTask):
    environment_type = PaperEnvironment
    privileged_lag = 0
    privileged_noise = 0.0
    missing_from_logs = "foot contacts"

    def __init__(self, setup: Setup) -> None:
        super().__init__(Walk(), setup)
        self.spec = paper_spec(self.robot, self.config)
        del self.signal_sizes["gyro"], self.signal_sizes["command"]
        self.signal_sizes["contact"] = len(self.robot.feet)

    def observe(self, signals: Signals, last_targets: Array) -> Observation:
        no_command = jnp.zeros((len(last_targets), 3))
        return Observation(sensors=signals, command=no_command, truth=signals)


class Paper:
    def set_up(self, setup: Setup) -> PaperTask:
        return PaperTask(setup)
