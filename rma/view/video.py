"""A run's policies side by side."""

from dataclasses import dataclass
from pathlib import Path

from envs.settings import override
from rma.config import VideoConfig
from rma.runs.newest import at_newest
from rma.runs.run import open_run
from rma.view.encoding import FRAME_SECONDS, video_file, write_frames
from rma.view.scene_video import film_episodes
from rma.view.stage import require_showable
from rma.view.walk_video import film_walk


@dataclass(frozen=True)
class Video:
    file: str
    fell_at: dict[str, float | None]
    """Seconds until each policy first failed."""

    def __str__(self) -> str:
        failures = (f"{n} failed at {t:.1f} s" for n, t in self.fell_at.items() if t is not None)
        return f"{'; '.join(failures) or 'none failed'}\n{self.file}"


def write_video(
    run: str | Path, out: str | Path | None = None, config: VideoConfig = VideoConfig()
) -> Video:
    config = override(config, {}, "video")
    opened = open_run(run)
    require_showable(opened)
    out = video_file(out, opened.output_folder)
    dt = opened.config.task.control_dt
    every = max(round(FRAME_SECONDS / dt), 1)
    film = film_episodes if opened.task.scenery else film_walk
    frames, fell_at = film(at_newest(opened), config, every)
    write_frames(out, frames, every * dt)
    return Video(str(out), fell_at)
