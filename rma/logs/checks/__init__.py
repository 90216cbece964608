"""Faults of real recordings that would otherwise pass for results. Each leaves a warning."""

from rma.logs.checks import imu, joints, motors, reference
from rma.logs.checks.rows import cleaned
from rma.logs.checks.units import in_si_units
from rma.logs.layout import Layout
from rma.logs.log import Log

__all__ = ["cleaned", "in_si_units", "reconciled"]


def reconciled(log: Log, layout: Layout) -> Log:
    """Signals held against each other, and those derived that soundly can be."""
    for check in (
        joints.velocities,
        joints.names_fit,
        joints.slow_sweep,
        imu.attitude,
        motors.pd_law,
    ):
        log = check(log)
    return reference.with_velocity(log, layout.mocap)
