"""The whole chain at a laptop's scale. It is what `rma run` does."""

import rma


def main(run: str = "runs/quickstart", engine: rma.EngineName = "auto", seed: int = 0) -> None:
    rma.train_teacher(run, rma.TeacherConfig(seed=seed, engine=engine))
    rma.train_student(run, rma.StudentConfig(seed=seed, engine=engine))
    print(rma.write_report(run, log="public", config=rma.EvalConfig(episodes=500, engine=engine)))


if __name__ == "__main__":
    rma.script(main)
