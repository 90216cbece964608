"""A run in the browser, under the user's hand."""

import contextlib
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import mujoco
import numpy as np

from envs.errors import import_extra
from envs.robot import GO2_MASS, mass_ratio
from envs.settings import override
from rma.config import PlayConfig
from rma.runs.newest import at_newest
from rma.runs.run import Run, open_quadruped_run
from rma.terminal import say
from rma.view.ground_mesh import ground_mesh
from rma.view.live_plots import LivePlots
from rma.view.steered import USUAL_FRICTION, Controls, Sight, Steered, load_box, to_draw

_FRICTIONS, _HEAVIEST, _SHOVE = (0.05, 2.0), 16.0, 0.8
_SECONDS_DOWN, _SECONDS_A_TABLE = 1.5, 0.2
_GROUND_IN_VIEW = 3.0
"""Metres to each side. Uneven ground is drawn again when the robot has gone a third of that."""
_ROWS = {
    "friction": ("friction", 0),
    "payload, kg": ("payload", 0),
    "forward, m/s": ("velocity", 0),
    "sideways, m/s": ("velocity", 1),
}


@dataclass(frozen=True)
class Played:
    seconds: float
    falls: int

    def __str__(self) -> str:
        return f"{self.seconds:.0f} simulated seconds, with {self.falls} falls"


class Viewer:
    """The browser sets the widgets from the server's threads, and `tick` only reads them."""

    def __init__(self, run: Run, port: int, world: str | None = None) -> None:
        viser, mjviser = (import_extra(name, "view") for name in ("viser", "mjviser"))
        self._steered = Steered(run, world)
        self._model = to_draw(run.robot, level_floor=not self._steered.uneven).compile()
        self._data, self._scene = mujoco.MjData(self._model), self._steered.start(1, 0)
        self.steps = self.falls = self._down = 0
        self.shove_asked = self.restart_asked = False
        self._ground_centre = np.full(2, np.inf)

        self.server = viser.ViserServer(host="127.0.0.1", port=port, label="rma", verbose=False)
        self.server.gui.configure_theme(show_share_button=False, show_logo=False)
        self.server.initial_camera.position = np.array([2.5, -4, 1.3]) * run.robot.height
        self.server.initial_camera.look_at = (0, 0, -0.3 * run.robot.height)
        self._drawing = mjviser.ViserMujocoScene(self.server, self._model, num_envs=1)
        self._drawing.camera_tracking_enabled = True  # The trunk then stays at the origin.
        self._trunk = self.server.scene.add_frame("/trunk", show_axes=False)
        self._load = self.server.scene.add_box("/trunk/load", color=(213, 94, 0), visible=False)
        self._add_widgets(run)

    def _add_widgets(self, run: Run) -> None:
        gui, names = self.server.gui, self._steered.policies
        usual = "student" if "student" in names else names[0]
        self.policy = gui.add_dropdown("policy", names, initial_value=usual)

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
        self.table = gui.add_html("compiling")
        self.plots = LivePlots(gui, self._steered.dt)

    def tick(self) -> Sight:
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
        self._scene, sight = steered.step(self._scene, controls)
        self.falls += bool(sight.fallen[0]) and not self._down
        self._down += bool(sight.fallen[0])
        self.plots.add(sight)
        self._draw(sight)
        self.steps += 1
        return sight

    def _draw(self, sight: Sight) -> None:
        self._data.qpos = sight.qpos[0]
        mujoco.mj_kinematics(self._model, self._data)
        size, centre = load_box(self._steered.robot, self.payload.value)
        with self.server.atomic():
            self._trunk.wxyz, self._load.visible = sight.qpos[0, 3:7], bool(size.any())
            if size.any():
                self._load.dimensions = tuple(size.tolist())
                self._load.position = centre
            if self.steps % max(round(_SECONDS_A_TABLE / self._steered.dt), 1) == 0:
                self.table.content = _table(sight, self.falls)
                self.plots.draw()
        self._drawing.update_from_mjdata(self._data)
        if self._steered.uneven:
            self._draw_ground(around=sight.qpos[0, :2])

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


def play(run: str | Path, config: PlayConfig = PlayConfig()) -> Played:
    """Serve the page on this machine alone, until Ctrl-C."""
    config = override(config, {}, "play")
    opened = at_newest(open_quadruped_run(run))
    viewer, dt = Viewer(opened, config.port, config.world), opened.config.task.control_dt
    try:
        with contextlib.suppress(KeyboardInterrupt):
            viewer.tick()
            say(f"open http://127.0.0.1:{viewer.server.get_port()}; Ctrl-C ends it")
            due = time.monotonic()
            while viewer.steps * dt < (config.seconds or np.inf):
                viewer.tick()
                due = max(due + dt, time.monotonic() - dt)  # Lost time is not made up for.
                time.sleep(max(due - time.monotonic(), 0))
    finally:
        viewer.server.stop()
    return Played(viewer.steps * dt, viewer.falls)


def _table(sight: Sight, falls: int) -> str:
    def cell(values: dict[str, Any], name: str, entry: int) -> str:
        return f"<td align=right>{f'{values[name][0, entry]:.2f}' if name in values else '–'}</td>"

    rows = "".join(
        f"<tr><td>{label}</td>{cell(sight.truth, *at)}{cell(sight.estimates, *at)}</tr>"
        for label, at in _ROWS.items()
    )
    return (
        '<div style="padding: .5em 1em; font-size: .85em; font-variant-numeric: tabular-nums">'
        '<table id="estimates" width="100%"><tr><td></td><th align=right>truth</th>'
        f"<th align=right>student</th></tr>{rows}</table>"
        f"<p>{'It fell. ' * bool(sight.fallen[0])}Falls: {falls}. Simulated.</p></div>"
    )
