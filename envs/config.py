"""Settings of the walking task."""

from dataclasses import dataclass

from envs.settings import Chance, NonNegative, Positive


@dataclass(frozen=True)
class RewardWeights:
    """One weight for each term in envs/rewards.py. Costs are given as positive numbers."""

    velocity: NonNegative = 1.5
    velocity_far: NonNegative = 1.5
    yaw_rate: NonNegative = 0.75
    gait: NonNegative = 0.4
    foot_lift: NonNegative = 0.6
    bounce: NonNegative = 1.0
    wobble: NonNegative = 0.05
    tilt: NonNegative = 8.0
    height: NonNegative = 60.0
    torque: NonNegative = 2e-4
    action_rate: NonNegative = 0.02
    foot_slip: NonNegative = 0.1
    hip_splay: NonNegative = 0.5


@dataclass(frozen=True)
class TaskConfig:
    control_dt: Positive = 0.02
    """Seconds between joint targets."""
    episode_seconds: Positive = 10.0
    action_scale: Positive = 0.3
    """Radians from the home pose for one unit of action."""
    gait_hz: Positive = 2.2
    """Frequency of the trot clock."""
    swing_height: NonNegative = 0.07
    """How high a foot should lift, in metres."""
    max_command: tuple[NonNegative, NonNegative, NonNegative] = (1.2, 0.5, 1.2)
    """Forward and sideways speed in m/s, and yaw rate in rad/s, drawn uniformly either way."""
    standing_share: Chance = 0.1
    """Share of commands that are zero."""
    command_redraw: Chance = 0.005
    """Chance of a new command each step."""
    rewards: RewardWeights = RewardWeights()
