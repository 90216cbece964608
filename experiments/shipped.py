"""How the runs in `checkpoints/` were made."""

from dataclasses import replace

import rma


def go2() -> tuple[rma.TeacherConfig, rma.StudentConfig]:
    """A teacher trained in MJX, and A-RMA's student in C MuJoCo."""
    base = rma.TeacherConfig(method="a-rma", steps=14_000_000, engine="mjx")
    # These two trade a little tracking for fewer falls.
    ppo = replace(base.ppo, retry_share=0.7)
    task = replace(base.task, rewards=replace(base.task.rewards, velocity_far=1.5))
    return replace(base, ppo=ppo, task=task), rma.StudentConfig(steps=2_400_000, engine="mujoco")


def main(robot: str = "go2", run: str | None = None, ship_to: str | None = None) -> None:
    """The other robots get the default recipe."""
    teacher, student = (
        go2() if robot == "go2" else (rma.TeacherConfig(robot=robot), rma.StudentConfig())
    )
    run = run or f"runs/{robot}-again"
    rma.train_teacher(run, teacher)
    rma.train_student(run, student)
    if robot == "go2":  # Phase 2 has ended, so all further steps go to tuning the policy.
        rma.train_student(run, replace(student, steps=15_000_000))
    rma.train_reference(run)
    if ship_to:
        print(rma.ship_run(run, ship_to))


if __name__ == "__main__":
    rma.script(main)
