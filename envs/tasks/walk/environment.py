"""The walk's episodes: the simulator, with starts, commands, rewards and falls."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from envs import geometry
from envs.camera.model import Camera
from envs.colliders import BODY_PARTS
from envs.config import TaskConfig
from envs.factors.row import Values
from envs.robot import Robot
from envs.simulator import SimState, Simulator
from envs.tasks.environment import Environment, Metrics, Observation, Outcome, select
from envs.tasks.walk import course, rewards
from envs.tasks.walk.gait import Gait, is_moving
from envs.tasks.walk.motion import Command, Motion
from envs.tasks.walk.rewards import Reward
from envs.world import Fall, World

FALL_TILT = math.radians(41)
FALL_HEIGHT = 0.58
"""As a share of the standing height."""
CONTACT_FORCE = 1.0
"""A foot or a link that carries more than this, in newtons, touches the ground."""
FIRST_COMMAND = "first_command"
"""The name under which a retry's command is kept among its factors."""


class WalkState(NamedTuple):
    sim: SimState
    observation: Observation
    air_time: Array
    """(batch, feet). Seconds since each foot was last down."""
    earlier_actions: Array
    """(batch, 2, joints). The last action, and the one before it."""


def has_fallen(gravity: Array, height: Array, standing_height: Array | float) -> Array:
    """(batch,), from (batch, 3) gravity in the trunk's frame and (batch,) heights."""
    return _is_tipped(gravity) | (height < FALL_HEIGHT * standing_height)


def _is_tipped(gravity: Array) -> Array:
    return -gravity[:, 2] < math.cos(FALL_TILT)


def tracking_metrics(motion: Motion) -> Metrics:
    return {
        "tracking_error": rewards.tracking_error(motion),
        "yaw_rate_error": rewards.yaw_rate_error(motion),
        "speed": jnp.linalg.norm(motion.velocity[:, :2], axis=-1),
    }


