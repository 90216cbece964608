"""Factors of the motors, their gears, and the wire that brings them their targets."""

import math

import jax
import jax.numpy as jnp
import mujoco
import numpy as np
from jax import Array

from envs.factors.row import FINE_STEP, Drive, Factor, Plant
from envs.geometry import swap_sides
from envs.joints import JOINTS

STRIBECK_SPEED = 0.3  # rad/s
COPPER = 0.0039  # The share by which its resistance grows for each kelvin.
COOLING_SECONDS = 60.0


def _scale_motors(plant: Plant, strength: Array) -> Plant:
    return plant.replace(
        kp=plant.kp * strength, kd=plant.kd * strength, max_torque=plant.max_torque * strength
    )


def _jitter(plant: Plant, most: Array) -> Plant:
    dt = plant.model.opt.timestep
    steps = jax.random.randint(plant.key, (), 0, jnp.round(most[0] / dt).astype(int) + 1)
    return plant.replace(delay=plant.delay + steps * dt)


def _add_play(spec: mujoco.MjSpec) -> None:
    """A second, free hinge beside each motor's, between stops as stiff as the step allows."""
    for name in JOINTS:
        play = spec.body(name).add_joint(name=f"{name}_play", axis=spec.joint(name).axis)
        play.limited, play.range = mujoco.mjtLimited.mjLIMITED_TRUE, [-1, 1]
        play.armature = play.frictionloss = play.damping[0] = 0
        play.solref_limit, play.solimp_limit[:2] = [2 * FINE_STEP, 1], [0.996, 0.996]


def _set_play(plant: Plant, gap: Array) -> Plant:
    hinges = np.array([plant.model.joint(f"{name}_play").id for name in JOINTS])
    return plant.set("jnt_range", hinges, jnp.stack([-gap / 2, gap / 2], axis=1))


def _add_friction(plant: Plant, torque: Array) -> Plant:
    return plant.replace(joint_friction=jnp.maximum(plant.joint_friction + torque, 0))


def _stick(drive: Drive, extra: Array) -> Drive:
    friction = extra * jnp.exp(-((drive.speed / STRIBECK_SPEED) ** 2))
    return drive.replace(plant=_add_friction(drive.plant, friction))


def _dead_zone(drive: Drive, width: Array) -> Drive:
    return drive.replace(torque=drive.torque - jnp.clip(drive.torque, -width, width))


def _back_emf(drive: Drive, share: Array) -> Drive:
    """A motor that turns has less torque left to turn faster with. It brakes in full."""
    used, most = share * drive.speed / drive.plant.robot.max_speed, drive.plant.max_torque
    lowest, highest = -most * jnp.clip(1 + used, 0, 1), most * jnp.clip(1 - used, 0, 1)
    return drive.replace(torque=jnp.clip(drive.torque, lowest, highest))


def _heat(drive: Drive, rate: Array) -> Drive:
    """Warm copper passes less current for the same voltage. `memory` is the rise in kelvin."""
    resistance = 1 + COPPER * drive.memory
    torque = drive.torque / resistance
    warming = rate * resistance * (torque / drive.plant.robot.max_torque) ** 2
    rise = drive.memory + drive.dt * (warming - drive.memory / COOLING_SECONDS)
    return drive.replace(torque=torque, memory=rise)


def _wear(drive: Drive, per_kilojoule: Array) -> Drive:
    """Unlike heat, it never recovers. `memory` is the share of torque that is left."""
    torque = drive.torque * drive.memory
    kilojoules = jnp.abs(torque * drive.speed) * drive.dt / 1000
    return drive.replace(torque=torque, memory=drive.memory * jnp.exp(-per_kilojoule * kilojoules))


