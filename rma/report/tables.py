"""Results as rows of text. The page and the terminal both show these."""

import math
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


def metric_names(metrics: Iterable[str]) -> str:
    """For the start of a caption."""
    names = {"success_rate": "success rate", "tracking_error": "velocity tracking error"}
    return " and ".join(names.get(metric, "return") for metric in metrics).capitalize()


def action_unit(metrics: Mapping[str, str]) -> str:
    """For a column's title. Only a quadruped's targets are known to be angles."""
    return "" if "episode_return" in metrics else ", rad"


def figure(value: float | None, interval: Interval | None = None, style: str = ".2f") -> str:
    if value is None:
        return "n/a"
    spread = f" [{interval[0]:{style}}, {interval[1]:{style}}]" if interval else ""
    return f"{value:{style}}{spread}"


def rounded(value: float, margin: float, sign: str = "") -> str:
    """To the first digit of its margin of error, or to the second if the first is a 1."""
    places = -math.floor(math.log10(margin / 1.95)) if margin > 1e-9 else 2
    # With a sign, -0.00 stays negative: it says on which side of zero an interval ends.
    return f"{round(value, places):{sign or 'z'}.{max(places, 0)}f}"


def with_interval(value: float, interval: Interval, sign: str = "") -> str:
    """With no more digits than the interval supports."""
    margin = (interval[1] - interval[0]) / 2
    value_text, low, high = (rounded(each, margin, sign) for each in (value, *interval))
    return f"{value_text} [{low}, {high}]"
