"""The search for a wiring under which the legs and the IMU agree better than they do as logged.

A late IMU and a stray accelerometer are corrected. Anything else is refused with the layout's lines
that mend it, as the user has to confirm which leg is which.
"""

import functools
import itertools
import json
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy.spatial.transform import Rotation

from envs.joints import JOINTS, LEGS
from rma.logs.checks.compare import moved, some
from rma.logs.checks.legs import Agreement, Evidence, Wiring, evidence, to_trunk
from rma.logs.checks.rewire import IMU, relabel_line
from rma.logs.layout import Layout
from rma.logs.log import Log

_AS_LOGGED = Wiring()
_CONVINCING = 0.4
"""The least agreement at which a wiring is believed. Sound walks give about 0.5 to 0.8."""
_UNRELATED = 0.15
_STEEPEST = np.radians(15)
_COST_OF_A_CHANGE = 0.03
_SHORTEST_LAG = 0.015  # Seconds. The sensors of a sound robot can be this far apart.
_LONGEST_LAG = 0.5
_MOST_CHANGES = 5


def legs_and_imu(log: Log, layout: Layout) -> Log:
    seen = None if log.is_ours else evidence(log)
    if seen is None:
        return log
    found = _search(seen, _lags(log))
    before = seen.agreement(_AS_LOGGED)
    after = seen.agreement(found)
    if after.overall < _CONVINCING or after.overall - before.overall <= _by_chance(seen, after):
        return _without_a_better_wiring(log, seen, layout)

    scores = f"they agree to {before.overall:.2f} as logged, and to {after.overall:.2f}"
    if replace(found, lag=0.0) == _AS_LOGGED:
        if after.turning < before.turning + 0.02:  # Then it is the torque that is out of step.
            return log
        return moved(log, IMU, -found.lag).warn(
            f"the IMU is shifted against the joints; it was moved {-1e3 * found.lag:+.0f} ms: "
            f"{scores} then"
        )
    if replace(found, lag=0.0, accel_axes=(1, 2)) == _AS_LOGGED and after.turning > _CONVINCING:
        remark = "accel is not used: by the legs' force, its x and y are not the gyro's"
        return legs_and_imu(log.having(accel=None).warn(remark), layout)
    causes, lines = _explained(found, layout)
    return log.contradicted(
        f"the legs and the IMU contradict each other: {scores} if {', and '.join(causes)}", *lines
    )


def _by_chance(seen: Evidence, found: Agreement) -> float:
    """How much a wrong wiring can gain on a sound log, as seen on simulated and real walks."""
    noise = 1 / np.sqrt(max(seen.stances, 4))
    gain = 0.04 + 0.7 * noise if found.force is None else 0.02 + 0.5 * noise
    return min(gain, 1 - found.overall)  # Where little is left unexplained, little is chance.


def _without_a_better_wiring(log: Log, seen: Evidence, layout: Layout) -> Log:
    if np.quantile(seen.up[:, 2], 0.99) < -0.5:
        upright = replace(_AS_LOGGED, mounting=(np.pi, 0.0, 0.0))
        return log.contradicted(
            "the IMU is upside down whenever the legs bear weight. The robot moves too little to "
            "tell which way the IMU faces, so check its yaw",
            *_explained(upright, layout)[1],
        )
    if np.quantile(seen.up[:, 2], 0.9) < np.cos(_STEEPEST):
        roll, pitch = _tilt(seen.up.mean(axis=0))
        level = replace(_AS_LOGGED, mounting=(np.radians(roll), np.radians(pitch), 0.0))
        log = log.warn(
            f"the IMU leans throughout, by a roll of {roll:.0f}° and a pitch of {pitch:.0f}°. If "
            f"the trunk did not, a layout mends that with {_explained(level, layout)[1][0]}"
        )
    agreement = seen.agreement(_AS_LOGGED)
    if agreement.overall > _UNRELATED or not seen.is_lively or len(seen.time) < 250:
        return log
    fault = (
        f"the legs and the IMU do not tell one story: they agree to {agreement.overall:.2f}, where "
        f"a sound walk gives over {_CONVINCING}. Check that they are of one recording and on one "
        "clock, and that the joints' zeros are Unitree's"
    )
    # Feet that slip silence the gyro's witness, so it cannot condemn a log alone.
    return log.warn(fault) if agreement.force is None else log.contradicted(fault)


