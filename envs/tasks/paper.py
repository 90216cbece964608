"""The paper's own task: its state and its rewards. docs/studies.md says how we read them."""

from collections.abc import Mapping
from typing import NamedTuple

import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from envs import geometry
from envs.errors import InputError
from envs.simulator import SimState, Simulator
from envs.tasks.walk.environment import CONTACT_FORCE, TaskState, WalkTask
from envs.tasks.walk.observations import Quadruped
from envs.tasks.walk.rewards import Motion, squares

TOP_SPEED = 0.35
RAMP_UPDATES = 2500
"""The updates that the curriculum spans, by which the penalties are at 99.8% of their weight."""


class Step(NamedTuple):
    """What the paper judges a control step on."""

    velocity: Array
    yaw_rate: Array
    roll_and_pitch: Array
    action: Array
    """Joint targets, in radians from the home pose."""
    joint_change: Array
    joint_vel: Array
    torque: Array
    torque_change: Array
    force_change: Array
    slip: Array
    """The velocities of the feet that are down."""

    @staticmethod
    def between(simulator: Simulator, before: SimState, after: SimState) -> "Step":
        (angles, speeds), feet = simulator.joints(after.physics), after.readings
        qpos, qvel = after.physics
        return Step(
            velocity=geometry.to_heading_frame(qvel[:, :3], qpos[:, 3:7]),
            yaw_rate=qvel[:, 5],
            roll_and_pitch=geometry.roll_and_pitch(geometry.gravity_direction(qpos[:, 3:7])),
            action=after.outbox.last_sent - simulator.robot.home,
            joint_change=angles - simulator.joints(before.physics)[0],
            joint_vel=speeds,
            torque=after.torque,
            torque_change=after.torque - before.torque,
            force_change=feet.foot_force - before.readings.foot_force,
            slip=feet.foot_vel * (feet.foot_force > CONTACT_FORCE)[..., None],
        )


def goals(step: Step) -> dict[str, Array]:
    return {
        "forward": 20 * jnp.minimum(step.velocity[:, 0], TOP_SPEED),
        "lateral": -21 * (step.velocity[:, 1] ** 2 + step.yaw_rate**2),
    }


def penalties(step: Step, dt: float) -> dict[str, Array]:
    """Impact is of impulses: in newtons it would outweigh the forward term many times over."""
    return {
        "work": -0.002 * jnp.abs(jnp.sum(step.torque * step.joint_change, axis=-1)),
        "impact": -0.02 * squares(step.force_change * dt),
        "smoothness": -0.001 * squares(step.torque_change),
        "action": -0.07 * squares(step.action),
        "joint_speed": -0.002 * squares(step.joint_vel),
        "orientation": -1.5 * squares(step.roll_and_pitch),
        "vertical_speed": -2 * step.velocity[:, 2] ** 2,
        "foot_slip": -0.8 * squares(step.slip),
    }


def reward(step: Step, dt: float, difficulty: ArrayLike) -> tuple[Array, dict[str, Array]]:
    """The penalties start at k = 0.03 of their weight, and each update raises k to 0.997."""
    k = 0.03 ** (0.997 ** (RAMP_UPDATES * jnp.asarray(difficulty)))
    terms = goals(step) | {name: k * term for name, term in penalties(step, dt).items()}
    return jnp.asarray(sum(terms.values())), terms


def table_metrics(step: Step) -> dict[str, Array]:
    """What Table II's columns are made from, whichever recipe trained the policy."""
    return {
        "forward_speed": step.velocity[:, 0],
        "paper_reward": jnp.asarray(sum(goals(step).values())),
        "torque": squares(step.torque),
        "smoothness": squares(step.torque_change),
        "impact": squares(step.force_change),
    }


class PublishedTask(WalkTask):
    def _reward(
        self, motion: Motion, before: SimState, after: SimState, difficulty: ArrayLike
    ) -> tuple[Array, dict[str, Array]]:
        step = Step.between(self.simulator, before, after)
        return reward(step, self.config.control_dt, difficulty)

    def _observed(self, sim: SimState, command: Array) -> TaskState:
        seen = super()._observed(sim, command).observation
        contact = (sim.readings.foot_force > CONTACT_FORCE).astype(float)
        return TaskState(sim, seen._replace(sensors=seen.sensors | {"contact": contact}))


class PublishedQuadruped(Quadruped):
    """The policy and the student both see the state (30) and the last action (12), and no more."""

    input_size = 42

    def frame(self, sensors: Mapping[str, Array]) -> Array:
        parts = [
            3 * (sensors["joint_pos"] - self.home),
            0.15 * sensors["joint_vel"],
            5 * geometry.roll_and_pitch(geometry.gravity_direction(sensors["quat"])),
            sensors["contact"],
            (sensors["applied_target"] - self.home) / self.task.action_scale,
        ]
        return jnp.concatenate(parts, axis=-1)

    def policy_input(
        self, sensors: Mapping[str, Array], command: Array, previous_action: Array, phase: Array
    ) -> Array:
        return self.frame(sensors)

    def channels(self, group: str) -> range:
        raise InputError(f"the published recipe's history cannot go without {group}")
