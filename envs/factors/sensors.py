"""Factors of the encoders, the IMU, and the wire that brings their readings."""

import jax
import jax.numpy as jnp
from jax import Array

from envs import geometry
from envs.factors.row import Factor, Sensing
from envs.scene import GRAVITY

READINGS = ("joint_pos", "joint_vel", "gyro", "quat", "accel")
RING_SECONDS = 0.04
GYRO_RING = 0.05  # rad/s on the gyro, for each m/s² on the accelerometer.


def _quantise(sensing: Sensing, step: Array) -> Sensing:
    counted = jnp.round(sensing.joint_pos / jnp.maximum(step, 1e-9)) * step
    return sensing.replace(joint_pos=jnp.where(step > 0, counted, sensing.joint_pos))


def _misalign(sensing: Sensing, turn: Array) -> Sensing:
    mount = geometry.rotation_quat(turn)
    gyro, accel = (
        geometry.rotate(v, geometry.rotation_quat(-turn)) for v in (sensing.gyro, sensing.accel)
    )
    return sensing.replace(quat=geometry.multiply(sensing.quat, mount), gyro=gyro, accel=accel)


def _bias_accel(sensing: Sensing, bias: Array) -> Sensing:
    """An attitude filter takes its down from the accelerometer, so it leans with the bias."""
    lean = jnp.cross(geometry.gravity_direction(sensing.quat), bias) / GRAVITY
    quat = geometry.turn_slightly(sensing.quat, lean)
    return sensing.replace(accel=sensing.accel + bias, quat=quat)


def _drift(sensing: Sensing, rate: Array) -> Sensing:
    bias = sensing.memory + rate * jnp.sqrt(sensing.dt) * jax.random.normal(sensing.key, (3,))
    return sensing.replace(gyro=sensing.gyro + bias, memory=bias)


def _ring(sensing: Sensing, strength: Array) -> Sensing:
    """The frame rings far faster than it is sampled, so an impact reads as fading noise."""
    ringing, last_force = sensing.memory
    impact = jnp.maximum(sensing.foot_force - last_force, 0).sum() / (sensing.robot.mass * GRAVITY)
    ringing = ringing * jnp.exp(-sensing.dt / RING_SECONDS) + impact
    shake = strength * ringing * jax.random.normal(sensing.key, (2, 3))
    return sensing.replace(
        accel=sensing.accel + shake[0],
        gyro=sensing.gyro + GYRO_RING * shake[1],
        memory=(ringing, sensing.foot_force),
    )


def _packet(sensing: Sensing) -> dict[str, Array]:
    return {name: getattr(sensing, name) for name in READINGS}


def _drop(sensing: Sensing, chance: Array) -> Sensing:
    lost = jax.random.bernoulli(sensing.key, chance[0])
    packet = jax.tree.map(lambda a, b: jnp.where(lost, a, b), sensing.memory, _packet(sensing))
    return sensing.replace(**packet, memory=packet)


ROWS = [
    Factor(
        "encoder_offset", "the error in each encoder's zero, which its motor shares",
        unit="rad", nominal=0, limits=(-1, 1), scale=0.02, size=12, mirror=geometry.mirror_joints,
        apply=lambda plant, offset: plant.replace(encoder_error=plant.encoder_error + offset),
        sense=lambda sensing, offset: sensing.replace(joint_pos=sensing.joint_pos + offset),
    ),
    Factor(
        "encoder_step", "the resolution of the reported joint angles",
        unit="rad", nominal=0, limits=(0, 1), centre=0.003, scale=0.003, sense=_quantise,
    ),
    Factor(
        "imu_misalignment", "the IMU's turn in the trunk, about each axis",
        unit="rad", nominal=0, limits=(-1, 1), scale=0.02, size=3, mirror=geometry.mirror_rate,
        sense=_misalign,
    ),
    Factor(
        "gyro_bias", "a constant error on each axis",
        unit="rad/s", nominal=0, limits=(-5, 5), scale=0.03, size=3, mirror=geometry.mirror_rate,
        sense=lambda sensing, bias: sensing.replace(gyro=sensing.gyro + bias),
    ),
    Factor(
        "gyro_drift", "a random walk of that error",
        unit="rad/s/√s", nominal=0, limits=(0, 5), centre=0.01, scale=0.01,
        sense=_drift, memory=lambda _: jnp.zeros(3),
    ),
    Factor(
        "accel_bias", "a constant error on each axis, which tilts the attitude too",
        unit="m/s²", nominal=0, limits=(-3, 3), scale=0.2, size=3, mirror=geometry.mirror_vector,
        sense=_bias_accel,
    ),
    Factor(
        "imu_vibration", "the IMU's shaking after a foot lands with the robot's weight",
        unit="m/s²", nominal=0, limits=(0, 100), centre=3, scale=3,
        sense=_ring, memory=lambda sensing: (jnp.zeros(()), sensing.foot_force),
    ),
    Factor(
        "sensor_delay", "the age of the readings",
        unit="s", nominal=0, limits=(0, 0.2), centre=0.005, scale=0.005, whole_steps=True,
        apply=lambda plant, age: plant.replace(sensor_delay=plant.sensor_delay + age[0]),
    ),
    Factor(
        "dropout", "the chance that a period's readings are lost, and the last ones repeated",
        unit="", nominal=0, limits=(0, 1), centre=0.05, scale=0.05, sense=_drop, memory=_packet,
    ),
]  # fmt: skip
