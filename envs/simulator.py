"""A robot in a world: joint targets in, sensors and the truth out. No commands and no rewards."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import mujoco
import numpy as np
from jax import Array

from envs import actuator, geometry
from envs.config import CORE_FACTORS
from envs.delay import DelayBuffer, look_back
from envs.engines import make_engine
from envs.engines.base import Fields, Forces, Physics, Readings
from envs.errors import InputError
from envs.factors import FACTORS
from envs.factors.row import Drive, Plant, Sensing, Values
from envs.factors.sensors import READINGS
from envs.joints import JOINTS
from envs.robot import FEET, Robot
from envs.scene import GRAVITY, build_model
from envs.terrain import Ground
from envs.world import World

Signals = dict[str, Array]
Memories = dict[str, Any]

_MIRRORS = {
    "joint_pos": geometry.mirror_joints,
    "joint_vel": geometry.mirror_joints,
    "applied_target": geometry.mirror_joints,
    "gyro": geometry.mirror_rate,
    "quat": geometry.mirror_quat,
    "accel": geometry.mirror_vector,
    "velocity": geometry.mirror_vector,
    "height": jnp.positive,
    "highest_ground": jnp.positive,
    "foot_height": geometry.swap_sides,
    "foot_force": geometry.swap_sides,
}


class SimState(NamedTuple):
    physics: Physics
    drawn: Values
    """The world's factors as drawn. Replace one, and it acts from the next step."""
    steps: Array
    outbox: DelayBuffer
    trail: Array
    """Clean readings by physics step, as far back as the longest sensor delay."""
    memories: Memories
    """By factor, and an actuator network's."""
    readings: Readings
    torque: Array
    sensors: Signals
    """What the robot's own sensors say, with all their faults."""


