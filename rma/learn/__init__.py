"""Networks, the controller, PPO and distillation. They know a task only through `protocol`."""
