"""Settings of the task, and of its robot."""

from dataclasses import dataclass, field
from typing import Annotated

from annotated_types import Le
from pydantic import FiniteFloat

from envs.settings import Chance, NonNegative, Positive

CORE_FACTORS = ("friction", "payload", "com_forward", "com_left", "motor_strength", "delay", "push")
"""The factors that the critic always sees, and that the teacher is told by default."""


@dataclass(frozen=True, kw_only=True)
class RewardWeights:
    """One weight for each of the walk's reward terms. Costs are given as positive numbers."""

    velocity: NonNegative = 1.5
    velocity_far: NonNegative = 3.0
    yaw_rate: NonNegative = 0.75
    gait: NonNegative = 0.4
    foot_lift: NonNegative = 0.6
    bounce: NonNegative = 1.0
    wobble: NonNegative = 0.05
    tilt: NonNegative = 8.0
    height: NonNegative = 20.0
    torque: NonNegative = 2e-4
    action_rate: NonNegative = 0.02
    foot_slip: NonNegative = 0.1
    hip_splay: NonNegative = 0.1


@dataclass(frozen=True, kw_only=True)
class TaskConfig:
    """Which task it is. All settings but the name are of the tasks that walk."""

    name: str = "walk"
    """walk, paper, or a Python file of your own that sets TASK."""
    control_dt: Annotated[Positive, Le(1)] = 0.02
    """Seconds between joint targets."""
    episode_seconds: Annotated[Positive, Le(3600)] = 4.0
    """In training, and more if an event needs it. An evaluation's episodes always last 10 s."""
    action_scale: Positive = 0.45
    """Radians from the home pose for one unit of action."""
    gait_hz: Positive = 3.5
    """Frequency of the gait clock."""
    swing_height: NonNegative = 0.06
    """How high a foot should lift, in metres."""
    policy_gyro: bool = True
    """Whether the walk's policy reads the gyro. The student does in either case."""
    max_command: tuple[NonNegative, NonNegative, NonNegative] = (1.2, 0.5, 1.2)
    """Forward and sideways speed in m/s, and yaw rate in rad/s, drawn uniformly either way."""
    standing_share: Chance = 0.1
    """Share of commands that are zero."""
    command_redraw: Chance = 0.005
    """Chance of a new command each step."""
    rewards: RewardWeights = RewardWeights()
    weights: dict[str, NonNegative] = field(default_factory=dict, hash=False)
    """In place of those that a task's file gives its own reward terms, by name."""
    alive_bonus: NonNegative = 8.0
    """What the task paper adds to each step's reward while the trunk is level and tall. It fades
    to nothing at the limits of a fall."""
    published: bool = False
    """Choose the task paper with its reward as printed, which can be negative."""

    def __post_init__(self) -> None:
        if self.published and self.name not in ("walk", "paper"):
            raise ValueError(f"published chooses the task paper, so it cannot go with {self.name}")


@dataclass(frozen=True, kw_only=True)
class RobotOverrides:
    """In place of what is worked out from the robot's file. Legs go FR, FL, RR, RL."""

    legs: tuple[str, str, str, str] | None = None
    """The file's name for each leg's first joint."""
    feet: tuple[str, str, str, str] | None = None
    """The geom, site or body that marks each foot."""
    foot_radius: Positive | None = None
    home: tuple[FiniteFloat, ...] | None = None
    """Joint angles: 12, or the 3 of a right leg."""
    height: Positive | None = None
    """Of the trunk when standing."""
    kp: Positive | None = None
    kd: NonNegative | None = None
    max_torque: tuple[Positive, ...] | None = None
    """This and those below: 1 value, 3 for a leg's joints, or 12."""
    max_speed: tuple[Positive, ...] | None = None
    armature: tuple[NonNegative, ...] | None = None
    damping: tuple[NonNegative, ...] | None = None
    joint_friction: tuple[NonNegative, ...] | None = None

    def __post_init__(self) -> None:
        for name in ("home", "max_torque", "max_speed", "armature", "damping", "joint_friction"):
            values = getattr(self, name)
            counts = (3, 12) if name == "home" else (1, 3, 12)
            if values is not None and len(values) not in counts:
                raise ValueError(f"{name} takes {' or '.join(map(str, counts))} values")
