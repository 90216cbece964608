"""How `checkpoints/go2` was made: a teacher trained in MJX, and its student in C MuJoCo."""

import rma


def main(run: str = "runs/go2-mjx", publish_to: str | None = None) -> None:
    rma.train_teacher(run, rma.TeacherConfig(steps=21_000_000, engine="mjx"))
    rma.train_student(run, rma.StudentConfig(steps=4_000_000, engine="mujoco"))
    if publish_to:
        print(rma.publish(run, publish_to))


if __name__ == "__main__":
    rma.script(main)
