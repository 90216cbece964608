"""What identification, fine-tuning, selection and the loop found. Each takes its phase's result."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from envs.joints import PARTS
from rma.calibrate.identify import LEVEL, Evidence
from rma.calibrate.response_model import YAW_WEIGHT
from rma.calibrate.windows import STEP
from rma.report.findings import Caution, Findings, Plot, panels
from rma.report.plots import ALERT, ESTIMATE, TRUTH
from rma.report.tables import Table, figure

REPLAY_NOTE = (
    "Each window is replayed from its logged state, with no feedback. Intervals come from leaving "
    "windows out in turn, and do not cover an effect that the model lacks."
)
LOOP_NOTE = (
    "The gap is the simulated figure less the logged one. After calibration the simulator is the "
    "fitted robot; otherwise it is the nominal one. The rows are in gap.csv."
)


def identification(result: Any) -> Findings:
    errors = [
        [kind, f"{own['nominal']:.4f}", f"{own['fitted']:.4f}"]
        for kind, own in result.heldout_rmse_by_kind.items()
    ]
    rows = []
    for name, e in result.parameters.items():
        remark = f"outside the ranges of {result.trained_in}" * (name in result.outside_training)
        remark = "; ".join(
            filter(None, [e.undetermined and f"undetermined: {e.undetermined}", remark])
        )
        rows.append([name, e.unit, f"{e.nominal:.3g}", figure(e.value, e.interval, ".3g"), remark])
    tables = (
        Table("Held-out joint error, rad", ["", "nominal", "fitted"], errors),
        Table(f"With {LEVEL:.0%} intervals", ["", "unit", "nominal", "fitted", ""], rows),
    )
    return _cautions(result.simulated, result.warnings) + Findings(tables)


def replays(held_out: Mapping[str, Evidence], errors: Mapping[str, np.ndarray]) -> Findings:
    plots = []
    for kind, (_, windows) in held_out.items():
        shown = min(len(windows.qpos), 4 if windows.moments.shape[1] > 100 else 12)
        picture, grid = panels(len(PARTS), 1, 5, sharex=True)
        for joint, axes in enumerate(grid[:, 0]):
            logged = windows.angles[:shown, :, joint]
            before, after = logged + errors[kind][:, :shown, :, joint]
            for name, angles, style in (
                ("nominal", before, {"color": ALERT, "linestyle": ":"}),
                ("fitted", after, {"color": ESTIMATE}),
                ("logged", logged, {"color": TRUTH, "linestyle": "--", "linewidth": 1}),
            ):
                broken = np.pad(angles, ((0, 0), (0, 1)), constant_values=np.nan).ravel()
                axes.plot(STEP * np.arange(len(broken)), broken, label=name, **style)
            axes.set_ylabel(f"FR {PARTS[joint]}, rad")
        grid[0, 0].legend(frameon=False, ncols=3, loc="lower center", bbox_to_anchor=(0.5, 1))
        grid[-1, 0].set_xlabel("seconds of held-out windows, end to end")
        plots.append(Plot(kind, f"The first held-out windows, {kind}.", picture))
    return Findings(tuple(plots))


def actuators(result: Any) -> Findings:
    rows = [
        [model, f"{torque:.3f}", f"{result.heldout_motion_rmse[model]:.4f}"]
        for model, torque in result.heldout_torque_rmse.items()
    ]
    title = "Held-out RMS error, at kp {:g} and kd {:g}".format(*result.gains)
    table = Table(title, ["", "torque, N·m", "joint angle in a replay, rad"], rows)
    return _cautions(result.simulated, result.warnings) + Findings((table,))


def rounds(result: Any) -> Findings:
    rows = [
        [
            str(number),
            str(v.pairs),
            f"{v.cost_before:.3f} to {v.cost_after:.3f}",
            f"{v.falls_before:.3g} to {v.falls_after:.3g}",
            "kept" if v.kept else "dropped",
        ]
        for number, v in enumerate(result.rounds, start=1)
    ]
    title = (
        f"Velocity error by legs and IMU, plus {YAW_WEIGHT} × yaw rate error, on held-out trials"
    )
    table = Table(title, ["round", "trials", "error", "falls", ""], rows)
    changed = any(verdict.kept for verdict in result.rounds)
    state = "has the last residual that was kept" if changed else "is exactly the base policy"
    sentence = f"After {result.robot_minutes:.1f} minutes of trials, {result.run} {state}."
    return _cautions(result.simulated) + Findings((table, sentence) if rows else (sentence,))


def choice(result: Any) -> Findings:
    rows = [
        [
            c.run,
            str(c.trials),
            f"{c.simulated_cost:.3f}",
            figure(c.expected_cost, c.expected_cost_interval, ".3f"),
            f"{c.disparity:+.3f}",
            f"{c.chance_of_best:.0%}",
        ]
        for c in result.candidates
    ]
    title = f"Tracking error in m/s, 1 after a fall, by {result.velocity_from}; 90% intervals"
    header = ["", "trials", "simulated", "expected on the robot", "disparity", "chance of best"]
    advice = f"Best so far: {result.best}. Try next: {result.next_trial}."
    return _cautions(result.simulated) + Findings((Table(title, header, rows), advice))


def loop(result: Any) -> Findings:
    rows = [
        [
            p.robot,
            str(p.round),
            "as it came" if not p.round else "calibrated" if p.calibrated else "trained on",
            f"{p.robot_minutes:.1f}",
            f"{figure(p.success_rate)} of {p.trials}",
            *(
                figure(x, style=".3f")
                for x in (p.tracking_error, p.simulated_tracking_error, p.gap)
            ),
        ]
        for p in result.points
    ]
    header = ["", "round", "policy", "robot minutes", "success", "logged", "simulated", "gap"]
    table = Table("Tracking error, m/s", header, rows)
    absent = "No log is of this policy, so there is no gap to measure yet."
    advice = [f"Record next: {trial}." for trial in result.next_trials]
    return _cautions(result.simulated) + Findings((table if rows else absent, *advice))


def gap_by_round(points: Sequence[Any]) -> Findings:
    if not (known := [point for point in points if point.gap is not None]):
        return Findings()
    picture, grid = panels(1, 2, 3, sharey=True)
    for robot, marker in zip(dict.fromkeys(p.robot for p in known), "os^Dv" * 9, strict=False):
        own = [point for point in known if point.robot == robot]
        for name, line, style in (
            ("calibrated", [p for p in own if p.calibrated], {"color": ESTIMATE}),
            (
                "trained on",
                [p for p in own if not (p.calibrated and p.round)],
                {"color": ALERT, "linestyle": "--"},
            ),
        ):
            if name == "calibrated" or len(line) > 1:
                gaps = [abs(p.gap) for p in line]
                label = f"{robot}, {name}".replace("$", r"\$")
                grid[0, 0].plot([p.round for p in line], gaps, marker=marker, label=label, **style)
                grid[0, 1].plot([p.robot_minutes for p in line], gaps, marker=marker, **style)
    grid[0, 0].set(xlabel="round", ylabel="gap in tracking error, m/s", ylim=(0, None))
    grid[0, 0].set_xticks(sorted({point.round for point in known}))
    grid[0, 1].set_xlabel("minutes of robot time")
    picture.legend(frameon=False, fontsize=8, ncols=2, loc="outside upper center")
    return Findings((Plot("gap", "The size of the gap, by round and by robot time.", picture),))


def _cautions(simulated: bool, warnings: Sequence[str] = ()) -> Findings:
    said = ["The logs are SIMULATED, and say nothing about hardware."] * simulated
    said += ["\n".join(f"warning: {warning}" for warning in warnings)] * bool(warnings)
    return Findings(tuple(map(Caution, said)))