def _search(seen: Evidence, lags: list[float]) -> Wiring:
    """Make the one change that helps most, until none helps."""
    mean_up = seen.up.mean(axis=0)
    mountings = _mountings(mean_up)

    @functools.cache
    def merit(wiring: Wiring) -> float:
        askew = any(round(np.degrees(angle)) % 90 for angle in wiring.mounting)
        # A mirror image of the robot agrees just as well, but walks on the ceiling.
        up = to_trunk(wiring.mounting) @ mean_up
        cost = _COST_OF_A_CHANGE * (_changes(wiring) + askew) + 0.3 * (up[2] < 0.3)
        return seen.agreement(wiring).overall - cost

    def climb(best: Wiring) -> Wiring:
        for _ in range(_MOST_CHANGES):
            better = max([best, *_neighbours(best, mountings, lags)], key=merit)
            agreement = seen.agreement(better)
            least_gain = _by_chance(seen, agreement)
            if better.lag != best.lag and (agreement.force is None or abs(better.lag) < 0.03):
                least_gain *= 2  # Slow motors pass for a short lag, and late targets for any.
            if merit(better) - merit(best) <= max(least_gain - _COST_OF_A_CHANGE, 0):
                break
            best = better
        return best

    best = climb(_AS_LOGGED)
    if _changes(best) > 1:  # With several faults, the first step may have led astray.
        turned = max((Wiring(mounting=mounting) for mounting in mountings), key=merit)
        best = max(best, climb(turned), key=merit)
    return _facing_forward(best, seen)


def _changes(wiring: Wiring) -> int:
    return sum(value != getattr(_AS_LOGGED, name) for name, value in vars(wiring).items())


def _neighbours(
    wiring: Wiring, mountings: list[tuple[float, float, float]], lags: list[float]
) -> Iterator[Wiring]:
    for lag in lags:
        yield replace(wiring, lag=lag)
    for mounting in mountings:
        yield replace(wiring, mounting=mounting)
    for order in itertools.permutations(range(4)):
        yield replace(wiring, order=order)
    for parts in itertools.product((1, -1), repeat=3):
        yield replace(wiring, torque_signs=parts)
        # All legs, one side, one end, a diagonal, or one leg.
        for legs in ((0, 1, 2, 3), *itertools.combinations(range(4), 2), (0,), (1,), (2,), (3,)):
            signs = np.reshape(wiring.signs, (4, 3))
            signs[list(legs)] *= parts
            yield replace(wiring, signs=tuple(signs.ravel().tolist()))
    for x, y in itertools.permutations((1, -1, 2, -2), 2):
        if abs(x) != abs(y):
            yield replace(wiring, accel_axes=(x, y))


def _mountings(up: np.ndarray) -> list[tuple[float, float, float]]:
    """Those that leave the trunk about level, facing every way."""
    roll, pitch = _tilt(up)
    tilts = {(0, 0), (5 * round(roll / 5), 5 * round(pitch / 5))}
    square_pitch = 90 * round(pitch / 90)
    tilts.add((0 if square_pitch else 90 * round(roll / 90), square_pitch))
    return [
        (float(np.radians(roll)), float(np.radians(pitch)), float(np.radians(yaw)))
        for roll, pitch in sorted(tilts)
        for yaw in range(-165, 181, 15)
    ]


def _tilt(up: np.ndarray) -> tuple[float, float]:
    """The roll and pitch in degrees of a frame that sees this as up."""
    roll = np.arctan2(up[1], up[2])
    pitch = np.arctan2(-up[0], np.hypot(up[1], up[2]))
    return float(np.degrees(roll)), float(np.degrees(pitch))


