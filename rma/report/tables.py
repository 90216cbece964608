"""Results as rows of text. The page and the terminal both show these."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

Interval = tuple[float, float]
METRICS = {"success_rate": "success", "tracking_error": "error, m/s", "episode_return": "return"}
"""The headline metrics' titles. The return is shown for a task that tracks no velocity."""


class Table(NamedTuple):
    title: str
    header: list[str]
    rows: list[list[str]]

    def __str__(self) -> str:
        lines = [self.header, *self.rows]
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        lines.insert(1, ["-" * width for width in widths])
        aligned = ("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)
        return "\n".join([self.title, *aligned])


def metrics_of(rows: Iterable[Mapping[str, object]]) -> dict[str, str]:
    """Those of `METRICS` that these rows of scores have."""
    by_return = {row.get("episode_return") not in (None, "") for row in rows} or {False}
    names = ["episode_return" if each else "tracking_error" for each in sorted(by_return)]
    return {name: METRICS[name] for name in ("success_rate", *names)}


def action_unit(metrics: Mapping[str, str]) -> str:
    """For a column's title. Only a quadruped's targets are known to be angles."""
    return "" if "episode_return" in metrics else ", rad"


def figure(value: float | None, interval: Interval | None = None, style: str = ".2f") -> str:
    if value is None:
        return "n/a"
    spread = f" [{interval[0]:{style}}, {interval[1]:{style}}]" if interval else ""
    return f"{value:{style}}{spread}"
