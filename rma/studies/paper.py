"""The paper's Table II and its claim, beside what a study measured."""

from rma.report import seeds
from rma.report.findings import Findings
from rma.report.seeds import Rows
from rma.report.tables import Table
from rma.studies import paper_plots
from rma.studies.overview import INTERVALS, Measured, on_logs
from rma.studies.paper_plots import NAMES

_COLUMNS = {
    "success_rate": ("success", ".3f"),
    "time_to_fall": ("time to fall", ".2f"),
    "paper_reward": ("reward", ".2f"),
    "forward_distance": ("distance, m", ".2f"),
    "torque": ("torque", ".0f"),
    "smoothness": ("smoothness", ".0f"),
    "impact": ("impact", ".1f"),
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
_PAIRS = [("expert", "rma"), *(("rma", other) for other in NAMES if other not in ("rma", "expert"))]
_NEAR_EXPERT = 0.04


def reproduction(study: Measured) -> Findings:
    methods = {name: rows for (name,), rows in seeds.grouped(study.rows(), "method").items()}
    pairs = [
        [NAMES[first], NAMES[second], *seeds.compared(methods[first], methods[second])]
        for first, second in (*_PAIRS, ("robust", "no-adapt"))
        if first in methods and second in methods
    ]
    differences = Table(
        f"Differences in success, with 95% t-intervals ({study.label})",
        ["method", "against", "difference", "told apart"],
        pairs,
    )
    tables = (table_two(study), by_seed(study), *[differences] * bool(pairs))
    return Findings((*claim(methods), *tables)) + paper_plots.figures(study) + on_logs(study)


def claim(methods: dict[str, list[seeds.Row]]) -> list[str]:
    """That RMA beats Robust, which beats no adaptation, and that RMA is near the Expert."""
    if not {"rma", "robust", "no-adapt", "expert"} <= methods.keys():
        return []
    verdicts = []
    for first, second, bar, words in (
        ("rma", "robust", 0, "above"),
        ("robust", "no-adapt", 0, "above"),
        ("rma", "expert", -_NEAR_EXPERT, f"within {_NEAR_EXPERT} of"),
    ):
        gap, interval = seeds.difference(methods[first], methods[second])
        holds = round(gap, 9) >= bar if bar else round(gap, 9) > 0
        doubt = (
            "" if seeds.leaves_out(interval, bar) else f", which these seeds cannot tell from {bar}"
        )
        verdict = f"{'yes' if holds else 'no'} ({gap:+.3f}{doubt})"
        verdicts.append(f"{NAMES[first]} {words} {NAMES[second]}: {verdict}")
    return [f"The paper's claim, in mean success. {'. '.join(verdicts)}."]


def table_two(study: Measured) -> Table:
    sources = {"yours": study.own, "our reference": study.reference}
    lines = []
    for method, name in _names([*study.rows(), *study.reference.get("scores", [])]).items():
        for source, tables in sources.items():
            rows = seeds.where(tables.get("scores", []), method=method)
            if rows:
                cells = (seeds.summary(rows, key, style) for key, (_, style) in _COLUMNS.items())
                lines.append([name, source, *cells])
        if method in _TABLE_II:
            lines.append([name, "the paper", *(f"{value:g}" for value in _TABLE_II[method])])
    header = ["method", "from", *(title for title, _ in _COLUMNS.values())]
    return Table(f"Table II, in simulation; {INTERVALS} ({study.label})", header, lines)


def by_seed(study: Measured) -> Table:
    lines = []
    for method, name in _names(study.rows()).items():
        rows = seeds.where(study.rows(), method=method)
        if rows:
            speeds = (
                seeds.summary(rows, key, ".3f") for key in ("forward_speed", "tracking_error")
            )
            steps = f"{seeds.mean(rows, 'total_steps') / 1e6:.3g}"
            lines.append([name, seeds.each_seed(rows), *speeds, steps])
    header = ["method", "success by seed", "forward speed, m/s", "error, m/s", "steps, millions"]
    return Table(f"Every seed, and how each method walked ({study.label})", header, lines)


def _names(rows: Rows) -> dict[str, str]:
    """The paper's methods in its order, and then any that the user has added."""
    return NAMES | {row["method"]: row["method"] for row in rows if row["method"] not in NAMES}
