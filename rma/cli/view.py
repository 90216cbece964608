"""The commands that show a run."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from rma.cli.flags import POSITIONAL, Command, RunArgument, Unprefixed
from rma.cli.process import prepare_for_video
from rma.config import PlayConfig, VideoConfig


@dataclass(frozen=True, kw_only=True)
class Play(Command):
    """Steer a run in the browser: its command, floor, load and policy, beside its estimates."""

    folder: RunArgument = field(metadata=POSITIONAL)
    settings: Unprefixed[PlayConfig] = PlayConfig()

    def run(self) -> Any:
        from rma.view.play import play

        return play(self.folder, self.settings)


@dataclass(frozen=True, kw_only=True)
class Video(Command):
    """Render teacher, student and no-adapt side by side, as they meet the same hidden values."""

    folder: RunArgument = field(metadata=POSITIONAL)
    out: Path | None = None
    """An .mp4, .webp or .gif file. By default, video.mp4 in the run's folder."""
    settings: Unprefixed[VideoConfig] = VideoConfig()

    def run(self) -> Any:
        prepare_for_video()
        from rma.view.video import write_video

        return write_video(self.folder, self.out, self.settings)
