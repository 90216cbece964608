"""Pictures of z itself: coloured by each factor, and the student's beside the teacher's."""

import math
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm, Normalize
from matplotlib.figure import Figure

from envs.tasks.quantities import Quantity
from rma.evaluate.latent import Truth
from rma.report.findings import Plot, legend_above, panels
from rma.report.plots import ESTIMATE, TRUTH

_COLUMNS = 4
_MOST_DIMENSIONS = 16


def coloured(latents: np.ndarray, truth: Truth, factors: Sequence[Quantity]) -> list[Plot]:
    """`latents` is (robots, latent size), and each entry of `truth` is (robots, its size)."""
    colours = {factor: _as_one_number(factor, truth[factor.name]) for factor in factors}
    varying = {factor: colour for factor, colour in colours.items() if np.ptp(colour[1])}
    if not varying:
        return []
    figure, cells = _grid(len(varying), 2.1)
    for axes, (factor, (label, values)) in zip(cells, varying.items(), strict=True):
        first, second = closest_dimensions(latents, np.log(values) if factor.log else values)
        norm = LogNorm() if factor.log else Normalize()
        dots = axes.scatter(latents[:, first], latents[:, second], 3, values, norm=norm, lw=0)
        axes.set(xlabel=f"z{first}", ylabel=f"z{second}")
        bar = figure.colorbar(dots, ax=axes, location="top")
        bar.set_label(label + f", {factor.unit}" * bool(factor.unit), size=9, parse_math=False)
        bar.ax.tick_params(labelsize=7)
    caption = (
        f"The z of {len(latents)} robots in the training world, coloured by each factor's true "
        "value. A panel shows the two dimensions that correlate most with its factor."
    )
    return [Plot("coloured", caption, figure)]


def closest_dimensions(latents: np.ndarray, values: np.ndarray) -> tuple[int, int]:
    """The two that correlate most with these values. A z of size 1 gives its only one twice."""
    centred = latents - latents.mean(axis=0)
    strength = np.abs(values @ centred) / np.maximum(centred.std(axis=0), 1e-9)
    best = np.argsort(-strength)[:2]
    return int(best[0]), int(best[-1])


def over_time(estimated: np.ndarray, true: np.ndarray, dt: float) -> Plot:
    """Both are (steps, latent size), of one robot."""
    shown = min(true.shape[1], _MOST_DIMENSIONS)
    figure, cells = _grid(shown, 1.5, sharex=True, sharey=True)
    time = dt * np.arange(len(true))
    for index, axes in enumerate(cells):
        axes.plot(time, estimated[:, index], color=ESTIMATE, linewidth=0.8, label="student")
        axes.plot(time, true[:, index], "--", color=TRUTH, linewidth=1, label="teacher")
        axes.set_title(f"z{index}", fontsize=9, loc="left")
    for axes in cells[-_COLUMNS:]:
        axes.set_xlabel("time, s")
    legend_above(figure, cells[0])
    caption = (
        "The student's estimate of z beside the teacher's z, in one episode that the student "
        "drives. The teacher's z jumps whenever a factor changes."
    )
    return Plot("over-time", caption, figure)


def _as_one_number(factor: Quantity, values: np.ndarray) -> tuple[str, np.ndarray]:
    """A label, and each robot's colour: a vector's first entry, or the mean over joints."""
    if factor.size == 1:
        return factor.name, values[:, 0]
    if factor.size <= 3:
        return f"{factor.name}[0]", values[:, 0]
    return f"mean {factor.name}", values.mean(axis=1)


def _grid(count: int, row_height: float, **options: object) -> tuple[Figure, list[Axes]]:
    rows = math.ceil(count / _COLUMNS)
    figure, grid = panels(rows, min(count, _COLUMNS), 0.4 + rows * row_height, **options)
    for unused in grid.flat[count:]:
        unused.remove()
    return figure, list(grid.flat[:count])
