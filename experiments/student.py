"""Phase 2: with the teacher frozen, a student learns z from its own joint and IMU history."""

import rma


def main(
    run: str = "runs/quickstart",
    engine: rma.EngineName = "auto",
    seed: int = 0,
    steps: int = rma.StudentConfig.steps,
) -> None:
    print(rma.train_student(run, rma.StudentConfig(steps=steps, seed=seed, engine=engine)))


if __name__ == "__main__":
    rma.script(main)