def _lags(log: Log) -> list[float]:
    """Whole rows of a slow log, as a moment between two rows is smoother and so agrees better."""
    step = max(round(log.signals["gyro"].period, 3), 0.01)
    count = int(_LONGEST_LAG / step)
    lags = step * np.arange(-count, count + 1)
    return [0.0, *lags[np.abs(lags) > _SHORTEST_LAG].tolist()]


def _facing_forward(wiring: Wiring, seen: Evidence) -> Wiring:
    """Seen from behind, a robot is one whose knees bend the other way. Ours point backward."""
    knees = seen.angles[1, :, 2::3].mean(axis=0) * wiring.signs[2::3]
    if wiring == _AS_LOGGED or (knees < 0).any():
        return wiring
    roll, pitch, yaw = wiring.mounting
    return replace(
        wiring,
        order=wiring.order[::-1],
        signs=tuple(-sign for sign in wiring.signs),
        mounting=(roll, pitch, yaw - np.pi if yaw > 0 else yaw + np.pi),
    )


def _explained(found: Wiring, layout: Layout) -> tuple[list[str], list[str]]:
    """What is wrong, and the lines that mend it. They include what the layout says already."""
    causes = []
    lines = []
    columns = np.arange(12).reshape(4, 3)[list(found.order)].ravel()
    if found.order != _AS_LOGGED.order:
        pairs = [f"{LEGS[old]} is {LEGS[new]}" for new, old in enumerate(found.order) if old != new]
        causes.append(f"the legs are in another order ({', '.join(pairs)})")
        lines.append(relabel_line(columns, layout))

    flips = {"joints": np.array(found.signs), "torque": np.tile(found.torque_signs, 4)}
    signs = {name: layout.signs_of(name) for name in layout.signs}
    for name, flip in flips.items():
        if (flip < 0).any():
            which = some([JOINTS[joint] for joint in np.flatnonzero(flip[columns] < 0)])
            what = "the sign" if name == "joints" else "the torque's sign"
            causes.append(f"{what} is reversed for {'all joints' if max(flip) < 0 else which}")
            signs[name] = layout.signs_of(name) * flip
    signs = {name: each[columns] if len(each) == 12 else each for name, each in signs.items()}
    if any(not np.array_equal(each, layout.signs_of(name)) for name, each in signs.items()):
        entries = (f"{name} = {_shortest(each)}" for name, each in signs.items())
        lines.append(f"signs = {{ {', '.join(entries)} }}")

    if found.mounting != _AS_LOGGED.mounting:
        turns = zip(("rolled", "pitched", "turned"), np.degrees(found.mounting), strict=True)
        causes.append("the IMU is " + " and ".join(f"{how} by {a:.0f}°" for how, a in turns if a))
        whole = Rotation.from_euler("xyz", found.mounting) * layout.imu.rotation
        angles = whole.as_euler("xyz") if any(layout.imu.angles) else found.mounting
        values = zip(("roll", "pitch", "yaw", "delay"), (*angles, layout.imu.delay), strict=True)
        entries = (f"{name} = {value:.4f}" for name, value in values if abs(value) > 1e-4)
        lines.append(f"imu = {{ {', '.join(entries)} }}")
    if found.accel_axes != _AS_LOGGED.accel_axes:
        causes.append("the accelerometer's x and y are not the gyro's")
    if found.lag:
        causes.append(f"the IMU is moved by {-1e3 * found.lag:+.0f} ms")
    return causes, lines


def _shortest(signs: np.ndarray) -> str:
    """One sign for all entries, or three for every leg, if that says it all."""
    if (signs == signs[0]).all():
        return str(signs[0])
    alike = len(signs) == 12 and (signs.reshape(4, 3) == signs[:3]).all()
    return json.dumps((signs[:3] if alike else signs).tolist())
