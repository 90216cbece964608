"""The MuJoCo model that both engines step: a robot on a floor, with sensors."""

from collections.abc import Callable, Iterable

import mujoco
from jax import Array

from envs.robot import FEET, Robot

GRAVITY = 9.81
_GEOM = mujoco.mjtObj.mjOBJ_GEOM
# A contact sensor's (data, reduction, count): the one strongest force. MJX lacks the net force.
_STRONGEST_FORCE = [1 << mujoco.mjtConDataField.mjCONDATA_FORCE.value, 2, 1]


def build_model(
    robot: Robot,
    physics_dt: float,
    edits: Iterable[Callable[[mujoco.MjSpec], None]] = (),
    *,
    hung: bool = False,
    uneven: bool = False,
) -> mujoco.MjModel:
    """With `hung`, the trunk is held still and the floor is out of reach.

    With `uneven`, each foot has a floor of its own, which the engine is told where to put.
    """
    spec = mujoco.MjSpec.from_string(robot.mjcf)
    spec.compiler.discardvisual = True
    spec.option.timestep = physics_dt
    spec.option.gravity = [0, 0, -GRAVITY]
    # MJX's customary single Newton iteration blows up on a quadruped at this step.
    spec.option.iterations = 10
    spec.option.tolerance = 1e-4  # Joint speeds then differ from the default's by 1e-5 rad/s.
    # Feet land and lift within a step, so the last step's answer is a worse start than none.
    spec.option.disableflags |= mujoco.mjtDisableBit.mjDSBL_WARMSTART

    floors = [f"{foot}_floor" if uneven else "floor" for foot in FEET]
    for bit, name in enumerate(dict.fromkeys(floors)):
        body = spec.worldbody.add_body(mocap=True) if uneven else spec.worldbody
        floor = body.add_geom(name=name, type=mujoco.mjtGeom.mjGEOM_PLANE, size=[0, 0, 1])
        floor.contype, floor.conaffinity = 0, 1 << bit
        floor.pos = [0, 0, -100 if hung else 0]
    for foot, name in zip(FEET, floors, strict=True):
        spec.geom(foot).contype = spec.geom(name).conaffinity
        # Without priority a contact takes the larger of two frictions, and ice would grip.
        spec.geom(foot).priority = 1
    for edit in edits:
        edit(spec)

    spec.add_sensor(
        type=mujoco.mjtSensor.mjSENS_ACCELEROMETER, objtype=mujoco.mjtObj.mjOBJ_SITE, objname="imu"
    )
    for kind in (mujoco.mjtSensor.mjSENS_FRAMEPOS, mujoco.mjtSensor.mjSENS_FRAMELINVEL):
        for foot in FEET:
            spec.add_sensor(type=kind, objtype=_GEOM, objname=foot)
    for foot, name in zip(FEET, floors, strict=True):
        spec.add_sensor(
            type=mujoco.mjtSensor.mjSENS_CONTACT,
            objtype=_GEOM,
            objname=name,
            reftype=_GEOM,
            refname=foot,
            intprm=_STRONGEST_FORCE,
        )
    model = spec.compile()
    if hung:
        # A trunk too heavy to move keeps the state's layout, which removing its joint would not.
        model.dof_armature[:6] = model.dof_damping[:6] = 1e6
        model.opt.tolerance = 1e-10  # It is relative to the mean inertia, which is now vast.
        mujoco.mj_setConst(model, mujoco.MjData(model))
    return model


def split_sensors(sensordata: Array) -> tuple[Array, Array, Array, Array]:
    """The accelerometer, then each foot's position, velocity and normal force."""
    feet = sensordata[:, 3:].reshape(-1, 3, len(FEET), 3)
    return sensordata[:, :3], feet[:, 0], feet[:, 1], feet[:, 2, :, 0]
