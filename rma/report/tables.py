"""Results as rows of text. The page and the terminal both show these."""

from typing import NamedTuple

Interval = tuple[float, float]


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


def figure(value: float | None, interval: Interval | None = None, style: str = ".2f") -> str:
    if value is None:
        return "n/a"
    spread = f" [{interval[0]:{style}}, {interval[1]:{style}}]" if interval else ""
    return f"{value:{style}}{spread}"
