"""Settings of each phase, and the presets that chain them. Every field is also a flag."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal, get_args

from annotated_types import Ge, Gt, Le, Len, Lt, MinLen
from pydantic import BeforeValidator, FiniteFloat

from envs.config import CORE_FACTORS, RobotOverrides, TaskConfig
from envs.settings import task_table
from rma.learn.config import (
    Count,
    DistilConfig,
    Environments,
    Length,
    NonNegative,
    Positive,
    PPOConfig,
    RegressionConfig,
    Repeats,
    ReplayConfig,
    StudentNetwork,
    TeacherNetworks,
)

EngineName = Literal["auto", "mjx", "mujoco", "warp"]
PolicyName = Literal["teacher", "student", "no-adapt"]
StaleChoice = Literal["refuse", "retrain", "reuse"]
StageName = Literal["gantry", "tethered", "free"]
FaultName = Literal[
    "stale",
    "tilt",
    "joint-limit",
    "nan",
    "stop",
    "warm",
    "hot",
    "heat",
    "low-battery",
    "battery",
    "battery-alarm",
    "motor-off",
    "motor-error",
    "motor-timeout",
    "mcu-timeout",
    "battery-timeout",
    "board-current",
    "command-timeout",
    "remote",
    "remote-timeout",
    "remote-blip",
    "vendor",
    "publisher",
]
Domain = Annotated[int, Ge(1), Le(101)]
"""Of DDS. A real robot has 0."""
Slowdown = Annotated[float, Ge(1), Le(100)]
Seed = Annotated[int, Ge(0), Lt(2**31)]
Episodes = Annotated[int, Gt(0), Le(100_000)]
LatentSize = Annotated[int, Ge(0), Le(1024)]
Names = Annotated[tuple[str, ...], MinLen(1)]

STALE_CHOICES = get_args(StaleChoice)
SWEEP_EPISODES = 200
KNOCK_OUT_EPISODES = 64
GAP_TWINS = 32
SELECTION_ROBOTS = 64


@dataclass(frozen=True, kw_only=True)
class JointStudent:
    """The student of a method of one phase. The other methods ignore this."""

    network: StudentNetwork = StudentNetwork()
    regression: RegressionConfig = RegressionConfig(memory_steps=1200, gradient_steps=32)


@dataclass(frozen=True, kw_only=True)
class TeacherConfig:
    robot: str = "go2"
    """A shipped robot, or an MJCF or URDF file."""
    world: str = "train"
    """A shipped world, or a TOML file."""
    method: str = "rma"
    """rma, a-rma, concurrent, velocity, no-encoder, robust-history, or a file that sets METHOD."""
    latent_dim: LatentSize = 8
    """The size of z. 0 gives the domain-randomisation baseline."""
    steps: Count = 3_000_000
    """Control steps, rounded up to whole updates. Raise it to train a finished run on."""
    seed: Seed = 0
    engine: EngineName = "auto"
    """auto is mjx on an accelerator, and mujoco on a CPU."""
    init_from: str | None = None
    """A run whose teacher's weights to start from. As a flag, it also makes that run's settings
    the defaults."""
    privileged: Names | None = None
    """What the encoder is told; other factors are randomised but hidden. By default the task's
    own list, or what the teacher of init_from was told and whatever this world or task adds."""
    snapshots: Annotated[int, Ge(0), Le(1000)] = 0
    """Keep the policy as it was at so many even steps of training, for a study to score."""
    overrides: RobotOverrides = RobotOverrides()
    task: Annotated[TaskConfig, BeforeValidator(task_table)] = TaskConfig()
    networks: TeacherNetworks = TeacherNetworks()
    ppo: PPOConfig = PPOConfig()
    joint: JointStudent = JointStudent()

    def __post_init__(self) -> None:
        if isinstance(self.task, str | Path):
            object.__setattr__(self, "task", TaskConfig(name=str(self.task)))


@dataclass(frozen=True, kw_only=True)
class StudentConfig:
    steps: Count = 300_000
    """Control steps, rounded up to whole updates. Raise it to train a finished student on."""
    seed: Seed = 0
    engine: EngineName = "auto"
    """auto is mjx on an accelerator, and mujoco on a CPU."""
    init_from: str | None = None
    """A run whose student's weights to start from. As a flag, it also makes that student's
    settings the defaults."""
    readouts: Names = (*CORE_FACTORS, "velocity")
    """What the student estimates in physical units, beside z. Left as it is, it stands for the
    task's own list."""
    other_gait_steps: Annotated[int, Ge(0), Le(10_000_000)] = 250_000
    """The read-outs of the legs' physics also learn from gaits that are not the policy's own. So
    many steps of those are recorded first, but no more than half of `steps`."""
    clean_camera: bool = False
    """A student with a depth camera then learns without the faults that its world draws."""
    network: StudentNetwork = StudentNetwork()
    distil: DistilConfig = DistilConfig()


