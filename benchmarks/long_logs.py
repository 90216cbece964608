"""Time and memory of `rma logs eval` on a short and a long CSV file of 500 Hz data."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import rma
from envs.joints import JOINTS

RATE = 500
_SUFFIXES = {"joint_pos": "q", "joint_vel": "dq", "torque": "tau", "applied_target": "q_des"}


def write_csv(path: Path, walk: Path, minutes: float) -> None:
    """A simulated walk, interpolated and repeated."""
    signals, columns = rma.read_log(walk).signals, {}
    moments = np.arange(0, signals["joint_pos"].time[-1], 1 / RATE)
    for name in (*_SUFFIXES, "quat", "gyro", "accel"):
        stamps, values = signals[name]
        axes = [f"{name}_{axis}" for axis in "wxyz"[-values.shape[1] :]]
        names = [f"{joint}_{_SUFFIXES[name]}" for joint in JOINTS] if name in _SUFFIXES else axes
        columns |= {n: np.interp(moments, stamps, v) for n, v in zip(names, values.T, strict=True)}
    rows = [
        ",".join(f"{value:.6f}" for value in row) for row in zip(*columns.values(), strict=True)
    ]
    with path.open("w", encoding="utf-8") as file:
        file.write(",".join(["time", *columns]) + "\n")
        file.writelines(
            f"{i / RATE:.3f},{rows[i % len(rows)]}\n" for i in range(int(minutes * 60 * RATE))
        )


def main(run: str = "go2", minutes: tuple[float, ...] = (6, 60)) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        walk, log = Path(scratch, "walk.rmalog"), Path(scratch, "long.csv")
        subprocess.run(
            [sys.executable, "-m", "rma", "record", run, "--world", "nominal", "--out", walk],
            check=True,
        )
        for length in minutes:
            write_csv(log, walk, length)
            began = time.monotonic()
            command = [sys.executable, "-m", "rma", "logs", "eval", run, str(log)]
            _, status, usage = os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL).pid, 0)
            seconds = time.monotonic() - began
            if status:
                raise SystemExit("the evaluation failed")
            peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
            print(
                f"{length:g} min, {log.stat().st_size / 1e6:.0f} MB: {seconds:.0f} s, "
                f"{60 * length / seconds:.0f} times real time, {peak / 1e9:.2f} GB"
            )


if __name__ == "__main__":
    rma.script(main)
