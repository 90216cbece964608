"""A world: the ranges that factors are drawn from, scripted events, noise and the physics step."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike
from pydantic import FiniteFloat

from envs.actuator import ActuatorNetwork
from envs.errors import InputError, unknown
from envs.factors import FACTORS
from envs.factors.row import Bounds, Factor, Values
from envs.joints import JOINTS, PARTS
from envs.robot import Robot, mass_ratio
from envs.settings import NOT_STORED, Chance, NonNegative, Positive

_FINEST_STEP = 1e-4
_MOST_FRICTION_IN_A_PYRAMID = 2.6
"""MuJoCo's pyramid softens as friction grows: standing feet sink 1 mm at 0.8, 11 mm at 2 and 30 mm
at 2.6, and at 4.5 the robot goes through the floor. In its elliptic cone they sink 1 mm at any."""


Range = tuple[FiniteFloat, FiniteFloat]


@dataclass(frozen=True)
class Draw:
    """How one factor is randomised."""

    range: Range
    redraw: Chance = 0.0
    """The chance, each control step, of a new value within the episode."""
    for_mass: Positive | None = None
    """The mass of the robot that the range is meant for. Any other gets it to scale."""
    log: Literal[False] | None = None
    """False draws uniformly what is otherwise drawn log-uniformly."""
    hip: Range | None = None
    """For a factor that each joint has: the part of the range that these joints draw from."""
    thigh: Range | None = None
    calf: Range | None = None

    @property
    def parts(self) -> dict[str, Range]:
        return {part: getattr(self, part) for part in PARTS if getattr(self, part)}

    def moved(self, move: Callable[[float], float]) -> "Draw":
        """With every end of its ranges passed through `move`."""
        ranges = {"range": self.range} | self.parts
        moved: dict[str, Any] = {name: tuple(map(move, ends)) for name, ends in ranges.items()}
        return replace(self, **moved)


@dataclass(frozen=True)
class Event:
    """From `at` seconds on, a factor has this value exactly, and no other moves with it."""

    at: NonNegative
    factor: str
    value: FiniteFloat | tuple[FiniteFloat, ...]
    over: NonNegative = 0.0
    """Seconds that the change takes."""
    joints: tuple[str, ...] | None = None
    """For a factor that each joint has: the joints that it applies to."""

    def vector(self, factor: Factor) -> np.ndarray:
        """(size,). One number stands for every entry, or for a level vector along the world's x."""
        value = np.asarray(self.value, float)
        if factor.planar and value.ndim == 0:
            return value * [1, 0]
        return value * np.ones(factor.size)

    def span(self, factor: Factor) -> tuple[float, float]:
        """Its lowest and highest entries, or a level vector's length."""
        vector = self.vector(factor)
        sizes = np.linalg.norm(vector) if factor.planar else vector
        return float(np.min(sizes)), float(np.max(sizes))


@dataclass(frozen=True)
class Noise:
    """Standard deviations of white noise, in SI units."""

    joint_pos: NonNegative = 0.005
    joint_vel: NonNegative = 0.5
    gyro: NonNegative = 0.1
    attitude: NonNegative = 0.02
    accel: NonNegative = 0.2


@dataclass(frozen=True)
class Fall:
    """An episode ends with the trunk below this height over the ground, or leaning further."""

    height: Positive
    roll: Positive
    pitch: Positive


