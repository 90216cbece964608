"""A world: the ranges that factors are drawn from, the sensors' noise and the physics step."""

from dataclasses import dataclass, field
from pathlib import Path

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike
from pydantic import FiniteFloat

from envs.errors import InputError, unknown
from envs.factors import FACTORS, Bounds, Factor, Values
from envs.settings import Chance, NonNegative, Positive, locate, parse, read_toml

WORLDS = Path(__file__).parent / "worlds"


@dataclass(frozen=True)
class Draw:
    range: tuple[FiniteFloat, FiniteFloat]
    redraw: Chance = 0.0
    """The chance, each control step, of a new value within the episode."""


@dataclass(frozen=True)
class Noise:
    """Standard deviations of white noise, in SI units."""

    joint_pos: NonNegative = 0.005
    joint_vel: NonNegative = 0.5
    gyro: NonNegative = 0.1
    attitude: NonNegative = 0.02
    accel: NonNegative = 0.2


@dataclass(frozen=True)
class World:
    factors: dict[str, Draw] = field(default_factory=dict)
    """A factor that is left out stays nominal, and costs nothing."""
    noise: Noise = Noise()
    physics_dt: Positive = 0.01

    def __post_init__(self) -> None:
        for name, draw in self.factors.items():
            if name not in FACTORS:
                raise unknown("factor", name, FACTORS)
            (low, high), (least, most) = draw.range, FACTORS[name].limits
            where = f"factors.{name}.range: [{low:g}, {high:g}]"
            if low > high:
                raise InputError(f"{where} is reversed; write it as [low, high]")
            if low < least or high > most:
                raise InputError(f"{where} must lie within [{least:g}, {most:g}]")
            if FACTORS[name].whole_steps:
                for duration in draw.range:
                    self.physics_steps(duration, f"factors.{name}.range")

    @property
    def bounds(self) -> Bounds:
        """The range of every factor in the table."""
        nominal = {name: (factor.nominal, factor.nominal) for name, factor in FACTORS.items()}
        return nominal | {name: draw.range for name, draw in self.factors.items()}

    def physics_steps(self, duration: float, what: str) -> int:
        steps = duration / self.physics_dt
        if abs(steps - round(steps)) > 1e-6:
            raise InputError(
                f"{what}: {duration:g} s is not a whole number of physics steps of "
                f"{self.physics_dt:g} s; change it, or the world's physics_dt"
            )
        return round(steps)

    def draw(self, key: Array, count: int, difficulty: ArrayLike = 1.0) -> Values:
        """Independent values of every factor. `difficulty` scales each range about nominal."""
        # One call for all: random numbers cost more per call than per value.
        uniform = jax.random.uniform(key, (count, sum(f.size for f in FACTORS.values())))
        values = {}
        for name, factor in FACTORS.items():
            own, uniform = uniform[:, : factor.size], uniform[:, factor.size :]
            values[name] = self._spread(factor, own, difficulty)
        return values

    def redraw(self, key: Array, values: Values, difficulty: ArrayLike = 1.0) -> Values:
        """`values` one control step later: each factor changes on its own, by its own chance."""
        draw_key, chance_key = jax.random.split(key)
        count = len(values["friction"])
        fresh = self.draw(draw_key, count, difficulty)
        luck = jax.random.uniform(chance_key, (len(FACTORS), count, 1))
        return values | {
            name: jnp.where(luck[row] < self.factors[name].redraw, fresh[name], values[name])
            for row, name in enumerate(FACTORS)
            if name in self.factors
        }

    def covers(self, values: Values) -> Array:
        """Whether each robot's factors all lie within this world's ranges."""
        inside = []
        for name, (low, high) in self.bounds.items():
            value = values[name]
            if FACTORS[name].planar:
                value = jnp.linalg.norm(value, axis=-1, keepdims=True)
            slack = 1e-5 * max(abs(low), abs(high))  # For float32's rounding.
            inside.append(((value >= low - slack) & (value <= high + slack)).all(axis=-1))
        return jnp.stack(inside).all(axis=0)

    def _spread(self, factor: Factor, uniform: Array, difficulty: ArrayLike) -> Array:
        (low, high), nominal = self.bounds[factor.name], factor.nominal
        if factor.log:
            return nominal * (low / nominal * (high / low) ** uniform) ** difficulty
        if factor.whole_steps:
            choices = self.physics_steps(high - low, factor.name) + 1
            steps = round(low / self.physics_dt) + jnp.floor(uniform * choices)
            return jnp.round(steps * difficulty) * self.physics_dt
        value = nominal + difficulty * (low + (high - low) * uniform - nominal)
        if factor.planar:
            angle = 2 * jnp.pi * uniform[:, 1]
            return value[:, :1] * jnp.stack([jnp.cos(angle), jnp.sin(angle)], axis=-1)
        return value


def load_world(name_or_file: str | Path) -> World:
    path = locate("world", name_or_file, WORLDS, ".toml")
    return parse(World, read_toml(path), path)