class Simulator:
    """Pure functions over a batch of `SimState`. The gains are the robot's `kp` and `kd`."""

    def __init__(
        self,
        robot: Robot,
        world: World,
        engine: str,
        control_dt: float,
        *,
        hung: bool = False,
        watched: Sequence[str] = (),
    ) -> None:
        """The truth holds the core factors, and those `watched`."""
        world = world.for_mass(robot.mass)
        self.robot, self.world, self.control_dt = robot, world, control_dt
        self._watched = [name for name in FACTORS if name in (*CORE_FACTORS, *watched)]
        self._watches_ground = "highest_ground" in watched
        self._active = [FACTORS[name] for name in world.active]
        self.ground = Ground(robot, [] if hung else [f for f in self._active if f.ground])
        edits = dict.fromkeys(factor.build for factor in self._active if factor.build)
        uneven = bool(self.ground.shapes)
        self.model = build_model(robot, world.physics_dt, edits, hung=hung, uneven=uneven)
        if world.elliptic:
            self.model.opt.cone = mujoco.mjtCone.mjCONE_ELLIPTIC
        for foot in FEET:
            self.model.geom(foot).friction[0] = FACTORS["friction"].nominal
        extent = world.extent
        if extent["payload"][0] <= -self.model.body("trunk").mass[0] * extent["link_mass"][0]:
            raise InputError("the world's lowest payload would leave this robot's trunk no mass")
        self._angles = np.array([self.model.joint(name).qposadr[0] for name in JOINTS])
        self._dofs = np.array([self.model.joint(name).dofadr[0] for name in JOINTS])
        damping = world.physics_dt * (robot.kd + self.model.dof_damping[self._dofs])
        self._heavily_damped = (damping * self.model.dof_invweight0[self._dofs] > 1).any()
        self._substeps = world.physics_steps(control_dt, "control_dt")
        latency = world.physics_steps(extent["delay"][1] + extent["jitter"][1], "delay")
        self._messages = -(-latency // self._substeps) + 1
        self._oldest_reading = world.physics_steps(extent["sensor_delay"][1], "sensor_delay")
        if (network := world.actuator) and abs(robot.kp / network.kp - 1) > actuator.SAME_GAINS:
            raise InputError(
                f"the world's actuator network was trained at kp {network.kp:g} and kd "
                f"{network.kd:g}, and this robot has kp {robot.kp:g}; set its overrides"
            )
        self._sample_spacing = round(network.spacing / world.physics_dt) if network else 0
        self.engine = make_engine(engine, self.model)

    def start(
        self, key: Array, qpos: Array, qvel: Array, targets: Array, drawn: Values
    ) -> SimState:
        """Robots in any state of trunk and 12 joints, whose motors have last been sent `targets`.

        No physics has run yet, so the feet read no force and the accelerometer reads gravity.
        """
        count, feet = len(qpos), self.ground.home_feet(qpos)
        readings = Readings(
            accel=-GRAVITY * geometry.gravity_direction(qpos[:, 3:7]),
            foot_pos=feet,
            foot_vel=jnp.zeros_like(feet),
            foot_force=jnp.zeros((count, 4)),
            diverged=jnp.zeros(count, bool),
        )
        qpos = jnp.zeros((count, self.model.nq)).at[:, np.r_[:7, self._angles]].set(qpos)
        qvel = jnp.zeros((count, self.model.nv)).at[:, np.r_[:6, self._dofs]].set(qvel)
        physics = Physics(qpos, qvel)
        clean = self._clean_readings(physics, readings)
        trail = jnp.repeat(clean[:, None], self._oldest_reading, axis=1)
        outbox = DelayBuffer.holding(targets, self._messages)
        steps, torque = jnp.zeros(count, int), jnp.zeros((count, 12))
        state = SimState(physics, drawn, steps, outbox, trail, {}, readings, torque, {})
        if self.world.actuator:
            now = jnp.stack([targets - qpos[:, self._angles], qvel[:, self._dofs]], axis=-1)
            length = (actuator.SAMPLES - 1) * self._sample_spacing + 1
            state.memories["actuator"] = jnp.repeat(now[:, :, None], length, axis=2)
        return self._sense(key, state, clean, self.factors(state))

    def step(self, key: Array, state: SimState, targets: Array) -> SimState:
        """One control period."""
        plant_key, sense_key = jax.random.split(key)
        values = self.factors(state)
        plant = jax.vmap(self._plant)(jax.random.split(plant_key, len(targets)), values)
        plant, implicit_kd = jax.vmap(self._with_damping)(plant)
        fields = self.engine.complete(plant.fields)

        def physics_step(state: SimState, _: None) -> tuple[SimState, Array]:
            state = self._physics_step(state, plant, implicit_kd, fields, values)
            return state, self._clean_readings(state.physics, state.readings)

        state = state._replace(outbox=state.outbox.send(targets, self._in_steps(plant.delay)))
        state, course = jax.lax.scan(physics_step, state, length=self._substeps)
        age = self._in_steps(plant.sensor_delay)
        clean, trail = look_back(state.trail, course.swapaxes(0, 1), age)
        state = state._replace(steps=state.steps + 1, trail=trail)
        return self._sense(sense_key, state, clean, values)

    def joints(self, physics: Physics) -> tuple[Array, Array]:
        """The motors' true angles and speeds."""
        return physics.qpos[:, self._angles], physics.qvel[:, self._dofs]

    def factors(self, state: SimState) -> Values:
        """Every factor, as it is in force."""
        return self.world.in_force(state.drawn, state.steps * self.control_dt, self.robot)

    def truth(self, state: SimState) -> Signals:
        """What only a simulator knows: the factors in force, and the motion over the ground."""
        qpos, quat, values = state.physics.qpos, state.physics.qpos[:, 3:7], self.factors(state)
        foot_height, ground = self.ground.clearance(state.readings.foot_pos, values)
        turned = {
            n: geometry.to_heading_frame(v, quat) for n, v in values.items() if FACTORS[n].planar
        }
        watched = {name: (values | turned)[name] for name in self._watched}
        if self._watches_ground:
            heights, _ = self.ground.under(state.readings.foot_pos, values)
            watched["highest_ground"] = heights.max(axis=1, keepdims=True)
        return watched | {
            "velocity": geometry.to_heading_frame(state.physics.qvel[:, :3], quat),
            "height": qpos[:, 2:3] - ground,
            "foot_height": foot_height,
            "foot_force": state.readings.foot_force,
        }

    def _plant(self, key: Array, values: Values) -> Plant:
        plant = Plant(
            self.robot,
            self.model,
            self.control_dt,
            key,
            fields={},
            kp=jnp.full(12, self.robot.kp),
            kd=jnp.full(12, self.robot.kd),
            max_torque=jnp.asarray(self.robot.max_torque),
            encoder_error=jnp.zeros(12),
            delay=jnp.zeros(()),
            sensor_delay=jnp.zeros(()),
            push=jnp.zeros(3),
            payload=jnp.zeros(()),
        )
        for row, factor in enumerate(self._active):
            if factor.apply:
                plant = plant.replace(key=jax.random.fold_in(key, row))
                plant = factor.apply(plant, values[factor.name])
        return plant.replace(key=None)

    def _with_damping(self, plant: Plant) -> tuple[Plant, Array]:
        """Have the engine integrate kd implicitly, which keeps a 10 ms step stable.

        Also gives the multiple of each joint's speed to add to its motor's torque, to make up.
        """
        if not self._heavily_damped:
            return plant.add("dof_damping", self._dofs, plant.kd), plant.kd
        # MuJoCo solves contacts without the step * damping that it then integrates with, so where
        # that outweighs a joint's inertia, feet chatter and creep. As armature it counts in both.
        own = plant.field("dof_damping")[self._dofs]
        plant = plant.add("dof_armature", self._dofs, self.world.physics_dt * (own + plant.kd))
        return plant.set("dof_damping", self._dofs, 0), -own

    def _physics_step(
        self, state: SimState, plant: Plant, implicit_kd: Array, fields: Fields, values: Values
    ) -> SimState:
        angle, speed = self.joints(state.physics)
        error = state.outbox.arrived() - angle - plant.encoder_error
        asked = plant.kp * error - plant.kd * speed
        if network := self.world.actuator:
            now = jnp.stack([error, speed], axis=-1)[:, :, None]
            recent = jnp.concatenate([now, state.memories["actuator"][:, :, :-1]], axis=2)
            state = state._replace(memories=state.memories | {"actuator": recent})
            beyond = network.beyond_pd(recent[:, :, :: self._sample_spacing])
            asked += plant.kp / self.robot.kp * beyond  # A weaker motor gives less of it too.
        asked = jnp.clip(asked, -plant.max_torque, plant.max_torque)
        drive, memories = self._run_hooks("drive", Drive(plant, speed, asked), state, values)
        on_joints = drive.torque + implicit_kd * speed
        torque = jnp.zeros_like(state.physics.qvel).at[:, self._dofs].set(on_joints)
        feet = state.readings.foot_pos + self.world.physics_dt * state.readings.foot_vel
        forces = Forces(torque, drive.plant.push, self.ground.patches(feet, values))
        physics, readings = self.engine.step(fields | drive.plant.fields, state.physics, forces)
        return state._replace(
            physics=physics,
            outbox=state.outbox.tick(),
            memories=jax.tree.map(jnp.nan_to_num, memories),
            readings=readings._replace(diverged=readings.diverged | state.readings.diverged),
            torque=jnp.nan_to_num(drive.torque),
        )

    def _clean_readings(self, physics: Physics, readings: Readings) -> Array:
        trunk = physics.qvel[:, 3:6], physics.qpos[:, 3:7], readings.accel
        return jnp.concatenate([*self.joints(physics), *trunk], axis=1)

    def _sense(self, key: Array, state: SimState, clean: Array, values: Values) -> SimState:
        noise, (white_key, hook_key) = self.world.noise, jax.random.split(key)
        white = jnp.split(jax.random.normal(white_key, (len(clean), 33)), [12, 24, 27, 30], axis=1)
        joint_pos, joint_vel, gyro, quat, accel = jnp.split(clean, [12, 24, 27, 31], axis=1)
        sensing = Sensing(
            self.robot,
            self.control_dt,
            jax.random.split(hook_key, len(clean)),
            state.readings.foot_force,
            joint_pos=joint_pos + noise.joint_pos * white[0],
            joint_vel=joint_vel + noise.joint_vel * white[1],
            gyro=gyro + noise.gyro * white[2],
            quat=geometry.turn_slightly(quat, noise.attitude * white[3]),
            accel=accel + noise.accel * white[4],
        )
        starting = {f.name: jax.vmap(f.memory)(sensing) for f in self._active if f.memory}
        state = state._replace(memories=starting | state.memories)
        sensing, memories = self._run_hooks("sense", sensing, state, values)
        sensors = {name: getattr(sensing, name) for name in READINGS}
        sensors["applied_target"] = state.outbox.last_sent
        return state._replace(memories=memories, sensors=sensors)

    def _run_hooks(
        self, kind: str, subject: Any, state: SimState, values: Values
    ) -> tuple[Any, Memories]:
        """Pass a `Drive` or a `Sensing` through the factors, each with its own memory and key."""
        memories = dict(state.memories)
        for factor in self._active:
            if hook := getattr(factor, kind):
                subject = subject.replace(memory=memories.get(factor.name))
                if isinstance(subject, Sensing):
                    subject = subject.replace(key=jax.vmap(jax.random.split)(subject.key)[:, 0])
                subject = jax.vmap(hook)(subject, values[factor.name])
                if factor.memory:
                    memories[factor.name] = subject.memory
        return subject, memories

    def _in_steps(self, seconds: Array) -> Array:
        return jnp.round(seconds / self.world.physics_dt).astype(int)


def mirror_signals(signals: Signals) -> Signals:
    """The sensors or the truth of the robot's left-right mirror image."""
    return {
        name: (FACTORS[name].mirror if name in FACTORS else _MIRRORS[name])(value)
        for name, value in signals.items()
    }