@dataclass(frozen=True, kw_only=True)
class CotrainConfig:
    steps: Count = 290_000
    """Control steps of the student's own rollouts, which keep its own gait in mind."""
    seed: Seed = 0
    engine: EngineName = "auto"
    """auto is mjx on an accelerator, and mujoco on a CPU."""
    labels: bool = True
    """Also learn from what truth the logs have, such as motion capture."""
    replay: ReplayConfig = ReplayConfig()
    distil: DistilConfig = DistilConfig(
        rollout_steps=96, memory_steps=1200, batch_size=128, gradient_steps=200, learning_rate=5e-4
    )


@dataclass(frozen=True, kw_only=True)
class ReferenceConfig:
    steps: Annotated[int, Ge(1500), Le(10_000_000)] = 300_000
    """Control steps of other gaits to learn from."""
    updates: Repeats = 1000
    seed: Seed = 0
    engine: EngineName = "auto"
    """auto is mjx on an accelerator, and mujoco on a CPU."""


@dataclass(frozen=True, kw_only=True)
class EvalConfig:
    episodes: Episodes = 1000
    seed: Seed = 0
    engine: EngineName = "auto"
    """auto is mjx on an accelerator, and mujoco on a CPU."""


@dataclass(frozen=True, kw_only=True)
class BraxConfig:
    """For a task of your own, written as a brax Env."""

    teacher_steps: Count = 1_000_000
    student_steps: Count = 200_000
    episode_steps: Length = 200
    episodes: Episodes = 512
    """That each policy is scored on."""
    latent_dim: Annotated[int, Gt(0), Le(1024)] = 4
    seed: Seed = 0
    networks: TeacherNetworks = TeacherNetworks(symmetric=False, min_std=0.05)
    ppo: PPOConfig = PPOConfig(
        minibatches=4,
        reward_scale=0.1,
        target_kl=0.03,
        max_learning_rate=3e-3,
        curriculum_steps=0,
        retry_share=0,
    )
    student: StudentNetwork = StudentNetwork(history=20)
    distil: DistilConfig = DistilConfig(learning_rate=2e-3)


@dataclass(frozen=True)
class PlayConfig:
    port: Annotated[int, Ge(1024), Le(65535)] = 8080
    """On 127.0.0.1. If it is taken, the next that is free."""
    seconds: Positive | None = None
    """End after so many simulated seconds."""
    world: str | None = None
    """Its ground and its factors, but for those set here. By default, after the run's own."""


@dataclass(frozen=True)
class VideoConfig:
    """For a task that does not walk, `payload` and `friction` hold as given, from the start."""

    speed: FiniteFloat | None = None
    """Forward, in m/s. By default 0.7, 0.5 on stairs, or the command that the run trained on."""
    payload: Annotated[float, Ge(0), Le(100)] | None = None
    """From 2 s on: by default 10, or 3 on stairs. In kg for a Go2, and to scale for others."""
    push: Annotated[float, Ge(-1000), Le(1000)] | None = None
    """To the left, from 4 s to 7 s: by default 40, or 15 on stairs. In N for a Go2."""
    friction: Annotated[float, Ge(0.001), Le(10)] | None = None
    """From 7 s on: by default 0.1, or no change on stairs."""
    seconds: Annotated[float, Ge(0.1), Le(30)] | None = None
    """By default 10, 11 on stairs, and 4 for each episode of a task that does not walk."""
    height: Annotated[int, Ge(120), Le(720)] = 360
    """In pixels."""
    seed: Seed = 0
    world: str | None = None
    """Its ground and its factors, but for those set here. By default, after the run's own."""


