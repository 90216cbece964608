"""The viewer and the video, of the shipped Go2."""

import ctypes.util
import json
import subprocess
import sys
import threading
from urllib.request import urlopen

import numpy as np
import pytest

from rma.runs.run import open_run
from rma.view.walk_viewer import WalkViewer

PAYLOAD_ERROR = 2.6  # In kg.


@pytest.fixture(scope="module")
def served():
    viewer = WalkViewer(open_run("go2"), 18731)
    yield viewer
    viewer.server.stop()


@pytest.fixture
def viewer(served):
    served.restart_asked, served.policy.value = True, "student"
    served.friction.value, served.payload.value = 0.8, 0
    for slider, value in zip(served.command, (0.5, 0, 0), strict=True):
        slider.value = value
    return served


def second_of(viewer, settle=2):
    """The mean truth and estimates over a second, after some have passed."""
    glimpses = [viewer.tick() for _ in range(50 * settle + 50)][-50:]
    assert not glimpses[-1].fallen.any()
    return (
        {name: np.mean([part(s)[name][0] for s in glimpses], axis=0) for name in part(glimpses[0])}
        for part in (lambda s: s.truth, lambda s: s.estimates)
    )


def test_it_is_served_on_loopback_alone(viewer):
    assert viewer.server.get_host() == "127.0.0.1"
    assert b"<html" in urlopen(f"http://127.0.0.1:{viewer.server.get_port()}").read().lower()


def test_the_sliders_move_the_robot_and_the_estimates_follow(viewer):
    truth, read = second_of(viewer)
    assert truth["velocity"][0] == pytest.approx(0.5, abs=0.15)
    # No foot slips at this speed, so all it can know of friction is that there is enough.
    assert read["payload"] < 2 and read["friction"] > 0.4
    viewer.command[0].value, viewer.payload.value, viewer.friction.value = -0.4, 8, 0.15
    truth, read = second_of(viewer)
    assert truth["velocity"][0] == pytest.approx(-0.4, abs=0.2)
    assert read["payload"] == pytest.approx(8, abs=PAYLOAD_ERROR) and read["friction"] < 0.3


def test_the_charts_end_with_the_latest_z_and_estimates(viewer):
    viewer.payload.value = 8
    glimpses = [viewer.tick() for _ in range(20)]
    viewer.plots.draw()
    seconds, *latent = viewer.plots.charts["the student's z"].data
    np.testing.assert_allclose(seconds[-2:], [-0.02, 0])
    np.testing.assert_allclose(np.transpose(latent)[-20:], [sight.latent[0] for sight in glimpses])
    _, truth, student = viewer.plots.charts["payload, kg"].data
    assert (truth[-1], student[-1]) == (8, glimpses[-1].estimates["payload"][0, 0])


def test_the_switch_hands_over_mid_walk(viewer):
    """No-adapt holds itself as for the mean load, 6 kg, so it stands taller without one."""
    heights = {}
    for viewer.policy.value in ("student", "no-adapt", "teacher"):
        heights[viewer.policy.value] = next(second_of(viewer, settle=1))["height"][0]
    assert heights["no-adapt"] > max(heights["student"], heights["teacher"]) + 0.005


def test_a_shove_throws_it_to_its_left_and_a_fall_is_counted_once(viewer):
    list(second_of(viewer, settle=0))
    viewer.shove_asked = True
    assert viewer.tick().truth["velocity"][0, 1] > 0.6
    falls, viewer.payload.value = viewer.falls, 200
    while not viewer.tick().fallen[0]:
        assert viewer.steps < 5000
    viewer.payload.value = 0
    assert not [viewer.tick() for _ in range(100)][-1].fallen[0]
    assert viewer.falls == falls + 1


@pytest.mark.slow
def test_in_a_world_it_walks_on_that_ground_which_is_drawn_around_it():
    viewer = WalkViewer(open_run("go2"), 18741, world="rough")
    try:
        glimpses = [viewer.tick() for _ in range(200)]
        vertices = viewer.ground.vertices
    finally:
        viewer.server.stop()
    trunk = glimpses[-1].qpos[0, :3]
    below = vertices[np.linalg.norm(vertices[:, :2] - trunk[:2], axis=1).argmin()]
    assert trunk[0] > 1.5 and not glimpses[-1].fallen[0]
    assert np.ptp(vertices[:, 2]) > 0.08 and vertices[:, 0].max() > trunk[0] + 2
    assert trunk - below == pytest.approx([0, 0, 0.29], abs=0.06)


@pytest.mark.slow
def test_in_a_browser_a_slider_changes_the_robot_and_the_estimate(viewer, page):
    stop, glimpses = threading.Event(), []

    def walk():
        while not stop.wait(0.02):
            glimpses.append(viewer.tick())

    (thread := threading.Thread(target=walk)).start()
    try:
        page.set_default_timeout(120_000)
        page.goto(f"http://127.0.0.1:{viewer.server.get_port()}")
        cells = "document.querySelectorAll('#estimates tr:nth-child(3) td')"
        page.wait_for_function(f"{cells}[2] && +{cells}[2].textContent < 2", polling=200)
        page.get_by_role("slider").nth(4).press("End")
        page.wait_for_function(f"+{cells}[2].textContent > 9", polling=200)
        assert page.evaluate(f"{cells}[1].textContent") == "16.00"
        assert glimpses[-1].truth["payload"][0, 0] == 16
        page.screenshot(path="viewer.png")
    finally:
        stop.set()
        thread.join()


@pytest.mark.skipif(not ctypes.util.find_library("OSMesa"), reason="needs libosmesa6")
@pytest.mark.slow
def test_a_video_has_a_panel_for_each_policy_and_the_floor_turns_to_ice():
    import imageio.v3 as imageio

    flags = ["go2", "--out", "v.mp4", "--seconds", "7.4", "--height", "121", "--json"]
    done = subprocess.run([sys.executable, "-m", "rma", "video", *flags], capture_output=True)
    assert [*json.loads(done.stdout)["fell_at"]] == ["teacher", "student", "no-adapt"], done.stderr
    frames = imageio.imread("v.mp4", plugin="FFMPEG").astype(float)
    assert frames.shape == (185, 120, 3 * 144, 3)
    blue = (frames[..., 2] - frames[..., 0]).mean(axis=(1, 2))
    assert blue[:175].max() < 5 and blue[175:].min() > 20
