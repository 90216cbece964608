"""The paper's figures, and success against the training budget."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from rma.evaluate import adaptation
from rma.report import seeds, tables
from rma.report.findings import Findings, Plot, panels
from rma.report.plots import ALERT, ESTIMATE, TRUTH
from rma.report.seeds import Rows
from rma.report.tables import Table
from rma.studies.overview import Measured

NAMES = {
    "robust": "Robust",
    "sysid": "SysID",
    "awr": "AWR",
    "no-adapt": "RMA without adaptation",
    "rma": "RMA",
    "expert": "Expert",
    "robust-history": "Robust with history",
}
_STYLES = {
    "robust": (ALERT, "s"),
    "rma": (ESTIMATE, "o"),
    "expert": (TRUTH, "^"),
    "robust-history": ("#009e73", "D"),
}
_SWEEPS = {
    "payload": ("payload, kg", (0, 5, 10, 15)),
    "terrain": ("the ground's z scale", (0.25, 0.30, 0.35, 0.40)),
    "friction": ("friction", (0.8, 0.2, 0.05, 0.0125)),
}
_PERCENT_IN_THE_PAPER = {
    "payload": {"robust": (81, 55, 26, 11), "rma": (86, 67, 38, 15), "expert": (91, 81, 56, 27)},
    "terrain": {"robust": (72, 59, 47, 34), "rma": (79, 71, 58, 45), "expert": (88, 76, 68, 48)},
    "friction": {"robust": (92, 60, 32, 26), "rma": (86, 78, 50, 41), "expert": (94, 86, 59, 52)},
}
"""Read off the plots in the authors' supplement."""
_SEEDS = "Small dots are seeds, and lines join their means."


def figures(study: Measured) -> Findings:
    found = Findings()
    rows = study.rows("budget")
    if rows:
        found += Findings((budget(rows),))
    rows = study.rows("sweeps")
    if rows:
        found += Findings((sweeps(rows),))
    rows = study.rows("adaptation")
    if rows:
        found += Findings((time_to_adapt(rows, study.label), traces(rows)))
    return found


def budget(snapshots: Rows) -> Plot:
    figure, ((axes,),) = panels(1, 1, 2.8)
    rows = [row | {"millions": float(row["total_steps"]) / 1e6} for row in snapshots]
    _by_method(axes, rows, "millions")
    axes.set(xlabel="steps trained, millions", ylabel="success", xlim=(0, None))
    _legend(figure, axes)
    caption = f"Success as training went on, over the same {rows[0]['episodes']} episodes."
    return Plot("budget", f"{caption} {_SEEDS}", figure)


def sweeps(rows: Rows) -> Plot:
    factors = seeds.grouped(rows, "factor")
    figure, (grid,) = panels(1, len(factors), 2.8, sharey=True)
    for axes, ((factor,), each) in zip(grid, factors.items(), strict=True):
        label, values = _SWEEPS.get(factor, (factor, ()))
        for method, percent in _PERCENT_IN_THE_PAPER.get(factor, {}).items():
            axes.plot(values, np.divide(percent, 100), ":", color=_STYLES[method][0], linewidth=1)
        _by_method(axes, each, "value")
        axes.set(xlabel=label, xscale="log" if factor == "friction" else "linear")
        ticks = sorted({*values, *seeds.values(each, "value")})
        axes.set_xticks(ticks, [f"{tick:g}" for tick in ticks])
        axes.minorticks_off()
    grid[0].set_ylabel("success")
    grid[0].plot([], [], ":", color="#777777", label="in the paper")
    _legend(figure, grid[0])
    caption = "One factor held, with the others in their training ranges."
    return Plot("sweeps", f"{caption} {_SEEDS}", figure)


def time_to_adapt(rows: Rows, label: str) -> Table:
    lines = []
    for (change, seed), each in sorted(seeds.grouped(rows, "change", "seed").items()):
        time, followed = (np.array(seeds.values(each, key)) for key in ("time", "followed"))
        seconds, settled = adaptation.time_to_adapt(time, followed)
        upright = float(each[-1]["upright"]) if time[-1] > adaptation.SECONDS - 0.2 else 0
        took = "all fell" if settled is None else "never" if seconds is None else f"{seconds:.2f}"
        lines.append([change, seed, took, tables.figure(settled), f"{upright:.2f}"])
    header = ["change", "seed", "time to adapt, s", "share of the true change in z", "stayed up"]
    return Table(f"How soon the student's z follows a change ({label})", header, lines)


def traces(rows: Rows) -> Plot:
    seed = min(int(row["seed"]) for row in rows)
    changes = seeds.grouped(seeds.where(rows, seed=seed), "change")
    figure, grid = panels(3, len(changes), 4.4, sharex=True, sharey="row")
    for column, ((change,), each) in zip(grid.T, changes.items(), strict=True):
        gait, torque, latent = column
        time = seeds.values(each, "time")
        event = adaptation.CHANGES[change]
        feet = [key for key in each[0] if key.endswith("_down")]
        for line, foot in enumerate(feet):
            down = np.array(seeds.values(each, foot)) > 0
            gait.fill_between(time, line - 0.35, line + 0.35, down, step="mid", color=TRUTH, lw=0.4)
        gait.set_yticks(range(len(feet)), [foot.removesuffix("_down") for foot in feet])
        gait.set_title(f"{change}: {event.factor} becomes {event.value:g}", fontsize=10)
        torque.plot(time, seeds.values(each, "knee_torque"), color=ESTIMATE, linewidth=0.8)
        for key in (key for key in each[0] if key[0] == "z" and key[1:].isdecimal()):
            latent.plot(time, seeds.values(each, key), linewidth=0.8)
        latent.set_xlabel("time, s")
        for axes in column:
            axes.axvline(adaptation.AT, color=ALERT, linewidth=1)
    for axes, label in zip(grid[:, 0], ("feet down", "RL knee, N·m", "estimated z"), strict=True):
        axes.set_ylabel(label)
    caption = f"Seed {seed}: one robot's gait and torque, and the mean z of the robots still up."
    return Plot("adaptation", caption, figure)


def _by_method(axes: Axes, rows: Rows, along: str) -> None:
    for (method,), each in seeds.grouped(rows, "method").items():
        colour, marker = _STYLES.get(method, ("#cc79a7", "v"))
        points = sorted((float(x), seeds.mean(r)) for (x,), r in seeds.grouped(each, along).items())
        name = NAMES.get(method, method)
        axes.plot(*np.transpose(points), color=colour, marker=marker, markersize=4, label=name)
        dots = seeds.values(each, along), seeds.values(each, "success_rate")
        axes.plot(*dots, ".", color=colour, markersize=3, alpha=0.5)
    axes.set_ylim(0, 1.03)


def _legend(figure: Figure, axes: Axes) -> None:
    entries = axes.get_legend_handles_labels()
    figure.legend(*entries, loc="outside upper center", ncols=5, frameon=False, fontsize=9)
