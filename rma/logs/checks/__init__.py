"""Faults of real recordings that would otherwise pass for results. None goes unreported."""

from rma.logs.checks import gyro, imu, joints, motors, reference, rewire, wiring
from rma.logs.checks.rows import cleaned
from rma.logs.checks.spikes import without_spikes
from rma.logs.checks.units import in_si_units
from rma.logs.layout import Layout
from rma.logs.log import Log

__all__ = ["cleaned", "in_si_units", "reconciled"]


def reconciled(log: Log, layout: Layout) -> Log:
    """Signals held against each other, and those derived that soundly can be.

    The joints' signals are first made to agree with their angles, and the IMU's with its attitude.
    What can then still be wrong is how those two groups relate.
    """
    log = rewire.relabelled(log, layout)
    log = without_spikes(log, "joint_pos", "torque", "accel")
    log = joints.posture(log, layout)
    log = without_spikes(joints.velocities(log), "joint_vel")
    log = joints.targets(log)
    log = joints.foot_forces(log)
    log = joints.slow_sweep(log)
    log = imu.attitude(log)
    log = without_spikes(gyro.follows_attitude(log), "gyro")
    log = imu.gravity(log)
    log = rewire.on_the_trunk(log, layout.imu)
    log = imu.negative_w(log)
    log = motors.pd_law(log, layout)
    log = wiring.legs_and_imu(log, layout)
    return reference.with_velocity(log, layout.mocap)