@dataclass(frozen=True)
class RecordConfig:
    seconds: Positive = 20.0
    seed: Seed = 0
    engine: EngineName = "auto"
    """auto is mjx on an accelerator, and mujoco on a CPU."""


@dataclass(frozen=True)
class ChirpConfig:
    seconds: Annotated[float, Ge(6), Le(600)] = 24.0
    highest_hz: Annotated[float, Ge(1), Le(15)] = 10.0
    amplitude: Positive = 0.3
    """The widest swing either way, in radians. Joint limits may leave less."""
    speed: Positive = 3.0
    """The fastest that a target moves, in rad/s."""


@dataclass(frozen=True)
class FitConfig:
    run: str | None = None
    """The run whose robot was logged, and whose training world is the one to build on."""
    robot: str | None = None
    """Without a run: a shipped robot, or an MJCF or URDF file. By default go2, in train."""
    held_out: Annotated[float, Gt(0), Le(0.9)] = 1 / 3
    """The share at each log's end that is left out of the fit, and scored."""

    def __post_init__(self) -> None:
        if self.run and self.robot:
            raise ValueError("a run has its own robot; give one or the other")


@dataclass(frozen=True)
class FinetuneConfig:
    command_bound: Positive = 0.4
    """The most that the policy is asked for beyond the command, in m/s and rad/s."""
    target_bound: Positive = 0.2
    """The most that a joint's target differs from the frozen policy's, in radians."""
    rounds: Annotated[int, Gt(0), Le(1000)] = 3
    """On a stand-in, as are the settings below."""
    trials_per_round: Annotated[int, Ge(4), Le(1000)] = 15
    """Of 10 s each, for the frozen policy and then in each round."""
    seed: Seed = 0


@dataclass(frozen=True)
class LoopConfig:
    rounds: Annotated[int, Gt(0), Le(1000)] = 1
    """On a stand-in. On logs, each call with new ones is a round."""
    trials_per_round: Annotated[int, Gt(0), Le(1000)] = 12
    """Of 10 s each, before and after each round on a stand-in."""
    teacher_steps: Count = 1_500_000
    student_steps: Count = 300_000
    cotrain: CotrainConfig = CotrainConfig(steps=150_000, replay=ReplayConfig(steps=150_000))
    control: bool = True
    """On a stand-in, also train on for as long without calibration."""
    seed: Seed = 0
    engine: EngineName = "auto"
    """auto is mjx on an accelerator, and mujoco on a CPU."""


@dataclass(frozen=True)
class PreflightConfig:
    stage: StageName = "free"
    """Limit the torque and the commands as rma deploy does at this stage."""
    payload: Annotated[float, Ge(0), Le(100)] | None = None
    """The heaviest load, in kg. By default none at gantry, and otherwise 6 kg for a Go2."""


@dataclass(frozen=True)
class DeployConfig:
    stage: StageName = "gantry"
    """How much torque and speed are allowed. Go through them in order."""
    interface: str | None = None
    """The network interface to a real robot. Without it, nothing leaves this machine."""
    release: bool = False
    """Switch off the vendor's controller first. The robot goes limp."""
    remote: bool = True
    """Stop if the remote is lost. Without it, the keyboard is the only stop button."""
    only: tuple[str, ...] = ()
    """Only the trials of these names."""
    wait: Annotated[float, Gt(0), Le(86_400)] = 10.0
    """Seconds to wait for the robot."""
    domain: Domain = 1
    """On loopback, as is the setting below: the simulated robot's own."""
    slowdown: Slowdown = 1.0

    def __post_init__(self) -> None:
        if self.interface is not None and (self.slowdown, self.domain) != (1, 1):
            raise ValueError("slowdown and domain are for the simulated robot, on loopback")


