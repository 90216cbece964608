"""Networks, the controller, PPO and distillation. They see only an environment and a spec."""
