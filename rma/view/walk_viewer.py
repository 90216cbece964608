"""A quadruped in the browser, with sliders for its command, floor and load."""

from typing import Any

import mujoco
import numpy as np

from envs.errors import import_extra
from envs.robot import GO2_MASS, mass_ratio
from rma.runs.run import Run
from rma.view import page
from rma.view.depth_image import depth_image
from rma.view.ground_mesh import ground_mesh
from rma.view.live_plots import LivePlots
from rma.view.steered import USUAL_FRICTION, Controls, Glimpse, Steered, load_box, to_draw

_FRICTIONS, _HEAVIEST, _SHOVE = (0.05, 2.0), 16.0, 0.8
_SECONDS_DOWN = 1.5
_DEPTH_ZOOM = 8
_GROUND_IN_VIEW = 3.0
"""Metres to each side. Uneven ground is drawn again when the robot has gone a third of that."""
_ROWS = {
    "friction": ("friction", 0),
    "payload, kg": ("payload", 0),
    "forward, m/s": ("velocity", 0),
    "sideways, m/s": ("velocity", 1),
}


class WalkViewer:
    """The browser sets the widgets from the server's threads, and `tick` only reads them."""

    def __init__(self, run: Run, port: int, world: str | None = None) -> None:
        mjviser = import_extra("mjviser", "view")
        self._steered = Steered(run, world)
        self._model = to_draw(run.robot, level_floor=not self._steered.uneven).compile()
        self._data, self._scene = mujoco.MjData(self._model), self._steered.start(1, 0)
        self.steps = self.falls = self._down = 0
        self.shove_asked = self.restart_asked = False
        self._ground_centre = np.full(2, np.inf)

        self.server = page.serve(port)
        self.server.initial_camera.position = np.array([2.5, -4, 1.3]) * run.robot.height
        self.server.initial_camera.look_at = (0, 0, -0.3 * run.robot.height)
        self._drawing = mjviser.ViserMujocoScene(self.server, self._model, num_envs=1)
        self._drawing.camera_tracking_enabled = True  # The trunk then stays at the origin.
        self._trunk = self.server.scene.add_frame("/trunk", show_axes=False)
        self._load = self.server.scene.add_box("/trunk/load", color=(213, 94, 0), visible=False)
        self._add_widgets(run)

    def _add_widgets(self, run: Run) -> None:
        gui = self.server.gui
        self.policy = page.add_policies(gui, self._steered.policies)

        def slider(label: str, low: float, high: float, step: float, value: float) -> Any:
            return gui.add_slider(label, min=low, max=high, step=step, initial_value=value)

        labels = "forward, m/s", "sideways, m/s", "turn, rad/s"
        first = run.world.command or (min(0.5, run.config.task.max_command[0]), 0, 0)
        self.command = [
            slider(label, -(reach := max(most, abs(value), 0.05)), reach, 0.05, value)
            for label, most, value in zip(labels, run.config.task.max_command, first, strict=True)
        ]
        self.friction = slider("friction", *_FRICTIONS, 0.05, USUAL_FRICTION)
        heaviest = np.ceil(_HEAVIEST * mass_ratio(run.robot.mass, GO2_MASS))
        self.payload = slider("payload, kg", 0, float(heaviest), 0.5, 0)
        gui.add_button("Shove").on_click(lambda _: setattr(self, "shove_asked", True))
        gui.add_button("Restart").on_click(lambda _: setattr(self, "restart_asked", True))
        if shape := run.task.image_shapes.get("depth"):
            self.covered = gui.add_checkbox("cover the camera", initial_value=False)
            self.depth = gui.add_image(depth_image(np.zeros(shape), _DEPTH_ZOOM), label="depth")
        self.table = gui.add_html("compiling")
        self.plots = LivePlots(gui, self._steered.dt)

    def tick(self) -> Glimpse:
        """One control step."""
        steered, dt = self._steered, self._steered.dt
        if self.restart_asked or self._down * dt > _SECONDS_DOWN:
            self._scene, self._down, self.restart_asked = steered.start(1, self.steps), 0, False
            self._ground_centre = np.full(2, np.inf)
        shove, self.shove_asked = _SHOVE * self.shove_asked, False
        command = [slider.value for slider in self.command]
        rows = command, [self.friction.value], [self.payload.value], [0, 0], [shove]
        chosen = np.array([steered.policies.index(self.policy.value)])
        controls = Controls(chosen, *(np.array([row], np.float32) for row in rows))
        if steered.has_camera:
            controls = controls._replace(covered=np.array([[self.covered.value]]))
        self._scene, glimpse = steered.step(self._scene, controls)
        self.falls += bool(glimpse.fallen[0]) and not self._down
        self._down += bool(glimpse.fallen[0])
        self.plots.add(glimpse)
        self._draw(glimpse)
        self.steps += 1
        return glimpse

    def _draw(self, glimpse: Glimpse) -> None:
        self._data.qpos = glimpse.qpos[0]
        mujoco.mj_kinematics(self._model, self._data)
        size, centre = load_box(self._steered.robot, self.payload.value)
        with self.server.atomic():
            self._trunk.wxyz, self._load.visible = glimpse.qpos[0, 3:7], bool(size.any())
            if size.any():
                self._load.dimensions = tuple(size.tolist())
                self._load.position = centre
            if self.steps % max(round(page.SECONDS_A_TABLE / self._steered.dt), 1) == 0:
                remark = "It fell. " * bool(glimpse.fallen[0]) + f"Falls: {self.falls}."
                truth, estimates = glimpse.truth, glimpse.estimates
                self.table.content = page.estimates_table(_ROWS, truth, estimates, remark)
                self.plots.draw()
                if glimpse.depth is not None:
                    self.depth.image = depth_image(glimpse.depth[0], _DEPTH_ZOOM)
        self._drawing.update_from_mjdata(self._data)
        if self._steered.uneven:
            self._draw_ground(around=glimpse.qpos[0, :2])

    def _draw_ground(self, around: np.ndarray) -> None:
        if np.abs(around - self._ground_centre).max() < _GROUND_IN_VIEW / 3:
            return
        self._ground_centre = around
        surface = self._steered.surface(self._scene)
        mesh = ground_mesh(surface, around - _GROUND_IN_VIEW, around + _GROUND_IN_VIEW)
        # Under this frame, mjviser moves it against the trunk.
        name = f"{self._drawing.fixed_bodies_frame.name}/ground"
        self.ground = self.server.scene.add_mesh_simple(
            name, *mesh, color=(190, 180, 160), flat_shading=True, cast_shadow=False
        )
