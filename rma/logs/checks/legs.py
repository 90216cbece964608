"""How well the legs and the IMU tell one story, under a given wiring.

There are two witnesses. Feet that stand on the ground do not move, so the line between two of them
stays put when the trunk turns as the gyro says. And the force with which the legs push goes with
the accelerometer. The geometry is a Go2's, which is near enough to tell right from wrong on other
quadrupeds, as both witnesses are correlations.
"""

import functools
import itertools
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from rma.logs.checks.compare import between, clipped
from rma.logs.log import GAP, Log, nearest

_HIPS = np.array([[1, -1, 0], [1, 1, 0], [-1, -1, 0], [-1, 1, 0]]) * [0.19, 0.047, 0]
_THIGH_OFFSET = 0.09
_LINK = 0.21
_ONE, _OTHER = np.transpose(list(itertools.combinations(range(4), 2)))
_USUAL_KP = 30.0
_LEAST_SUPPORT = 1.5  # N·m at a knee. A Go2's take about 5 to stand, and under 0.5 to hang.

_STEP = 0.02
_AROUND = _STEP * np.array([[-1], [0], [1]])
_SMOOTHING = np.array([0.25, 0.5, 0.25])
_SURVEYED_MOMENTS = 20_000
_MOST_MOMENTS = 1500
_LEAST_MOMENTS = 50
_USUAL_CHANGE = 0.008  # In metres, of the line between two feet in two steps.
_NOISE_FLOOR = 10 * 0.002**2  # In m². Feet that move less than this in all are no evidence.

Signs = tuple[int, ...]


@dataclass(frozen=True)
class Wiring:
    """What has to be done to a log for it to be right. The default is nothing."""

    order: tuple[int, ...] = (0, 1, 2, 3)
    """For each of our legs, the logged leg that it is."""
    signs: Signs = (1,) * 12
    """Of each logged joint."""
    torque_signs: Signs = (1, 1, 1)
    """Of the hips', thighs' and calves' torque alone."""
    mounting: tuple[float, float, float] = (0.0, 0.0, 0.0)
    """The IMU's roll, pitch and yaw on the trunk."""
    accel_axes: tuple[int, int] = (1, 2)
    """The accelerometer's axes that are x and y, counted from 1, and negative if reversed."""
    lag: float = 0.0
    """Seconds by which the IMU is late."""


class Agreement(NamedTuple):
    """Each witness gives 1 for full agreement, 0 for none and -1 for the opposite."""

    turning: float
    force: float | None

    @property
    def overall(self) -> float:
        return self.turning if self.force is None else (self.turning + self.force) / 2


class _Leg(NamedTuple):
    """Each vector is (3, moments), in the trunk's frame."""

    foot: np.ndarray
    stride: np.ndarray
    """How far the foot moves in the two steps around each moment."""
    force: np.ndarray


