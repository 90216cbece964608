"""A world: the ranges that factors are drawn from, scripted events, noise and the physics step."""

import math
from collections.abc import Callable, Collection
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
from envs.ground.config import GroundConfig
from envs.joints import JOINTS, PARTS
from envs.robot import mass_ratio
from envs.settings import NOT_STORED, Chance, NonNegative, Positive
from envs.world_checks import check_draw, check_event

_FINEST_STEP = 1e-4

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
    shared: bool = False
    """One draw holds for all of the factor's entries, such as for every joint."""
    coupled: bool = False
    """It shrinks with other factors: a push with the grip, and a centre of mass with the load."""

    @property
    def parts(self) -> dict[str, Range]:
        return {part: getattr(self, part) for part in PARTS if getattr(self, part)}

    def ends(self, size: int) -> np.ndarray:
        """(2, size). The low and the high end of each entry's range."""
        return np.array([self.parts.get(PARTS[entry % 3], self.range) for entry in range(size)]).T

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
    """When an episode ends. For a height or for tilts that it leaves out, the task's rule holds."""

    height: Positive | None = None
    """Of the trunk over the ground, in metres."""
    roll: Positive | None = None
    pitch: Positive | None = None
    under: Literal["feet", "trunk"] = "feet"
    """Where the ground's height is taken: as the mean under the feet, or under the trunk."""
    touch: tuple[Literal["trunk", "thigh", "calf"], ...] = ()
    """The parts that must not touch the ground. A calf does not include its foot."""

    def __post_init__(self) -> None:
        if (self.roll is None) != (self.pitch is None):
            raise ValueError("give both roll and pitch, or neither")
        for name, most in {"roll": math.pi, "pitch": math.pi / 2}.items():
            if (getattr(self, name) or 0) > most:
                raise ValueError(
                    f"{name} is in radians, and no {name} can exceed {most:.2f}; "
                    f"{getattr(self, name):g}° is {math.radians(getattr(self, name)):.2f}"
                )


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
    ground: GroundConfig = GroundConfig()
    smooth_joints: bool = False
    """Joint friction is a smooth torque, which is faster than a constraint but never sticks."""
    actuator: ActuatorNetwork | None = None
    """In place of the PD law."""
    task_factors: tuple[Any, ...] = field(default=(), repr=False, metadata=NOT_STORED)
    """The `Factor`s that a user's task adds to the built-in table."""

    def __post_init__(self) -> None:
        if self.physics_dt < _FINEST_STEP:
            raise InputError(f"physics_dt: {self.physics_dt:g} s is below {_FINEST_STEP:g} s")
        for name, draw in self.factors.items():
            check_draw(self, f"factors.{name}", name, draw)
        for index, event in enumerate(self.events):
            check_event(self, f"events.{index}", event)
        if self.actuator:
            self.physics_steps(self.actuator.spacing, "actuator.spacing")
        if self.ground.has_boxes and "slope" in self.active:
            raise InputError("ground: its boxes have level tops, so it cannot have a slope")
        if "tread" in self.active and not self.is_course:
            raise InputError('tread: only a ground of kind = "course" has this factor')

    @property
    def is_course(self) -> bool:
        return self.ground.kind == "course"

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

    def factor(self, name: str, key: str) -> Factor:
        """The factor of this name. `key` says where the user wrote the name."""
        if name not in self.table:
            raise InputError(f"{key}: {unknown('factor', name, self.table)}")
        return self.table[name]

    def require_events_before(self, seconds: float, what: str) -> None:
        """`what` is the thing that lasts for these `seconds`."""
        for index, event in enumerate(self.events):
            if event.at >= seconds:
                raise InputError(
                    f"events.{index}.at: the world changes {event.factor} at {event.at:g} s, "
                    f"which never comes, as {what} lasts {seconds:g} s"
                )

    def without(self, names: Collection[str]) -> "World":
        """With these factors nominal throughout."""
        factors = {name: draw for name, draw in self.factors.items() if name not in names}
        events = tuple(event for event in self.events if event.factor not in names)
        return replace(self, factors=factors, events=events)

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

    def in_force(self, drawn: Values, time: Array, robot: Any) -> Values:
        """Every factor at each robot's `time`: as drawn, then coupled, then as scripted."""
        nominal = {
            name: jnp.full((len(time), factor.size), float(factor.nominal))
            for name, factor in self.table.items()
        }
        values = nominal | drawn
        for name, value in drawn.items():
            couple = self.table[name].couple
            if couple and self._is_coupled(name):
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
            low, high = self._entry_extent(factor)
            if factor.planar:
                value = jnp.linalg.norm(value, axis=-1, keepdims=True)
            slack = 1e-5 * np.maximum(abs(low), abs(high))  # For float32's rounding.
            inside.append(((value >= low - slack) & (value <= high + slack)).all(axis=-1))
        return jnp.stack(inside).all(axis=0)

    def _is_coupled(self, name: str) -> bool:
        """A built-in factor only if this world asks. A task's own is as its file defines it."""
        return name in self.factors and (self.factors[name].coupled or name not in FACTORS)

    def _entry_extent(self, factor: Factor) -> np.ndarray:
        """(2, size), or (2, 1) if planar: the least and the most that each entry can be."""
        size = 1 if factor.planar else factor.size
        draw = self.factors.get(factor.name, Draw((factor.nominal, factor.nominal)))
        reached = [*draw.ends(size)]
        if factor.couple and self._is_coupled(factor.name):
            reached.append(np.full(size, factor.nominal))
        for event in self.events:
            if event.factor == factor.name:
                value = np.array(event.span(factor)[:1]) if factor.planar else event.vector(factor)
                named = np.isin(JOINTS, event.joints) if event.joints else True
                reached.append(np.where(named, value, reached[0]))
        return np.array([np.min(reached, axis=0), np.max(reached, axis=0)])

    def _from_uniform(self, factor: Factor, uniform: Array, difficulty: ArrayLike) -> Array:
        """Map (count, size) numbers in [0, 1) onto the factor's range."""
        draw = self.factors[factor.name]
        low, high = draw.range
        nominal = factor.nominal
        if draw.shared:
            uniform = jnp.broadcast_to(uniform[:, :1], uniform.shape)
        if factor.log and draw.log is None:
            return nominal * (low / nominal * (high / low) ** uniform) ** difficulty
        if factor.whole_steps:
            choices = self.physics_steps(high - low, factor.name) + 1
            steps = round(low / self.physics_dt) + jnp.floor(uniform * choices)
            return jnp.round(steps * difficulty) * self.physics_dt
        if draw.parts:
            low, high = draw.ends(factor.size)
        value = nominal + difficulty * (low + (high - low) * uniform - nominal)
        if factor.planar:
            angle = 2 * jnp.pi * uniform[:, 1]
            return value[:, :1] * jnp.stack([jnp.cos(angle), jnp.sin(angle)], axis=-1)
        return value
