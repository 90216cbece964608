"""The gyro against the turning of the attitude: its axes, its frame, its clock and its unit."""

import itertools
from collections.abc import Iterator

import numpy as np
from scipy.spatial.transform import Rotation

from rma.logs.checks.compare import Pairing, between, correlations, moved, spread, tamed
from rma.logs.checks.units import scaled
from rma.logs.log import GAP, Log, Signal, nearest

_SPANS = (0.08, 0.28)
"""Seconds. The first sees a gait's wobble, and the second rises above a noisy attitude."""
_MOMENTS = 1000
_LAGS = 0.02 * np.array(sorted(range(-10, 11), key=abs))
_LEAST_TURN = 0.02  # In rad/s. Less could be the gyro's bias.


class _Turns:
    """The mean rate of turn over many short spans, by the attitude and by the gyro."""

    def __init__(self, quat: Signal) -> None:
        time = spread(quat.time, _MOMENTS)
        span = np.repeat(_SPANS, len(time))
        time = np.tile(time, len(_SPANS))
        start = nearest(quat, time, GAP)
        end = nearest(quat, time + span, GAP)
        known = np.isfinite(start + end).all(axis=1)
        self._moments = time[known] + span[known] * np.linspace(0, 1, 15)[:, None]
        self.count = int(known.sum())
        self.by_attitude = np.zeros((0, 3))
        if self.count:
            first, last = (Rotation.from_quat(q[known], scalar_first=True) for q in (start, end))
            self.by_attitude = (first.inv() * last).as_rotvec() / span[known, None]

    def by_gyro(self, gyro: Signal, lag: float = 0.0) -> np.ndarray:
        rates = between(gyro, self._moments + lag)
        return np.trapezoid(rates, axis=0) / (len(rates) - 1)

    def match(self, gyro: Signal, lag: float = 0.0) -> np.ndarray:
        return correlations(self.by_attitude, self.by_gyro(gyro, lag))


def follows_attitude(log: Log) -> Log:
    """Makes the two agree. Whether both are right is for the legs to say."""
    if not log.has("gyro", "quat"):
        return log
    turns = _Turns(log.signals["quat"])
    if turns.count < 100:
        return log
    if not log.is_ours:
        log = _on_one_clock(_in_one_frame(log, turns))
        turns = _Turns(log.signals["quat"])
    return _in_one_unit(log, turns)


def _in_one_frame(log: Log, turns: _Turns) -> Log:
    gyro = log.signals["gyro"]
    match = turns.match(gyro)
    if np.diag(match).min() > 0.7:
        return log
    # The sum of the three axes' correlations has to beat this.
    best = np.trace(match) + 0.2 + 6 / np.sqrt(turns.count)
    mended = log
    for score, candidate in _readings(log, turns, match):
        if score > max(best, 1.0):
            best = score
            mended = candidate
    return mended


def _readings(log: Log, turns: _Turns, match: np.ndarray) -> Iterator[tuple[float, Log]]:
    """Other ways to read the two, each with its score."""
    pairings = [
        Pairing(np.array(columns), np.array(signs))
        for columns in itertools.permutations(range(3))
        for signs in itertools.product((1, -1), repeat=3)
    ]

    def score(pairing: Pairing) -> float:
        # An axis that hardly turns shares the sign of the others, and keeps its name.
        oddity = 0.05 * (np.ptp(pairing.signs) > 0) + 0.1 * pairing.moved.any()
        return float(match[np.arange(3), pairing.columns] @ pairing.signs - oddity)

    pairing = max(pairings, key=score)
    remark = f"gyro contradicts quat: {pairing.described('xyz')}. It was corrected"
    yield score(pairing), pairing.applied(log, "gyro").warn(remark)

    gyro = log.signals["gyro"]
    quat = log.signals["quat"]
    attitude = nearest(quat, gyro.time, GAP)
    seen = np.isfinite(attitude).all(axis=1)
    if seen.sum() > 1:
        rates = Rotation.from_quat(attitude[seen], scalar_first=True).inv().apply(gyro.values[seen])
        in_body = Signal(gyro.time[seen], rates.astype(np.float32))
        remark = "gyro is in the world's frame, by quat, and was turned into the trunk's"
        yield np.trace(turns.match(in_body)), log.having(gyro=in_body).warn(remark)

    inverse = quat._replace(values=quat.values * np.array([1, -1, -1, -1], np.float32))
    remark = "quat turns the world into the trunk's frame, by the gyro, and was inverted"
    yield np.trace(_Turns(inverse).match(gyro)) - 0.05, log.having(quat=inverse).warn(remark)


def _on_one_clock(log: Log) -> Log:
    turns = _Turns(log.signals["quat"])
    gyro = log.signals["gyro"]
    as_logged = np.trace(turns.match(gyro))
    if as_logged > 2.97:
        return log
    scores = [np.trace(turns.match(gyro, lag)) for lag in _LAGS]
    least_gain = min(0.1 + 4 / np.sqrt(turns.count), 2 * (3 - max(scores)))
    if max(scores) <= max(1.5, as_logged + least_gain):
        return log
    lag = _LAGS[np.argmax(scores)]
    late, other = ("gyro", "quat") if lag > 0 else ("quat", "gyro")
    return moved(log, [late], -abs(lag)).warn(
        f"{late} is shifted against {other}; it was moved {-1e3 * abs(lag):+.0f} ms"
    )


def _in_one_unit(log: Log, turns: _Turns) -> Log:
    by_attitude, by_gyro = tamed(turns.by_attitude, turns.by_gyro(log.signals["gyro"]))
    if len(by_gyro) < 100:
        return log
    # The axis that turns most is the least hidden by noise.
    axis = np.argmax(np.mean(by_attitude**2, axis=0))
    turning = by_attitude[:, axis]
    felt = by_gyro[:, axis]
    shared = np.mean(turning * felt)
    agreement = shared / np.sqrt(np.mean(turning**2) * np.mean(felt**2) + 1e-18)
    if np.mean(turning**2) < _LEAST_TURN**2:
        return log
    if agreement < 0.3 and np.median(np.abs(turning)) > 0.4 and turns.count > 500:
        return log.contradicted(f"gyro does not follow the turning of quat about {'xyz'[axis]}")
    if agreement < 0.5:
        return log
    # Noise in the attitude shrinks the first ratio, and noise in the gyro swells the second.
    at_least = shared / np.mean(turning**2)
    at_most = np.mean(felt**2) / shared
    if at_least < 100 and at_most > 30:
        return scaled(log, "gyro", np.pi / 180, "degrees a second")
    if at_least > 1.4 or at_most < 1 / 1.4:
        fault = f"gyro is {at_least:.2g} times the turning of quat: check its unit"
        is_gross = at_least > 2.5 or at_most < 1 / 2.5  # An attitude filter can explain less.
        return log.contradicted(fault) if is_gross else log.warn(fault)
    return log
