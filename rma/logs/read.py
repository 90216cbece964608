"""A folder of streams and its layout, to a `Log`."""

from pathlib import Path

import numpy as np

from envs.errors import InputError
from rma.logs import checks
from rma.logs.layout import SIGNAL_SIZES, Layout, Stream, load_layout
from rma.logs.log import Log, Signal
from rma.logs.mocap import trunk_velocity
from rma.logs.table import read_table

_EPOCH_NANOSECONDS = 1e17  # No recording's seconds come anywhere near.


def read_log(folder: str | Path, layout: str | Path) -> Log:
    folder, plan = Path(folder), load_layout(layout)
    if not folder.is_dir():
        raise InputError(f"no log folder at {folder}; rma logs fetch downloads the public ones")
    present = {path.name.casefold(): path for path in folder.iterdir()}
    signals: dict[str, Signal] = {}
    warnings: list[str] = []
    for stream in plan.streams:
        if paths := [present[f.casefold()] for f in stream.files if f.casefold() in present]:
            found, remarks = _read_stream(paths[0], stream)
            signals |= found
            warnings += remarks
    if not signals:
        expected = ", ".join(stream.files[0] for stream in plan.streams)
        raise InputError(f"{folder} has no signals in the files of layout {layout}: {expected}")

    if plan.gains and (lag := checks.target_lag(signals, plan.gains)):
        targets = signals["applied_target"]
        signals["applied_target"] = targets._replace(time=targets.time + lag)
        warnings.append(
            f"joint targets were moved by {lag * 1e3:+.0f} ms, to fit the logged torque"
        )
    signals, remarks = _with_velocity(signals, plan)
    return Log(folder.resolve().name, signals, gains=plan.gains, warnings=(*warnings, *remarks))


def _read_stream(path: Path, stream: Stream) -> tuple[dict[str, Signal], list[str]]:
    spans = {name: slice(at, at + SIGNAL_SIZES[name]) for name, at in stream.columns.items()}
    table, warnings = read_table(path, max((span.stop for span in spans.values()), default=1))
    time = table[:, 0]
    time = np.where(time > _EPOCH_NANOSECONDS, time / 1e9, time)
    signals = {}
    for name, span in spans.items():
        signal, remarks = checks.clean(name, time, table[:, span])
        warnings += remarks
        if signal:
            signals[name] = signal
    return signals, warnings


def _with_velocity(signals: dict[str, Signal], plan: Layout) -> tuple[dict[str, Signal], list[str]]:
    """Motion capture is replaced by the velocity that it gives."""
    kept = {name: signal for name, signal in signals.items() if not name.startswith("mocap_")}
    if not {"mocap_pos", "mocap_quat"} <= signals.keys():
        return kept, []
    velocity = trunk_velocity(signals["mocap_pos"], signals["mocap_quat"], plan.mocap)
    if velocity is None:
        return kept, ["motion capture is not used: it spans too short or too long a time"]
    if "command" in signals and checks.walks_on_the_spot(velocity, signals["command"]):
        return kept, ["motion capture is not used: it stays put under command, as on a treadmill"]
    return kept | {"velocity": velocity}, []
