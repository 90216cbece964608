"""What the ablations of a latent found: its size, its dimensions, and its inputs."""

import numpy as np

from rma.evaluate.ablation_findings import COMPONENTS, knock_out, shares
from rma.report import seeds
from rma.report.findings import Findings, Plot, legend_above, panels
from rma.report.plots import ESTIMATE, TRUTH
from rma.report.seeds import Row, Rows
from rma.report.tables import METRICS, Table, metric_names
from rma.studies.measured import INTERVALS, Measured
from rma.studies.overview import on_logs, scores

_METRICS = {name: METRICS[name] for name in ("success_rate", "tracking_error")}
_ENOUGH = 0.03
_SIZED = "rma"
_UNENCODED = "no-encoder"
Sizes = dict[str, dict[str, list[Row]]]
"""Rows by size, and then by policy."""


def ablation(study: Measured) -> Findings:
    rows = study.rows()
    label = f" ({study.label})"
    sizes = by_size(rows)
    carried = seeds.where(study.rows("meaning"), method=_SIZED)
    found = Findings()
    if sizes:
        found += Findings((*enough(sizes), size_table(sizes, carried, label), size_plot(sizes)))
    found += decoding(carried, label) + knock_out(study.rows("knock-out"), label)
    shown = {int(row["latent_dim"]) for row in study.rows("knock-out") or carried[:1]}
    found += shares([row for row in carried if int(row["latent_dim"]) in shown])
    beside = Findings((scores(study),) if study.reference not in ({}, study.shown) else ())
    return found + inputs(rows, label) + on_logs(study) + beside


def by_size(rows: Rows) -> Sizes:
    """Without z there is nothing for a student to learn, so the teacher stands for both."""
    groups = seeds.grouped(seeds.where(rows, method=_SIZED), "latent_dim")
    named = {size: groups[size,] for (size,) in sorted(groups, key=lambda size: int(size[0]))}
    unencoded = seeds.where(rows, method=_UNENCODED)
    if unencoded:
        named["no encoder"] = unencoded
    return {
        size: {
            policy: each if size == "0" else seeds.where(each, policy=policy)
            for policy in ("teacher", "student")
        }
        for size, each in named.items()
    }


def enough(sizes: Sizes) -> list[str]:
    """The smallest size within 0.03 of the best one's mean success."""
    sentences = []
    for policy in ("student", "teacher"):
        rows = {
            size: each[policy] for size, each in sizes.items() if size.isdecimal() and each[policy]
        }
        if len(rows) < 2:
            continue
        best = max(rows, key=lambda size: seeds.mean(rows[size]))
        bar = seeds.mean(rows[best]) - _ENOUGH - 1e-9
        least = next(size for size in rows if seeds.mean(rows[size]) >= bar)
        unsure = [s for s in rows if s != best and seeds.compared(rows[best], rows[s])[1] != "yes"]
        scored = [
            f"{seeds.summary(rows[size])} at an error of "
            f"{seeds.summary(rows[size], 'tracking_error')} m/s"
            for size in (least, best)
        ]
        sentences.append(
            f"For the {policy}, a z of size {least} is enough among {', '.join(rows)}: its success "
            f"is {scored[0]}, and the best size, {best}, has {scored[1]}."
            + f" These seeds cannot tell the best from {', '.join(unsure)}."
            * bool(unsure)
        )
    return sentences


def size_table(sizes: Sizes, carried: Rows, label: str) -> Table:
    lines = []
    for size, each in sizes.items():
        used = seeds.values(seeds.where(carried, latent_dim=size, factor=COMPONENTS), "used")
        lines.append(
            [
                size,
                *(seeds.summary(rows, key) for rows in each.values() for key in _METRICS),
                seeds.summary(each["student"], "action_error"),
                *map(seeds.each_seed, each.values()),
                ", ".join(f"{count:.0f}" for count in used),
            ]
        )
    header = [
        f"{policy} {title}" for policy in ("teacher", "student") for title in _METRICS.values()
    ]
    by_seed = ["teacher success by seed", "student success by seed", "dimensions used"]
    header = ["z", *header, "action error, rad", *by_seed]
    return Table(f"The size of z, in simulation; {INTERVALS}{label}", header, lines)


def size_plot(sizes: Sizes) -> Plot:
    plot, (grid,) = panels(1, 2, 2.6)
    for axes, (metric, title) in zip(grid, _METRICS.items(), strict=True):
        for policy, colour, marker in (("teacher", TRUTH, "^"), ("student", ESTIMATE, "o")):
            means, bars = seeds.error_bars([each[policy] for each in sizes.values()], metric)
            places = np.arange(len(sizes)) + (0.06 if policy == "student" else -0.06)
            joined = sum(map(str.isdecimal, sizes))
            axes.plot(places[:joined], means[:joined], color=colour)
            axes.errorbar(places, means, bars, fmt=marker, color=colour, markersize=4, label=policy)
        axes.set_xticks(range(len(sizes)), [size.replace(" ", "\n") for size in sizes])
        axes.set(xlabel="size of z", ylabel=title)
    legend_above(plot, grid[0])
    rows = [row for each in sizes.values() for own in each.values() for row in own]
    caption = f"{metric_names(_METRICS)} against the size of z. {seeds.bars_note(rows)}"
    return Plot("size", caption, plot)


def inputs(rows: Rows, label: str) -> Findings:
    """Each beside the plain run of its size and seed."""
    ablated = [row for row in rows if row["method"] not in (_SIZED, _UNENCODED)]
    lines = []
    for size, seed in seeds.grouped(ablated, "latent_dim", "seed"):
        same = seeds.where(rows, latent_dim=size, seed=seed)
        for row in (row for row in same if row["method"] != _UNENCODED):
            name = "nothing left out" if row["method"] == _SIZED else row["method"]
            cells = [seeds.summary([row], metric) for metric in (*_METRICS, "action_error")]
            lines.append([name, seed, row["policy"], *cells])
    header = ["run", "seed", "policy", *_METRICS.values(), "action error, rad"]
    title = f"Inputs left out. Intervals are over episodes, and leave out the seed's luck{label}"
    return Findings((Table(title, header, lines),) if lines else ())


def decoding(rows: Rows, label: str) -> Findings:
    factors = [name for (name,) in seeds.grouped(rows, "factor") if name != COMPONENTS]
    sizes = sorted(seeds.grouped(rows, "latent_dim").items(), key=lambda item: int(item[0][0]))
    lines = [
        [size, *(seeds.summary(seeds.where(each, factor=name), "decoded") for name in factors)]
        for (size,), each in sizes
    ]
    title = f"How well the teacher's z gives each factor back, as R²{label}"
    return Findings((Table(title, ["z", *factors], lines),) if lines else ())