class Evidence:
    """The moments of a log at which its legs bear weight."""

    def __init__(self, log: Log, time: np.ndarray) -> None:
        self.time = time
        self.angles = between(log.signals["joint_pos"], time + _AROUND)
        self._torque = _torque(log, time + _AROUND)
        self._log = log
        # It is the same for every wiring, or a wrong one could win by the moments that it picks.
        self._standing = _standing(self.angles, self._torque)
        # A search tries the same few legs and lags in many combinations.
        self._legs: dict[tuple[int, int, Signs, Signs], _Leg] = {}
        self._imu: dict[float, tuple[np.ndarray, np.ndarray | None]] = {}
        quat = nearest(log.signals["quat"], time, GAP)
        self.up = Rotation.from_quat(quat, scalar_first=True).inv().apply([0, 0, 1])
        """(moments, 3), in the IMU's frame."""

    @property
    def is_lively(self) -> bool:
        """Whether both the legs and the trunk move by more than any sensor's noise."""
        turn, _ = self._felt(0.0)
        turning = turn.std(axis=1).max() / (2 * _STEP)
        return bool(turning > 0.25 and np.median(self.angles[1, :, 2::3].std(axis=0)) > 0.05)

    @property
    def stances(self) -> float:
        """The effective number of moments at which two feet stand."""
        both = np.sum(self._standing[_ONE] * self._standing[_OTHER], axis=0)
        return float(both.sum() ** 2 / (both @ both + 1e-18))

    def agreement(self, wiring: Wiring) -> Agreement:
        legs = [self._leg(wiring, leg) for leg in range(4)]
        mounting = to_trunk(wiring.mounting)
        turn, accel = self._felt(wiring.lag)
        turning = _turning_agreement(legs, self._standing[list(wiring.order)], mounting @ turn)
        if accel is None:
            return Agreement(turning, None)
        axes = np.array([*wiring.accel_axes, 3])
        accel = mounting @ (np.sign(axes)[:, None] * accel[np.abs(axes) - 1])
        force = np.sum([leg.force for leg in legs], axis=0)
        force = force - force.mean(axis=1, keepdims=True)
        sizes = np.linalg.norm(force, axis=1) * np.linalg.norm(accel, axis=1)
        return Agreement(turning, float(np.mean(np.sum(force * accel, axis=1) / (sizes + 1e-9))))

    def _leg(self, wiring: Wiring, leg: int) -> _Leg:
        logged = wiring.order[leg]
        joints = slice(3 * logged, 3 * logged + 3)
        signs = wiring.signs[joints]
        key = leg, logged, signs, wiring.torque_signs
        if key not in self._legs:
            angles = self.angles[..., joints] * signs
            torque = self._torque[..., joints] * signs * wiring.torque_signs
            foot, force = foot_and_force(angles, torque, leg)
            smooth_force = clipped(np.tensordot(_SMOOTHING, force, 1))
            stride = clipped(foot[2] - foot[0])
            vectors = (np.ascontiguousarray(each.T) for each in (foot[1], stride, smooth_force))
            self._legs[key] = _Leg(*vectors)
        return self._legs[key]

    def _felt(self, lag: float) -> tuple[np.ndarray, np.ndarray | None]:
        """(3, moments): the turn in the two steps around each, and the change in acceleration."""
        if lag not in self._imu:

            def smooth(name: str) -> np.ndarray:
                values = between(self._log.signals[name], self.time + lag + _AROUND)
                return np.tensordot(_SMOOTHING, values, 1)

            turn = clipped(np.nan_to_num(2 * _STEP * smooth("gyro"))).T
            accel = None
            if self._log.has("accel", "torque"):  # Targets act too late to stand in for torque.
                gappy = np.ma.masked_invalid(smooth("accel"))
                felt = clipped((gappy - gappy.mean(axis=0)).filled(0))
                accel = (felt - felt.mean(axis=0)).T
            self._imu[lag] = turn, accel
        return self._imu[lag]


