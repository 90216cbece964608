"""The viewer's charts of the last seconds: z, and the student's estimates beside the truth."""

from collections import deque
from typing import Any

import numpy as np

from rma.report.plots import ESTIMATE, PALETTE, TRUTH
from rma.view.stage import Moment
from rma.view.steered import Sight

_SECONDS = 6.0
_ESTIMATES = {"friction": "friction", "payload": "payload, kg", "velocity": "forward, m/s"}


class LivePlots:
    def __init__(self, gui: Any, dt: float) -> None:
        self.charts: dict[str, Any] = {}
        self._gui = gui
        self._dt = dt
        self._sights: deque[Sight | Moment] = deque(maxlen=round(_SECONDS / dt))

    def add(self, sight: Sight | Moment) -> None:
        self._sights.append(sight)

    def draw(self) -> None:
        """Each chart is made when it first has something to show."""
        sights = self._sights
        latents = np.array([sight.latent[0] for sight in sights])
        estimates = sights[-1].estimates
        if latents.size:
            lines = {
                (f"z{index}", PALETTE[index % len(PALETTE)]): values
                for index, values in enumerate(latents.T)
            }
            self._show("the student's z" if estimates else "the teacher's z", lines)
        for name, title in _ESTIMATES.items():
            if name in estimates:
                truth = np.array([sight.truth[name][0, 0] for sight in sights])
                student = np.array([sight.estimates[name][0, 0] for sight in sights])
                self._show(title, {("truth", TRUTH): truth, ("student", ESTIMATE): student})

    def _show(self, title: str, lines: dict[tuple[str, str], np.ndarray]) -> None:
        """`lines` are by their label and colour."""
        seconds = self._dt * np.arange(1 - len(self._sights), 1)
        data = (seconds, *lines.values())
        if title in self.charts:
            self.charts[title].data = data
            return
        series = [{"label": label, "stroke": colour} for label, colour in lines]
        self.charts[title] = self._gui.add_uplot(
            data,
            ({"label": "seconds"}, *series),
            title=title,
            scales={"x": {"time": False, "auto": False, "range": (-_SECONDS, 0)}},
            legend={"live": False},
            aspect=2.2,
        )
