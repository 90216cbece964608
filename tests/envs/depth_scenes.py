"""Stairs of plain boxes, and their depth by MuJoCo alone, from an exported file's metadata."""

import mujoco
import numpy as np
from scipy.spatial.transform import Rotation

ROWS, COLUMNS = 24, 32
GROUND = np.array([1, 0, 0, 0, 0, 0], np.uint8)


def stair_geoms(rise, tread, start=0.0):
    """Five steps up, a landing of four treads, and five down, as a pile of ever shorter slabs."""
    slabs = (
        f'<geom type="box" size="{(6 - n) * tread} 20 {rise / 2}" '
        f'pos="{start + 6 * tread} 0 {(n + 0.5) * rise}"/>'
        for n in range(5)
    )
    return '<geom type="plane" size="0 0 1"/>' + "".join(slabs)


def stairs(rise, tread):
    return f"<mujoco><worldbody>{stair_geoms(rise, tread)}</worldbody></mujoco>"


def as_exported(camera):
    return {name: getattr(camera, name) for name in ("position", "pitch", "fov_x", "fov_y")}


def _placed(position, quat, camera):
    trunk = Rotation.from_quat(quat, scalar_first=True)
    return position + trunk.apply(camera["position"]), trunk * Rotation.from_euler(
        "y", camera["pitch"]
    )


def by_rays(model, position, quat, camera, data=None):
    """With `mj_ray`, against the geoms of group 0. The trunk has this position and attitude."""
    if data is None:
        mujoco.mj_kinematics(model, data := mujoco.MjData(model))
    origin, turn = _placed(position, quat, camera)
    left = np.tan(camera["fov_x"] / 2) * (1 - (2 * np.arange(COLUMNS) + 1) / COLUMNS)
    up = np.tan(camera["fov_y"] / 2) * (1 - (2 * np.arange(ROWS) + 1) / ROWS)
    rays = turn.apply([(1, y, z) for z in up for y in left])
    hit = np.zeros(1, np.int32)
    depth = [mujoco.mj_ray(model, data, origin, ray, GROUND, True, -1, hit) for ray in rays]
    return np.maximum(depth, 0).reshape(ROWS, COLUMNS)


def rendered(text, poses, camera):
    spec = mujoco.MjSpec.from_string(text)
    spec.worldbody.add_camera(name="eye", fovy=np.degrees(camera["fov_y"]))
    spec.visual.quality.offsamples = 0
    spec.stat.extent = 2
    model = spec.compile()
    data = mujoco.MjData(model)
    images = []
    with mujoco.Renderer(model, ROWS, COLUMNS) as renderer:
        renderer.enable_depth_rendering()
        for pose in poses:
            model.cam_pos[0], turn = _placed(np.array(pose[:3]), pose[3:], camera)
            # MuJoCo's camera looks along its -z, with x to the right.
            looking = Rotation.from_matrix([[0, 0, -1], [-1, 0, 0], [0, 1, 0]])
            model.cam_quat[0] = (turn * looking).as_quat(scalar_first=True)
            mujoco.mj_forward(model, data)
            renderer.update_scene(data, "eye")
            images.append(renderer.render())
    return np.array(images)
