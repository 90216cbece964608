"""Simple shapes for the links that a file draws only with meshes, to be seen and to collide."""

import mujoco
import numpy as np

from envs.joints import JOINTS
from envs.robots.anatomy import Anatomy
from envs.robots.urdf import some

_GEOM = mujoco.mjtGeom
_TRUNK_HALF_HEIGHT = 0.13  # As a share of the leg's length, as on the Go2.


def add_missing_shapes(spec: mujoco.MjSpec, anatomy: Anatomy) -> list[str]:
    """Edit a rebuilt robot in place, and return the repairs."""
    bare = []
    hips = anatomy.anchors[::3]
    trunk = spec.body("trunk")
    if _span(trunk) < 0.5 * np.ptp(hips[:, 0]):
        half_height = _TRUNK_HALF_HEIGHT * anatomy.leg_length
        half_length, half_width, _ = np.maximum(np.ptp(hips, axis=0) / 2, half_height)
        size = [half_length, half_width, half_height]
        trunk.add_geom(
            name="trunk_stand_in", type=_GEOM.mjGEOM_BOX, pos=hips.mean(axis=0), size=size
        )
        bare.append("trunk")

    for row, name in enumerate(JOINTS):
        if name.endswith("hip"):
            continue
        is_calf = name.endswith("calf")
        end = anatomy.feet[row // 3] if is_calf else anatomy.anchors[row + 1]
        bone = end - anatomy.anchors[row]
        link = spec.body(name)
        if _span(link) < 0.3 * np.linalg.norm(bone):
            # Thinner than the foot, which must reach the ground first.
            radius = anatomy.foot_radius * (0.5 if is_calf else 0.75)
            link.add_geom(
                name=f"{name}_stand_in",
                type=_GEOM.mjGEOM_CAPSULE,
                fromto=[0, 0, 0, *bone],
                size=[radius, 0, 0],
            )
            bare.append(name)
    return [f"gave {some(bare)} a simple shape, as meshes are not read"] if bare else []


def _span(link: mujoco.MjsBody) -> float:
    """Roughly the length that its shapes cover, laid end to end. The foot does not count."""
    return sum(2 * max(geom.size) for geom in link.geoms if not geom.contype)
