"""The task `stairs`: the walk, with a height scan for the teacher and a camera for the student."""
