"""What the progress line says of training."""

from statistics import fmean

from rma.runs.phase import Row

_RECENT_UPDATES = 10
"""One update has too few falls to tell their rate."""
_SHOWN = {
    "reward/total": "reward {value:.3g}",
    "task/falls_per_episode_length": "{falls} {value:.2f}",
    "task/tracking_error": "tracking error {value:.2f} m/s",
}


def word_for_falls(curves: list[Row]) -> str:
    """A robot that does not walk, and so tracks no velocity, fails in other ways."""
    return "falls" if any("task/tracking_error" in row for row in curves[-1:]) else "failures"


def status(curves: list[Row]) -> str:
    """The reward of a step, the falls in an episode's length of time, and any tracking error."""
    parts = []
    for name, template in _SHOWN.items():
        recent = [row[name] for row in curves[-_RECENT_UPDATES:] if name in row]
        if recent:
            parts.append(template.format(value=fmean(recent), falls=word_for_falls(curves)))
    return ", ".join(parts)
