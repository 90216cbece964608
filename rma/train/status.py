"""What the progress line says of training."""

from statistics import fmean

from rma.runs.phase import Row

_RECENT_UPDATES = 10
"""One update has too few falls to tell their rate."""
_SHOWN = {
    "reward/total": "reward {:.3g}",
    "task/falls_per_episode_length": "falls {:.2f}",
    "task/tracking_error": "tracking error {:.2f} m/s",
}


def status(curves: list[Row]) -> str:
    """The reward of a step, the falls in an episode's length of time, and any tracking error."""
    parts = []
    for name, template in _SHOWN.items():
        recent = [row[name] for row in curves[-_RECENT_UPDATES:] if name in row]
        if recent:
            parts.append(template.format(fmean(recent)))
    return ", ".join(parts)
