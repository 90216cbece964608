"""What is simulated, in three layers: engines, the simulator and the task."""
