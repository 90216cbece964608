"""The arm and the box in a world: targets in, sensors out. No goals and no rewards.

Targets are (batch, 6): the five joints' angles, and the force of each finger, which closes if it
is positive. The box is held by friction alone.
"""

import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
import mujoco
import numpy as np
from jax import Array

from envs import motors
from envs.delay import DelayBuffer, look_back
from envs.engines import make_engine
from envs.engines.base import Fields, Forces, Physics
from envs.factors.hooks import Memories, apply_factors, nominal_plant, run_hooks, run_sensing
from envs.factors.row import Drive, Plant, Sensing, Values
from envs.scene import add_contact_sensor
from envs.tasks.carry.arm import JOINTS, Arm
from envs.tasks.environment import Signals
from envs.world import World

ARM = slice(0, len(JOINTS))
FINGERS = slice(ARM.stop, ARM.stop + 2)
BOX = slice(FINGERS.stop, FINGERS.stop + 3)
"""These three index both `qpos` and `qvel`."""
_PADS = ("left_far", "left_near", "right_far", "right_near")
_OPENING_NOISE = 0.0003  # Metres.


class ArmState(NamedTuple):
    physics: Physics
    drawn: Values
    steps: Array
    target_buffer: DelayBuffer
    sensor_buffer: Array
    """(batch, physics steps, channels). Noiseless readings, back to the longest delay."""
    memories: Memories
    grip: Array
    """(batch,). The newtons that squeeze the box: those of the finger that presses it less."""
    diverged: Array
    sensors: Signals


