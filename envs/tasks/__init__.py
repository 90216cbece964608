"""The tasks. Each reads top to bottom, with its observations, rewards and metrics."""
