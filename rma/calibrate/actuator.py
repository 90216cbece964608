"""An actuator network from logs, beside ideal PD and the fitted model."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from envs.errors import InputError
from envs.settings import override
from rma.calibrate import motor, summaries, sysid, windows
from rma.calibrate.playback import Playback, nominal
from rma.config import FitConfig
from rma.runs import loading

MODELS = ("ideal PD", "fitted model", "network")


@dataclass(frozen=True)
class Actuator:
    logs: list[str]
    simulated: bool
    gains: tuple[float, float]
    heldout_torque_rmse: dict[str, float]
    heldout_motion_rmse: dict[str, float]
    """Of the joints' angles, when the logged targets are replayed."""
    warnings: list[str]
    world: str

    def __str__(self) -> str:
        return f"{summaries.actuators(self)}\n\nTo train with it: --world {self.world}"


@loading.full_precision()
def train_actuator(
    logs: Sequence[str | Path],
    out: str | Path | None = None,
    layout: str | Path | None = None,
    rate: float | None = None,
    config: FitConfig = FitConfig(),
) -> Actuator:
    """`out` is a new TOML file: the training world, with the network in it."""
    config = override(config, {}, "actuator")
    robot, base, base_name = sysid.robot_and_world(config)
    recordings, file = sysid.read_for_fit(logs, layout, rate, robot, out, "actuator")
    for log in recordings:
        if not log.has("torque"):
            raise InputError(
                f"{log.name} has no torque for a network to learn. Log the motors' own estimate "
                "too; rma sysid needs none"
            )
    gains = recordings[0].gains
    if not (gains and all(log.gains and windows.are_close(log.gains, gains) for log in recordings)):
        raise InputError("a network is of one kp and kd, and these logs have several")
    fit = sysid.fit_logs(recordings, robot, config.held_out)
    parts = [
        motor.samples(windows.joints_on_clock(log, motor.SPACING, gains), config.held_out)
        for log in recordings
    ]
    found = motor.Samples(*map(np.concatenate, zip(*parts, strict=True)))
    network = motor.train_network(found, gains, seed=0)

    pd = found.pd(gains)
    torques = [pd, found.pd(motor.fitted_gains(found)), pd + network.beyond_pd(found.recent)]
    # The robot's delay and load are no part of its motors, so all three have the fitted ones.
    plain = replace(
        nominal(robot), delay=fit.parameters.delay, added_mass=fit.parameters.added_mass
    )
    motions = []
    for kind, (playback, held) in fit.held_out.items():
        learnt = Playback(robot, kind == sysid.IN_AIR, network).errors(held, [plain])
        each = [*playback.errors(held, [plain, fit.parameters]), *learnt]
        motions.append(np.reshape(each, (len(MODELS), -1)))
    result = Actuator(
        logs=[log.name for log in recordings],
        simulated=any(log.simulated for log in recordings),
        gains=gains,
        heldout_torque_rmse=sysid.rms(
            MODELS, (np.array(torques) - found.torque)[:, found.held_out]
        ),
        heldout_motion_rmse=sysid.rms(MODELS, np.hstack(motions)),
        warnings=sysid.warnings_of(recordings),
        world=str(file),
    )
    source = "SIMULATED logs" if result.simulated else "logs"
    header = [f"The world of {base_name!r}, with motors learnt from {source} {result.logs}."]
    sysid.write_world(file, replace(base, actuator=network), header)
    return result
