"""A robot in a world: joint targets in, sensors and the truth out. No commands and no rewards.

One control step sets up the plant from the factors, runs the physics steps under a PD loop, and
reads the sensors. Every array has the batch of robots as its first axis.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import mujoco
import numpy as np
from jax import Array

from envs import actuator, geometry, motors
from envs.camera.filming import CameraState, Filming
from envs.camera.model import Camera
from envs.colliders import BODY_PARTS, COLLIDERS
from envs.config import CORE_FACTORS
from envs.delay import DelayBuffer, look_back
from envs.engines import make_engine
from envs.engines.base import Fields, Forces, Physics
from envs.factors.hooks import Memories, apply_factors, nominal_plant, run_hooks, run_sensing
from envs.factors.row import Drive, Plant, Sensing, Values
from envs.factors.sensors import READINGS
from envs.ground.ground import Ground
from envs.ground.scan import height_scan
from envs.robot import Robot
from envs.scene import GRAVITY, Readings, build_model, split_sensors
from envs.tasks.environment import Signals
from envs.world import World
from envs.world_fit import require_fit


class SimState(NamedTuple):
    physics: Physics
    drawn: Values
    """The world's factors as drawn. Replace one, and it acts from the next step."""
    steps: Array
    """(batch,). Control steps since the start."""
    target_buffer: DelayBuffer
    """The joint targets that are on their way to the motors."""
    sensor_buffer: Array
    """(batch, physics steps, channels). Noiseless readings, back to the longest sensor delay."""
    memories: Memories
    """The state of each factor that has one, such as a motor's heat, and an actuator network's."""
    readings: Readings
    torque: Array
    """(batch, joints), in the last physics step."""
    sensors: Signals
    """What the robot's own sensors say, with all their faults."""
    camera: CameraState | None = None


