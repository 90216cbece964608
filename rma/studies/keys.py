"""The hashes that say whether a cached cell still answers a study: of settings, and of code."""

import dataclasses
import hashlib
import json
from pathlib import Path
from typing import Any

from envs.settings import NOT_STORED
from rma.files import code_digest

ROOT = Path(__file__).parents[2]

CANNOT_CHANGE_RESULTS = (
    "rma/__init__.py",
    "rma/bench",
    "rma/calibrate",
    "rma/cli",
    "rma/deploy",
    "rma/evaluate/comparison.py",
    "rma/evaluate/paired.py",
    "rma/export",
    "rma/pipeline",
    "rma/report/findings.py",
    "rma/report/page.py",
    "rma/report/plots.py",
    "rma/studies/adaptation_findings.py",
    "rma/studies/curves.py",
    "rma/studies/differences.py",
    "rma/studies/estimate.py",
    "rma/studies/jobs.py",
    "rma/studies/latent.py",
    "rma/studies/measured.py",
    "rma/studies/overview.py",
    "rma/studies/paper.py",
    "rma/studies/publish.py",
    "rma/studies/published.py",
    "rma/studies/results.py",
    "rma/studies/study.py",
    "rma/terminal.py",
    "rma/train/inherit.py",
    "rma/view",
)
"""Files and folders whose code never decides a cell's weights or rows. All other code counts."""

_FIRST_SETTINGS = {
    "TeacherConfig": """
        robot world method latent_dim steps seed engine init_from privileged snapshots overrides
        task networks ppo joint
    """,
    "RobotOverrides": """
        legs feet foot_radius home height kp kd max_torque max_speed armature damping
        joint_friction
    """,
    "TaskConfig": """
        control_dt episode_seconds action_scale gait_hz swing_height max_command standing_share
        command_redraw rewards published
    """,
    "RewardWeights": """
        velocity velocity_far yaw_rate gait foot_lift bounce wobble tilt height torque
        action_rate foot_slip hip_splay
    """,
    "TeacherNetworks": "encoder policy critic initial_std min_std symmetric",
    "PPOConfig": """
        environments rollout_steps epochs minibatches discount gae_lambda clip entropy
        reward_scale max_gradient_norm target_kl max_learning_rate final_learning_rate
        critic_learning_rate adam_rate curriculum_steps linear_curriculum retry_share
    """,
    "JointStudent": "network regression",
    "StudentNetwork": """
        history frame_width conv_width convolutions newest_frames head without predicts
    """,
    "RegressionConfig": "memory_steps batch_size gradient_steps learning_rate readout_weight",
    "StudentConfig": "steps seed engine init_from readouts network distil",
    "DistilConfig": """
        memory_steps batch_size gradient_steps learning_rate readout_weight environments
        rollout_steps
    """,
    "EvalConfig": "episodes seed engine",
    "World": "factors noise physics_dt events redraw_rate command fall cone actuator",
    "Draw": "range redraw for_mass log hip thigh calf",
    "Noise": "joint_pos joint_vel gyro attitude accel",
    "Event": "at factor value over joints",
    "Fall": "height roll pitch",
    "ActuatorNetwork": "kp kd spacing layers",
}
"""The settings of the first release, by class. Never add to it: cached cells and published rows
have hashes of exactly these."""


def digest(*parts: Any) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:12]


def code_fingerprint() -> str:
    """A hash of the code that trains and scores. Comments, docstrings and layout do not count."""
    files = sorted([*ROOT.glob("envs/**/*.py"), *ROOT.glob("rma/**/*.py")])
    ignored = [ROOT / path for path in CANNOT_CHANGE_RESULTS]
    counted = [file for file in files if not any(map(file.is_relative_to, ignored))]
    return digest([code_digest(file.read_text(encoding="utf-8")) for file in counted])


def keyed(settings: Any) -> Any:
    """A config or a world as the plain values that go into a hash.

    A setting of the first release always counts, so a change of its default makes new keys. One
    that was added later counts only away from its default, so adding it orphans no cached cell.
    If its default is changed afterwards, `code_fingerprint` marks the cells as stale.
    """
    if isinstance(settings, dict):
        return {name: keyed(value) for name, value in settings.items()}
    if isinstance(settings, tuple | list):
        return [keyed(value) for value in settings]
    if not dataclasses.is_dataclass(settings):
        return settings

    first = _FIRST_SETTINGS.get(type(settings).__name__, "").split()
    values = {}
    for field in dataclasses.fields(settings):
        value = getattr(settings, field.name)
        left_out = None if field.name in first else _default(field)
        if value != left_out and field.metadata != NOT_STORED:
            values[field.name] = keyed(value)
    return values


def _default(field: dataclasses.Field) -> Any:
    if field.default_factory is dataclasses.MISSING:
        return field.default
    return field.default_factory()
