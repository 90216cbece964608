"""The paper's Table II and its claim, beside what a study measured."""

from dataclasses import replace

from rma.report import seeds
from rma.report.findings import Findings
from rma.report.seeds import Rows
from rma.report.tables import Table
from rma.studies import adaptation_findings
from rma.studies.curves import Quoted
from rma.studies.differences import gap_table, gaps
from rma.studies.measured import INTERVALS, Measured
from rma.studies.overview import by_group, on_logs, together

NAMES = {
    "robust": "Robust",
    "sysid": "SysID",
    "awr": "AWR",
    "no-adapt": "RMA without adaptation",
    "rma": "RMA",
    "expert": "Expert",
    "robust-history": "Robust with history",
}
_COLUMNS = {
    "success_rate": "success",
    "time_to_fall": "time to fall",
    "paper_reward": "reward",
    "forward_distance": "distance, m",
    "torque": "torque",
    "smoothness": "smoothness",
    "impact": "impact",
}
_TABLE_II = {
    "robust": (0.624, 0.80, 4.62, 1.13, 527.6, 122.5, 4.20),
    "sysid": (0.565, 0.74, 4.82, 1.17, 565.9, 149.8, 4.03),
    "awr": (0.417, 0.65, 4.17, 0.95, 599.7, 162.6, 4.02),
    "no-adapt": (0.521, 0.75, 4.72, 1.15, 524.2, 106.3, 4.55),
    "rma": (0.735, 0.85, 5.22, 1.34, 500.0, 92.9, 4.27),
    "expert": (0.762, 0.86, 5.23, 1.35, 485.1, 85.6, 3.90),
}
"""Kumar, Fu, Pathak and Malik, RSS 2021, as quoted in public notes on the paper."""
_SWEPT = {
    "payload": (0, 5, 10, 15),
    "terrain": (0.25, 0.30, 0.35, 0.40),
    "friction": (0.8, 0.2, 0.05, 0.0125),
}
_PERCENT_IN_THE_PAPER = {
    "payload": {"robust": (81, 55, 26, 11), "rma": (86, 67, 38, 15), "expert": (91, 81, 56, 27)},
    "terrain": {"robust": (72, 59, 47, 34), "rma": (79, 71, 58, 45), "expert": (88, 76, 68, 48)},
    "friction": {"robust": (92, 60, 32, 26), "rma": (86, 78, 50, 41), "expert": (94, 86, 59, 52)},
}
"""Read off the plots in the authors' supplement."""
_PAIRS = [("expert", "rma"), *(("rma", other) for other in NAMES if other not in ("rma", "expert"))]
_NEAR_EXPERT = 0.04


def reproduction(study: Measured) -> Findings:
    study = replace(study, names={(method,): name for method, name in NAMES.items()})
    methods = {name: rows for (name,), rows in seeds.grouped(study.rows(), "method").items()}
    found = Findings((*claim(methods), table_two(study), by_seed(study)))
    found += differences(study, methods)
    quoted: Quoted = {
        factor: {
            (method,): (values, [x / 100 for x in percent])
            for method, percent in _PERCENT_IN_THE_PAPER[factor].items()
        }
        for factor, values in _SWEPT.items()
    }
    found += together(study, quoted)
    return found + by_group(study, "adaptation", adaptation_findings.findings) + on_logs(study)


def differences(study: Measured, methods: dict[str, list[seeds.Row]]) -> Findings:
    lines = [
        [NAMES[first], NAMES[second], *gaps(study, methods[first], methods[second])]
        for first, second in (*_PAIRS, ("robust", "no-adapt"))
        if first in methods and second in methods
    ]
    return Findings(tuple(gap_table(study, "Differences", ["method", "minus"], lines)))


def claim(methods: dict[str, list[seeds.Row]]) -> list[str]:
    """That RMA beats Robust, which beats no adaptation, and that RMA is near the Expert."""
    verdicts = []
    for first, second, bar, words in (
        ("rma", "robust", 0, "above"),
        ("robust", "no-adapt", 0, "above"),
        ("rma", "expert", -_NEAR_EXPERT, f"within {_NEAR_EXPERT} of"),
    ):
        if first not in methods or second not in methods:
            continue
        gap, interval = seeds.difference(methods[first], methods[second])
        holds = round(gap, 9) >= bar if bar else round(gap, 9) > 0
        doubt = (
            "" if seeds.leaves_out(interval, bar) else f", which these seeds cannot tell from {bar}"
        )
        shown, _ = seeds.compared(methods[first], methods[second])
        verdict = f"{'yes' if holds else 'no'} ({shown}{doubt})"
        verdicts.append(f"{NAMES[first]} {words} {NAMES[second]}: {verdict}")
    return [f"The paper's claim, in mean success. {'. '.join(verdicts)}."] if verdicts else []


def table_two(study: Measured) -> Table:
    sources = {"yours": study.own, "our reference": study.reference}
    lines = []
    for method, name in _names([*study.rows(), *study.reference.get("scores", [])]).items():
        for source, tables in sources.items():
            rows = seeds.where(tables.get("scores", []), method=method)
            if rows:
                cells = (seeds.summary(rows, key) for key in _COLUMNS)
                lines.append([name, source, *cells])
        if method in _TABLE_II:
            lines.append([name, "the paper", *(f"{value:g}" for value in _TABLE_II[method])])
    header = ["method", "from", *_COLUMNS.values()]
    return Table(f"Table II, in simulation; {INTERVALS} ({study.label})", header, lines)


def by_seed(study: Measured) -> Table:
    lines = []
    for method, name in _names(study.rows()).items():
        rows = seeds.where(study.rows(), method=method)
        if rows:
            speeds = (seeds.summary(rows, key) for key in ("forward_speed", "tracking_error"))
            steps = f"{seeds.mean(rows, 'total_steps') / 1e6:.3g}"
            lines.append([name, seeds.each_seed(rows), *speeds, steps])
    header = ["method", "success by seed", "forward speed, m/s", "error, m/s", "steps, millions"]
    return Table(f"Every seed, and how each method walked ({study.label})", header, lines)


def _names(rows: Rows) -> dict[str, str]:
    """The methods of these rows: the paper's in its order, and then any that the user has added."""
    present = [row["method"] for row in rows]
    return {method: NAMES.get(method, method) for method in (*NAMES, *present) if method in present}
