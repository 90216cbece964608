"""A robot in a world: joint targets in, sensors and the truth out. No commands and no rewards."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from envs import geometry
from envs.engines import make_engine
from envs.engines.base import Fields, Forces, Physics, Readings
from envs.errors import InputError
from envs.factors import FACTORS, Plant, Values
from envs.robot import FEET, Robot
from envs.scene import GRAVITY, build_model
from envs.world import World

Signals = dict[str, Array]

_MIRRORS = {
    "joint_pos": geometry.mirror_joints,
    "joint_vel": geometry.mirror_joints,
    "applied_target": geometry.mirror_joints,
    "gyro": geometry.mirror_rate,
    "quat": geometry.mirror_quat,
    "accel": geometry.mirror_vector,
    "velocity": geometry.mirror_vector,
    "height": jnp.positive,
    "foot_height": geometry.swap_sides,
    "foot_force": geometry.swap_sides,
}


class SimState(NamedTuple):
    physics: Physics
    drawn: Values
    """The factors as drawn. Replace one that the world lists, and it acts from the next step."""
    sent: Array
    """Joint targets by physics step, newest last, as far back as the longest delay."""
    readings: Readings
    torque: Array


class Simulator:
    """Pure functions over a batch of `SimState`. The gains are the robot's `kp` and `kd`."""

    def __init__(
        self, robot: Robot, world: World, engine: str, control_dt: float, *, hung: bool = False
    ) -> None:
        self.robot, self.world, self.control_dt = robot, world, control_dt
        self.model = build_model(robot, world.physics_dt, hung=hung)
        for foot in FEET:
            self.model.geom(foot).friction[0] = FACTORS["friction"].nominal
        if world.bounds["payload"][0] <= -self.model.body("trunk").mass[0]:
            raise InputError("the world's lowest payload would leave this robot's trunk no mass")
        self._substeps = world.physics_steps(control_dt, "control_dt")
        self._longest_delay = world.physics_steps(world.bounds["delay"][1], "delay")
        self.engine = make_engine(engine, self.model)

    def start(self, qpos: Array, qvel: Array, targets: Array, drawn: Values) -> SimState:
        """Robots in any state, whose motors have last been sent `targets`.

        No physics has run yet, so the feet read zero and the accelerometer reads gravity.
        """
        count = len(qpos)
        feet = jnp.zeros((count, 4, 3)).at[..., 2].set(self.robot.foot_radius)
        readings = Readings(
            accel=-GRAVITY * geometry.gravity_direction(qpos[:, 3:7]),
            foot_pos=feet,
            foot_vel=jnp.zeros_like(feet),
            foot_force=jnp.zeros((count, 4)),
            diverged=jnp.zeros(count, bool),
        )
        sent = jnp.repeat(targets[:, None], self._longest_delay + 1, axis=1)
        physics = Physics(qpos, qvel, jnp.zeros_like(qvel))
        return SimState(physics, drawn, sent, readings, torque=jnp.zeros((count, 12)))

    def step(self, state: SimState, targets: Array) -> SimState:
        """One control period."""
        fields, kp, kd, max_torque, delay, push = jax.vmap(self._plant)(self.factors(state))
        fields = self.engine.complete(fields)
        delayed = self._longest_delay - jnp.round(delay / self.world.physics_dt).astype(int)

        def physics_step(state: SimState, _: None) -> tuple[SimState, None]:
            sent = jnp.concatenate([state.sent[:, 1:], targets[:, None]], axis=1)
            arrived = jnp.take_along_axis(sent, delayed[:, None, None], axis=1, mode="clip")[:, 0]
            angle, speed = state.physics.qpos[:, 7:], state.physics.qvel[:, 6:]
            torque = jnp.clip(kp * (arrived - angle) - kd * speed, -max_torque, max_torque)
            # The engine takes kd * speed off again as joint damping, which it integrates
            # implicitly. That keeps a 10 ms step stable, and the limit on the whole torque.
            forces = Forces(torque + kd * speed, push)
            physics, readings = self.engine.step(fields, state.physics, forces)
            readings = readings._replace(diverged=readings.diverged | state.readings.diverged)
            return SimState(physics, state.drawn, sent, readings, jnp.nan_to_num(torque)), None

        return jax.lax.scan(physics_step, state, length=self._substeps)[0]

    def sense(self, key: Array, state: SimState) -> Signals:
        """What the robot's own sensors say, noise included."""
        qpos, qvel, noise = state.physics.qpos, state.physics.qvel, self.world.noise
        white = jnp.split(jax.random.normal(key, (len(qpos), 33)), [12, 24, 27, 30], axis=1)
        return {
            "joint_pos": qpos[:, 7:] + noise.joint_pos * white[0],
            "joint_vel": qvel[:, 6:] + noise.joint_vel * white[1],
            "gyro": qvel[:, 3:6] + noise.gyro * white[2],
            "quat": geometry.turn_slightly(qpos[:, 3:7], noise.attitude * white[3]),
            "accel": state.readings.accel + noise.accel * white[4],
            "applied_target": state.sent[:, -1],
        }

    def truth(self, state: SimState) -> Signals:
        """What only a simulator knows: the factors in force, and the motion over the ground."""
        qpos, quat = state.physics.qpos, state.physics.qpos[:, 3:7]
        factors = {
            name: geometry.to_heading_frame(value, quat) if FACTORS[name].planar else value
            for name, value in self.factors(state).items()
        }
        return factors | {
            "velocity": geometry.to_heading_frame(state.physics.qvel[:, :3], quat),
            "height": qpos[:, 2:3],
            "foot_height": state.readings.foot_pos[..., 2] - self.robot.foot_radius,
            "foot_force": state.readings.foot_force,
        }

    def factors(self, state: SimState) -> Values:
        """The factors in force, which for some depend on the others."""
        return state.drawn | {
            name: factor.couple(state.drawn[name], state.drawn, self.world.bounds, self.robot)
            for name, factor in FACTORS.items()
            if factor.couple
        }

    def _plant(self, values: Values) -> tuple[Fields, Array, Array, Array, Array, Array]:
        plant = Plant(
            self.model,
            fields={},
            kp=jnp.full(12, self.robot.kp),
            kd=jnp.full(12, self.robot.kd),
            max_torque=jnp.asarray(self.robot.max_torque),
            delay=jnp.zeros(()),
            push=jnp.zeros(3),
        )
        for name, factor in FACTORS.items():
            if name in self.world.factors:
                plant = factor.apply(plant, values[name])
        plant = plant.with_fields(dof_damping=plant.field("dof_damping").at[6:].add(plant.kd))
        return plant.fields, plant.kp, plant.kd, plant.max_torque, plant.delay, plant.push


def mirror_signals(signals: Signals) -> Signals:
    """The sensors or the truth of the robot's left-right mirror image."""
    return {
        name: (FACTORS[name].mirror if name in FACTORS else _MIRRORS[name])(value)
        for name, value in signals.items()
    }
