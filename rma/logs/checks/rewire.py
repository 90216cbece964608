"""What a layout says of the wiring, applied to a log."""

import json

import numpy as np
from scipy.spatial.transform import Rotation

from envs.joints import JOINTS, LEGS
from rma.logs.checks.compare import Pairing, moved
from rma.logs.layout import ENTRIES, Imu, Layout
from rma.logs.log import Log, Signal

IMU = ("quat", "gyro", "accel")


def relabelled(log: Log, layout: Layout) -> Log:
    """With its joints in our order, and every signal with our signs."""
    columns = np.argsort(layout.true_joints)
    for name in log.signals.keys() & ENTRIES.keys():
        order = np.arange(len(ENTRIES[name]))
        signs = layout.signs_of(name)
        if ENTRIES[name] == JOINTS:
            order = columns
            if name not in ("kp", "kd"):
                signs = signs * layout.signs_of("joints")
        elif ENTRIES[name] == LEGS and len(layout.relabel) == 4:
            order = columns[::3] // 3
        pairing = Pairing(order, signs)
        if pairing.changes_anything:
            log = pairing.applied(log, name)
    return log


def on_the_trunk(log: Log, imu: Imu) -> Log:
    """As an IMU would have read that lies square on the trunk, and is on time."""
    if imu.delay:
        log = moved(log, IMU, -imu.delay)
    if not any(imu.angles):
        return log
    for name in filter(log.has, IMU):
        time, values = log.signals[name]
        if name == "quat":
            attitude = Rotation.from_quat(values, scalar_first=True) * imu.rotation.inv()
            values = attitude.as_quat(canonical=True, scalar_first=True)
        else:
            values = values @ imu.rotation.as_matrix().T
        log = log.having(**{name: Signal(time, values.astype(np.float32))})
    return log


def relabel_line(columns: np.ndarray, layout: Layout) -> str:
    """The line under which each joint is what is now read as `columns[joint]`."""
    true = np.argsort(columns)[layout.true_joints]
    whole_legs = (true == np.repeat(true[::3] // 3 * 3, 3) + np.tile([0, 1, 2], 4)).all()
    names = [LEGS[joint // 3] for joint in true[::3]] if whole_legs else [JOINTS[j] for j in true]
    return f"relabel = {json.dumps(names)}"
