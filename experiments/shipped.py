"""How `checkpoints/go2` was made: a teacher trained in MJX, and its student in C MuJoCo."""

from dataclasses import replace

import rma


def main(run: str = "runs/go2-mjx", publish_to: str | None = None) -> None:
    for steps in (4_000_000, 11_000_000):  # A teacher of the first length was scored as well.
        rma.train_teacher(run, rma.TeacherConfig(steps=steps, engine="mjx"))
    student = rma.StudentConfig(engine="mujoco")
    student = replace(student, distil=replace(student.distil, gradient_steps=32))
    for steps in (3_000_000, 6_000_000):
        rma.train_student(run, replace(student, steps=steps))
    if publish_to:
        print(rma.publish(run, publish_to))


if __name__ == "__main__":
    rma.script(main)
