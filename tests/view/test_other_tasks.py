"""The viewer and the video, of the shipped go2-depth and arm."""

import ctypes.util
import json
import subprocess
import sys

import numpy as np
import pytest

from rma.runs.run import open_run
from rma.view.depth_image import depth_image
from rma.view.scene_viewer import SceneViewer
from rma.view.walk_viewer import WalkViewer

needs_opengl = pytest.mark.skipif(not ctypes.util.find_library("OSMesa"), reason="needs libosmesa6")


def filmed(*flags):
    import imageio.v3 as imageio

    command = [sys.executable, "-m", "rma", "video", *flags, "--out", "v.mp4", "--json"]
    done = subprocess.run([*command, "--height", "160"], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout), imageio.imread("v.mp4", plugin="FFMPEG").astype(float)


def test_a_hole_is_black_and_no_depth_is():
    image = depth_image(np.array([[0, 0.01, 0.5, 100]]), zoom=2)
    assert image.shape == (2, 8, 3) and image.dtype == np.uint8
    assert (image.sum(axis=-1)[0, ::2] > 100).tolist() == [False, True, True, True]


@pytest.mark.slow
def test_the_viewer_climbs_the_stairs_and_shows_the_camera_until_it_is_covered():
    viewer = WalkViewer(open_run("go2-depth"), 18751)
    try:
        sights = [viewer.tick() for _ in range(260)]
        seen = viewer.depth.image.copy()
        viewer.covered.value = True
        last = [viewer.tick() for _ in range(11)][-1]
        assert seen.any() and not viewer.depth.image.any() and not last.depth.any()
        assert np.ptp(viewer.ground.vertices[:, 2]) == pytest.approx(5 * 0.144)
    finally:
        viewer.server.stop()
    assert sights[-1].qpos[0, 2] > 0.8 and not sights[-1].fallen[0]


@pytest.mark.slow
def test_the_arms_viewer_restarts_with_the_box_that_its_sliders_ask_for():
    viewer = SceneViewer(open_run("arm"), 18761)
    try:
        viewer.tick()
        viewer.sliders["payload"].value = 0.3
        viewer.sliders["box_size"].value = 0.044
        moments = [viewer.tick() for _ in range(150)]
    finally:
        viewer.server.stop()
    assert (viewer.episodes, viewer.successes) == (1, 1)
    assert moments[-1].estimates["payload"][0, 0] == pytest.approx(0.3, abs=0.06)
    np.testing.assert_allclose(moments[-1].pose["size"], 0.022)


@needs_opengl
@pytest.mark.slow
def test_a_video_on_stairs_has_the_cameras_image_in_the_students_panel():
    _, frames = filmed("go2-depth", "--seconds", "0.4")
    corners = frames[:, -40:].reshape(10, 40, 3, 192, 3)[..., -56:, :]
    teacher, student, _ = np.ptp(corners, axis=-1).mean(axis=(0, 1, 3))
    assert student > 60 > 10 > teacher


@needs_opengl
@pytest.mark.slow
def test_a_video_of_the_arm_shows_a_light_and_a_heavy_box():
    result, frames = filmed("arm", "--seconds", "1")
    assert [*result["fell_at"]] == ["teacher", "student", "no-adapt"]
    assert frames.shape == (50, 160, 3 * 192, 3)
    is_orange = (frames[..., 0] > 120) & (frames[..., 1] < 0.6 * frames[..., 0])
    assert is_orange.sum(axis=(1, 2)).min() > 100
