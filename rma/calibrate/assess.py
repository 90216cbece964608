"""What a trace says: its errors where there is a reference, and whether to trust the rest."""

from dataclasses import dataclass

import numpy as np

from envs.embodiment import FRAME_CHANNELS
from rma.calibrate.replay import Trace
from rma.logs.log import Log

_SUMMARIES = [f"{kind} {channel}" for kind in ("mean", "spread of") for channel in FRAME_CHANNELS]
_AXES = {"velocity": ("vx", "vy", "vz"), "push": ("push_x", "push_y")}


@dataclass(frozen=True)
class Assessment:
    log: str
    simulated: bool
    windows: int
    mean: dict[str, float]
    """Of each read-out over the log."""
    rmse: dict[str, float]
    """Of each read-out that the log has a reference for."""
    rmse_of_zero: dict[str, float]
    """What always answering zero would score."""
    ood_score: float
    """The median over windows. 2% of simulated training windows score over 1."""
    ood_share: float
    """Of windows that score over 1."""
    ood_causes: dict[str, float]
    """The summaries furthest from training, with their mean distance in standard deviations."""
    warnings: tuple[str, ...]


def assess(log: Log, trace: Trace) -> Assessment:
    estimates, truth = columns(trace.readouts), columns(trace.truth)
    truth = {name: values for name, values in truth.items() if np.isfinite(values).any()}
    deviation = trace.deviations.mean(axis=0)
    return Assessment(
        log=log.name,
        simulated=log.simulated,
        windows=len(trace.time),
        mean={name: float(values.mean()) for name, values in estimates.items()},
        rmse={name: _rms(estimates[name] - values) for name, values in truth.items()},
        rmse_of_zero={name: _rms(values) for name, values in truth.items()},
        ood_score=float(np.median(trace.novelty)),
        ood_share=float(np.mean(trace.novelty > 1)),
        ood_causes={_SUMMARIES[i]: float(deviation[i]) for i in np.argsort(-abs(deviation))[:4]},
        warnings=log.warnings,
    )


def columns(vectors: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Each entry of each vector under a name of its own, with the velocity first."""
    flat: dict[str, np.ndarray] = {}
    for name in sorted(vectors, key=lambda name: name != "velocity"):
        size = vectors[name].shape[-1]
        labels = _AXES.get(name, [f"{name}{i}" for i in range(size)] if size > 1 else [name])
        flat |= dict(zip(labels, np.moveaxis(vectors[name], -1, 0), strict=True))
    return flat


def trace_table(log: Log, trace: Trace) -> tuple[list[str], list[list[str]]]:
    """The header and rows of a trace's CSV file."""
    table = (
        columns(trace.readouts)
        | {f"z{i}": values for i, values in enumerate(trace.latent.T)}
        | {"ood_score": trace.novelty}
        | {f"true_{name}": values for name, values in columns(trace.truth).items()}
        | {"simulated": np.full(len(trace.time), log.simulated)}
    )
    rows = [
        [f"{time:.6f}", *(f"{value:.6g}" if np.isfinite(value) else "" for value in values)]
        for time, values in zip(trace.time, np.column_stack([*table.values()]), strict=True)
    ]
    return ["time", *table], rows


def _rms(values: np.ndarray) -> float:
    return float(np.sqrt(np.nanmean(values**2)))
