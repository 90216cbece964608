"""Which joints make which leg, which way they turn, and where the feet are."""

from dataclasses import dataclass

import mujoco
import numpy as np

from envs.config import RobotOverrides
from envs.errors import unknown
from envs.joints import JOINTS, LEGS
from envs.robots.source import Source

_GEOM = mujoco.mjtGeom
_USUAL_AXES = np.tile([[1, 0, 0], [0, 1, 0], [0, 1, 0]], (4, 1))
_SOLE = 0.05  # The radius of a foot that has no shape, as a share of the leg's length.


@dataclass(frozen=True, eq=False)
class Anatomy:
    """Rows are in our order of joints or legs, in the trunk's frame, with all joints at zero."""

    joints: list[int]
    signs: np.ndarray
    """Our angle over the file's. Our hips turn about +x, and the other joints about +y."""
    axes: np.ndarray
    anchors: np.ndarray
    feet: np.ndarray
    foot_radius: float
    notes: list[str]

    @property
    def leg_length(self) -> float:
        return _leg_length(self.anchors, self.feet)


def find_anatomy(source: Source, overrides: RobotOverrides) -> Anatomy:
    joints = [joint for leg in _order(source, _legs(source), overrides.legs) for joint in leg]
    anchors = np.array([source.point(source.data.xanchor[joint]) for joint in joints])
    axes = np.array([source.turn(source.data.xaxis[joint]) for joint in joints])
    along = np.sum(axes * _USUAL_AXES, axis=1)
    for joint, ours, cosine in zip(joints, JOINTS, along, strict=True):
        if abs(cosine) < 0.9:
            raise ValueError(
                f"{source.name(joint)}, taken as {ours}, must turn about the trunk's "
                f"{'x' if ours.endswith('hip') else 'y'} axis, with x forward and z up"
            )
    signs = np.sign(along)
    wanted = overrides.feet or (None,) * 4
    found = [_foot(source, *pair) for pair in zip(joints[2::3], wanted, strict=True)]
    feet = np.array([centre for centre, _, _ in found])
    radius = overrides.foot_radius or found[0][1] or _SOLE * _leg_length(anchors, feet)

    points = np.concatenate([anchors.reshape(4, 3, 3), feet[:, None]], axis=1)
    points[..., 1] -= anchors[::3, 1].mean()
    lopsided = np.abs(points[[0, 2]] * [1, -1, 1] - points[[1, 3]]).max()
    if lopsided > 0.05 * _leg_length(anchors, feet):
        raise ValueError(
            f"with every joint at zero, its left legs are {lopsided:.2g} m from mirroring its right"
        )
    names = [("-" if s < 0 else "") + source.name(j) for j, s in zip(joints, signs, strict=True)]
    notes = [
        f"{leg}: joints {', '.join(names[3 * i : 3 * i + 3])}; foot at {found[i][2]}"
        for i, leg in enumerate(LEGS)
    ]
    notes += ["a minus marks a joint that turns the other way here"] if min(signs) < 0 else []
    return Anatomy(joints, signs, axes * signs[:, None], anchors, feet, float(radius), notes)


def _legs(source: Source) -> list[list[int]]:
    model = source.model
    above = {j: source.joint_above(model.body_parentid[model.jnt_bodyid[j]]) for j in source.hinges}
    legs = [[joint] for joint in source.hinges if above[joint] is None]
    for leg in legs:
        while len(below := [joint for joint in above if above[joint] == leg[-1]]) == 1:
            leg += below
    if [len(leg) for leg in legs] != [3] * 4:
        chains = "; ".join(" > ".join(map(source.name, leg)) for leg in legs)
        raise ValueError(f"it needs four legs of three joints each, and has: {chains}")
    return legs


def _order(
    source: Source, legs: list[list[int]], chosen: tuple[str, ...] | None
) -> list[list[int]]:
    if chosen:
        by_name = {source.name(leg[0]): leg for leg in legs}
        if sorted(chosen) != sorted(by_name):
            raise ValueError(f"overrides.legs must name each of {', '.join(by_name)} once")
        return [by_name[name] for name in chosen]
    hips = np.array([source.point(source.data.xanchor[leg[0]]) for leg in legs])
    offsets = hips - hips.mean(axis=0)
    corners = [("F" if x > 0 else "R") + ("L" if y > 0 else "R") for x, y, _ in offsets]
    if sorted(corners) != sorted(LEGS):
        raise ValueError(
            "its hips do not lie at four corners, with x forward and z up; turn the model, or "
            "name them with --overrides.legs"
        )
    return [legs[corners.index(leg)] for leg in LEGS]


def _foot(source: Source, knee: int, name: str | None) -> tuple[np.ndarray, float, str]:
    """The centre, radius and name of what lies furthest down the last link."""
    model, data, bodies = source.model, source.data, source.bodies(knee)
    anchor = data.xanchor[knee]
    shapes = [(*_far_end(source, g, anchor), model.geom(g).name) for g in source.geoms(knee)]
    balls = [
        shape
        for shape, geom in zip(shapes, source.geoms(knee), strict=True)
        if model.geom_type[geom] == _GEOM.mjGEOM_SPHERE
        and (model.geom_contype[geom] or model.geom_conaffinity[geom])
    ]
    sites = np.flatnonzero(np.isin(model.site_bodyid, bodies))
    marks = [(data.site_xpos[site], 0.0, model.site(site).name) for site in sites]
    marks += [(data.xpos[body], 0.0, model.body(body).name) for body in bodies[1:]]

    def distance(candidate: tuple[np.ndarray, float, str]) -> float:
        return float(np.linalg.norm(candidate[0] - anchor))

    if name is not None:
        candidates = [each for each in (*shapes, *marks) if each[2] == name]
        if not candidates:
            known = [each[2] for each in (*shapes, *marks) if each[2]]
            raise unknown(f"foot below {source.name(knee)}", name, known)
    else:
        furthest = max(map(distance, (*shapes, *marks)), default=0)
        if furthest < 0.01:
            raise ValueError(f"nothing below {source.name(knee)} marks a foot; add a sphere there")
        kinds = (
            [c for c in kind if distance(c) > 0.8 * furthest] for kind in (balls, shapes, marks)
        )
        candidates = next(filter(None, kinds))
    centre, radius, label = max(candidates, key=distance)
    return source.point(centre), radius, label or "the end of its last link"


def _far_end(source: Source, geom: int, anchor: np.ndarray) -> tuple[np.ndarray, float]:
    """A ball that fills the end of a shape that is further from `anchor`."""
    half = source.model.geom_aabb[geom, 3:]
    longest = source.data.geom_xmat[geom].reshape(3, 3)[:, half.argmax()]
    centre = source.data.geom_xpos[geom]
    outwards = longest * np.sign(longest @ (centre - anchor))
    return centre + outwards * (half.max() - half.min()), float(half.min())


def _leg_length(anchors: np.ndarray, feet: np.ndarray) -> float:
    """Of thigh and calf together, seen from the side."""
    bones = anchors[2::3] - anchors[1::3], feet - anchors[2::3]
    return float(sum(np.linalg.norm(bone[:, [0, 2]], axis=1).mean() for bone in bones))
