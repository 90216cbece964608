"""What a trace says: its errors where there is a reference, and whether to trust the rest."""

from dataclasses import dataclass

import numpy as np

from envs.tasks.quantities import entry_names
from envs.tasks.walk.observations import FRAME_CHANNELS
from rma.logs.log import Log
from rma.replay.odometry import BLENDED, LEGS_ALONE
from rma.replay.trace import Trace

_SUMMARIES = [f"{kind} {channel}" for kind in ("mean", "spread of") for channel in FRAME_CHANNELS]


@dataclass(frozen=True)
class Assessment:
    run: str
    log: str
    simulated: bool
    cotrained_on_it: bool
    """If so, its errors are not those of a held-out log."""
    windows: int
    mean: dict[str, float]
    """Of each read-out over the log."""
    rmse: dict[str, float]
    """Of each read-out that the log has a reference for, where it has one."""
    rmse_of_zero: dict[str, float]
    """What always answering zero would score."""
    baselines: dict[str, dict[str, float]]
    """The RMSE of the velocity by other means, over the same windows."""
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
    note: str
    derived: dict[str, str]
    assumed: tuple[str, ...]
    warnings: tuple[str, ...]


def assess(run: str, log: Log, trace: Trace, cotrained_on_it: bool = False) -> Assessment:
    estimates = columns(trace.readouts)
    truth = columns(trace.truth)
    truth = {name: values for name, values in truth.items() if np.isfinite(values).any()}
    flagged = trace.novelty > 1
    deviation = trace.deviations[flagged if flagged.any() else slice(None)].mean(axis=0)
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
        rmse={name: _rms(estimates[name] - values) for name, values in truth.items()},
        rmse_of_zero={name: _rms(values) for name, values in truth.items()},
        baselines=baselines,
        reference=log.derived.get("velocity", source) if "vx" in truth else None,
        unvalidated=[name for name in estimates if name not in truth],
        ood_score=float(np.median(trace.novelty)),
        ood_share=float(flagged.mean()),
        ood_causes={_SUMMARIES[i]: float(deviation[i]) for i in np.argsort(-abs(deviation))[:4]},
        note=log.note,
        derived=dict(log.derived),
        assumed=log.assumed,
        warnings=log.warnings,
    )


def columns(vectors: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Each entry of each vector under a name of its own, with the velocity first."""
    flat: dict[str, np.ndarray] = {}
    for name in sorted(vectors, key=lambda name: name != "velocity"):
        labels = entry_names(name, vectors[name].shape[-1])
        flat |= dict(zip(labels, np.moveaxis(vectors[name], -1, 0), strict=True))
    return flat


def best_odometry(trace: Trace) -> dict[str, np.ndarray]:
    return columns({"velocity": trace.baselines.get(BLENDED, trace.baselines[LEGS_ALONE])})


def trace_columns(trace: Trace, simulated: bool) -> dict[str, np.ndarray]:
    """Those of a trace's CSV file."""
    values = (
        columns(trace.readouts)
        | {f"z{i}": values for i, values in enumerate(trace.latent.T)}
        | {"ood_score": trace.novelty}
        | {f"odometry_{name}": values for name, values in best_odometry(trace).items()}
        | {f"true_{name}": values for name, values in columns(trace.truth).items()}
        | {"simulated": np.full(len(trace.time), simulated)}
    )
    values = {name: column.astype(np.float32) for name, column in values.items()}
    return {"time": trace.time.round(6), **values, "elapsed": (trace.time - trace.start).round(6)}


def _rms(values: np.ndarray) -> float:
    return float(np.sqrt(np.nanmean(values**2)))