class WalkEnvironment(Environment):
    def __init__(
        self,
        robot: Robot,
        world: World,
        engine: str,
        config: TaskConfig,
        watched: Sequence[str] = (),
        *,
        gait: Gait = Gait(),
        bonuses: Sequence[Reward] = (),
        costs: Sequence[Reward] = (),
        measure: Callable[[Motion], Metrics] = tracking_metrics,
        camera: Camera | None = None,
        trial: bool = False,
    ) -> None:
        """The `bonuses` and `costs` come on top of the built-in ones.

        In a `trial` on a course, every robot starts before the stairs and is told to cross them.
        """
        dt = config.control_dt
        self.simulator = Simulator(robot, world, engine, dt, watched=watched, camera=camera)
        self.robot = robot
        self.world = self.simulator.world
        self.config = config
        self._fall = world.fall or Fall()
        self._lowest = self._fall.height or FALL_HEIGHT * robot.height
        self._gait = gait
        self._bonuses = [*rewards.weighted(rewards.BONUSES, config.rewards), *bonuses]
        self._costs = [*rewards.weighted(rewards.COSTS, config.rewards), *costs]
        self._measure = measure
        self._trial = trial

    @property
    def episode_steps(self) -> int:
        return max(round(self.config.episode_seconds / self.config.control_dt), 1)

    def reset(
        self, key: Array, count: int, difficulty: ArrayLike = 1.0, conditions: Values | None = None
    ) -> WalkState:
        pose_key, factor_key, command_key, noise_key = jax.random.split(key, 4)
        drawn = dict(conditions or self.world.draw(factor_key, count, difficulty))
        retried = drawn.pop(FIRST_COMMAND, None)
        qpos, qvel = self._starting_pose(pose_key, count, difficulty)
        factors = self.world.in_force(drawn, jnp.zeros(count), self.robot)
        if self.world.is_course:
            qpos = course.placed(jax.random.fold_in(pose_key, 1), qpos, factors, self._trial)
        qpos = self.set_down(qpos, factors)
        command = self._draw_command(command_key, qpos) if retried is None else retried
        home = jnp.tile(self.robot.home, (count, 1))
        sim = self.simulator.start(noise_key, qpos, qvel, home, drawn)
        return WalkState(
            sim,
            self.observe(sim, command),
            air_time=jnp.zeros((count, len(self.robot.feet))),
            earlier_actions=jnp.zeros((count, 2, len(self.robot.joints))),
        )

    def step(
        self, key: Array, state: WalkState, targets: Array, difficulty: ArrayLike = 1.0
    ) -> tuple[WalkState, Outcome]:
        sim_key, factor_key, chance_key, command_key = jax.random.split(key, 4)
        sim = self.simulator.step(sim_key, state.sim, targets)

        motion = self.motion(state, sim)
        reward, terms = self.reward(motion, difficulty)
        metrics = {f"reward/{name}": term for name, term in terms.items()} | self._measure(motion)
        diverged = sim.readings.diverged
        outcome = Outcome(
            reward=jnp.where(diverged, 0, reward),
            terminated=self._has_fallen(motion, sim) & ~diverged,
            truncated=sim.steps >= self.episode_steps,
            diverged=diverged,
            metrics={name: jnp.where(diverged, 0, value) for name, value in metrics.items()},
        )

        # Changes come last, so that the observation tells of what the next step will meet.
        drawn = self.world.redraw(factor_key, sim.drawn, self.config.control_dt, difficulty)
        sim = sim._replace(drawn=drawn)
        count = len(targets)
        redrawn = jax.random.bernoulli(chance_key, self.config.command_redraw, (count, 1))
        new_command = self._draw_command(command_key, sim.physics.qpos)
        command = jnp.where(redrawn, new_command, state.observation.command)
        state = WalkState(
            sim,
            self.observe(sim, command),
            air_time=jnp.where(motion.contact, 0, motion.air_time),
            earlier_actions=motion.actions[:, :2],
        )
        return state, outcome

    def set_down(self, qpos: Array, factors: Values) -> Array:
        # Leaning with the ground could already be a fall, by a world's own limits.
        return self.simulator.ground.set_down(qpos, factors, lean=self._fall.pitch is None)

    def observe(self, sim: SimState, command: Array) -> Observation:
        truth = self.simulator.truth(sim)
        if not self.config.policy_gyro:  # The critic then needs its own, to see a fall coming.
            truth = {**truth, "gyro": sim.physics.qvel[:, 3:6]}
        return Observation(sim.sensors, command, truth)

    def motion(self, before: WalkState, sim: SimState) -> Motion:
        """Of the control step from `before` to `sim`."""
        config = self.config
        command = before.observation.command
        truth = self.simulator.truth(sim)
        factors = self.simulator.factors(sim)
        joint_pos, joint_vel = self.simulator.joints(sim.physics)
        previous_joint_pos, previous_joint_vel = self.simulator.joints(before.sim.physics)

        targets = sim.target_buffer.last_sent
        previous_targets = before.sim.target_buffer.last_sent
        action = (targets - self.robot.home) / config.action_scale

        phase = sim.steps[:, None] * config.control_dt * config.gait_hz
        contact = truth["foot_force"] > CONTACT_FORCE
        return Motion(
            robot=self.robot,
            dt=config.control_dt,
            command=Command(*command.T),
            velocity=truth["velocity"],
            angular_velocity=sim.physics.qvel[:, 3:6],
            gravity=geometry.gravity_direction(sim.physics.qpos[:, 3:7]),
            height=truth["height"][:, 0],
            askew=self.world.is_course * course.askew(sim.physics.qpos, factors),
            joint_pos=joint_pos,
            joint_vel=joint_vel,
            torque=sim.torque,
            targets=targets,
            previous_joint_pos=previous_joint_pos,
            previous_joint_vel=previous_joint_vel,
            previous_torque=before.sim.torque,
            previous_targets=previous_targets,
            actions=jnp.concatenate([action[:, None], before.earlier_actions], axis=1),
            action_change=(targets - previous_targets) / config.action_scale,
            foot_height=truth["foot_height"],
            wanted_foot_height=config.swing_height * self._gait.swing(phase) * is_moving(command),
            foot_vel=sim.readings.foot_vel,
            foot_force=truth["foot_force"],
            previous_foot_force=before.sim.readings.foot_force,
            body_force=sim.readings.body_force,
            contact=contact,
            air_time=before.air_time + jnp.where(contact, 0, config.control_dt),
            payload=factors["payload"][:, 0],
        )

    def reward(self, motion: Motion, difficulty: ArrayLike) -> tuple[Array, Metrics]:
        return rewards.total_reward(motion, self._bonuses, self._costs, difficulty)

    def conditions(self, state: WalkState) -> Values:
        """With the command, as most falls come while the robot is told to stand, which is rare."""
        if self.world.is_course:  # There a command suits only the heading that it was drawn for.
            return state.sim.drawn
        return {**state.sim.drawn, FIRST_COMMAND: state.observation.command}

    def hold(self, held: Array, before: WalkState, after: WalkState) -> WalkState:
        """Only the body is held. Its factors go on being drawn, for `is_within` to see."""
        physics = select(held, before.sim.physics, after.sim.physics)
        return after._replace(sim=after.sim._replace(physics=physics))

    def is_at_goal(self, state: WalkState) -> Array:
        if not self.world.is_course:
            return super().is_at_goal(state)
        return course.is_crossed(state.sim.readings.foot_pos, self.simulator.factors(state.sim))

    def check_length(self) -> None:
        self.world.require_events_before(self.config.episode_seconds, "an episode")

    def is_within(self, world: World, state: WalkState) -> Array:
        return world.covers(self.simulator.factors(state.sim))

    def _starting_pose(self, key: Array, count: int, difficulty: ArrayLike) -> tuple[Array, Array]:
        """`qpos` and `qvel` just above a level floor: near the home pose, and at any heading."""
        joints = len(self.robot.joints)
        uniform = jax.random.uniform(key, (count, joints + 5), minval=-1)
        posture, heading, drift, place = jnp.split(uniform, np.cumsum([joints, 1, 2]), axis=1)
        qpos = jnp.hstack(
            [
                self.simulator.ground.extent / 2 * place,
                jnp.full((count, 1), 1.03 * self.robot.reach),
                geometry.yaw_quat(jnp.pi * heading[:, 0]),
                self.robot.home + 0.1 * posture,
            ]
        )
        qvel = jnp.zeros((count, 6 + joints)).at[:, :2].set(0.2 * difficulty * drift)
        return qpos, qvel

    def _draw_command(self, key: Array, qpos: Array) -> Array:
        """(batch, 3), in the order of `Command`."""
        count = len(qpos)
        if self.world.command:
            return jnp.tile(jnp.array(self.world.command, float), (count, 1))
        uniform = jax.random.uniform(key, (count, 4))
        command = (2 * uniform[:, :3] - 1) * jnp.array(self.config.max_command)
        if self.world.is_course:
            command = course.onwards(uniform[:, :3], qpos, on_the_level=command)
        standing = uniform[:, 3:] < self.config.standing_share
        return jnp.where(standing, 0, command)

    def _has_fallen(self, motion: Motion, sim: SimState) -> Array:
        rule = self._fall
        height = motion.height
        if rule.under == "trunk":
            trunk = sim.physics.qpos[:, None, :3]
            ground = self.simulator.ground.heights(trunk, self.simulator.factors(sim))
            height = (trunk[..., 2] - ground)[:, 0]
        too_low = height < self._lowest

        tipped = _is_tipped(motion.gravity)
        if rule.roll and rule.pitch:
            roll, pitch = jnp.abs(geometry.roll_and_pitch(motion.gravity)).T
            tipped = (roll > rule.roll) | (pitch > rule.pitch)

        forbidden = np.array([part.endswith(rule.touch) for part in BODY_PARTS])
        touched = (forbidden & (motion.body_force > CONTACT_FORCE)).any(axis=1)
        return too_low | tipped | touched