@dataclass(frozen=True)
class SimulatedRobotConfig:
    payload: NonNegative | None = None
    """In place of the world's, as is the friction."""
    friction: Positive | None = None
    hung: bool = False
    """In the air, for a chirp."""
    operator: bool = False
    """Its remote presses start and A by itself."""
    vendor_active: bool = False
    """The vendor's controller is on until it is released."""
    fault: FaultName | None = None
    fault_after: NonNegative = 5.0
    """Seconds after it starts to stand up."""
    seconds: Annotated[float, Ge(0.1), Le(86_400)] = 3600.0
    slowdown: Slowdown = 1.0
    """Run so many times slower than life, on a busy machine. Give the runner the same."""
    domain: Domain = 1
    seed: Seed = 0
    other_publisher: bool = False
    """Another program sends commands from the start."""


@dataclass(frozen=True, kw_only=True)
class Jobs:
    """Where a study's cells run."""

    on: Literal["here", "local", "slurm"] = "here"
    """In this process, in processes on this machine's CPU, or on Slurm."""
    at_once: Repeats = 2
    minutes: Annotated[int, Gt(0), Le(100_000)] = 1440
    """Each job's limit. The study's command again resumes a job that ran out."""
    gpus: Annotated[int, Ge(0), Le(10_000)] = 0
    """For each Slurm job, as are the settings below."""
    cores: Repeats = 4
    memory_gb: Annotated[int, Gt(0), Le(100_000)] = 16
    partition: str | None = None
    account: str | None = None

    def __post_init__(self) -> None:
        if self.gpus and self.on != "slurm":
            raise ValueError("only jobs on slurm can ask for gpus")

    @property
    def engine(self) -> EngineName:
        """What auto means where the cells will run."""
        return "auto" if self.on == "here" else "mjx" if self.gpus else "mujoco"


@dataclass(frozen=True, kw_only=True)
class Selection:
    """A part of a study."""

    arms: tuple[str, ...] = ()
    """Only these."""
    seeds: Annotated[int, Gt(0), Le(1000)] | None = None
    """So many seeds, from 0."""
    dims: tuple[LatentSize, ...] = ()
    """In place of the sizes of z in its grid. By default only arms with such a grid then run."""


@dataclass(frozen=True)
class BenchConfig:
    rounds: Annotated[int, Ge(2), Le(1000)] = 5
    """Each times everything once, so that a slow spell of the machine is shared."""
    seconds: Annotated[float, Gt(0), Le(600)] = 2.0
    """That one timing lasts, at least."""
    environments: Annotated[tuple[Environments, ...], Len(1, 32)] | None = None
    """Counts to try: by default 32, 256 and 1024, or on a GPU 1024, 4096 and 16384."""


@dataclass(frozen=True, kw_only=True)
class Preset:
    teacher: TeacherConfig = TeacherConfig()
    student: StudentConfig = StudentConfig()
    cotrain: CotrainConfig = CotrainConfig(labels=False)
    eval: EvalConfig = EvalConfig(episodes=500)
    real_log: bool = True
    """Report on a walk of a real Go2. Without it, the report shows a simulated recording."""
    with_cotraining: bool = False
    """Also co-train on another real walk, and report on both students."""


PRESETS = {
    "smoke": Preset(
        teacher=TeacherConfig(
            steps=1024, ppo=PPOConfig(environments=16, rollout_steps=16, minibatches=2)
        ),
        student=StudentConfig(
            steps=2048,
            distil=DistilConfig(environments=16, memory_steps=100, batch_size=32, gradient_steps=4),
        ),
        eval=EvalConfig(episodes=16),
        real_log=False,
    ),
    "quick": Preset(),
    "gpu": Preset(
        teacher=TeacherConfig(
            steps=100_000_000,
            engine="mjx",
            ppo=PPOConfig(environments=4096, curriculum_steps=10_000_000),
            joint=JointStudent(
                regression=RegressionConfig(memory_steps=600, batch_size=4096, gradient_steps=32)
            ),
        ),
        student=StudentConfig(
            steps=30_000_000,
            engine="mjx",
            distil=DistilConfig(environments=4096, memory_steps=600, batch_size=4096),
        ),
        eval=EvalConfig(episodes=2000),
    ),
}
