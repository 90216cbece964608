"""The report's figures, as SVG data URIs."""

import base64
import io
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from rma.calibrate.assess import columns
from rma.evaluate.scenario import EVENTS, Recording
from rma.evaluate.score import Interval
from rma.evaluate.sweep import Effect, Point
from rma.runs.phase import Row

# From Okabe and Ito's palette for colour-blind readers. The truth is also dashed.
ESTIMATE, TRUTH, ALERT = "#0072b2", "#222222", "#d55e00"
METRICS = {"success_rate": "success", "tracking_error": "error, m/s"}
LABELS = {
    "vx": "forward velocity, m/s",
    "vy": "sideways velocity, m/s",
    "friction": "friction",
    "payload": "payload, kg",
    "push_y": "sideways push, N",
}
_TEACHER_CURVES = {
    "reward/total": "reward a step",
    "task/tracking_error": "tracking error, m/s",
    "task/falls_per_episode_length": "falls in an episode's length",
    "task/difficulty": "curriculum",
}
_STUDENT_CURVES = {
    "loss/latent": "squared error in z",
    "loss/friction": "friction: normalised squared error",
    "loss/payload": "payload: normalised squared error",
    "task/falls_per_episode_length": "falls in an episode's length",
}


def teacher_curves(rows: list[Row]) -> list[tuple[str, str]]:
    return _curves(rows, _TEACHER_CURVES)


def student_curves(rows: list[Row]) -> list[tuple[str, str]]:
    return _curves(rows, _STUDENT_CURVES)


def scenario(recording: Recording) -> list[tuple[str, str]]:
    """The median and the 10 to 90% band of the robots still upright."""
    shown = recording.upright.any(axis=1)
    time = recording.time[shown]

    def over_robots(values: np.ndarray) -> np.ndarray:
        upright = np.where(recording.upright, values, np.nan)[shown]
        return np.nanquantile(upright, [0.1, 0.5, 0.9], axis=1) if shown.any() else np.zeros((3, 0))

    readouts = {name: np.asarray(v) for name, v in recording.estimates.readouts.items()}
    estimates = columns(readouts)
    known = readouts.keys() & recording.truth.keys()
    truth = columns({name: np.asarray(recording.truth[name]) for name in known})
    figures = []
    for name in ("friction", "payload", "push_y", "vx"):
        axes = new_axes(LABELS[name], "time, s")
        low, median, high = over_robots(estimates[name])
        axes.fill_between(time, low, high, color=ESTIMATE, alpha=0.2, linewidth=0)
        axes.plot(time, median, color=ESTIMATE, label="student")
        axes.plot(time, over_robots(truth[name])[1], "--", color=TRUTH, linewidth=1, label="truth")
        for moment in EVENTS:
            axes.axvline(moment, color="#999999", linewidth=0.6)
        figures.append(finish(axes))
    return figures


def sweep(
    label: str, points: Sequence[Point], trained: Interval, log: bool
) -> list[tuple[str, str]]:
    figures = []
    for metric, title in METRICS.items():
        axes = new_axes(title, label)
        values, means = [p.value for p in points], [getattr(p, metric) for p in points]
        ends = [getattr(p, f"{metric}_interval") or (np.nan, np.nan) for p in points]
        axes.axvspan(*trained, facecolor="#e4e4e4", edgecolor="#b0b0b0", label="training range")
        axes.plot(values, np.array(means, float), "o-", color=ESTIMATE, markersize=4, label="score")
        axes.vlines(values, *np.transpose(ends), color=ESTIMATE)
        if log:
            axes.set_xscale("log")
            axes.xaxis.set_major_formatter("{x:g}")
        axes.set_ylim(0, 1.05 if metric == "success_rate" else None)
        figures.append(finish(axes))
    return figures


def ranking(effects: Sequence[Effect]) -> tuple[str, str]:
    axes = new_axes(
        "tracking reward lost to each effect alone", "%", size=(6.4, 1.4 + 0.2 * len(effects))
    )
    lost = np.array([100 * effect.reward_lost for effect in effects])
    trained = np.array([effect.training_range is not None for effect in effects])
    new, known = np.flatnonzero(~trained), np.flatnonzero(trained)
    if len(new):
        axes.barh(new, lost[new], color=ALERT, label="not trained on")
    if len(known):
        axes.barh(
            known, lost[known], fill=False, edgecolor=ESTIMATE, hatch="////", label="trained on"
        )
    ends = np.array([e.reward_lost_interval or (np.nan, np.nan) for e in effects])
    axes.hlines(range(len(effects)), *(100 * ends.T), color=TRUTH, linewidth=1)
    name_rows(axes, [effect.factor for effect in effects])
    return finish(axes)


def name_rows(axes: Axes, names: list[str]) -> None:
    axes.set_yticks(range(len(names)), names, fontsize=9, parse_math=False)
    axes.set_ylim(len(names) - 0.4, -0.6)
    axes.grid(False, axis="y")


def _curves(rows: list[Row], labels: dict[str, str]) -> list[tuple[str, str]]:
    figures = []
    for key, label in labels.items():
        points = [
            (row["steps"] / 1e6, row[key]) for row in rows if np.isfinite(row.get(key, np.nan))
        ]
        if not points:  # Not every method, or every phase of one, has every curve.
            continue
        axes, (steps, values) = new_axes(label, "steps, millions"), np.array(points).T
        axes.plot(steps, values, color=ESTIMATE, linewidth=1)
        # The first few updates are wild, and would flatten the rest.
        axes.set_ylim(0, 1.15 * values[len(values) // 25 :].max() or 1)
        figures.append(finish(axes))
    return figures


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
