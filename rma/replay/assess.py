"""What a trace says: its errors where there is a reference, and whether to trust the rest."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from envs.tasks.walk.limbs import TRUNK_CHANNELS
from envs.tasks.walk.observations import FRAME_CHANNELS
from rma.logs.log import Log
from rma.replay.odometry import BLENDED, LEGS_ALONE
from rma.replay.readouts import Change, Readout, changes, columns, curves, summarise
from rma.replay.reference import FILTER, has_true_velocity
from rma.replay.trace import Novelty, Trace

_CAUSES = 4


@dataclass(frozen=True)
class Assessment:
    run: str
    log: str
    simulated: bool
    cotrained_on_it: bool
    """If so, its errors are not those of a held-out log."""
    windows: int
    mean: dict[str, float]
    """Of each read-out over every window, trusted or not."""
    readouts: dict[str, Readout]
    changes: list[Change]
    tare: float | None
    """What was taken off the payload, in kg."""
    rmse: dict[str, float]
    """Of each read-out that the log has a reference for, where it has one."""
    rmse_of_zero: dict[str, float]
    """What always answering zero would score."""
    coverage: dict[str, float]
    """The share of those windows in which its 90% interval holds the reference."""
    baselines: dict[str, dict[str, float]]
    """The RMSE of the velocity by other means, over the same windows."""
    against_filter: dict[str, float] | None
    """For a log without motion capture: the student's RMS difference from the learned filter."""
    reference: str | None
    """Where the reference velocity is from."""
    unvalidated: list[str]
    """The read-outs that this log has nothing to check against."""
    ood_score: float
    """The median over windows. 3.5% of simulated training windows score over 1."""
    ood_share: float
    """Of windows that score over 1."""
    ood_causes: dict[str, float]
    """The summaries furthest from training, with their mean distance in standard deviations."""
    limb_ood_share: float | None
    limb_ood_causes: dict[str, float] | None
    """The same two for the legs' physics, if the student reads that."""
    note: str
    derived: dict[str, str]
    assumed: tuple[str, ...]
    warnings: tuple[str, ...]


def assess(
    run: str, log: Log, trace: Trace, cotrained_on_it: bool = False, tare: float | None = None
) -> Assessment:
    estimates = columns(trace.readouts)
    truth = columns(trace.truth)
    truth = {name: values for name, values in truth.items() if np.isfinite(values).any()}
    own = curves(trace)
    coverage = {}
    for name, values in truth.items():
        _, _, low, high = own[name]
        if low is not None and high is not None:
            coverage[name] = float(((low <= values) & (values <= high))[np.isfinite(values)].mean())
    against_filter = None
    if FILTER in trace.baselines and not has_true_velocity(log):
        filtered = columns({"velocity": trace.baselines[FILTER]})
        against_filter = {axis: _rms(estimates[axis] - filtered[axis]) for axis in ("vx", "vy")}
    source = "the simulator" if log.simulated else "the log's true velocity"
    baselines = {
        name: {axis: _rms(velocity[:, i] - truth[axis]) for i, axis in enumerate(("vx", "vy"))}
        for name, velocity in trace.baselines.items()
        if "vx" in truth
    }
    return Assessment(
        run=run,
        log=log.name,
        simulated=log.simulated,
        cotrained_on_it=cotrained_on_it,
        windows=len(trace.time),
        mean={name: float(values.mean()) for name, values in estimates.items()},
        readouts={name: summarise(name, curve) for name, curve in own.items()},
        changes=changes(trace),
        tare=tare,
        rmse={name: _rms(estimates[name] - values) for name, values in truth.items()},
        rmse_of_zero={name: _rms(values) for name, values in truth.items()},
        coverage=coverage,
        baselines=baselines,
        against_filter=against_filter,
        reference=log.derived.get("velocity", source) if "vx" in truth else None,
        unvalidated=[name for name in estimates if name not in truth],
        ood_score=float(np.median(trace.gait.score)),
        ood_share=float(np.mean(trace.gait.score > 1)),
        ood_causes=_causes(trace.gait, FRAME_CHANNELS),
        limb_ood_share=float(np.mean(trace.limbs.score > 1)) if trace.limbs else None,
        limb_ood_causes=_causes(trace.limbs, TRUNK_CHANNELS) if trace.limbs else None,
        note=log.note,
        derived=dict(log.derived),
        assumed=log.assumed,
        warnings=log.warnings,
    )


def best_odometry(trace: Trace) -> dict[str, np.ndarray]:
    return columns({"velocity": trace.baselines.get(BLENDED, trace.baselines[LEGS_ALONE])})


def trace_columns(trace: Trace, simulated: bool) -> dict[str, np.ndarray]:
    """Those of a trace's CSV file. Later versions add columns only at the end."""
    first = (
        columns(trace.readouts)
        | {f"z{i}": values for i, values in enumerate(trace.latent.T)}
        | {"ood_score": trace.gait.score}
        | {f"odometry_{name}": values for name, values in best_odometry(trace).items()}
        | {f"true_{name}": values for name, values in columns(trace.truth).items()}
        | {"simulated": np.full(len(trace.time), simulated)}
    )
    last = {"limb_ood_score": trace.limbs.score} if trace.limbs else {}
    if FILTER in trace.baselines:
        filtered = columns({"velocity": trace.baselines[FILTER]})
        last |= {f"filter_{name}": values for name, values in filtered.items()}
    for name, curve in curves(trace).items():
        if curve.low is not None and curve.high is not None:
            last |= {f"{name}_low": curve.low, f"{name}_high": curve.high}
    first, last = ({n: x.astype(np.float32) for n, x in part.items()} for part in (first, last))
    elapsed = (trace.time - trace.start).round(6)
    return {"time": trace.time.round(6), **first, "elapsed": elapsed, **last}


def _causes(novelty: Novelty, channels: Sequence[str]) -> dict[str, float]:
    names = [f"{kind} {channel}" for kind in ("mean", "spread of") for channel in channels]
    flagged = novelty.score > 1
    deviation = novelty.deviations[flagged if flagged.any() else slice(None)].mean(axis=0)
    return {names[i]: float(deviation[i]) for i in np.argsort(-abs(deviation))[:_CAUSES]}


def _rms(values: np.ndarray) -> float:
    return float(np.sqrt(np.nanmean(values**2)))
