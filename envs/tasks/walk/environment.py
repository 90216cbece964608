"""Walking at a commanded velocity: the simulator, with commands, rewards, falls and resets."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from envs import geometry
from envs.config import TaskConfig
from envs.factors.ground import TERRAIN_PERIOD
from envs.factors.row import Values
from envs.robot import Robot
from envs.simulator import Signals, SimState, Simulator
from envs.tasks.walk import rewards
from envs.tasks.walk.observations import is_moving
from envs.world import World

FALL_TILT = math.radians(41)
FALL_HEIGHT = 0.58  # As a share of the standing height.
_TROT = np.array([0, 0.5, 0.5, 0], np.float32)  # Each leg's place in the cycle.
CONTACT_FORCE = 1.0


class Observation(NamedTuple):
    sensors: Signals
    command: Array
    truth: Signals


class TaskState(NamedTuple):
    sim: SimState
    observation: Observation


class Outcome(NamedTuple):
    reward: Array
    terminated: Array
    truncated: Array
    diverged: Array
    metrics: dict[str, Array]


def has_fallen(gravity: Array, height: Array, standing_height: Array | float) -> Array:
    return (-gravity[:, 2] < math.cos(FALL_TILT)) | (height < FALL_HEIGHT * standing_height)


class WalkTask:
    """Pure functions over a batch. `step` never resets: callers select from a fresh `reset`."""

    def __init__(
        self,
        robot: Robot,
        world: World,
        engine: str,
        config: TaskConfig,
        watched: Sequence[str] = (),
    ) -> None:
        self.simulator = Simulator(robot, world, engine, config.control_dt, watched=watched)
        self.robot, self.world, self.config = robot, self.simulator.world, config
        self.episode_steps = max(round(config.episode_seconds / config.control_dt), 1)

    def reset(
        self, key: Array, count: int, difficulty: ArrayLike = 1.0, conditions: Values | None = None
    ) -> TaskState:
        pose_key, factor_key, command_key, noise_key = jax.random.split(key, 4)
        jitter = jax.random.uniform(pose_key, (count, 17), minval=-1)
        spread = TERRAIN_PERIOD / 2 if self.simulator.ground.shapes else 0
        position = jnp.hstack(
            [spread * jitter[:, 15:], jnp.full((count, 1), 1.03 * self.robot.reach)]
        )
        attitude = geometry.yaw_quat(jnp.pi * jitter[:, 12])
        qpos = jnp.concatenate([position, attitude, self.robot.home + 0.1 * jitter[:, :12]], axis=1)
        qvel = jnp.zeros((count, 18)).at[:, :2].set(0.2 * difficulty * jitter[:, 13:15])
        drawn = conditions or self.world.draw(factor_key, count, difficulty)
        at_first = self.world.in_force(drawn, jnp.zeros(count), self.robot)
        # Leaning with the ground could already be a fall, by a world's own limits.
        qpos = self.simulator.ground.set_down(qpos, at_first, lean=self.world.fall is None)
        home = jnp.tile(self.robot.home, (count, 1))
        sim = self.simulator.start(noise_key, qpos, qvel, home, drawn)
        return self._observed(sim, self._draw_command(command_key, count))

    def step(
        self, key: Array, state: TaskState, targets: Array, difficulty: ArrayLike = 1.0
    ) -> tuple[TaskState, Outcome]:
        sim_key, factor_key, chance_key, command_key = jax.random.split(key, 4)
        sim, count = self.simulator.step(sim_key, state.sim, targets), len(targets)
        motion = self._motion(state, sim)
        reward, terms = self._reward(motion, state.sim, sim, difficulty)
        metrics = {f"reward/{name}": term for name, term in terms.items()} | {
            "tracking_error": rewards.tracking_error(motion),
            "yaw_rate_error": rewards.yaw_rate_error(motion),
            "speed": jnp.linalg.norm(motion.velocity[:, :2], axis=-1),
        }
        diverged = sim.readings.diverged
        reward, metrics = jax.tree.map(lambda x: jnp.where(diverged, 0, x), (reward, metrics))
        fell = self._fallen(motion) & ~diverged
        outcome = Outcome(reward, fell, sim.steps >= self.episode_steps, diverged, metrics)

        # Changes come last, so that the observation tells of what the next step will meet.
        drawn = self.world.redraw(factor_key, sim.drawn, self.config.control_dt, difficulty)
        sim = sim._replace(drawn=drawn)
        change = jax.random.bernoulli(chance_key, self.config.command_redraw, (count, 1))
        command = jnp.where(change, self._draw_command(command_key, count), motion.command)
        return self._observed(sim, command), outcome

    def conditions(self, state: TaskState) -> Values:
        return state.sim.drawn

    def _reward(
        self, motion: rewards.Motion, before: SimState, after: SimState, difficulty: ArrayLike
    ) -> tuple[Array, dict[str, Array]]:
        return rewards.reward(motion, self.config.rewards, difficulty)

    def _fallen(self, motion: rewards.Motion) -> Array:
        height = self.robot.height + motion.height_error
        if (limits := self.world.fall) is None:
            return has_fallen(motion.gravity, height, self.robot.height)
        roll, pitch = jnp.abs(geometry.roll_and_pitch(motion.gravity)).T
        return (height < limits.height) | (roll > limits.roll) | (pitch > limits.pitch)

    def _observed(self, sim: SimState, command: Array) -> TaskState:
        return TaskState(sim, Observation(sim.sensors, command, self.simulator.truth(sim)))

    def _draw_command(self, key: Array, count: int) -> Array:
        if self.world.command:
            return jnp.tile(jnp.array(self.world.command, float), (count, 1))
        uniform = jax.random.uniform(key, (count, 4))
        command = (2 * uniform[:, :3] - 1) * jnp.array(self.config.max_command)
        return jnp.where(uniform[:, 3:] < self.config.standing_share, 0, command)

    def _motion(self, before: TaskState, sim: SimState) -> rewards.Motion:
        config, command, truth = self.config, before.observation.command, self.simulator.truth(sim)
        phase = sim.steps[:, None] * config.control_dt * config.gait_hz + _TROT
        lift = config.swing_height * jnp.maximum(jnp.sin(2 * jnp.pi * phase), 0)
        moved = sim.outbox.last_sent - before.sim.outbox.last_sent
        return rewards.Motion(
            command=command,
            velocity=truth["velocity"],
            angular_velocity=sim.physics.qvel[:, 3:6],
            gravity=geometry.gravity_direction(sim.physics.qpos[:, 3:7]),
            height_error=truth["height"][:, 0] - self.robot.height,
            joint_offset=self.simulator.joints(sim.physics)[0] - self.robot.home,
            torque=sim.torque / self.robot.leverage,
            action_change=moved / config.action_scale,
            contact=truth["foot_force"] > CONTACT_FORCE,
            foot_height=truth["foot_height"],
            foot_vel=sim.readings.foot_vel,
            wanted_foot_height=lift * is_moving(command),
        )