class Simulator:
    """Pure functions over a `SimState`. The PD gains are the robot's `kp` and `kd`."""

    def __init__(
        self,
        robot: Robot,
        world: World,
        engine: str,
        control_dt: float,
        *,
        hung: bool = False,
        watched: Sequence[str] = (),
        camera: Camera | None = None,
    ) -> None:
        """The truth holds the core factors and those `watched`. A `hung` robot is in the air."""
        world = world.for_mass(robot.mass)
        self.robot = robot
        self.world = world
        self.control_dt = control_dt
        self._watched = {*CORE_FACTORS, *watched}
        self._active = [world.table[name] for name in world.active]

        self.ground = Ground(robot, World() if hung else world)
        self._filming = camera and Filming(camera, self.ground, world, control_dt)
        self.model = self._build_model(hung)
        require_fit(world, robot, self.model)
        self._angles = np.array([self.model.joint(name).qposadr[0] for name in robot.joints])
        self._dofs = np.array([self.model.joint(name).dofadr[0] for name in robot.joints])
        self._set_up_joint_friction()
        damping = world.physics_dt * (robot.kd + self.model.dof_damping[self._dofs])
        self._heavily_damped = (damping * self.model.dof_invweight0[self._dofs] > 1).any()

        self._substeps = world.physics_steps(control_dt, "control_dt")
        extent = world.extent
        latency = world.physics_steps(extent["delay"][1] + extent["jitter"][1], "delay")
        self._targets_in_transit = math.ceil(latency / self._substeps) + 1
        self._oldest_reading = world.physics_steps(extent["sensor_delay"][1], "sensor_delay")
        self.engine = make_engine(engine, self.model)

    def start(
        self, key: Array, qpos: Array, qvel: Array, targets: Array, drawn: Values
    ) -> SimState:
        """Robots in any state, whose motors have last been sent `targets`.

        `qpos` is (batch, 7 + joints) and `qvel` is (batch, 6 + joints). No physics has run yet,
        so the feet read no force and the accelerometer reads gravity.
        """
        count = len(qpos)
        foot_pos, _ = self.ground.colliders.placed(qpos)
        readings = Readings(
            accel=-GRAVITY * geometry.gravity_direction(qpos[:, 3:7]),
            foot_pos=foot_pos,
            foot_vel=jnp.zeros_like(foot_pos),
            foot_force=jnp.zeros(foot_pos.shape[:2]),
            body_force=jnp.zeros((count, len(BODY_PARTS))),
            diverged=jnp.zeros(count, bool),
        )
        # The model may have further joints, for backlash.
        physics = Physics(
            qpos=jnp.zeros((count, self.model.nq)).at[:, np.r_[:7, self._angles]].set(qpos),
            qvel=jnp.zeros((count, self.model.nv)).at[:, np.r_[:6, self._dofs]].set(qvel),
        )
        memories = {}
        if self.world.actuator:
            angle, speed = self.joints(physics)
            memories["actuator"] = self._actuator_history(targets - angle, speed)
        noiseless = self._noiseless_readings(physics, readings)
        state = SimState(
            physics=physics,
            drawn=drawn,
            steps=jnp.zeros(count, int),
            target_buffer=DelayBuffer.holding(targets, self._targets_in_transit),
            sensor_buffer=jnp.repeat(noiseless[:, None], self._oldest_reading, axis=1),
            memories=memories,
            readings=readings,
            torque=jnp.zeros(targets.shape),
            sensors={},
        )
        if self._filming:
            state = state._replace(camera=self._filming.start(key, qpos, self.factors(state)))
        return self._sense(key, state, noiseless, self.factors(state))

    def step(self, key: Array, state: SimState, targets: Array) -> SimState:
        """One control period, under joint `targets` of shape (batch, joints)."""
        plant_key, sense_key = jax.random.split(key)
        values = self.factors(state)
        plant = jax.vmap(self._plant)(jax.random.split(plant_key, len(targets)), values)
        plant, implicit_kd = jax.vmap(self._with_damping)(plant)
        fields = self.engine.complete(plant.fields)

        def physics_step(state: SimState, _: None) -> tuple[SimState, Array]:
            state = self._physics_step(state, plant, implicit_kd, fields, values)
            return state, self._noiseless_readings(state.physics, state.readings)

        target_buffer = state.target_buffer.send(targets, wait=self._in_steps(plant.delay))
        state = state._replace(target_buffer=target_buffer)
        state, new_readings = jax.lax.scan(physics_step, state, length=self._substeps)

        delayed, sensor_buffer = look_back(
            state.sensor_buffer, new_readings.swapaxes(0, 1), self._in_steps(plant.sensor_delay)
        )
        state = state._replace(steps=state.steps + 1, sensor_buffer=sensor_buffer)
        if self._filming and state.camera:
            camera = self._filming.step(key, state.camera, state.physics.qpos, values)
            state = state._replace(camera=camera)
        return self._sense(sense_key, state, delayed, values)

    def joints(self, physics: Physics) -> tuple[Array, Array]:
        """The motors' true angles and speeds, each (batch, joints)."""
        return physics.qpos[:, self._angles], physics.qvel[:, self._dofs]

    def link_pose(self, physics: Physics) -> Array:
        """(batch, 7 + joints). The trunk's pose, then each link's angle, with its backlash."""
        angles = physics.qpos[:, 7:].reshape(len(physics.qpos), len(self._angles), -1)
        return jnp.hstack([physics.qpos[:, :7], angles.sum(axis=-1)])

    def factors(self, state: SimState) -> Values:
        """Every factor, as it is in force."""
        return self.world.in_force(state.drawn, state.steps * self.control_dt, self.robot)

    def truth(self, state: SimState) -> Signals:
        """What only a simulator knows: the factors in force, and the motion over the ground."""
        qpos, qvel = state.physics
        quat = qpos[:, 3:7]
        values = self.factors(state)

        truth = {}
        for name, factor in self.world.table.items():
            if name in self._watched:
                value = values[name]
                truth[name] = geometry.to_heading_frame(value, quat) if factor.planar else value
        under_feet = self.ground.heights(state.readings.foot_pos, values)
        if "highest_ground" in self._watched:
            truth["highest_ground"] = under_feet.max(axis=1, keepdims=True)
        if "height_scan" in self._watched:
            truth["height_scan"] = height_scan(self.ground, qpos, values) + self.robot.height

        truth["velocity"] = geometry.to_heading_frame(qvel[:, :3], quat)
        truth["height"] = qpos[:, 2:3] - under_feet.mean(axis=1, keepdims=True)
        truth["foot_height"] = self.ground.clearance(state.readings.foot_pos, values)
        truth["foot_force"] = state.readings.foot_force
        return truth

    def _plant(self, key: Array, values: Values) -> Plant:
        """One robot's body and motors for this control period: nominal, then each factor."""
        plant = nominal_plant(key, self.robot, self.model, self.control_dt, self._own_friction)
        return apply_factors(self._active, plant, values)

    def _with_damping(self, plant: Plant) -> tuple[Plant, Array]:
        """Have the engine integrate kd implicitly, which keeps a 10 ms step stable.

        Also returns the multiple of each joint's speed to add to its motor's torque, so that kd
        does not act twice.
        """
        if not self._heavily_damped:
            return plant.add("dof_damping", self._dofs, plant.kd), plant.kd
        # MuJoCo solves contacts without the step * damping that it then integrates with, so where
        # that outweighs a joint's inertia, feet chatter and creep. As armature it counts in both.
        joint_damping = plant.field("dof_damping")[self._dofs]
        armature = self.world.physics_dt * (joint_damping + plant.kd)
        plant = plant.add("dof_armature", self._dofs, armature)
        return plant.set("dof_damping", self._dofs, 0), -joint_damping

    def _physics_step(
        self, state: SimState, plant: Plant, implicit_kd: Array, fields: Fields, values: Values
    ) -> SimState:
        angle, speed = self.joints(state.physics)
        target = state.target_buffer.arrived()
        target += (plant.action_gain - 1) * (target - self.robot.home)
        error = target - angle - plant.encoder_error
        torque = plant.kp * error - plant.kd * speed
        memories = state.memories
        if self.world.actuator:
            history = self._actuator_history(error, speed, memories["actuator"])
            memories = memories | {"actuator": history}
            correction = self.world.actuator.beyond_pd(history[:, :, :: self._actuator_spacing])
            torque += plant.kp / self.robot.kp * correction  # A weaker motor gives less of it too.
        rated = self.robot.max_speed
        inertia = 1 / self.model.dof_invweight0[self._dofs]
        impedance = inertia / self.world.physics_dt + plant.kd
        torque = motors.within_rated_speed(torque, speed, plant.max_torque, rated)
        foot_force = state.readings.foot_force
        torque = motors.without_overshoot(torque, speed, rated, impedance, foot_force)
        drive = Drive(plant, speed, torque)
        drive, memories = run_hooks(self._active, "drive", drive, memories, values)

        on_joints = drive.torque + implicit_kd * speed
        fields = fields | drive.plant.fields
        friction = drive.plant.joint_friction
        no_torque = jnp.zeros_like(state.physics.qvel)
        if self._joints_stick:
            fields["dof_frictionloss"] = no_torque.at[:, self._dofs].set(friction)
        else:
            on_joints += motors.smooth_friction(speed, friction, inertia, self.world.physics_dt)
        pebbles = self.ground.pebbles(self.link_pose(state.physics), values)
        forces = Forces(no_torque.at[:, self._dofs].set(on_joints), drive.plant.push, pebbles)
        physics, sensordata, diverged = self.engine.step(fields, state.physics, forces)
        return state._replace(
            physics=physics,
            target_buffer=state.target_buffer.tick(),
            memories=jax.tree.map(jnp.nan_to_num, memories),
            readings=split_sensors(sensordata, diverged | state.readings.diverged),
            torque=jnp.nan_to_num(drive.torque),
        )

    def _noiseless_readings(self, physics: Physics, readings: Readings) -> Array:
        """(batch, channels): joint angles, joint speeds, gyro, attitude and accelerometer."""
        angle, speed = self.joints(physics)
        gyro = physics.qvel[:, 3:6]
        quat = physics.qpos[:, 3:7]
        return jnp.concatenate([angle, speed, gyro, quat, readings.accel], axis=1)

    def _sense(self, key: Array, state: SimState, noiseless: Array, values: Values) -> SimState:
        """Fill in `state.sensors`: white noise first, and then each factor's fault."""
        count = len(noiseless)
        joints = len(self.robot.joints)
        noise_key, hook_key = jax.random.split(key)
        joint_pos, joint_vel, gyro, quat, accel = _split(noiseless, joints, joints, 3, 4, 3)
        white = jax.random.normal(noise_key, (count, 2 * joints + 9))
        on_pos, on_vel, on_gyro, on_attitude, on_accel = _split(white, joints, joints, 3, 3, 3)
        noise = self.world.noise
        sensing = Sensing(
            self.robot,
            self.control_dt,
            key=jax.random.split(hook_key, count),
            foot_force=state.readings.foot_force,
            joint_pos=joint_pos + noise.joint_pos * on_pos,
            joint_vel=joint_vel + noise.joint_vel * on_vel,
            gyro=gyro + noise.gyro * on_gyro,
            quat=geometry.turn_slightly(quat, noise.attitude * on_attitude),
            accel=accel + noise.accel * on_accel,
        )
        sensing, memories = run_sensing(self._active, sensing, state.memories, values)
        sensors = {name: getattr(sensing, name) for name in READINGS}
        sensors["applied_target"] = state.target_buffer.last_sent
        if state.camera:
            sensors["depth"] = state.camera.image
        return state._replace(memories=memories, sensors=sensors)

    def _actuator_history(self, error: Array, speed: Array, earlier: Array | None = None) -> Array:
        """(batch, joints, physics steps, 2): position errors and speeds, newest first."""
        newest = jnp.stack([error, speed], axis=-1)[:, :, None]
        if earlier is None:
            return jnp.repeat(newest, (actuator.SAMPLES - 1) * self._actuator_spacing + 1, axis=2)
        return jnp.concatenate([newest, earlier[:, :, :-1]], axis=2)

    @property
    def _actuator_spacing(self) -> int:
        network = self.world.actuator
        return round(network.spacing / self.world.physics_dt) if network else 0

    def _in_steps(self, seconds: Array) -> Array:
        return jnp.round(seconds / self.world.physics_dt).astype(int)

    def _build_model(self, hung: bool) -> mujoco.MjModel:
        # Two factors may share an edit, which must be made only once.
        edits = dict.fromkeys(factor.build for factor in self._active if factor.build)
        pebbles = self.ground.pebbles_a_foot
        dt = self.world.physics_dt
        model = build_model(self.robot, dt, edits, hung=hung, pebbles_a_foot=pebbles)
        for name in COLLIDERS:
            model.geom(name).friction[0] = self.world.table["friction"].nominal
        return model

    def _set_up_joint_friction(self) -> None:
        """It is MuJoCo's constraint, unless the world asks for a smooth torque."""
        world = self.world
        self._own_friction = self.model.dof_frictionloss[self._dofs].astype(np.float32)
        any_friction = bool(self._own_friction.any()) or "joint_friction" in world.active
        smooth = world.smooth_joints and "stiction" not in world.active
        self._joints_stick = (any_friction or "stiction" in world.active) and not smooth
        # MJX makes room for the constraint only on joints that have some friction at the start.
        self.model.dof_frictionloss[self._dofs] = 1e-9 * self._joints_stick


def _split(values: Array, *sizes: int) -> list[Array]:
    return jnp.split(values, np.cumsum(sizes[:-1]), axis=1)
