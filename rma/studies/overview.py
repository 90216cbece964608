"""What any study's rows say."""

from collections.abc import Callable

from rma.evaluate import ablation_findings
from rma.report import seeds
from rma.report.findings import Findings, Plot, panels
from rma.report.plots import ESTIMATE, TRUTH, name_rows
from rma.report.seeds import Rows
from rma.report.tables import Table, figure
from rma.studies import adaptation_findings, curves
from rma.studies.differences import differences
from rma.studies.measured import INTERVALS, Measured


def overview(study: Measured) -> Findings:
    found = Findings((scores(study), *differences(study), *dots(study)))
    found += together(study)
    found += by_group(study, "adaptation", adaptation_findings.findings)
    found += by_group(study, "knock-out", ablation_findings.knock_out)
    found += by_group(study, "meaning", lambda rows, label: ablation_findings.shares(rows))
    return found + on_logs(study)


def scores(study: Measured) -> Table:
    keys = (*study.varied, "policy", "scored_in")
    shown = seeds.grouped(study.rows(), *keys)
    apart = study.shown != study.reference
    beside = seeds.grouped(study.reference.get("scores", []), *keys) if apart else {}
    header = [*study.varied, "policy", "scored in", *study.metrics.values(), "success by seed"]
    header += ["steps, millions"]
    header += [f"published {label}" for label in study.metrics.values()] if beside else []
    lines = []
    for key in shown | beside:
        *group, policy, world = key
        rows = shown.get(key, [])
        ours, published = (
            [seeds.summary(each, metric) for metric in study.metrics]
            for each in (rows, beside.get(key, []))
        )
        policy = "baseline" if tuple(group) in study.baselines and policy != "no-adapt" else policy
        steps = max(seeds.values(rows, "total_steps"), default=None)
        line = [*group, policy, world, *ours, seeds.each_seed(rows), figure(steps and steps / 1e6)]
        lines.append(line + published * bool(beside))
    return Table(f"Scores in simulation; {INTERVALS} ({study.label})", header, lines)


def dots(study: Measured) -> list[Plot]:
    found = []
    for number, ((world,), rows) in enumerate(seeds.grouped(study.rows(), "scored_in").items()):
        groups = seeds.grouped(rows, *study.varied, "policy")
        plot, grid = panels(1, len(study.metrics), 0.9 + 0.26 * len(groups), sharey=True)
        for axes, (metric, title) in zip(grid[0], study.metrics.items(), strict=True):
            means, bars = seeds.error_bars(list(groups.values()), metric)
            axes.errorbar(means, range(len(groups)), xerr=bars, fmt="o", color=ESTIMATE)
            for line, each in enumerate(groups.values()):
                samples = seeds.values(each, metric)
                axes.plot(samples, [line + 0.25] * len(samples), ".", color=TRUTH, markersize=3)
            axes.set_xlabel(title)
        name_rows(grid[0, 0], [study.name(key[:-1], key[-1]) for key in groups])
        caption = f"{study.metric_names} in {world}. Small dots are seeds. {seeds.bars_note(rows)}"
        found.append(Plot(f"scores-{number}", caption, plot))
    return found


def together(study: Measured, quoted: curves.Quoted | None = None) -> Findings:
    """The extras in which all methods share a plot."""
    plots = [curves.sweeps(study, quoted)] if study.rows("sweeps") else []
    plots += [curves.budget(study)] if study.rows("budget") else []
    return Findings(tuple(plots))


def by_group(study: Measured, table: str, report: Callable[[Rows, str], Findings]) -> Findings:
    """An extra of which each group has plots of its own. `report` takes the end of its titles."""
    groups = seeds.grouped(study.rows(table), *study.varied)
    if len(groups) == 1:
        return report(study.rows(table), f" ({study.label})")
    parts = []
    for number, (group, rows) in enumerate(groups.items()):
        name = study.name(group)
        for part in report(rows, f" ({name}; {study.label})").parts:
            if isinstance(part, Plot):
                part = Plot(f"{part.name}-{number}", f"{name}. {part.caption}", part.figure)
            parts.append(part)
    return Findings(tuple(parts))


def on_logs(study: Measured) -> Findings:
    lines = [
        [
            study.name(group[:-1]),
            group[-1] + " (SIMULATED)" * (str(rows[0]["simulated"]) == "True"),
            seeds.summary(rows, "rmse_vx"),
            seeds.summary(rows, "mean_payload"),
            seeds.summary(rows, "ood_share"),
        ]
        for group, rows in seeds.grouped(study.rows("logs"), *study.varied, "log").items()
    ]
    header = ["student", "log", "forward velocity RMSE, m/s", "payload read, kg", "unfamiliar"]
    title = f"The students on logs, without co-training ({study.label})"
    return Findings((Table(title, header, lines),) if lines else ())
