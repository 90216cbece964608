"""Episode after episode of a task with a fixed scene, with sliders for its hidden values."""

import mujoco
import numpy as np

from envs.errors import import_extra
from rma.runs.run import Run
from rma.view import page
from rma.view.live_plots import LivePlots
from rma.view.stage import Moment, Stage

_SECONDS_FAILED = 1.0
_BEYOND = 1.25
"""How far past the world's range a slider goes, as a multiple."""
_HIDDEN_GROUP = 4


class SceneViewer:
    """The browser sets the widgets from the server's threads, and `tick` only reads them."""

    def __init__(self, run: Run, port: int, world: str | None = None) -> None:
        mjviser = import_extra("mjviser", "view")
        self._stage = stage = Stage(run, world)
        spec = stage.scenery.spec()
        # mjviser draws each geom at one size, so this one is drawn apart.
        sized = spec.geom(stage.scenery.sized)
        sized.group = _HIDDEN_GROUP
        self._model = spec.compile()
        self._data = mujoco.MjData(self._model)
        self.steps = self.falls = self.episodes = self.successes = 0
        self.restart_asked = False

        self.server = page.serve(port)
        view = stage.scenery.view
        azimuth, elevation = np.radians([view.azimuth, view.elevation])
        towards = [*np.cos(elevation) * np.array([np.cos(azimuth), np.sin(azimuth)])]
        towards.append(np.sin(elevation))
        self.server.initial_camera.position = view.look_at - view.distance * np.array(towards)
        self.server.initial_camera.look_at = view.look_at
        self._drawing = mjviser.ViserMujocoScene(self.server, self._model, num_envs=1)
        self._drawing.camera_tracking_enabled = False
        self._sized = self.server.scene.add_box("/sized", color=tuple(sized.rgba[:3].tolist()))
        self._add_widgets()
        self._restart()

    def _add_widgets(self) -> None:
        gui = self.server.gui
        stage = self._stage
        self.policy = page.add_policies(gui, stage.policies)
        self.sliders = {}
        for name in stage.scenery.shown:
            factor = stage.world.table[name]
            low, high = stage.world.bounds[name]
            low, high = np.clip([low / _BEYOND, high * _BEYOND], *factor.limits).round(3).tolist()
            usual = float(np.clip(factor.nominal, low, high))
            self.sliders[name] = gui.add_slider(stage.label(name), low, high, 0.001, usual)
        gui.add_button("Restart").on_click(lambda _: setattr(self, "restart_asked", True))
        self.table = gui.add_html("compiling")
        self.plots = LivePlots(gui, stage.dt)

    def _asked_for(self) -> dict[str, float]:
        return {name: slider.value for name, slider in self.sliders.items()}

    def _restart(self) -> None:
        self.restart_asked = False
        self._held = self._asked_for()
        self._scene = self._stage.start(1, self.steps, self._held)
        self._age = 0
        self._failed_for = 0.0

    def tick(self) -> Moment:
        """One control step. A slider that has moved starts a new episode."""
        stage = self._stage
        if self.restart_asked or self._held != self._asked_for():
            self._restart()
        driver = np.array([stage.policies.index(self.policy.value)])
        self._scene, moment = stage.step(self._scene, driver)
        self.plots.add(moment)
        self._draw(moment)
        self.steps += 1

        self._age += 1
        self._failed_for += stage.dt * bool(moment.failed[0])
        if self._age >= stage.episode_steps or self._failed_for > _SECONDS_FAILED:
            self.episodes += 1
            self.successes += bool(moment.at_goal[0] and not moment.failed[0])
            self.falls = self.episodes - self.successes
            self._restart()
        return moment

    def _draw(self, moment: Moment) -> None:
        stage = self._stage
        stage.put(moment, 0, self._model, self._data)
        mujoco.mj_kinematics(self._model, self._data)
        geom = self._model.geom(stage.scenery.sized)
        with self.server.atomic():
            self._sized.dimensions = tuple((2 * geom.size).tolist())
            self._sized.position = self._data.geom_xpos[geom.id].copy()
            self._sized.wxyz = self._data.xquat[geom.bodyid[0]].copy()
            if self.steps % max(round(page.SECONDS_A_TABLE / stage.dt), 1) == 0:
                rows = {stage.label(name): (name, 0) for name in stage.scenery.shown}
                outcome = stage.outcome(moment, 0) or "under way"
                remark = f"Now {outcome}. {self.successes} of {self.episodes} have succeeded."
                truth, estimates = moment.truth, moment.estimates
                self.table.content = page.estimates_table(rows, truth, estimates, remark)
                self.plots.draw()
        self._drawing.update_from_mjdata(self._data)
