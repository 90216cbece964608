"""What logs showed, as rows of text."""

from collections.abc import Mapping, Sequence

from rma.replay.assess import Assessment
from rma.replay.readouts import Readout
from rma.replay.reference import FILTER
from rma.replay.twins import KPIS, Comparison
from rma.report.tables import Table, figure

_SHOWN = {"vx": "m/s", "vy": "m/s", "friction": "", "payload": "kg", "push_x": "N", "push_y": "N"}
_OFTEN = 0.2


def summary(log: Assessment, after: Assessment | None = None) -> list[Table]:
    """`after` is of the same log, read by the student once co-trained."""
    where = f"the SIMULATED log {log.log}" if log.simulated else f"the real log {log.log}"
    students = {"": log} if after is None else {"before: ": log, "after: ": after}
    header = [
        f"{when}{what}" for when in students for what in ("mean [90% interval]", "trusted", "RMSE")
    ]
    rows = []
    for name, unit in _SHOWN.items():
        row = [name, unit]
        for each in students.values():
            read = each.readouts[name]
            row += [_reading(read), f"{read.trusted_share:.0%} of the time", _rmse(each, name)]
        rows.append(row)
    title = f"On {where}" + (", before and after co-training" if after else "")
    tables = [Table(title, ["read-out", "unit", *header], rows)]

    names = {"the student": log} | ({"the student, co-trained": after} if after else {})
    if log.reference:
        methods = {name: each.rmse for name, each in names.items()}
        methods |= log.baselines | {"always zero": log.rmse_of_zero}
        tables.append(_velocity_table(f"RMSE against {log.reference}, m/s", methods))
    if log.against_filter:
        methods = {name: each.against_filter or {} for name, each in names.items()}
        title = f"RMS difference from {FILTER}, which stands in for motion capture, m/s"
        tables.append(_velocity_table(title, methods))
    return tables


def changes(log: Assessment) -> list[Table]:
    """One table, or none if nothing changed."""
    rows = [
        [
            f"{change.time:.1f}",
            change.readout,
            f"from {figure(change.before)} to {figure(change.after)}",
            _SHOWN[change.readout],
            "yes" if change.trusted else "no",
        ]
        for change in log.changes
    ]
    header = ["at, s", "read-out", "change", "unit", "trusted"]
    return [Table("Changes", header, rows)] if rows else []


def verdict(log: Assessment) -> str:
    """Whether the student has seen anything like this log, and if not, what is new to it."""
    words = []
    doubted = "read-outs"
    if log.limb_ood_share is not None and log.limb_ood_causes is not None:
        doubted = "z or the other read-outs"
        words.append(
            "The velocity, friction, payload and push come from the legs' physics, which is "
            f"unlike the student's training in {log.limb_ood_share:.0%} of the windows."
        )
        if log.limb_ood_share >= _OFTEN:
            words.append(f"Furthest from training: {_listed(log.limb_ood_causes)}.")
    words.append(
        f"The gait lies outside what the student has seen in {log.ood_share:.0%} of the windows "
        f"(median score {log.ood_score:.1f}, where 3.5% of training windows score over 1)."
    )
    if log.ood_share >= _OFTEN:
        words.append(f"Furthest from training: {_listed(log.ood_causes)}.")
        words.append(f"Do not trust {doubted} in those windows.")
    if log.tare is not None:
        words.append(f"A tare of {log.tare:.1f} kg has been taken off the payload.")
    elif not log.simulated and log.readouts["payload"].trusted:
        words.append("The payload includes the motors' own error; --tare takes that off.")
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
        "gait outside training",
    ]
    return Table("Students on logs", header, rows)


def record(log: Assessment) -> dict[str, object]:
    """A row of a comparison's CSV file."""
    facts = ("log", "run", "simulated", "cotrained_on_it", "windows", "ood_score", "ood_share")
    return (
        {name: getattr(log, name) for name in facts}
        | {f"mean_{name}": log.mean[name] for name in _SHOWN}
        | {f"trusted_{name}": log.readouts[name].trusted for name in _SHOWN}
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


def _reading(read: Readout) -> str:
    if read.at_least is not None:
        return f"at least {figure(read.at_least)}"
    return figure(read.mean, read.interval) if read.trusted else "not trusted"


def _velocity_table(title: str, methods: Mapping[str, Mapping[str, float]]) -> Table:
    rows = [[name, figure(rmse["vx"]), figure(rmse["vy"])] for name, rmse in methods.items()]
    return Table(title, ["velocity from", "vx", "vy"], rows)


def _listed(causes: Mapping[str, float]) -> str:
    return ", ".join(f"{name} ({sigmas:+.1f} sd)" for name, sigmas in causes.items())


def _rmse(log: Assessment, name: str) -> str:
    return "unvalidated" if name in log.unvalidated else figure(log.rmse[name])


def _mean_and_error(log: Assessment, name: str) -> str:
    error = "unvalidated" if name in log.unvalidated else f"RMSE {figure(log.rmse[name])}"
    return f"{_reading(log.readouts[name])} ({error})"
