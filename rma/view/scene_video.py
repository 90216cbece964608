"""A few episodes of a task with a fixed scene, from one end of a factor's range to the other."""

import numpy as np

from envs.errors import InputError
from rma.config import VideoConfig
from rma.runs.run import Run
from rma.terminal import progress
from rma.view.encoding import Studio, add_sky, add_tiles, captioned, side_by_side
from rma.view.stage import Moment, Stage

_SECONDS = 4.0


def film_episodes(
    run: Run, config: VideoConfig, every: int
) -> tuple[list[np.ndarray], dict[str, float | None]]:
    """A frame for one step in `every`, and when in the video each policy first failed."""
    stage = Stage(run, config.world)
    episodes = _episodes(stage, config)
    steps = round((config.seconds or _SECONDS) / stage.dt)
    spec = stage.scenery.spec()
    add_sky(spec, (0.93, 0.93, 0.91))
    add_tiles(spec, stage.scenery.floor, per_metre=5 / stage.scenery.view.distance)
    drivers = np.arange(len(stage.policies))
    frames = []
    failed_at: dict[str, float | None] = dict.fromkeys(stage.policies)
    with Studio(spec, config.height) as studio, progress("video", 0, len(episodes)) as advance:
        view = studio.view
        view.lookat, view.distance, view.azimuth, view.elevation = stage.scenery.view
        for number, held in enumerate(episodes):
            scene = stage.start(len(drivers), config.seed + number, held)
            for step in range(steps):
                scene, moment = stage.step(scene, drivers)
                for name, has_failed in zip(stage.policies, moment.failed, strict=True):
                    if has_failed and failed_at[name] is None:
                        failed_at[name] = (number * steps + step) * stage.dt
                if step % every == 0:
                    panels = [_panel(stage, studio, moment, row) for row in range(len(drivers))]
                    frames.append(side_by_side(panels))
            advance(number + 1, "")
    return frames, failed_at


def _episodes(stage: Stage, config: VideoConfig) -> list[dict[str, float]]:
    """The factors that each holds: those that are given, and any first one at either end."""
    flags = {name: getattr(config, name) for name in ("speed", "payload", "push", "friction")}
    held = {name: value for name, value in flags.items() if value is not None}
    for name, value in held.items():
        if name not in stage.scenery.shown:
            usable = " and ".join(flag for flag in flags if flag in stage.scenery.shown)
            raise InputError(f"{name}: a video of this task can set only {usable}")
        least, most = stage.world.table[name].limits
        if not least <= value <= most:
            raise InputError(f"{name}: {value:g} must lie within [{least:g}, {most:g}]")
    first = stage.scenery.shown[0]
    values = [held[first]] if first in held else dict.fromkeys(stage.world.bounds[first])
    return [held | {first: value} for value in values]


def _panel(stage: Stage, studio: Studio, moment: Moment, row: int) -> np.ndarray:
    def figures(values: dict[str, np.ndarray]) -> str:
        shown = [name for name in stage.scenery.shown[:2] if name in values]
        units = [stage.world.table[name].unit for name in shown]
        parts = zip(shown, units, strict=True)
        return ", ".join(
            f"{name} {values[name][row, 0]:.2f} {unit}".strip() for name, unit in parts
        )

    stage.put(moment, row, studio.model, studio.data)
    policy = stage.policies[row]
    lines = [f"truth: {figures(moment.truth)}"]
    if policy == "student" and not moment.failed[row]:
        lines.append(f"reads: {figures(moment.estimates)}")
    outcome = stage.outcome(moment, row)
    return captioned(studio.shot(), f"{policy}: {outcome}".removesuffix(": "), lines, "simulated")
