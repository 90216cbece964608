"""The viewer's charts of the last seconds: z, and the student's estimates beside the truth."""

from collections import deque
from typing import Any

import numpy as np

from rma.report.plots import ESTIMATE, PALETTE, TRUTH
from rma.view.stage import Moment
from rma.view.steered import Glimpse

_SECONDS = 6.0
_ESTIMATES = {"friction": "friction", "payload": "payload, kg", "velocity": "forward, m/s"}


class LivePlots:
    def __init__(self, gui: Any, dt: float) -> None:
        self.charts: dict[str, Any] = {}
        self._gui = gui
        self._dt = dt
        self._glimpses: deque[Glimpse | Moment] = deque(maxlen=round(_SECONDS / dt))

    def add(self, glimpse: Glimpse | Moment) -> None:
        self._glimpses.append(glimpse)

    def draw(self) -> None:
        """Each chart is made when it first has something to show."""
        glimpses = self._glimpses
        latents = np.array([glimpse.latent[0] for glimpse in glimpses])
        estimates = glimpses[-1].estimates
        if latents.size:
            lines = {
                (f"z{index}", PALETTE[index % len(PALETTE)]): values
                for index, values in enumerate(latents.T)
            }
            self._show("the student's z" if estimates else "the teacher's z", lines)
        for name, title in _ESTIMATES.items():
            if name in estimates:
                truth = np.array([glimpse.truth[name][0, 0] for glimpse in glimpses])
                student = np.array([glimpse.estimates[name][0, 0] for glimpse in glimpses])
                self._show(title, {("truth", TRUTH): truth, ("student", ESTIMATE): student})

    def _show(self, title: str, lines: dict[tuple[str, str], np.ndarray]) -> None:
        """`lines` are by their label and colour."""
        seconds = self._dt * np.arange(1 - len(self._glimpses), 1)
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