class ArmSimulator:
    def __init__(self, arm: Arm, world: World, engine: str, control_dt: float) -> None:
        self.arm = arm
        self.world = world
        self.control_dt = control_dt
        self._active = [world.table[name] for name in world.active]

        spec = mujoco.MjSpec.from_string(arm.mjcf)
        spec.compiler.discardvisual = True
        spec.option.timestep = world.physics_dt
        for pad in _PADS:
            add_contact_sensor(spec, "box", pad)
        self.model = spec.compile()
        # It is applied as a smooth torque, which is faster than MuJoCo's constraint.
        self._joint_friction = self.model.dof_frictionloss[ARM].astype(np.float32)
        self.model.dof_frictionloss[:] = 0
        self.engine = make_engine(engine, self.model)

        extent = world.extent
        self._substeps = world.physics_steps(control_dt, "control_dt")
        latency = world.physics_steps(extent["delay"][1] + extent["jitter"][1], "delay")
        self._targets_in_transit = math.ceil(latency / self._substeps) + 1
        oldest = max(extent["sensor_delay"][1], extent["camera_delay"][1])
        self._oldest_reading = math.ceil(oldest / world.physics_dt)

    def start(self, key: Array, qpos: Array, targets: Array, drawn: Values) -> ArmState:
        """At rest, with `targets` sent long ago."""
        count = len(qpos)
        physics = Physics(qpos, jnp.zeros((count, self.model.nv)))
        noiseless = _noiseless_readings(physics)
        state = ArmState(
            physics,
            drawn,
            steps=jnp.zeros(count, int),
            target_buffer=DelayBuffer.holding(targets, self._targets_in_transit),
            sensor_buffer=jnp.repeat(noiseless[:, None], self._oldest_reading, axis=1),
            memories={},
            grip=jnp.zeros(count),
            diverged=jnp.zeros(count, bool),
            sensors={},
        )
        return self._sense(key, state, noiseless, noiseless)

    def step(self, key: Array, state: ArmState, targets: Array) -> ArmState:
        plant_key, sense_key = jax.random.split(key)
        values = self.factors(state)
        plant = jax.vmap(self._plant)(jax.random.split(plant_key, len(targets)), values)
        fields = self.engine.complete(plant.fields)

        def physics_step(state: ArmState, _: None) -> tuple[ArmState, tuple[Array, Array]]:
            state = self._physics_step(state, plant, fields, values)
            return state, (_noiseless_readings(state.physics), state.grip)

        target_buffer = state.target_buffer.send(targets, wait=self._in_steps(plant.delay))
        state = state._replace(target_buffer=target_buffer)
        state, (readings, grips) = jax.lax.scan(physics_step, state, length=self._substeps)

        past = state.sensor_buffer, readings.swapaxes(0, 1)
        felt, sensor_buffer = look_back(*past, self._in_steps(plant.sensor_delay))
        seen, _ = look_back(*past, self._in_steps(values["camera_delay"][:, 0]))
        state = state._replace(
            steps=state.steps + 1, sensor_buffer=sensor_buffer, grip=grips.mean(axis=0)
        )
        return self._sense(sense_key, state, felt, seen)

    def factors(self, state: ArmState) -> Values:
        return self.world.in_force(state.drawn, state.steps * self.control_dt, self.arm)

    def _plant(self, key: Array, values: Values) -> Plant:
        plant = nominal_plant(key, self.arm, self.model, self.control_dt, self._joint_friction)
        plant = apply_factors(self._active, plant, values)
        body = self.model.body("box").id
        geom = self.model.geom("box").id
        mass = values["payload"][0]
        side = values["box_size"][0]
        centre = jnp.concatenate([values["com_forward"], values["com_left"], jnp.zeros(1)])
        plant = plant.set("body_mass", body, mass)
        plant = plant.set("body_inertia", body, mass * side**2 / 6)
        plant = plant.set("body_ipos", body, centre)
        plant = plant.set("geom_size", geom, side / 2)
        return plant.set("geom_friction", (geom, 0), values["friction"][0])

    def _physics_step(
        self, state: ArmState, plant: Plant, fields: Fields, values: Values
    ) -> ArmState:
        qpos, qvel = state.physics
        target = state.target_buffer.arrived()
        speed = qvel[:, ARM]
        torque = plant.kp * (target[:, ARM] - qpos[:, ARM] - plant.encoder_error)
        drive = Drive(plant, speed, jnp.clip(torque, -plant.max_torque, plant.max_torque))
        drive, memories = run_hooks(self._active, "drive", drive, state.memories, values)
        inertia = 1 / self.model.dof_invweight0[ARM]
        friction = motors.smooth_friction(speed, plant.joint_friction, inertia, drive.dt)

        squeeze = jnp.clip(target[:, -1:], -self.arm.max_grip, self.arm.max_grip)
        on_dofs = jnp.zeros_like(qvel).at[:, ARM].set(drive.torque + friction)
        forces = Forces(on_dofs.at[:, FINGERS].set(-squeeze), plant.push, pebbles=None)
        physics, sensordata, diverged = self.engine.step(fields, state.physics, forces)
        normal_forces = sensordata[:, ::3]  # Each pad's sensor gives two of friction after it.
        by_finger = normal_forces.reshape(len(qpos), 2, -1).sum(axis=-1)
        return state._replace(
            physics=physics,
            target_buffer=state.target_buffer.tick(),
            memories=memories,
            grip=by_finger.min(axis=1),
            diverged=state.diverged | diverged,
        )

    def _sense(self, key: Array, state: ArmState, felt: Array, seen: Array) -> ArmState:
        """`felt` and `seen` are noiseless readings, as late as the encoders' and the camera's."""
        count = len(felt)
        values = self.factors(state)
        noise_key, hook_key = jax.random.split(key)
        ends = np.cumsum([len(JOINTS), len(JOINTS), 1])
        angle, speed, opening, _ = jnp.split(felt, ends, axis=1)
        box_pos = seen[:, ends[-1] :]
        white = jax.random.normal(noise_key, felt.shape)
        on_angle, on_speed, on_opening, on_box = jnp.split(white, ends, axis=1)
        absent = jnp.zeros((count, 0))
        sensing = Sensing(
            self.arm,  # type: ignore[arg-type]  # None of the arm's hooks reads it.
            self.control_dt,
            key=jax.random.split(hook_key, count),
            joint_pos=angle + self.world.noise.joint_pos * on_angle,
            joint_vel=speed + self.world.noise.joint_vel * on_speed,
            **dict.fromkeys(("foot_force", "gyro", "quat", "accel"), absent),
        )
        sensing, memories = run_sensing(self._active, sensing, state.memories, values)
        sensors = {
            "joint_pos": sensing.joint_pos,
            "joint_vel": sensing.joint_vel,
            "opening": opening + _OPENING_NOISE * on_opening,
            "box_pos": box_pos + values["box_offset"] + values["box_noise"] * on_box,
            "applied_target": state.target_buffer.last_sent,
        }
        return state._replace(memories=memories, sensors=sensors)

    def _in_steps(self, seconds: Array) -> Array:
        return jnp.round(seconds / self.world.physics_dt).astype(int)


def _noiseless_readings(physics: Physics) -> Array:
    """(batch, channels): joint angles, joint speeds, the gripper's opening and the box's centre."""
    qpos, qvel = physics
    opening = qpos[:, FINGERS].sum(axis=1, keepdims=True)
    return jnp.hstack([qpos[:, ARM], qvel[:, ARM], opening, qpos[:, BOX]])
