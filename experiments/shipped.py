"""How `checkpoints/go2` was made: a teacher trained in MJX, and A-RMA's student in C MuJoCo."""

import rma


def main(run: str = "runs/go2-mjx", publish_to: str | None = None) -> None:
    rma.train_teacher(run, rma.TeacherConfig(method="a-rma", steps=14_000_000, engine="mjx"))
    rma.train_student(run, rma.StudentConfig(steps=5_000_000, engine="mujoco"))
    if publish_to:
        print(rma.publish(run, publish_to))


if __name__ == "__main__":
    rma.script(main)
