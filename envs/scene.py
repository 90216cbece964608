"""The MuJoCo model that every engine steps: a robot on the ground, with sensors."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import jax.numpy as jnp
import mujoco
from jax import Array

from envs.colliders import CAPSULE_LINKS, CAPSULES, COLLIDERS, fit_colliders
from envs.robot import FEET, Robot

GRAVITY = 9.81
PEBBLE_RADIUS = 0.1
_GEOM = mujoco.mjtObj.mjOBJ_GEOM
# A contact sensor's (data, reduction, count): the one strongest force. MJX lacks the net force.
_STRONGEST_FORCE = [1 << mujoco.mjtConDataField.mjCONDATA_FORCE.value, 2, 1]


class Readings(NamedTuple):
    """MuJoCo computes these before it integrates, so they are one physics step old."""

    accel: Array
    foot_pos: Array
    foot_vel: Array
    foot_force: Array
    """Along the ground's normal."""
    body_force: Array
    """The same, on each of `BODY_PARTS`."""
    diverged: Array


def build_model(
    robot: Robot,
    physics_dt: float,
    edits: Iterable[Callable[[mujoco.MjSpec], None]] = (),
    *,
    hung: bool = False,
    pebbles_a_foot: int = 0,
) -> mujoco.MjModel:
    """With `hung`, the trunk is held still and the floor is out of reach.

    With pebbles there is no floor, and `Ground.pebbles` says where to put them. A capsule has one.
    """
    spec = mujoco.MjSpec.from_string(robot.mjcf)
    spec.compiler.discardvisual = True
    spec.option.timestep = physics_dt
    spec.option.gravity = [0, 0, -GRAVITY]
    # In MuJoCo's default pyramid, a loaded foot sinks by centimetres as friction grows.
    spec.option.cone = mujoco.mjtCone.mjCONE_ELLIPTIC
    spec.option.impratio = 10  # At 1, feet creep under a steady push.
    # MJX's customary single Newton iteration blows up on a quadruped at this step.
    spec.option.iterations = 10
    spec.option.tolerance = 1e-4  # Joint speeds then differ from the default's by 1e-5 rad/s.
    # Feet land and lift within a step, so the last step's answer is a worse start than none.
    spec.option.disableflags |= mujoco.mjtDisableBit.mjDSBL_WARMSTART

    _add_colliders(spec, robot)
    if pebbles_a_foot:
        touching = _add_pebbles(spec, pebbles_a_foot)
    else:
        touching = _add_floor(spec, height=-100 if hung else 0)
    _limit_contacts_in_mjx(spec, 12 if pebbles_a_foot else 8)
    for edit in edits:
        edit(spec)
    _add_sensors(spec, touching)

    model = spec.compile()
    if hung:
        # A trunk too heavy to move keeps the state's layout, which removing its joint would not.
        model.dof_armature[:6] = model.dof_damping[:6] = 1e6
        model.opt.tolerance = 1e-10  # It is relative to the mean inertia, which is now vast.
        mujoco.mj_setConst(model, mujoco.MjData(model))
    return model


def split_sensors(sensordata: Array, diverged: Array) -> Readings:
    count = len(sensordata)
    feet = len(FEET)
    vectors = sensordata.reshape(count, -1, 3)
    accel, foot_pos, foot_vel, forces = jnp.split(vectors, [1, 1 + feet, 1 + 2 * feet], axis=1)
    on_feet = forces[:, : -len(CAPSULES), 0]
    on_capsules = forces[:, -len(CAPSULES) :, 0]
    foot_force = on_feet.reshape(count, -1, feet).sum(axis=1)
    body_force = on_capsules[:, 1:].at[:, 0].add(on_capsules[:, 0])
    return Readings(accel[:, 0], foot_pos, foot_vel, foot_force, body_force, diverged)


def _add_colliders(spec: mujoco.MjSpec, robot: Robot) -> None:
    colliders = fit_colliders(robot)
    for index, (name, link) in enumerate(zip(CAPSULES, CAPSULE_LINKS, strict=True)):
        capsule = spec.body(link).add_geom(name=name, type=mujoco.mjtGeom.mjGEOM_CAPSULE, mass=0)
        capsule.fromto = colliders.ends[index].ravel()
        capsule.size[0] = colliders.radii[index]
    for bit, name in enumerate(COLLIDERS):
        geom = spec.geom(name)
        geom.contype = 1 << bit
        geom.conaffinity = 0
        # Without priority a contact takes the larger of two frictions, and ice would grip.
        geom.priority = 1


def _add_floor(spec: mujoco.MjSpec, height: float) -> list[tuple[str, str]]:
    """Gives the pairs of geoms that can touch."""
    floor = spec.worldbody.add_geom(name="floor", type=mujoco.mjtGeom.mjGEOM_PLANE, size=[0, 0, 1])
    floor.pos = [0, 0, height]
    floor.contype = 0
    floor.conaffinity = (1 << len(COLLIDERS)) - 1
    return [("floor", name) for name in COLLIDERS]


def _add_pebbles(spec: mujoco.MjSpec, a_foot: int) -> list[tuple[str, str]]:
    """Balls on mocap bodies, each of which touches one collider. Gives those pairs."""
    for name in COLLIDERS:
        # At the default 0.02 s, a fast foot goes so far into a thin ridge that it can pass through.
        spec.geom(name).solref[0] = 0.01
    pairs = []
    for index, collider in enumerate([*FEET * a_foot, *CAPSULES]):
        body = spec.worldbody.add_body(mocap=True, pos=[index, 0, -1])
        pebble = body.add_geom(name=f"pebble_{index}", size=[PEBBLE_RADIUS, 0, 0])
        pebble.contype = 0
        pebble.conaffinity = spec.geom(collider).contype
        pairs.append((pebble.name, collider))
    return pairs


def _limit_contacts_in_mjx(spec: mujoco.MjSpec, most: int) -> None:
    """MJX pays for every contact that could occur, unless it is told to keep only the deepest."""
    # It reads the setting at its index and not at its address, so no longer one may come first.
    for numeric in list(spec.numerics):
        spec.delete(numeric)
    spec.add_numeric(name="max_contact_points", data=[most], size=1)


def _add_sensors(spec: mujoco.MjSpec, touching: list[tuple[str, str]]) -> None:
    spec.add_sensor(
        type=mujoco.mjtSensor.mjSENS_ACCELEROMETER, objtype=mujoco.mjtObj.mjOBJ_SITE, objname="imu"
    )
    for kind in (mujoco.mjtSensor.mjSENS_FRAMEPOS, mujoco.mjtSensor.mjSENS_FRAMELINVEL):
        for foot in FEET:
            spec.add_sensor(type=kind, objtype=_GEOM, objname=foot)
    for ground, collider in touching:
        add_contact_sensor(spec, ground, collider)


def add_contact_sensor(spec: mujoco.MjSpec, first: str, second: str) -> None:
    """Of the force between two geoms: three values, the first along the contact's normal."""
    spec.add_sensor(
        type=mujoco.mjtSensor.mjSENS_CONTACT,
        objtype=_GEOM,
        objname=first,
        reftype=_GEOM,
        refname=second,
        intprm=_STRONGEST_FORCE,
    )