ROWS = [
    Factor(
        "motor_strength", "each motor's gains and torque limit, as a multiple",
        unit="", nominal=1, limits=(0, 10), centre=1, scale=0.5, size=12, mirror=swap_sides,
        apply=_scale_motors,
    ),
    Factor(
        "action_gain", "each joint target's distance from the home pose, as a multiple",
        unit="", nominal=1, limits=(0, 10), centre=1, scale=0.2, size=12, mirror=swap_sides,
        apply=lambda plant, ratio: plant.replace(action_gain=plant.action_gain * ratio),
    ),
    Factor(
        "kp", "each motor's position gain, as a multiple",
        unit="", nominal=1, limits=(0, 10), centre=1, scale=0.2, size=12, mirror=swap_sides,
        apply=lambda plant, ratio: plant.replace(kp=plant.kp * ratio),
    ),
    Factor(
        "kd", "each motor's speed gain, as a multiple",
        unit="", nominal=1, limits=(0, 10), centre=1, scale=0.4, size=12, mirror=swap_sides,
        apply=lambda plant, ratio: plant.replace(kd=plant.kd * ratio),
    ),
    Factor(
        "armature", "each rotor's inertia, as a multiple",
        unit="", nominal=1, limits=(0.1, 100), centre=1, scale=1, size=12, mirror=swap_sides,
        apply=lambda plant, ratio: plant.scale("dof_armature", plant.dofs, ratio),
    ),
    Factor(
        "damping", "each joint's viscous friction, as a multiple",
        unit="", nominal=1, limits=(0, 100), centre=1, scale=2, size=12, mirror=swap_sides,
        apply=lambda plant, ratio: plant.scale("dof_damping", plant.dofs, ratio),
    ),
    Factor(
        "delay", "the latency of joint targets",
        unit="s", nominal=0, limits=(0, 0.2), centre=0.01, scale=0.01, whole_steps=True,
        apply=lambda plant, delay: plant.replace(delay=plant.delay + delay[0]),
    ),
    Factor(
        "jitter", "the most by which each message is later still",
        unit="s", nominal=0, limits=(0, 0.2), centre=0.0025, scale=0.0025, whole_steps=True,
        apply=_jitter,
    ),
    Factor(
        "backlash", "the whole gap between each motor and its link",
        unit="rad", nominal=0, limits=(0, 0.5), centre=0.01, scale=0.01, size=12,
        mirror=swap_sides, longest_step=FINE_STEP, build=_add_play, apply=_set_play,
    ),
    Factor(
        "joint_friction", "each joint's Coulomb friction, added to the robot's own",
        unit="N·m", nominal=0, limits=(-10, math.inf), centre=0.3, scale=0.3, size=12,
        mirror=swap_sides, apply=_add_friction,
    ),
    Factor(
        "stiction", "Stribeck friction: more at rest, fading by 0.3 rad/s",
        unit="N·m", nominal=0, limits=(0, math.inf), centre=0.2, scale=0.2, size=12,
        mirror=swap_sides, longest_step=FINE_STEP, drive=_stick,
    ),
    Factor(
        "dead_zone", "the torque that each motor loses around zero",
        unit="N·m", nominal=0, limits=(0, math.inf), centre=0.3, scale=0.3, size=12,
        mirror=swap_sides, drive=_dead_zone,
    ),
    Factor(
        "back_emf", "the torque-speed limit: no torque is left at the rated speed over this",
        unit="", nominal=0, limits=(0, 10), centre=1, scale=0.5, drive=_back_emf,
    ),
    Factor(
        "heating", "how fast each motor warms at its peak torque",
        unit="K/s", nominal=0, limits=(0, 1e4), centre=30, scale=30, size=12, mirror=swap_sides,
        drive=_heat, memory=lambda _: jnp.zeros(12),
    ),
    Factor(
        "wear", "the share of its torque that each joint loses for the work it does",
        unit="1/kJ", nominal=0, limits=(0, 1e3), centre=0.5, scale=0.5, size=12,
        mirror=swap_sides, drive=_wear, memory=lambda _: jnp.ones(12),
    ),
]  # fmt: skip
