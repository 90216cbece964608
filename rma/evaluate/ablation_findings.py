"""What an ablation found: the knock-out of each dimension of z, and what each carries."""

import numpy as np

from rma.report import seeds
from rma.report.findings import Findings, Plot, panels
from rma.report.plots import ESTIMATE, PALETTE, name_rows
from rma.report.seeds import Row, Rows
from rma.report.tables import Table, action_unit, figure, metric_names, metrics_of

COMPONENTS = "principal components"


def knock_out(rows: Rows, label: str = "") -> Findings:
    """Of one run, or of several seeds of it."""
    if not rows:
        return Findings()
    title = f", on the same {rows[0]['episodes']} episodes, with 95% intervals{label}"
    kept = seeds.grouped(seeds.where(rows, change="components"), "number")
    *fewer, intact = kept.values()

    held: dict[tuple[str, str], Rows] = {}
    for (seed,), whole in seeds.grouped(intact, "seed").items():
        held[seed, "none"] = whole
        for row in seeds.where(rows, change="held", seed=seed):
            held[seed, f"z{row['number']}"] = [row]
    # Dimensions do not correspond between seeds, so each seed has rows of its own.
    several = len(intact) > 1
    held_lines = [[seed] * several + [name, *_cells(each)] for (seed, name), each in held.items()]
    kept_lines = [[f"all {len(fewer)}", *_cells(intact)]]
    kept_lines += [[str(each[0]["number"]), *_cells(each)] for each in reversed(fewer)]

    metrics = metrics_of(rows)
    columns = [*metrics.values(), f"change in action{action_unit(metrics)}"]
    held_header = ["seed"] * several + ["held", *columns]
    return Findings(
        (
            Table(f"One dimension of z held at its mean{title}", held_header, held_lines),
            _held_plot(held, metrics),
            Table(f"Only the first principal components{title}", ["kept", *columns], kept_lines),
            _components_plot(list(kept.values()), metrics),
        )
    )


def _cells(rows: Rows) -> list[str]:
    scores = [seeds.summary(rows, metric) for metric in metrics_of(rows)]
    is_intact = seeds.mean(rows, "action_error") < 1e-5  # Rounding is all that is left.
    return [*scores, "0" if is_intact else seeds.summary(rows, "action_error")]


def _held_plot(held: dict[tuple[str, str], Rows], metrics: dict[str, str]) -> Plot:
    names = list(dict.fromkeys(name for _, name in held))
    runs = list(dict.fromkeys(seed for seed, _ in held))
    plot, (grid,) = panels(1, len(metrics))
    for axes, (metric, title) in zip(grid, metrics.items(), strict=True):
        for number, seed in enumerate(runs):
            means, bars = seeds.error_bars([held[seed, name] for name in names], metric)
            places = np.arange(len(names)) + 0.6 * ((number + 0.5) / len(runs) - 0.5)
            colour = PALETTE[number % len(PALETTE)]
            axes.errorbar(places, means, bars, fmt="o", color=colour, markersize=3, elinewidth=0.8)
            axes.axhline(means[0], color=colour, linewidth=0.6, linestyle=":")
        axes.set_xticks(range(len(names)), names)
        axes.set(xlabel="dimension held at its mean", ylabel=title)
    caption = (
        f"{metric_names(metrics)} with one dimension of z held at its mean. Dotted lines are with "
        "all of z, and bars are 95% intervals over episodes."
    )
    return Plot("knock-out", caption + " Each colour is a seed." * (len(runs) > 1), plot)


def _components_plot(kept: list[list[Row]], metrics: dict[str, str]) -> Plot:
    plot, (grid,) = panels(1, len(metrics))
    for axes, (metric, title) in zip(grid, metrics.items(), strict=True):
        means, bars = seeds.error_bars(kept, metric)
        axes.errorbar(range(len(kept)), means, bars, fmt="o-", color=ESTIMATE, markersize=3)
        axes.set(xlabel="principal components of z", ylabel=title)
        axes.locator_params("x", integer=True)
    caption = f"{metric_names(metrics)} as z's principal components are added back, largest first."
    return Plot("components", f"{caption} {seeds.bars_note(kept[0])}", plot)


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
    caption = "The share of each dimension's variance that each factor moves: Sobol's total index."
    return Findings((Plot("meaning", caption, plot),))


def _dimensions(row: Row) -> list[str]:
    return [key for key in row if key[0] == "z" and key[1:].isdecimal() and row[key] != ""]
