"""A run in the browser, under the user's hand."""

import contextlib
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from envs.settings import override
from rma.config import PlayConfig
from rma.runs.newest import at_newest
from rma.runs.run import open_run
from rma.terminal import say
from rma.view.scene_viewer import SceneViewer
from rma.view.stage import require_showable
from rma.view.walk_viewer import WalkViewer


@dataclass(frozen=True)
class Played:
    seconds: float
    falls: int
    """Or, for a task that does not walk, failed episodes."""

    def __str__(self) -> str:
        return f"{self.seconds:.0f} simulated seconds, with {self.falls} failures"


def play(run: str | Path, config: PlayConfig = PlayConfig()) -> Played:
    """Serve the page on this machine alone, until Ctrl-C."""
    config = override(config, {}, "play")
    opened = open_run(run)
    require_showable(opened)
    kind = SceneViewer if opened.task.scenery else WalkViewer
    viewer = kind(at_newest(opened), config.port, config.world)
    dt = opened.config.task.control_dt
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
