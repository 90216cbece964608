"""The same robot in our form: 13 rigid links with our names, order and signs, and ball feet."""

import mujoco
import numpy as np
from scipy.spatial.transform import Rotation

from envs.joints import JOINTS
from envs.robot import FEET
from envs.robots.anatomy import Anatomy
from envs.robots.motors import Motors
from envs.robots.source import Source

_GEOM = mujoco.mjtGeom
_PRIMITIVES = range(_GEOM.mjGEOM_SPHERE.value, _GEOM.mjGEOM_BOX.value + 1)


def rebuild(source: Source, anatomy: Anatomy, motors: Motors) -> mujoco.MjSpec:
    """All frames are parallel at zero joint angles. It has no home pose yet."""
    spec, values = mujoco.MjSpec(), motors.values
    spec.compiler.degree = False
    spec.default.geom.contype = spec.default.geom.conaffinity = 0
    for name, data in {"kp": [values["kp"].mean()], "kd": [values["kd"].mean()]}.items():
        spec.add_numeric(name=name, data=data, size=1)
    spec.add_numeric(name="max_speed", data=values["max_speed"], size=12)
    names = [source.name(joint) for joint in anatomy.joints]
    spec.add_text(name="source_joints", data=", ".join(names))
    spec.add_numeric(name="source_signs", data=anatomy.signs, size=12)

    trunk = spec.worldbody.add_body(name="trunk")
    trunk.add_freejoint()
    trunk.add_site(name="imu", pos=_imu(source), group=4)
    _fill(trunk, source, None, np.zeros(3))
    for row, (name, joint) in enumerate(zip(JOINTS, anatomy.joints, strict=True)):
        if row % 3 == 0:
            link, origin = trunk, np.zeros(3)
        link = link.add_body(name=name, pos=anatomy.anchors[row] - origin)
        origin = anatomy.anchors[row]
        _fill(link, source, joint, origin)
        hinge = link.add_joint(name=name, axis=anatomy.axes[row], armature=values["armature"][row])
        hinge.damping[0], hinge.frictionloss = values["damping"][row], values["joint_friction"][row]
        hinge.actfrcrange = values["max_torque"][row] * np.array([-1, 1])
        if source.model.jnt_limited[joint]:
            hinge.range = np.sort(anatomy.signs[row] * source.model.jnt_range[joint])
        if row % 3 == 2:
            centre, radius = anatomy.feet[row // 3] - origin, anatomy.foot_radius
            link.add_geom(name=FEET[row // 3], pos=centre, size=[radius, 0, 0], contype=1)
    return spec


def _fill(link: mujoco.MjsBody, source: Source, joint: int | None, origin: np.ndarray) -> None:
    """Give a link the mass and the simple shapes of all that is fixed to it in the file."""
    model, data, bodies = source.model, source.data, source.bodies(joint)
    masses = model.body_mass[bodies]
    if not masses.sum() > 1e-9:
        raise ValueError(f"the link {model.body(bodies[0]).name} has no mass")
    centres = np.array([source.point(data.xipos[body]) for body in bodies])
    centre, inertia = masses @ centres / masses.sum(), np.zeros((3, 3))
    for body, mass, arm in zip(bodies, masses, centres - centre, strict=True):
        axes = source.turn(data.ximat[body].reshape(3, 3))
        inertia += axes @ np.diag(model.body_inertia[body]) @ axes.T
        inertia += mass * (arm @ arm * np.eye(3) - np.outer(arm, arm))
    link.mass, link.ipos, link.explicitinertial = masses.sum(), centre - origin, True
    link.fullinertia = inertia[[0, 1, 2, 0, 0, 1], [0, 1, 2, 1, 2, 2]]

    for geom in source.geoms(joint):
        if model.geom_type[geom] in _PRIMITIVES:
            turn = Rotation.from_matrix(source.turn(data.geom_xmat[geom].reshape(3, 3)))
            material = model.geom_matid[geom]
            link.add_geom(
                type=_GEOM(model.geom_type[geom]),
                size=model.geom_size[geom],
                pos=source.point(data.geom_xpos[geom]) - origin,
                quat=turn.as_quat(scalar_first=True),
                rgba=model.mat_rgba[material] if material >= 0 else model.geom_rgba[geom],
            )


def _imu(source: Source) -> np.ndarray:
    """A site or a link of the trunk that is named so, or else the trunk's origin."""
    model, data, trunk = source.model, source.data, source.bodies(None)
    sites = np.flatnonzero(np.isin(model.site_bodyid, trunk))
    places = [(model.site(site).name, data.site_xpos[site]) for site in sites]
    places += [(model.body(body).name, data.xpos[body]) for body in trunk]
    return next((source.point(at) for name, at in places if "imu" in name.lower()), np.zeros(3))