def evidence(log: Log) -> Evidence | None:
    """None if the log lacks what it takes, or if the robot hangs or lies throughout."""
    if not log.has("gyro", "quat") or not (log.has("torque") or log.has("applied_target")):
        return None
    stamps = log.signals["joint_pos"].time
    rows_a_step = round(_STEP / log.signals["joint_pos"].period)
    time = stamps[:: max(rows_a_step, len(stamps) // _SURVEYED_MOMENTS, 1)]
    torque = _torque(log, time + _AROUND)
    angles = between(log.signals["joint_pos"], time + _AROUND)
    known = np.isfinite(torque + angles).all(axis=(0, 2))
    for name in ("gyro", "quat"):
        known &= np.isfinite(nearest(log.signals[name], time, GAP)).all(axis=1)
    time = time[known]
    knees = torque[1, known, 2::3]
    # A knee that bears weight pushes one way for a second on end. One that swings does not.
    seconds = len(time) // _LEAST_MOMENTS
    if not seconds:
        return None
    by_second = knees[: seconds * _LEAST_MOMENTS].reshape(seconds, -1, 4).mean(axis=1)
    supported = np.median(np.abs(by_second), axis=1) > _LEAST_SUPPORT
    time = time[np.flatnonzero(np.repeat(supported, _LEAST_MOMENTS))]
    return Evidence(log, time[:: len(time) // _MOST_MOMENTS + 1]) if len(time) else None


@functools.cache
def to_trunk(mounting: tuple[float, float, float]) -> np.ndarray:
    """(3, 3): from the frame of an IMU that is mounted so."""
    return Rotation.from_euler("xyz", mounting).as_matrix()


def foot_and_force(
    angles: np.ndarray, torque: np.ndarray, leg: int
) -> tuple[np.ndarray, np.ndarray]:
    """From one leg's (..., 3) angles and torques: its foot's position, and the ground's force."""
    hip, thigh, calf = np.moveaxis(angles, -1, 0)
    on_hip, on_thigh, on_calf = np.moveaxis(torque, -1, 0)
    # First in the leg's own plane, which the hip then rolls.
    shank_x = -_LINK * np.sin(thigh + calf)
    shank_z = -_LINK * np.cos(thigh + calf)
    x = shank_x - _LINK * np.sin(thigh)
    y = np.full_like(x, _THIGH_OFFSET * np.sign(_HIPS[leg, 1]))
    z = shank_z - _LINK * np.cos(thigh)
    leverage = _inverse(x * shank_z - z * shank_x, 0.1 * _LINK**2)
    force_x = (on_thigh * shank_x - on_calf * x) * leverage
    force_z = (on_thigh * shank_z - on_calf * z) * leverage
    force_y = (on_hip + y * force_z) * _inverse(z, 0.1 * _LINK)

    def rolled(x: np.ndarray, y: np.ndarray, z: np.ndarray) -> np.ndarray:
        return np.stack(
            [x, y * np.cos(hip) - z * np.sin(hip), y * np.sin(hip) + z * np.cos(hip)], -1
        )

    return _HIPS[leg] + rolled(x, y, z), rolled(force_x, force_y, force_z)


def _inverse(value: np.ndarray, small: float) -> np.ndarray:
    """Damped, as a straight leg's torques do not tell its force."""
    return value / (value**2 + small**2)


def _torque(log: Log, time: np.ndarray) -> np.ndarray:
    if log.has("torque"):
        return between(log.signals["torque"], time)
    error = between(log.signals["applied_target"], time) - between(log.signals["joint_pos"], time)
    return (log.gains[0] if log.gains else _USUAL_KP) * error


def _standing(angles: np.ndarray, torque: np.ndarray) -> np.ndarray:
    """(4, moments): how surely each logged leg stands throughout the two steps around each."""
    loads = []
    for leg in range(4):
        joints = slice(3 * leg, 3 * leg + 3)
        # Whichever way they are counted, a thigh and its calf bend in opposite directions.
        _, thigh, calf = np.median(angles[1, :, joints], axis=0)
        signs = [1, np.copysign(1, thigh), np.copysign(1, -calf)]
        _, force = foot_and_force(angles[..., joints] * signs, torque[..., joints] * signs, leg)
        loads.append(force[..., 2] * np.sign(force[..., 2].mean()))
    share = np.min(loads, axis=1) / (4 * np.mean(loads) + 1e-9)
    # A foot with a third of the weight stands. One with less may be dragged, so counts little.
    return np.interp(share, (0.15, 0.25, 0.33, 0.48), (0, 0.003, 0.003, 1))


def _turning_agreement(legs: list[_Leg], standing: np.ndarray, turn: np.ndarray) -> float:
    both = standing[_ONE] * standing[_OTHER]
    strides = np.array([leg.stride for leg in legs])
    carried = np.cross(turn, np.array([leg.foot for leg in legs]), axisa=0, axisb=1, axisc=1)
    # (pairs, 3, moments): how the line between two feet changes in the trunk's frame.
    by_joints = strides[_ONE] - strides[_OTHER]
    by_gyro = carried[_OTHER] - carried[_ONE]
    # Otherwise a few feet that slip would outweigh all that stand.
    both = both / (1 + np.sum(by_joints**2, axis=1) / _USUAL_CHANGE**2)

    def product(left: np.ndarray, right: np.ndarray) -> np.ndarray:
        return np.einsum("pxm,pxm,pm->x", left, right, both)

    total = product(by_joints, by_joints) + product(by_gyro, by_gyro) + _NOISE_FLOOR
    return float(np.mean(2 * product(by_joints, by_gyro) / total))
