"""The report's figures, as SVG data URIs."""

import base64
import io

from matplotlib.axes import Axes
from matplotlib.figure import Figure

# From Okabe and Ito's palette for colour-blind readers. The truth is also dashed.
ESTIMATE, TRUTH, ALERT = "#0072b2", "#222222", "#d55e00"
PALETTE = (ESTIMATE, ALERT, "#009e73", "#cc79a7", "#e69f00", "#56b4e9", TRUTH, "#999999")
LABELS = {
    "vx": "forward velocity, m/s",
    "vy": "sideways velocity, m/s",
    "friction": "friction",
    "payload": "payload, kg",
    "push_x": "forward push, N",
    "push_y": "sideways push, N",
    "vz": "upward velocity, m/s",
    "com_forward": "centre of mass, forward, m",
    "com_left": "centre of mass, left, m",
    "delay": "delay, s",
}


def name_rows(axes: Axes, names: list[str]) -> None:
    axes.set_yticks(range(len(names)), names, fontsize=9, parse_math=False)
    axes.set_ylim(len(names) - 0.4, -0.6)
    axes.grid(False, axis="y")


def new_axes(title: str, x_label: str, size: tuple[float, float] = (4.6, 2.5)) -> Axes:
    axes = Figure(figsize=size, layout="constrained").add_subplot(xlabel=x_label)
    axes.set_title(title, loc="left", fontsize=11, parse_math=False)
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(axis="y", color="#e6e6e6")
    return axes


def finish(axes: Axes) -> tuple[str, str]:
    """The figure's title, and the figure."""
    figure = axes.get_figure(root=True)
    assert figure is not None
    if len(axes.get_legend_handles_labels()[0]) > 1:
        figure.legend(loc="outside lower right", ncols=2, frameon=False, fontsize=9)
    return axes.get_title("left"), as_uri(figure)


def as_uri(figure: Figure) -> str:
    image = io.BytesIO()
    figure.savefig(image, format="svg", metadata={"Date": None})
    return "data:image/svg+xml;base64," + base64.b64encode(image.getvalue()).decode()
