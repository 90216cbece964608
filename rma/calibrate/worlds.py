"""From a fit to worlds: one to train in, and one that is the fitted robot and no more."""

import math
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from envs.factors import FACTORS
from envs.joints import PARTS
from envs.world import Draw, World
from rma.calibrate.identify import UNKNOWNS, Estimate, from_flat
from rma.calibrate.playback import as_factors
from rma.calibrate.windows import STEP

LEAST_SPREAD = 0.1
"""The share of a value by which its range reaches either way, at least. An interval is of the mean
over four legs on one day, and knows nothing of the effects that the model lacks."""
_EARLY = 0.5  # Steps. A simulated joint answers a new target so much sooner than a real one.
_FACTORS = ("armature", "damping", "joint_friction", "motor_strength", "delay", "payload")
_FACTOR_OF = dict(
    zip((u.name for u in UNKNOWNS), [*np.repeat(_FACTORS[:3], 3), *_FACTORS[3:]], strict=True)
)

Estimates = Mapping[str, Estimate]


def calibrated(
    base: World, found: Estimates, carried: float = 0.0, more_load: float = 0.0
) -> World:
    """What the logs could not tell keeps any range that it has in `base`, widened to its fit.

    By its labels the lightest walk `carried` so many kg, and the heaviest had `more_load` as well.
    """
    ranges = []
    for unknown, estimate in zip(UNKNOWNS, found.values(), strict=True):
        value = estimate.value
        low, high = estimate.interval
        if estimate.undetermined:  # Its interval may span all that was searched.
            near = sorted([value, estimate.nominal])
            reach = max(estimate.nominal, unknown.usual) / 2
            ranges.append((max(low, near[0] - reach), min(high, near[1] + reach)))
        else:
            reach = max(value - low, high - value, LEAST_SPREAD * abs(value))
            ranges.append((value - reach, value + reach))
    dt = STEP if base.physics_dt > STEP else base.physics_dt
    unknown_factors = {_FACTOR_OF[name] for name, e in found.items() if e.undetermined}
    beyond = _outside(base, found)
    measured = {}
    for name, draw in _draws(np.array(ranges), found, dt).items():
        if name == "payload":
            draw = _with_loads(base, draw.range[0] - carried, draw.range[1] + more_load)
        if name not in unknown_factors or (name not in base.factors and name != "payload"):
            measured[name] = replace(draw, redraw=base.factors.get(name, draw).redraw)
        elif name in base.factors and name in map(_FACTOR_OF.get, beyond):
            ends = *draw.range, *base.factors[name].range
            measured[name] = replace(base.factors[name], range=(min(ends), max(ends)))
    # The fit is of PD control, and of joints that can stick.
    factors = base.factors | measured
    return replace(base, factors=factors, physics_dt=dt, smooth_joints=False, actuator=None)


def _with_loads(base: World, unloaded: float, heaviest: float) -> Draw:
    """The payload's range starts at the measured robot, and keeps its width and its upper end."""
    least, most = base.bounds["payload"]
    low = max(unloaded, FACTORS["payload"].limits[0])
    high = max(most, low + most - least, heaviest)
    return Draw((round(low, 4), round(high, 4)))


def fitted(found: Estimates, carried: float = 0.0) -> World:
    """On a level floor, for measuring a gap in: so without the load that it was known to carry."""
    values = np.array(
        [[e.value - carried * (name == "added_mass")] * 2 for name, e in found.items()]
    )
    delay = round(STEP * round(found["delay"].value / STEP + _EARLY), 4)
    return World(_draws(values, found, STEP) | {"delay": Draw((delay, delay))}, physics_dt=STEP)


def outside(world: World, found: Estimates) -> list[str]:
    """The parameters whose fitted values this world never draws, but for mere guesses."""
    drawn = [name for name in found if _FACTOR_OF[name] in world.factors]
    return [
        name for name in _outside(world, found) if name in drawn or not found[name].undetermined
    ]


def _outside(world: World, found: Estimates) -> list[str]:
    own, values = (
        from_flat(np.array([getattr(e, name) for e in found.values()]))
        for name in ("nominal", "value")
    )
    as_drawn = np.concatenate([*as_factors(values, own).values()])
    names = []
    for (name, estimate), value in zip(found.items(), as_drawn, strict=True):
        factor = _FACTOR_OF[name]
        parts = world.factors[factor].parts if factor in world.factors else {}
        low, high = parts.get(name.rpartition("_")[2], world.extent[factor])
        as_nominal = estimate.interval[0] <= estimate.nominal <= estimate.interval[1]
        trained = low <= value <= high or (low == high == FACTORS[factor].nominal and as_nominal)
        if not trained:
            names.append(name)
    return names


def _draws(ranges: np.ndarray, found: Estimates, dt: float) -> dict[str, Draw]:
    own = from_flat(np.array([estimate.nominal for estimate in found.values()]))
    lows, highs = (as_factors(from_flat(ends), own) for ends in ranges.T)
    draws = {}
    for name in _FACTORS:
        ends = np.column_stack([lows[name], highs[name]]).clip(*FACTORS[name].limits)
        if name == "delay":
            ends = dt * np.array([[ends[0, 0] // dt, math.ceil(ends[0, 1] / dt + _EARLY)]])
        own_ranges = [(low, high) for low, high in ends.round(4).tolist()]
        whole = min(low for low, _ in own_ranges), max(high for _, high in own_ranges)
        parts = dict(zip(PARTS, own_ranges, strict=True)) if len(ends) > 1 else {}
        draws[name] = replace(Draw(whole), **parts)  # type: ignore[arg-type]
    return draws
