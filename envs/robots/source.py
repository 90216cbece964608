"""A vendor's MJCF or URDF file, compiled without what only a renderer needs."""

from dataclasses import dataclass
from pathlib import Path

import mujoco
import numpy as np

from envs.robots import urdf
from envs.robots.inertia import mend_inertias
from envs.text_files import read_text

_HINGE, _FREE = mujoco.mjtJoint.mjJNT_HINGE, mujoco.mjtJoint.mjJNT_FREE
_SIZE_COUNTS = {
    mujoco.mjtGeom.mjGEOM_SPHERE: 1,
    mujoco.mjtGeom.mjGEOM_CYLINDER: 2,
    mujoco.mjtGeom.mjGEOM_BOX: 3,
}


@dataclass(frozen=True, eq=False)
class Source:
    model: mujoco.MjModel
    data: mujoco.MjData
    """With every joint at zero."""
    root: int
    """The robot's topmost body."""
    hinges: list[int]
    is_urdf: bool
    rated_speeds: dict[str, float]
    """By joint. Only URDF has them."""
    repairs: list[str]
    notes: list[str]

    def point(self, world: np.ndarray) -> np.ndarray:
        """In the trunk's frame."""
        # Not the topmost body, which may be a massless frame on the floor.
        trunk = max(self.bodies(None), key=lambda body: self.model.body_mass[body])
        return self.turn(world - self.data.xpos[trunk])

    def turn(self, world: np.ndarray) -> np.ndarray:
        """A direction or a rotation matrix, in the trunk's frame."""
        return self.data.xmat[self.root].reshape(3, 3).T @ world

    def joint_above(self, body: int) -> int | None:
        """The nearest hinge that moves this body, or None for a part of the trunk."""
        while body and self.model.body_jntadr[body] not in self.hinges:
            body = self.model.body_parentid[body]
        return int(self.model.body_jntadr[body]) if body else None

    def bodies(self, joint: int | None) -> list[int]:
        """Those that make up the rigid link below a hinge, or the trunk."""
        own = (body for body in range(1, self.model.nbody) if _top(self.model, body) == self.root)
        return [body for body in own if self.joint_above(body) == joint]

    def geoms(self, joint: int | None) -> list[int]:
        return np.flatnonzero(np.isin(self.model.geom_bodyid, self.bodies(joint))).tolist()

    def name(self, joint: int) -> str:
        return self.model.joint(joint).name or f"joint {joint}"

    def custom(self, name: str) -> np.ndarray | None:
        known = mujoco.mj_name2id(self.model, mujoco.mjtObj.mjOBJ_NUMERIC, name) >= 0
        return self.model.numeric(name).data if known else None


def read_source(path: Path) -> Source:
    document = urdf.read_xml(read_text(path))
    is_urdf = document.root.tag == "robot"
    repairs = urdf.mend_urdf(document.root) if is_urdf else []
    if path.suffix == ".xml" and not is_urdf:
        spec = mujoco.MjSpec.from_file(str(path))  # Only then does MuJoCo follow includes.
    else:
        spec = urdf.to_spec(document)
        spec.modelfiledir = str(path.parent)
    _strip(spec, is_urdf)
    repairs += mend_inertias(spec)
    model = spec.compile()
    root, hinges = _the_robot(model)
    data = mujoco.MjData(model)
    data.qpos[model.jnt_qposadr[hinges]] = 0
    mujoco.mj_kinematics(model, data)
    speeds = urdf.rated_speeds(document.root) if is_urdf else {}
    return Source(model, data, root, hinges, is_urdf, speeds, repairs, _left_out(model))


def _strip(spec: mujoco.MjSpec, is_urdf: bool) -> None:
    """A mesh stays only where a link has nothing else to take its mass from."""
    spec.compiler.fusestatic = spec.compiler.discardvisual = False
    # So that a link without mass compiles, and is then refused by its name.
    spec.compiler.boundmass = max(spec.compiler.boundmass, 1e-12)
    spec.compiler.boundinertia = max(spec.compiler.boundinertia, 1e-14)
    if is_urdf:  # There, a link without an inertial has no mass.
        spec.compiler.inertiafromgeom = mujoco.mjtInertiaFromGeom.mjINERTIAFROMGEOM_FALSE
    for element in (*spec.sensors, *spec.pairs, *spec.skins):
        spec.delete(element)
    for material in spec.materials:
        material.textures = [""] * len(material.textures)
    for geom in spec.geoms:
        weighs = not is_urdf and (geom.density if np.isnan(geom.mass) else geom.mass) > 0
        needed = weighs and not geom.parent.explicitinertial and geom.parent != spec.worldbody
        is_empty = is_urdf and not geom.size[: _SIZE_COUNTS.get(geom.type, 0)].all()
        if geom.hfieldname or is_empty or (geom.meshname and not needed):
            spec.delete(geom)
    used = {geom.meshname for geom in spec.geoms}
    unused = [mesh for mesh in spec.meshes if (mesh.name or Path(mesh.file).stem) not in used]
    for element in (*unused, *spec.textures, *spec.hfields):
        spec.delete(element)


def _the_robot(model: mujoco.MjModel) -> tuple[int, list[int]]:
    """The tree with the most joints. A floor or props beside it are ignored."""
    tops = [_top(model, body) for body in model.jnt_bodyid]
    root = max(tops, key=tops.count, default=0)
    joints = [j for j, top in enumerate(tops) if top == root and model.jnt_type[j] != _FREE]
    names = [model.joint(j).name or f"joint {j}" for j in joints]
    if len(joints) != 12:
        listed = f" ({', '.join(names[:20])})" if names else ""
        raise ValueError(f"it has {len(joints)} joints{listed}, and 12 are needed")
    for joint, name in zip(joints, names, strict=True):
        if model.jnt_type[joint] != _HINGE:
            raise ValueError(f"{name} is not a hinge")
        if model.body_jntnum[model.jnt_bodyid[joint]] > 1:
            raise ValueError(f"{name} shares its link with another joint")
    if model.neq or model.ntendon:
        raise ValueError("its joints are coupled by tendons or equality constraints")
    return root, joints


def _top(model: mujoco.MjModel, body: int) -> int:
    while model.body_parentid[body]:
        body = model.body_parentid[body]
    return int(body)


def _left_out(model: mujoco.MjModel) -> list[str]:
    """MJX would ignore some of these silently, so neither engine gets them."""
    found = {
        "actuator delays (use the factor delay)": model.actuator_delay.any(),
        "actuator dynamics": model.actuator_dyntype.any(),
        "polynomial damping": model.dof_dampingpoly.any() or model.actuator_dampingpoly.any(),
        "joint springs": model.jnt_stiffness.any() or model.jnt_stiffnesspoly.any(),
        "gravity compensation": model.body_gravcomp.any(),
    }
    names = ["its floor, solver and contact settings", *(n for n, there in found.items() if there)]
    return [f"left out: {'; '.join(names)}"]
