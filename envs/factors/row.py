"""What a factor declares, and what its hooks are given. Hooks are written for one robot."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import jax.numpy as jnp
import mujoco
import numpy as np
from flax import struct
from jax import Array
from jax.typing import ArrayLike

from envs.camera.model import Picture, Shot
from envs.geometry import mirror_vector, swap_sides
from envs.joints import JOINTS, LEGS
from envs.robot import Robot

Values = dict[str, Array]
"""Factors by name, each with a last axis of the factor's size."""
Bounds = Mapping[str, tuple[float, float]]

FINE_STEP = 0.0025
"""Seconds. A joint crosses its play, or leaves its sticking speed, within two of these."""


class Plant(struct.PyTreeNode):
    """A robot's body, motors and delays for one control period. It starts as nominal."""

    robot: Robot = struct.field(pytree_node=False)
    model: mujoco.MjModel = struct.field(pytree_node=False)
    control_dt: float = struct.field(pytree_node=False)
    key: Array
    """A PRNG key for this hook alone, new at every control step."""
    fields: dict[str, Array]
    """Only the model fields that some factor has set."""
    kp: Array
    kd: Array
    max_torque: Array
    action_gain: Array
    """Each target's distance from the home pose is multiplied by this."""
    joint_friction: Array
    """Coulomb friction, in N·m."""
    encoder_error: Array
    """What a motor takes its angle to be, less what it is."""
    delay: Array
    """Seconds until this period's targets reach the motors."""
    sensor_delay: Array
    push: Array
    payload: Array

    @property
    def dofs(self) -> np.ndarray:
        """The motors' rows in `dof_` fields."""
        return np.array([self.model.joint(name).dofadr[0] for name in self.robot.joints])

    @property
    def joints(self) -> np.ndarray:
        """The motors' rows in `jnt_` fields."""
        return np.array([self.model.joint(name).id for name in self.robot.joints])

    def field(self, name: str) -> Array:
        """A field of `mujoco.MjModel`, such as `body_mass`, as the factors have left it so far."""
        return self.fields.get(name, jnp.asarray(getattr(self.model, name), jnp.float32))

    def set(self, name: str, index: Any, value: ArrayLike) -> Self:
        return replace(self, fields=self.fields | {name: self.field(name).at[index].set(value)})

    def add(self, name: str, index: Any, amount: ArrayLike) -> Self:
        return self.set(name, index, self.field(name)[index] + amount)

    def scale(self, name: str, index: Any, ratio: ArrayLike) -> Self:
        return self.set(name, index, self.field(name)[index] * ratio)


class Drive(struct.PyTreeNode):
    """The motors for one physics step, after the position loop has asked for a torque."""

    plant: Plant
    speed: Array
    torque: Array
    memory: Any = None

    @property
    def dt(self) -> float:
        return self.plant.model.opt.timestep


class Sensing(struct.PyTreeNode):
    """The encoders and the IMU at the end of a control period, white noise included."""

    robot: Robot = struct.field(pytree_node=False)
    dt: float = struct.field(pytree_node=False)
    key: Array
    """A PRNG key for this hook alone, new at every control step."""
    foot_force: Array
    joint_pos: Array
    joint_vel: Array
    gyro: Array
    quat: Array
    accel: Array
    memory: Any = None


@dataclass(frozen=True)
class Factor:
    """One hidden way in which a robot or its surroundings differ from the model."""

    name: str
    about: str
    unit: str
    nominal: float
    limits: tuple[float, float]
    """The widest range that a world may ask for."""
    scale: float
    centre: float = 0.0
    """Networks see (value - centre) / scale, or log(value / centre) / scale if `log`."""
    size: int = 1
    mirror: Callable[[Array], Array] | None = None
    """The value that the robot's left-right mirror image meets. By default one number stays as it
    is, a number for each leg or joint changes sides, and a `planar` vector is reflected."""
    range: tuple[float, float] | None = None
    """For a factor of a user's own task: what the shipped worlds that randomise draw it from."""
    mass_power: float = 0.0
    """How it grows with the robot: 1 for a load or a force, and 1/3 for a length."""

    log: bool = False
    """Drawn log-uniformly."""
    planar: bool = False
    """A level vector in any direction: the range bounds its length, and networks see it in the
    heading frame."""
    whole_steps: bool = False
    """A duration, drawn in whole physics steps."""
    ground: bool = False
    """It shapes the ground, so it cannot change within an episode."""
    longest_step: float = float("inf")
    """The coarsest physics step that resolves it."""
    couple: Callable[[Array, Values, Bounds, Robot], Array] | None = None
    """Turns the drawn values of a batch into those in force, given all that were drawn. For a
    built-in factor, a world asks for it with `coupled`."""

    build: Callable[[mujoco.MjSpec], None] | None = None
    """Once: edits the model's structure."""
    apply: Callable[[Plant, Array], Plant] | None = None
    """Each control period: sets model fields, gains, delays and forces."""
    drive: Callable[[Drive, Array], Drive] | None = None
    """Each physics step: acts on the torque."""
    sense: Callable[[Sensing, Array], Sensing] | None = None
    """Each control period: acts on the readings."""
    aim: Callable[[Shot, Array], Shot] | None = None
    """Each frame of a depth camera: sets from where and when it is taken."""
    see: Callable[[Picture, Array], Picture] | None = None
    """Each frame of a depth camera: acts on the image."""
    memory: Callable[[Sensing], Any] | None = None
    """What `drive` or `sense` finds in `memory` when an episode starts."""

    def __post_init__(self) -> None:
        if self.scale <= 0 or (self.log and min(self.centre, self.nominal, self.limits[0]) <= 0):
            raise ValueError(
                f"factor {self.name}: its scale must be above 0, and with log=True so must its "
                "centre, its nominal value and its limits"
            )
        least, most = self.limits
        if self.range and not least <= self.range[0] <= self.range[1] <= most:
            raise ValueError(
                f"factor {self.name}: its range must be (low, high), within its limits"
            )
        if not (self.mirror or self.planar or self.size in (1, len(LEGS), len(JOINTS))):
            raise ValueError(f"factor {self.name}: one of size {self.size} needs a mirror")

    @property
    def of_camera(self) -> bool:
        return bool(self.aim or self.see)

    def mirrored(self, value: Array) -> Array:
        """From (..., size) to the same shape."""
        if self.mirror:
            return self.mirror(value)
        if self.planar:
            return mirror_vector(value)
        return value if self.size == 1 else swap_sides(value)
