"""What an ablation found: the knock-out of each dimension of z, and what each carries."""

import numpy as np

from rma.report import seeds
from rma.report.findings import Findings, Plot, panels
from rma.report.plots import name_rows
from rma.report.seeds import Row, Rows
from rma.report.tables import Table, action_unit, figure, metrics_of

COMPONENTS = "principal components"


def knock_out(rows: Rows, label: str = "") -> Findings:
    if not rows:
        return Findings()
    runs = seeds.grouped(rows, "seed")
    metrics = metrics_of(rows)
    lines = []
    for (change, number), each in seeds.grouped(rows, "change", "number").items():
        name = f"z{number} held at its mean" if change == "held" else f"first {number} components"
        lines.append([name, *(seeds.each_seed(each, key) for key in (*metrics, "action_error"))])
    header = ["z", *metrics.values(), f"change in action{action_unit(metrics)}"]
    title = f"Knock-out, on the same {rows[0]['episodes']} episodes. The last row is all of z"
    title += "; a figure for each seed, whose dimensions do not correspond" * (len(runs) > 1)
    plot, (grid,) = panels(1, len(metrics))
    for axes, (metric, name) in zip(grid, metrics.items(), strict=True):
        for each in runs.values():
            kept = [
                row for row in seeds.where(each, change="components") if seeds.values([row], metric)
            ]
            axes.plot(seeds.values(kept, "number"), seeds.values(kept, metric), "o-", markersize=3)
        axes.set(xlabel="principal components of z", ylabel=name)
        axes.set_ylim(bottom=min(axes.get_ylim()[0], 0) if metric == "episode_return" else 0)
        axes.locator_params("x", integer=True)
    caption = "Adding z's principal components back, one at a time. A line is a run."
    return Findings((Table(title + label, header, lines), Plot("knock-out", caption, plot)))


def meaning(rows: Rows) -> Findings:
    """Of one run."""
    if not rows:
        return Findings()
    *factors, components = rows
    dimensions = _dimensions(components)
    lines = [
        [row["factor"], *(figure(row[key]) for key in ("decoded", *dimensions))] for row in factors
    ]
    title = "How well z gives each factor back, and the share of each dimension that it moves"
    spread = ", ".join(f"{components[key]:.2f}" for key in dimensions)
    used = (
        f"Dimensions in use: {components['used']} of {len(dimensions)} hold 95% of z's variance. "
        f"Its principal components hold {spread}."
    )
    table = Table(title, ["factor", "R² from z", *dimensions], lines)
    return Findings((table, used)) + shares(rows)


def shares(rows: Rows) -> Findings:
    runs = seeds.grouped([row for row in rows if row["factor"] != COMPONENTS], "seed")
    if not runs:
        return Findings()
    plot, (grid,) = panels(1, len(runs), 2.6, sharey=True)
    for axes, ((seed,), each) in zip(grid, runs.items(), strict=True):
        dimensions = _dimensions(each[0])
        matrix = np.transpose([seeds.values(each, key) for key in dimensions])
        edges = (np.arange(count + 1) - 0.5 for count in matrix.shape[::-1])
        image = axes.pcolormesh(*edges, matrix, vmin=0, vmax=1, cmap="Blues")
        axes.set_xticks(range(len(dimensions)))
        axes.set_xlabel("dimension" + f", seed {seed}" * bool(seed))
        name_rows(axes, [row["factor"] for row in each])
    plot.colorbar(image, ax=list(grid), label="share of variance")
    return Findings((Plot("meaning", "Which factors move each dimension of z.", plot),))


def _dimensions(row: Row) -> list[str]:
    return [key for key in row if key[0] == "z" and key[1:].isdecimal() and row[key] != ""]
