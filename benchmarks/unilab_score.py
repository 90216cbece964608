"""Print the tracking error of UniLab's last policy. `against_unilab.py` runs it in UniLab's venv.

It is measured as ours is: the mean distance between the commanded and the true planar velocity,
over episodes of 10 s, without exploration noise.
"""

import sys
from pathlib import Path

import torch
from hydra import compose, initialize_config_dir
from rsl_rl.runners import OnPolicyRunner
from unilab.base.config_adapter import create_env
from unilab.rl import RslRlVecEnvAdapter
from unilab.scripts.train_rsl_rl import build_ppo_env_cfg_override
from unilab.training import algo_config_dict, ensure_registries

STEPS = 500


def main(checkpoint: str, episodes: int) -> None:
    with initialize_config_dir(str(Path("src/unilab/conf/ppo").resolve()), version_base="1.3"):
        config = compose("config", ["task=go2_joystick_flat/mujoco"])
    ensure_registries()
    task = create_env(
        config, num_envs=episodes, env_cfg_override=build_ppo_env_cfg_override(config)
    )
    wrapped = RslRlVecEnvAdapter(task, device="cpu")
    runner = OnPolicyRunner(wrapped, algo_config_dict(config), log_dir=None, device="cpu")
    runner.load(checkpoint, map_location="cpu")
    policy = runner.get_inference_policy()
    twist = task.command_manager.get_term("twist")

    errors = []
    observation, _ = wrapped.reset()
    with torch.inference_mode():
        for _ in range(STEPS):
            observation, *_ = wrapped.step(policy(observation))
            velocity, _ = twist._metric_velocities()
            errors.append((twist.command[:, :2] - velocity[:, :2]).norm(dim=1))
    task.close()
    print(float(torch.stack(errors).mean()))


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]))
