"""The two phases: the teacher, the student, and the resumable loop that runs both."""
