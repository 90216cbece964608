"""A simulated log, with the truth attached."""

from pathlib import Path

import numpy as np

from envs.errors import InputError
from envs.settings import override
from rma.config import RecordConfig
from rma.evaluate.evaluation import evaluation_environment
from rma.evaluate.walk import Walks
from rma.logs.inspect import Written, written
from rma.logs.log import MAX_HOURS, Log, Signal
from rma.logs.rmalog import require_new
from rma.runs import loading
from rma.runs.guards import require_writable
from rma.runs.run import open_quadruped_run
from rma.terminal import progress


@loading.full_precision()
def record_log(
    run: str | Path,
    out: str | Path | None = None,
    world: str | Path = "train",
    policy: str = "student",
    config: RecordConfig = RecordConfig(),
) -> Written:
    """One robot walks under random commands until time is up, or until it falls."""
    config = override(config, {}, "record")
    opened = open_quadruped_run(run)
    if config.seconds > MAX_HOURS * 3600:
        raise InputError(f"seconds: a log may span {MAX_HOURS} hours at most")
    name = f"{policy}-in-{opened.task.world_name(world)}-{config.seed}.rmalog"
    path = Path(out) if out else opened.output_folder / "recordings" / name
    require_new(path)
    require_writable(path)
    controller, params = loading.load_policy(opened, policy)
    recorded_in = opened.task.load_world(world)
    recorded_in.require_events_before(config.seconds, "the recording")
    environment = evaluation_environment(opened, recorded_in, config.engine)
    dt = opened.config.task.control_dt
    commands = np.full((max(round(config.seconds / dt), 2), 3), np.nan)

    chunks = []
    fallen = np.zeros(0, bool)
    with progress("recording", 0, len(commands)) as advance:
        for signals, down in Walks(environment, controller, params, 1)(commands, config.seed):
            chunks.append(signals)
            fallen = np.r_[fallen, down[:, 0]]
            advance(len(fallen), "")
    rows = min(np.sum(~fallen) + 1, len(fallen))
    time = dt * np.arange(rows)
    log = Log(
        path.stem,
        {n: Signal(time, np.concatenate([c[n][:, 0] for c in chunks])[:rows]) for n in chunks[0]},
        simulated=True,
        gains=(opened.robot.kp, opened.robot.kd),
        policy=loading.policy_hash(params, policy),
        robot=Path(opened.config.robot).stem,
        outcome="fall" if fallen.any() else "success",
        note=f"the {policy} of {opened.name}, simulated in {opened.task.world_name(world)}",
    )
    return written(path, log.warn(*[f"the robot fell at {time[-1]:.1f} s"] * int(fallen.any())))
