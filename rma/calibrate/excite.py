"""The chirp as a file, and as a simulated robot's log."""

import zlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from envs.errors import InputError
from envs.joints import JOINTS
from envs.robots import load_robot
from envs.settings import override
from envs.worlds import load_world
from rma.calibrate import chirp, standin
from rma.config import ChirpConfig
from rma.files import write_columns
from rma.logs import rmalog
from rma.runs.guards import require_writable


@dataclass(frozen=True)
class Chirp:
    file: str
    simulated: bool
    seconds: float
    rate_hz: float
    lowest: dict[str, float]
    highest: dict[str, float]

    def __str__(self) -> str:
        if self.simulated:
            return f"{self.file}: a SIMULATED log of the chirp, {self.seconds:g} s"
        return (
            f"{self.file}: {self.seconds:g} s of joint targets at {self.rate_hz:g} Hz. Play them "
            "with the robot hung up and its feet clear, and log its joints at 200 Hz or more"
        )


def write_chirp(
    out: str | Path,
    robot: str = "go2",
    stand_in: str | Path | None = None,
    config: ChirpConfig = ChirpConfig(),
) -> Chirp:
    """A CSV file of targets. With a `stand_in` world, the log of a robot that plays them there."""
    config = override(config, {}, "excite")
    out = Path(out)
    body = load_robot(robot)
    require_writable(out)
    targets = chirp.chirp(body, **vars(config))
    if stand_in:
        rmalog.require_new(out)
        world = load_world(stand_in)
        seed = zlib.crc32(repr(world).encode())  # Two robots do not share their noise.
        rmalog.write_log(out, standin.chirp_log(body, world, targets, seed))
    elif out.suffix != ".csv" or out.exists():
        raise InputError(f"{out} must be a new file that ends in .csv")
    else:
        columns = {f"{name}_target": own for name, own in zip(JOINTS, targets.T, strict=True)}
        timed = {"time": chirp.DT * np.arange(len(targets))} | columns
        write_columns(out, {name: values.round(5) for name, values in timed.items()})
    ends = (
        dict(zip(JOINTS, end(targets, axis=0).tolist(), strict=True)) for end in (np.min, np.max)
    )
    return Chirp(str(out), bool(stand_in), len(targets) * chirp.DT, 1 / chirp.DT, *ends)
