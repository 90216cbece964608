"""Settings of the networks and the two learners."""

import math
from dataclasses import dataclass
from typing import Annotated, Literal

from annotated_types import Ge, Gt, Le, Len, MaxLen
from pydantic import FiniteFloat

MOST_STEPS = 10**11

Count = Annotated[int, Gt(0), Le(MOST_STEPS)]
"""Of control steps, over all environments."""
Length = Annotated[int, Gt(0), Le(100_000)]
"""In the control steps of one environment."""
Repeats = Annotated[int, Gt(0), Le(10_000)]
Width = Annotated[int, Gt(0), Le(16_384)]
Frames = Annotated[int, Gt(0), Le(1000)]
Environments = Annotated[int, Ge(2), Le(1_000_000)]
Positive = Annotated[FiniteFloat, Gt(0)]
NonNegative = Annotated[FiniteFloat, Ge(0)]
Share = Annotated[float, Ge(0), Le(1)]
Layers = Annotated[tuple[Width, ...], Len(1, 32)]


@dataclass(frozen=True, kw_only=True)
class TeacherNetworks:
    encoder: Layers = (64, 32)
    """The widths of the hidden layers, here and in the next two."""
    policy: Layers = (128, 128, 64)
    critic: Layers = (128, 128, 64)
    initial_std: Positive = 0.5
    """The standard deviation of the action at the start of training."""
    min_std: Positive = 0.2
    """Exploration never shrinks below this, so that some is left for the curriculum's hard end."""
    symmetric: bool = True
    """Build left-right symmetry into these networks, and into the students', if the task has
    a mirror."""

    def __post_init__(self) -> None:
        if self.initial_std <= self.min_std:
            raise ValueError("initial_std must be greater than min_std")


@dataclass(frozen=True, kw_only=True)
class PPOConfig:
    environments: Environments = 256
    rollout_steps: Length = 24
    """Control steps that each environment takes between updates."""
    epochs: Repeats = 2
    """Passes over each rollout."""
    minibatches: Repeats | None = None
    """It must divide rollout_steps. By default 8, or else the first of 4, 2 and 1 that does."""
    discount: Share = 0.98
    gae_lambda: Share = 0.85
    clip: Positive = 0.2
    """The probability ratio is clipped to within this of 1."""
    entropy: NonNegative = 0.002
    """The weight of the entropy bonus."""
    reward_scale: Positive = 0.03
    """Rewards are multiplied by this before the critic sees them."""
    max_gradient_norm: Positive = 1.0
    target_kl: Positive = 0.05
    """The actor's learning rate falls above twice this, and rises below half of it."""
    max_learning_rate: Positive = 2.5e-3
    final_learning_rate: Positive = 1e-4
    """The cap on the actor's rate falls to this over the second half of training."""
    critic_learning_rate: Positive = 1e-3
    adam_rate: Positive | None = None
    """Set it for plain Adam at this fixed rate, in place of Muon and the four settings above."""
    curriculum_steps: Annotated[int, Ge(0), Le(MOST_STEPS)] = 1_000_000
    """Difficulty grows from 0.1 to 1 over this many steps. 0 starts at full difficulty."""
    linear_curriculum: bool = False
    """Difficulty then grows evenly from 0, instead of slowly at first."""
    retry_share: Share = 0.4
    """The share of episodes that start in conditions like those of a recent fall."""
    privileged_lag: Annotated[int, Ge(0), Le(1000)] | None = None
    """In training, the encoder is told of a change over about this many control steps, because a
    student will be as late. By default 20 for the walk, 12 on stairs, and otherwise 0."""
    privileged_noise: NonNegative | None = None
    """Noise on what it is told, in normalised units, which drifts over as many steps. By default
    0.45 for the walk, 0.3 on stairs, and otherwise 0."""

    def __post_init__(self) -> None:
        if self.minibatches and self.rollout_steps % self.minibatches:
            raise ValueError(
                f"minibatches ({self.minibatches}) must divide rollout_steps ({self.rollout_steps})"
            )

    @property
    def minibatch_count(self) -> int:
        return self.minibatches or math.gcd(self.rollout_steps, 8)


@dataclass(frozen=True, kw_only=True)
class StudentNetwork:
    history: Frames = 50
    """Control steps that the adaptation module looks back over."""
    frame_width: Width = 32
    conv_width: Width = 64
    convolutions: Annotated[tuple[tuple[Frames, Frames], ...], MaxLen(32)] = ((5, 5), (2, 2))
    """The kernel size and the stride of each convolution over time."""
    newest_frames: Annotated[int, Ge(0), Le(1000)] = 3
    """This many frames also go past the convolutions, straight to the head."""
    head: Annotated[tuple[Width, ...], MaxLen(32)] = (192, 128)
    limb_history: Annotated[int, Ge(0), Le(1000)] = 25
    """So many of the newest frames also go through the legs' physics, from which alone the
    velocity, payload, push and friction are read out. 0 leaves that branch out."""
    intervals: bool = True
    """Give each read-out a 90% interval."""
    without: tuple[Literal["imu", "joint_errors", "camera"], ...] = ()
    """Groups of inputs that are hidden from the student's history."""
    predicts: Literal["z", "factors"] = "z"
    """With factors it is system identification: the teacher's encoder makes z of its estimates."""


@dataclass(frozen=True, kw_only=True)
class RegressionConfig:
    memory_steps: Length = 2400
    """How far back the replay buffer reaches in each environment."""
    batch_size: Annotated[int, Gt(0), Le(1_000_000)] = 256
    gradient_steps: Repeats = 32
    """The number of batches that are learnt from after each rollout."""
    learning_rate: Positive = 2e-3
    """The rate at the start. It follows a cosine down from there."""
    readout_weight: NonNegative = 1.0
    """The weight of the read-outs' mean loss, against that of z. With 0 the network learns z
    alone, and the read-outs are linear probes of it."""


@dataclass(frozen=True, kw_only=True)
class DistilConfig(RegressionConfig):
    learning_rate: Positive = 3e-3
    """The rate at the start. It follows a cosine down from there."""
    environments: Environments = 256
    rollout_steps: Length = 24


@dataclass(frozen=True, kw_only=True)
class ReplayConfig:
    steps: Count = 360_000
    """Simulated control steps, over all logs."""
    windows: Repeats = 30
    """The windows that a replay gives if it stays up. A longer one drifts further from the log."""
    friction: tuple[Positive, Positive] = (0.25, 2.0)
    payload: tuple[FiniteFloat, FiniteFloat] = (-1.5, 10.0)
    """In kg for a Go2, and to scale for others. Below 0, so that 0 is not at the range's end."""
    spread: Share = 0.4
    """The share of the training world's other ranges that is used."""
    splice: Share = 0.05
    """The chance, each step, of going on from another row where the legs move alike."""
    tempo: Annotated[float, Ge(0), Le(0.5)] = 0.15
    """A replay runs faster or slower by up to this share."""
    stride: Share = 0.2
    """A replay swings its joints further or less far by up to this share."""
    posture: NonNegative = 0.05
    """A replay has each joint moved by up to this, in radians."""
