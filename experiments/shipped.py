"""How `checkpoints/go2` was made: a teacher trained in MJX, and A-RMA's student in C MuJoCo."""

from dataclasses import replace

import rma


def main(run: str = "runs/go2-mjx", publish_to: str | None = None) -> None:
    base = rma.TeacherConfig(method="a-rma", steps=14_000_000, engine="mjx")
    # These two trade a little tracking for fewer falls.
    ppo = replace(base.ppo, retry_share=0.7)
    task = replace(base.task, rewards=replace(base.task.rewards, velocity_far=1.5))
    rma.train_teacher(run, replace(base, ppo=ppo, task=task))
    rma.train_student(run, rma.StudentConfig(steps=5_000_000, engine="mujoco"))
    if publish_to:
        print(rma.publish(run, publish_to))


if __name__ == "__main__":
    rma.script(main)
