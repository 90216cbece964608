"""The paper's own task: its state and its rewards, with no command and no gait clock."""
