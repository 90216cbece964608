"""What the extra `adaptation` found: how soon a student's z follows a sudden change."""

import numpy as np

from rma.evaluate import adaptation
from rma.report import seeds, tables
from rma.report.findings import Findings, Plot, panels
from rma.report.plots import ALERT, ESTIMATE, TRUTH
from rma.report.seeds import Rows
from rma.report.tables import Table


def findings(rows: Rows, label: str) -> Findings:
    return Findings((time_to_adapt(rows, label), traces(rows)))


def time_to_adapt(rows: Rows, label: str) -> Table:
    lines = []
    for (change, seed), each in sorted(seeds.grouped(rows, "change", "seed").items()):
        time, followed = (np.array(seeds.values(each, key)) for key in ("time", "followed"))
        seconds, settled = adaptation.time_to_adapt(time, followed)
        upright = float(each[-1]["upright"]) if time[-1] > adaptation.SECONDS - 0.2 else 0
        took = "all fell" if settled is None else "never" if seconds is None else f"{seconds:.2f}"
        lines.append([change, seed, took, tables.figure(settled), f"{upright:.2f}"])
    header = ["change", "seed", "time to adapt, s", "share of the true change in z", "stayed up"]
    return Table(f"How soon the student's z follows a change{label}", header, lines)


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
