"""What logs showed, as rows of text."""

from collections.abc import Mapping, Sequence

from rma.replay.assess import Assessment
from rma.replay.twins import KPIS, Comparison
from rma.report.tables import Table, figure

_SHOWN = {"vx": "m/s", "vy": "m/s", "friction": "", "payload": "kg", "push_x": "N", "push_y": "N"}


def summary(log: Assessment, after: Assessment | None = None) -> list[Table]:
    """`after` is of the same log, read by the student once co-trained."""
    where = f"the SIMULATED log {log.log}" if log.simulated else f"the real log {log.log}"
    students = {"": log} if after is None else {"before: ": log, "after: ": after}
    header = [f"{when}{what}" for when in students for what in ("mean", "RMSE")]
    rows = [
        [name, unit]
        + [
            cell
            for each in students.values()
            for cell in (figure(each.mean[name]), _rmse(each, name))
        ]
        for name, unit in _SHOWN.items()
    ]
    title = f"On {where}" + (", before and after co-training" if after else "")
    tables = [Table(title, ["read-out", "unit", *header], rows)]
    if log.reference:
        methods = {"the student": log.rmse} | (
            {"the student, co-trained": after.rmse} if after else {}
        )
        methods |= log.baselines | {"always zero": log.rmse_of_zero}
        rows = [[name, figure(rmse["vx"]), figure(rmse["vy"])] for name, rmse in methods.items()]
        tables.append(
            Table(f"RMSE against {log.reference}, m/s", ["velocity from", "vx", "vy"], rows)
        )
    return tables


def verdict(log: Assessment) -> str:
    """Whether the student has seen anything like this log, and if not, what is new to it."""
    words = [
        f"{log.ood_share:.0%} of its windows lie outside what the student has seen (median score "
        f"{log.ood_score:.1f}, where 3.5% of training windows score over 1)."
    ]
    if log.ood_share >= 0.2:
        causes = ", ".join(f"{name} ({sigmas:+.1f} sd)" for name, sigmas in log.ood_causes.items())
        words.append(f"Furthest from training: {causes}. Do not trust read-outs in those windows.")
    if log.cotrained_on_it:
        words.append("The student was co-trained on this log, so it is not held out.")
    return " ".join(words)


def comparison(results: Sequence[Assessment]) -> Table:
    rows = [
        [
            r.log + " (SIMULATED)" * r.simulated,
            r.run + " (co-trained on it)" * r.cotrained_on_it,
            figure(r.rmse.get("vx")),
            figure(
                min(
                    (rmse["vx"] for name, rmse in r.baselines.items() if "odometry" in name),
                    default=None,
                )
            ),
            *(_mean_and_error(r, name) for name in ("payload", "friction")),
            f"{r.ood_share:.0%}",
        ]
        for r in results
    ]
    header = [
        "log",
        "student",
        "vx RMSE, m/s",
        "odometry's",
        "payload, kg",
        "friction",
        "outside training",
    ]
    return Table("Students on logs", header, rows)


def record(log: Assessment) -> dict[str, object]:
    """A row of a comparison's CSV file."""
    facts = ("log", "run", "simulated", "cotrained_on_it", "windows", "ood_score", "ood_share")
    return (
        {name: getattr(log, name) for name in facts}
        | {f"mean_{name}": log.mean[name] for name in _SHOWN}
        | {f"rmse_{name}": log.rmse.get(name) for name in _SHOWN}
        | {f"rmse_vx_{name.replace(' ', '_')}": rmse["vx"] for name, rmse in log.baselines.items()}
        | {"unvalidated": " ".join(n for n in _SHOWN if n in log.unvalidated), "note": log.note}
    )


def gap(result: Comparison, world: str, simulated: bool) -> Table:
    rows = [
        [
            name,
            unit,
            figure(result.simulation.get(name), style=".3g"),
            _real(result, name),
            figure(result.sim2real_gap.get(name), style="+.3g"),
        ]
        for name, unit in KPIS.items()
    ]
    logs = "logged (SIMULATED)" if simulated else "real"
    title = f"Trials: {result.trials}, each simulated under its own commands in {world}"
    return Table(title, ["", "unit", "predicted", logs, "sim2real_gap"], rows)


def versions(history: Mapping[str, Comparison]) -> Table:
    rows = [
        [
            name,
            str(c.trials),
            _real(c, "success_rate"),
            *(figure(c.sim2real_gap.get(k), style="+.3g") for k in KPIS),
        ]
        for name, c in history.items()
    ]
    header = ["version", "trials", "success in them", *(name.replace("_", " ") for name in KPIS)]
    return Table("The gap over all trials kept, oldest version first", header, rows)


def _real(result: Comparison, name: str) -> str:
    if name == "success_rate" and result.with_outcome:
        return f"{figure(result.real[name], result.real_success_interval)} of {result.with_outcome}"
    return figure(result.real.get(name), style=".3g")


def _rmse(log: Assessment, name: str) -> str:
    return "unvalidated" if name in log.unvalidated else figure(log.rmse[name])


def _mean_and_error(log: Assessment, name: str) -> str:
    error = "unvalidated" if name in log.unvalidated else f"RMSE {figure(log.rmse[name])}"
    return f"{figure(log.mean[name])} ({error})"
