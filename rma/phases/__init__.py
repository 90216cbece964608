"""The public API: tasks, learners, logs and run folders, joined into phases."""