@dataclass(frozen=True)
class World:
    factors: dict[str, Draw] = field(default_factory=dict)
    """A factor that is neither here nor in an event stays nominal, and costs nothing."""
    noise: Noise = Noise()
    physics_dt: Positive = 0.01
    events: tuple[Event, ...] = ()
    redraw_rate: Positive | None = None
    """Times a second, on average, that all factors but the ground's are drawn anew at once."""
    command: tuple[FiniteFloat, FiniteFloat, FiniteFloat] | None = None
    """Forward and sideways speed and yaw rate, in place of random commands."""
    fall: Fall | None = None
    """In place of the task's own rule."""
    cone: Literal["elliptic"] | None = None
    """Without it, friction is MuJoCo's pyramid wherever that can carry the robot."""
    actuator: ActuatorNetwork | None = None
    """In place of the PD law."""
    task_factors: tuple[Any, ...] = field(default=(), repr=False, metadata=NOT_STORED)
    """The `Factor`s that a user's task adds to the built-in table."""

    def __post_init__(self) -> None:
        if self.physics_dt < _FINEST_STEP:
            raise InputError(f"physics_dt: {self.physics_dt:g} s is below {_FINEST_STEP:g} s")
        for name, draw in self.factors.items():
            self._check_draw(f"factors.{name}", name, draw)
        for index, event in enumerate(self.events):
            self._check_event(f"events.{index}", event)
        if self.actuator:
            self.physics_steps(self.actuator.spacing, "actuator.spacing")

    @cached_property
    def table(self) -> dict[str, Factor]:
        """Every factor that this world could name, in the order in which their hooks run."""
        return FACTORS | {factor.name: factor for factor in self.task_factors}

    @property
    def active(self) -> list[str]:
        """The factors that it draws or scripts."""
        scripted = [event.factor for event in self.events]
        return [name for name in self.table if name in self.factors or name in scripted]

    @property
    def bounds(self) -> Bounds:
        """The range that every factor in the table is drawn from."""
        nominal = {name: (factor.nominal, factor.nominal) for name, factor in self.table.items()}
        return nominal | {name: draw.range for name, draw in self.factors.items()}

    @property
    def extent(self) -> Bounds:
        """The bounds, widened by the events."""
        extent = dict(self.bounds)
        for event in self.events:
            ends = (*extent[event.factor], *event.span(self.table[event.factor]))
            extent[event.factor] = (min(ends), max(ends))
        return extent

    @property
    def elliptic(self) -> bool:
        return bool(self.cone) or self.extent["friction"][1] > _MOST_FRICTION_IN_A_PYRAMID

    def factor(self, name: str, key: str) -> Factor:
        """The factor of this name. `key` says where the user wrote the name."""
        if name not in self.table:
            raise InputError(f"{key}: {unknown('factor', name, self.table)}")
        return self.table[name]

    def for_mass(self, mass: float) -> "World":
        """With every range as it is for a robot of this mass."""

        def scaled(name: str, draw: Draw) -> Draw:
            ratio = mass_ratio(mass, draw.for_mass or mass) ** self.table[name].mass_power
            return replace(draw.moved(lambda end: ratio * end), for_mass=None)

        factors = {name: scaled(name, draw) for name, draw in self.factors.items()}
        return replace(self, factors=factors)

    def physics_steps(self, duration: float, what: str) -> int:
        """`duration` as a count of physics steps, which must be whole."""
        steps = duration / self.physics_dt
        if abs(steps - round(steps)) > 1e-6 or (duration > 0 and not round(steps)):
            raise InputError(
                f"{what}: {duration:g} s is not a whole number of physics steps of "
                f"{self.physics_dt:g} s; change it, or the world's physics_dt"
            )
        return round(steps)

    def draw(self, key: Array, count: int, difficulty: ArrayLike = 1.0) -> Values:
        """Its factors, each (count, size). `difficulty` scales each range about nominal."""
        randomised = [factor for name, factor in self.table.items() if name in self.factors]
        # One call for all: random numbers cost more per call than per value.
        uniform = jax.random.uniform(key, (count, sum(factor.size for factor in randomised)))
        values = {}
        for factor in randomised:
            values[factor.name] = self._from_uniform(factor, uniform[:, : factor.size], difficulty)
            uniform = uniform[:, factor.size :]
        return values

    def redraw(self, key: Array, values: Values, dt: float, difficulty: ArrayLike = 1.0) -> Values:
        """`values` a control step of `dt` later: each may change on its own, and all together."""
        changing = sorted(
            name
            for name, draw in self.factors.items()
            if draw.redraw or (self.redraw_rate and not self.table[name].ground)
        )
        if not changing:
            return values
        draw_key, chance_key = jax.random.split(key)
        count = len(values[changing[0]])
        fresh = self.draw(draw_key, count, difficulty)
        uniform = jax.random.uniform(chance_key, (len(changing), count, 1))
        if self.redraw_rate:
            together_key = jax.random.fold_in(key, 2)
            together = jax.random.bernoulli(together_key, self.redraw_rate * dt, (count, 1))
            uniform = jnp.where(together, -1, uniform)

        values = dict(values)
        for row, name in enumerate(changing):
            redrawn = uniform[row] < self.factors[name].redraw
            values[name] = jnp.where(redrawn, fresh[name], values[name])
        return values

    def in_force(self, drawn: Values, time: Array, robot: Robot) -> Values:
        """Every factor at each robot's `time`: as drawn, then coupled, then as scripted."""
        nominal = {
            name: jnp.full((len(time), factor.size), float(factor.nominal))
            for name, factor in self.table.items()
        }
        values = nominal | drawn
        for name, value in drawn.items():
            couple = self.table[name].couple
            if couple:
                values[name] = couple(value, nominal | drawn, self.bounds, robot)
        for event in sorted(self.events, key=lambda event: event.at):
            since = time[:, None] - event.at
            # The allowance is for float32's rounding of the time.
            share = jnp.clip(since / event.over, 0, 1) if event.over else since > -1e-4
            share = share * (np.isin(robot.joints, event.joints) if event.joints else 1.0)
            scripted = event.vector(self.table[event.factor])
            values[event.factor] = (1 - share) * values[event.factor] + share * scripted
        return values

    def covers(self, values: Values) -> Array:
        """(batch,). Whether each robot's factors all lie within what this world can bring."""
        inside = []
        for name, value in values.items():
            factor = self.table[name]
            low, high = self.extent[name]
            if factor.planar:
                value = jnp.linalg.norm(value, axis=-1, keepdims=True)
            if factor.couple and name in self.factors:  # It can be shrunk towards nominal.
                low = min(low, factor.nominal)
                high = max(high, factor.nominal)
            slack = 1e-5 * max(abs(low), abs(high))  # For float32's rounding.
            inside.append(((value >= low - slack) & (value <= high + slack)).all(axis=-1))
        return jnp.stack(inside).all(axis=0)

    def _from_uniform(self, factor: Factor, uniform: Array, difficulty: ArrayLike) -> Array:
        """Map (count, size) numbers in [0, 1) onto the factor's range."""
        draw = self.factors[factor.name]
        low, high = draw.range
        nominal = factor.nominal
        if factor.log and draw.log is None:
            return nominal * (low / nominal * (high / low) ** uniform) ** difficulty
        if factor.whole_steps:
            choices = self.physics_steps(high - low, factor.name) + 1
            steps = round(low / self.physics_dt) + jnp.floor(uniform * choices)
            return jnp.round(steps * difficulty) * self.physics_dt
        if draw.parts:
            low, high = np.array([draw.parts.get(part, draw.range) for part in PARTS * 4]).T
        value = nominal + difficulty * (low + (high - low) * uniform - nominal)
        if factor.planar:
            angle = 2 * jnp.pi * uniform[:, 1]
            return value[:, :1] * jnp.stack([jnp.cos(angle), jnp.sin(angle)], axis=-1)
        return value

    def _check_draw(self, key: str, name: str, draw: Draw) -> None:
        factor = self.factor(name, key)
        low, high = draw.range
        if low > high:
            raise InputError(f"{key}.range: [{low:g}, {high:g}] is reversed; write [low, high]")
        self._check_values(f"{key}.range", factor, low, high)
        for part, (least, most) in draw.parts.items():
            if factor.size != len(JOINTS):
                raise InputError(f"{key}.{part}: {name} is not a factor that each joint has")
            if not low <= least <= most <= high:
                raise InputError(f"{key}.{part}: write [low, high], within [{low:g}, {high:g}]")
        if draw.redraw and factor.ground:
            raise InputError(f"{key}.redraw: the ground cannot change within an episode")
        if draw.for_mass and not factor.mass_power:
            raise InputError(f"{key}.for_mass: {name} does not scale with a robot's mass")

    def _check_event(self, key: str, event: Event) -> None:
        factor = self.factor(event.factor, f"{key}.factor")
        if np.shape(event.value) not in ((), (factor.size,)):
            raise InputError(f"{key}.value: {factor.name} takes a number, or {factor.size} of them")
        self._check_values(f"{key}.value", factor, *event.span(factor))
        if factor.ground and (event.at or event.over):
            raise InputError(f"{key}.at: the ground cannot change within an episode")
        if factor.whole_steps and event.over:
            raise InputError(f"{key}.over: {factor.name} moves in whole physics steps, at once")
        if event.joints is not None and (factor.size != len(JOINTS) or not event.joints):
            raise InputError(f"{key}.joints: name some, and only for a factor that each joint has")
        for joint in event.joints or ():
            if joint not in JOINTS:
                raise InputError(f"{key}.joints: {unknown('joint', joint, JOINTS)}")

    def _check_values(self, key: str, factor: Factor, low: float, high: float) -> None:
        least, most = factor.limits
        if low < least or high > most:
            given = f"{low:g}" if low == high else f"[{low:g}, {high:g}]"
            raise InputError(f"{key}: {given} must lie within [{least:g}, {most:g}]")
        if self.physics_dt > factor.longest_step:
            raise InputError(
                f"{key}: {factor.name} is finer than the physics step of {self.physics_dt:g} s; "
                f"set physics_dt to {factor.longest_step:g} or less"
            )
        if factor.whole_steps:
            self.physics_steps(low, key)
            self.physics_steps(high, key)
