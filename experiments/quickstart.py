"""The whole chain at a laptop's scale. It is what `rma run` does."""

import rma


def main(run: str = "runs/quickstart", engine: rma.EngineName = "auto", seed: int = 0) -> None:
    preset = rma.Preset(
        teacher=rma.TeacherConfig(seed=seed, engine=engine),
        student=rma.StudentConfig(seed=seed, engine=engine),
        eval=rma.EvalConfig(episodes=500, engine=engine),
    )
    print(rma.run_all(run, preset))


if __name__ == "__main__":
    rma.script(main)
