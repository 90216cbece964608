"""What any study's rows say."""

from collections.abc import Mapping, Sequence
from itertools import chain
from typing import NamedTuple

from rma.report import seeds
from rma.report.findings import Findings, Plot, panels
from rma.report.plots import ESTIMATE, TRUTH, name_rows
from rma.report.seeds import Rows
from rma.report.tables import Table, figure, metrics_of

Tables = Mapping[str, Rows]
"""A study's scores, and each of its extras, by name."""
INTERVALS = "± is a 95% t-interval over seeds"


class Measured(NamedTuple):
    label: str
    """The study, its scale, and what that is worth. Every table's title ends with it."""
    varied: Sequence[str]
    shown: Tables
    """What conclusions are drawn from: the user's rows, the published ones, or both."""
    own: Tables
    reference: Tables

    def rows(self, table: str = "scores") -> Rows:
        return self.shown.get(table, [])

    @property
    def metrics(self) -> dict[str, str]:
        return metrics_of(self.rows())


def overview(study: Measured) -> Findings:
    return Findings((scores(study), *against_the_best(study), *dots(study))) + on_logs(study)


def scores(study: Measured) -> Table:
    keys = (*study.varied, "policy", "scored_in")
    shown = seeds.grouped(study.rows(), *keys)
    apart = study.shown != study.reference
    beside = seeds.grouped(study.reference.get("scores", []), *keys) if apart else {}
    header = [*study.varied, "policy", "scored in", *study.metrics.values(), "success by seed"]
    header += ["steps, millions"]
    header += [f"published {label}" for label in study.metrics.values()] if beside else []
    lines = []
    for group in shown | beside:
        rows = shown.get(group, [])
        ours, published = (
            [seeds.summary(each, metric, ".3f") for metric in study.metrics]
            for each in (rows, beside.get(group, []))
        )
        steps = max(seeds.values(rows, "total_steps"), default=None)
        line = [*group, *ours, seeds.each_seed(rows), figure(steps and steps / 1e6)]
        lines.append(line + published * bool(beside))
    return Table(f"Scores in simulation; {INTERVALS} ({study.label})", header, lines)


def against_the_best(study: Measured) -> list[Table]:
    lines = []
    for (policy, world), rows in seeds.grouped(study.rows(), "policy", "scored_in").items():
        groups = {_name(key): each for key, each in seeds.grouped(rows, *study.varied).items()}
        best, *others = sorted(groups, key=lambda name: _rank(groups[name]), reverse=True)
        for name in others:
            gaps = (seeds.compared(groups[best], groups[name], metric) for metric in study.metrics)
            lines.append([policy, world, best, name, *chain(*gaps)])
    header = ["policy", "scored in", "best", "against"]
    header += chain(*((title, "told apart") for title in study.metrics.values()))
    title = f"Differences from the best in success, with 95% t-intervals ({study.label})"
    return [Table(title, header, lines)] if lines else []


def dots(study: Measured) -> list[Plot]:
    found = []
    for number, ((world,), rows) in enumerate(seeds.grouped(study.rows(), "scored_in").items()):
        groups = seeds.grouped(rows, *study.varied, "policy")
        plot, grid = panels(1, len(study.metrics), 0.8 + 0.22 * len(groups), sharey=True)
        for axes, (metric, title) in zip(grid[0], study.metrics.items(), strict=True):
            for line, each in enumerate(groups.values()):
                samples = seeds.values(each, metric)
                axes.barh(line, seeds.mean(each, metric), color=ESTIMATE, alpha=0.35)
                axes.plot(samples, [line] * len(samples), "o", color=TRUTH, markersize=3)
            axes.set_xlabel(title)
            if metric == "success_rate":
                axes.set_xlim(0, 1.03)
        name_rows(grid[0, 0], [_name(group) for group in groups])
        caption = f"In {world}. Each dot is a seed, and the bar is their mean."
        found.append(Plot(f"scores-{number}", caption, plot))
    return found


def on_logs(study: Measured) -> Findings:
    lines = [
        [
            _name(group[:-1]),
            group[-1] + " (SIMULATED)" * (str(rows[0]["simulated"]) == "True"),
            seeds.summary(rows, "rmse_vx"),
            seeds.summary(rows, "mean_payload", ".1f"),
            figure(seeds.mean(rows, "ood_share")),
        ]
        for group, rows in seeds.grouped(study.rows("logs"), *study.varied, "log").items()
    ]
    header = ["student", "log", "forward velocity RMSE, m/s", "payload read, kg", "unfamiliar"]
    title = f"The students on logs, without co-training ({study.label})"
    return Findings((Table(title, header, lines),) if lines else ())


def _rank(rows: Rows) -> tuple[float, float]:
    """By success. A task in which nothing can fail is told apart by its return."""
    returns = seeds.values(rows, "episode_return")
    return seeds.mean(rows), seeds.mean(rows, "episode_return") if returns else 0


def _name(group: Sequence[str]) -> str:
    return ", ".join(filter(None, group))
